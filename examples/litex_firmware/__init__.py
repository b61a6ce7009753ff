"""Firmware on LiteX's VexRiscv that runs a model through the C driver and the interrupt."""
