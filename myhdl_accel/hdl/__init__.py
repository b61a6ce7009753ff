"""Conversion of MyHDL blocks to Verilog and VHDL, and the exported test benches."""
