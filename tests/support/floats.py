"""Floating-point operands as bit patterns, and their values."""

import ml_dtypes  # noqa: F401 (it registers bfloat16 with NumPy)
import numpy as np


def decode_bits(bits, encoding):
    """The float32 values of bit patterns in `encoding`."""
    patterns = np.asarray(bits).astype(f"u{encoding.bits // 8}")
    with np.errstate(invalid="ignore"):
        return patterns.view(encoding.dtype_name).astype(np.float32)


def get_canonical_bits(values):
    """The bit patterns of float32 values, with one pattern for every NaN."""
    return np.where(np.isnan(values), np.float32(np.nan), values).view(np.uint32)


def draw_float_bits(rng, shape, encoding):
    """Random patterns, with many extreme exponents and long runs of equal fraction bits."""
    fraction_bits, top = encoding.fraction_bits, encoding.max_exponent
    fraction = rng.integers(1 << fraction_bits, size=shape)
    run = (1 << rng.integers(fraction_bits + 1, size=shape)) - 1
    fraction = np.choose(
        rng.integers(4, size=shape), [fraction, fraction, fraction | run, fraction & ~run]
    )
    edges = rng.choice([0, 0, 1, 2, encoding.bias, top - 1, top], size=shape)
    exponent = np.where(rng.random(shape) < 0.25, edges, rng.integers(top + 1, size=shape))
    return rng.integers(2, size=shape) << encoding.bits - 1 | exponent << fraction_bits | fraction
