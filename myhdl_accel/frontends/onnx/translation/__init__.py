"""Translates each kind of fused operation to operators of the graph."""
