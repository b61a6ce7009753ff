"""The accelerator's environment in simulation: a memory, a register manager and bus checkers."""
