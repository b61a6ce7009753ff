"""Exact integer results, worked out with no knowledge of the compiler's tiling."""
