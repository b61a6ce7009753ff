"""Runs one workload on many designs, and compares them."""
