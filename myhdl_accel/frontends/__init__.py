"""Translators from arrays and model files to the graph."""
