"""The systolic engine: a grid of cells that are linked only to their neighbours."""
