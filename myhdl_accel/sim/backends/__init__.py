"""The simulators. Each module has `open_testbench(context)`, a context manager of a Testbench."""
