"""The rowconv engine: direct convolution by row operations."""
