"""The preload engine: each cell keeps a few held operands in a RAM of its own."""
