"""Translation of a MyHDL process's syntax tree to statements of the netlist."""
