"""Sliding windows in plain NumPy, for references that share no code with the package's."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def gather_windows(images, kernel, stride=1, padding=0, dilation=1, padding_value=0):
    """The windows of NCHW `images`, with the axes N, C, line, column, kernel line, kernel column.

    An integer applies to both axes. A sequence `padding` is top, left, bottom and right.
    """
    kernel, stride, dilation = (np.broadcast_to(pair, 2) for pair in (kernel, stride, dilation))
    top, left, bottom, right = np.broadcast_to(padding, 4)
    widths = (0, 0), (0, 0), (top, bottom), (left, right)
    padded = np.pad(images, widths, constant_values=padding_value)
    windows = sliding_window_view(padded, (kernel - 1) * dilation + 1, (2, 3))
    return windows[:, :, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]
