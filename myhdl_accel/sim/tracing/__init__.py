"""Traces in one form from every back end, and their GTKWave views."""
