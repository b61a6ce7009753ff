"""What every layer agrees on: the design, the instruction format and the register map."""
