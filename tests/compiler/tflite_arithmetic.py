"""TFLite's fixed-point multiplication, step by step as its reference kernels define it."""

import math

import numpy as np


def rescale_as_tflite(values, scale):
    fraction, exponent = math.frexp(scale)
    multiplier = math.floor(fraction * 2**31 + 0.5)
    if multiplier == 2**31:
        multiplier, exponent = 2**30, exponent + 1
    if exponent < -31:
        multiplier, exponent = 0, 0
    high = ((values << max(exponent, 0)) * multiplier + 2**30) >> 31
    shift = max(-exponent, 0)
    threshold = ((1 << shift) - 1 >> 1) + (high < 0)
    return (high >> shift) + (np.mod(high, 1 << shift) > threshold)
