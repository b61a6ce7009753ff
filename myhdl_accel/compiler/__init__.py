"""From layers to a memory image with its program."""
