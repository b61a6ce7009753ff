"""Errors, atomic file replacement, child processes and the build cache."""
