"""Arithmetic that the engines and the vector unit share."""
