"""IEEE 754 arithmetic, rounded to nearest even, with subnormals, infinities and NaN."""
