"""Executes compiled programs on a device and verifies the results."""
