"""Builders of int8 TFLite models with random weights, for benchmarks and tests."""
