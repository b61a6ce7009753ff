"""Jobs for the C driver on random data, each checked against NumPy."""

import numpy as np

from tests.support.windows import gather_windows

CHANNEL = np.dtype([("bias", "<i8"), ("multiplier", "<i4"), ("shift", "<u4")])
"""`struct accelerator_channel`."""


def convolve(x, w, stride, padding, dilation, groups):
    """NHWC `x` and OHWI `w`, with their zero points subtracted."""
    windows = gather_windows(np.moveaxis(x, 3, 1), w.shape[1:3], stride, padding, dilation)
    pairs = zip(np.split(windows, groups, axis=1), np.split(w, groups), strict=True)
    return np.concatenate([np.einsum("ncyxhw,ohwc->nyxo", *pair) for pair in pairs], axis=3)


def rescale(sums, channels):
    """Exact: Python integers, rounded half to even."""
    products = (sums + channels["bias"]).astype(object) * channels["multiplier"].astype(object)
    shifts = channels["shift"].astype(object)
    return (products + (1 << shifts - 1) - 1 + (products >> shifts & 1) >> shifts).astype(np.int64)


class JobChecker:
    """With `plain`, operands are signed and aligned, with no zero points and no scaling."""

    def __init__(self, board, seed, plain=False):
        self.board, self.random, self.plain = board, np.random.default_rng(seed), plain

    def check_matmul(self, m, k, n):
        gaps = [self._draw_flag() * int(self.random.integers(9)) for _ in range(3)]
        a, a_fields = self._create_operand(m, k + gaps[0])
        b, b_fields = self._create_operand(n, k + gaps[1])
        b_zeros, zeros_pointer = self._create_zero_points(b, b_fields)
        c, c_fields, finish = self._create_output((m, n + gaps[2]), n, k)
        fields = {"a": a_fields, "b_transposed": b_fields, "c": c_fields, "m": m, "k": k, "n": n}
        for name, array, gap in zip("abc", (a, b, c), gaps, strict=True):
            fields[f"{name}_pitch"] = array.shape[1] if gap else 0
        sums = (a[:, :k].astype(int) - a_fields["zero_point"]) @ (b[:, :k].T - b_zeros)
        self._check_job("run_matmul", c[:, :n], finish(sums), b_zero_points=zeros_pointer, **fields)

    def check_conv(
        self, shape, filters, kernel, stride=(1, 1), padding=(0,) * 4, dilation=(1, 1), groups=1
    ):
        x, x_fields = self._create_operand(*shape)
        w, w_fields = self._create_operand(filters, *kernel, shape[3] // groups)
        w_zeros, zeros_pointer = self._create_zero_points(w, w_fields)
        window = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
        sums = convolve(x.astype(int) - x_fields["zero_point"], (w.T - w_zeros).T, **window)
        y, y_fields, finish = self._create_output(sums.shape, filters, w[0].size)
        fields = {"input": x_fields, "weights": w_fields, "output": y_fields, **window}
        fields |= dict(zip(("images", "height", "width", "channels"), shape, strict=True))
        fields |= {"filters": filters, "kernel": kernel, "weight_zero_points": zeros_pointer}
        self._check_job("run_conv", y, finish(sums), **fields)

    def check_random_matmul(self):
        self.check_matmul(*(self._draw_size(maximum) for maximum in (150, 100, 80)))

    def check_random_conv(self):
        def draw_tuple(minimum, maximum, count):
            return tuple(self.random.integers(minimum, maximum + 1, count).tolist())

        kernel, stride = draw_tuple(1, 3, 2), draw_tuple(1, 3, 2)
        padding, dilation = draw_tuple(0, 3, 4), draw_tuple(1, 2, 2)
        size = ((kernel[axis] - 1) * dilation[axis] + self._draw_size(12) for axis in (0, 1))
        groups = self._draw_size(5) if self._draw_flag() else 1
        shape = (self._draw_size(2), *size, groups * self._draw_size(12))
        filters = groups * self._draw_size(14)
        self.check_conv(shape, filters, kernel, stride, padding, dilation, groups)

    def _check_job(self, function, actual, expected, /, **fields):
        assert self.board.call_with_job(function, **fields) == 0
        assert np.array_equal(actual, expected), fields
        assert self.board.has_written_only(actual)

    def _draw_size(self, maximum):
        return int((maximum + 1) ** self.random.random())

    def _draw_flag(self):
        return not self.plain and bool(self.random.integers(2))

    def _draw_operand_type(self):
        return np.dtype(f"{'u' * self._draw_flag()}int{self.board.design.bits}")

    def _draw_zero_point(self, dtype):
        limits = np.iinfo(dtype)
        return self._draw_flag() * int(self.random.integers(limits.min, limits.max + 1))

    def _allocate(self, shape, dtype):
        return self.board.allocate(shape, dtype, 64 if self.plain else 1)

    def _create_operand(self, *shape):
        values = self._allocate(shape, self._draw_operand_type())
        fields = {"data": self.board.get_pointer(values), "is_unsigned": values.dtype.kind == "u"}
        return values, fields | {"zero_point": self._draw_zero_point(values.dtype)}

    def _create_zero_points(self, held, fields):
        if not self._draw_flag():
            return np.full(len(held), fields["zero_point"]), self.board.ffi.NULL
        zero_points = self._allocate(len(held), held.dtype)
        return zero_points.astype(int), self.board.get_pointer(zero_points)

    def _create_output(self, shape, channel_count, term_count):
        """Returns the buffer, its fields, and the function from sums to its expected values."""
        board, design = self.board, self.board.design
        is_scaled = design.vector_lanes and self._draw_flag()
        is_narrow = is_scaled and self._draw_flag()
        sum_type = np.dtype(f"i{design.formats.sum.storage_bytes}")
        dtype = self._draw_operand_type() if is_narrow else sum_type
        values = self._allocate(shape, dtype)
        fields = {"data": board.get_pointer(values)}
        if not is_scaled:
            return values, fields, lambda sums: sums
        channels = np.zeros(channel_count, CHANNEL)
        channels["bias"], channels["multiplier"] = self.random.integers(
            -9999, 9999, (2, channel_count)
        )
        shift = design.bits + 11 + term_count.bit_length() // 2
        channels["shift"] = shift + np.arange(channel_count) % 3
        zero, relu = self._draw_zero_point(dtype if is_narrow else np.int16), self._draw_flag()
        stored = board.store(channels.view(np.uint8), alignment=8)
        fields |= {"channels": board.get_pointer(stored), "zero_point": zero, "relu": relu}
        if is_narrow:
            kind = "UNSIGNED" if dtype.kind == "u" else "SIGNED"
            fields["type"] = getattr(board.lib, f"ACCELERATOR_{kind}")
        low, high = zero if relu else np.iinfo(dtype).min, np.iinfo(dtype).max
        return values, fields, lambda sums: np.clip(rescale(sums, channels) + zero, low, high)
