"""The hardware, in convertible MyHDL: one clock, rising edge only, synchronous reset."""
