"""The simulators as devices, their Verilator builds, and traces."""
