"""What each engine states about itself. The shell and the compiler know nothing else of it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from myhdl_accel.spec.arithmetic import (
    get_adder_latency,
    get_multiplier_latency,
    get_pair_product_latency,
    get_product_latency,
)
from myhdl_accel.spec.options import DesignOptions

LINE_BUFFER_WORDS = 128
MAX_WINDOW_FIELD = 15
"""The largest size or stride of a window in an instruction."""


@dataclass(frozen=True)
class WindowLimits:
    """The largest window that an engine slides over a patch of the input by itself."""

    lines: int
    columns: int
    stride: int
    output_columns: int

    @property
    def max_input_columns(self) -> int:
        return (self.output_columns - 1) * self.stride + self.columns


@dataclass(frozen=True, slots=True)
class TapGrid:
    """The largest depthwise window of one grouping of the preload array's columns."""

    lines: int
    columns: int

    @property
    def max_input_columns(self) -> int:
        """The widest patch that the line buffers hold."""
        return LINE_BUFFER_WORDS - self.columns


@dataclass(frozen=True)
class EngineShape:
    """An engine's tile shape, rates and latency."""

    vector: int
    """Operands in one held or streamed row: the length of a slice of the dot products."""
    lanes: int
    """Sums that one streamed row gives in one cycle."""
    macs_per_cycle: int
    latency: int
    """Cycles from accepting streamed rows to their first result."""
    parts: int = 1
    """Cycles that a streamed row spends on a full tile, each on `lanes` other held rows."""
    streamed_rows: int = 1
    """Streamed rows taken at once."""
    has_adder_tree: bool = False
    """A slice's products are added in a tree, not in a chain. Only floats can tell."""
    window: WindowLimits | None = None
    depthwise_windows: tuple[TapGrid, ...] = ()
    """A depthwise window uses the first of these that has enough columns."""

    @property
    def has_windows(self) -> bool:
        """Whether the engine slides a window itself, for all layers or for depthwise ones."""
        return bool(self.window or self.depthwise_windows)

    @property
    def tile_rows(self) -> int:
        """Held rows in a full tile."""
        return self.lanes * self.parts

    @property
    def terms(self) -> int:
        """The most products in one sum that the engine gives."""
        return self.vector * (self.window.lines * self.window.columns if self.window else 1)


@dataclass(frozen=True)
class EngineKind:
    dimensions: tuple[str, ...]
    """What each number of `array` counts."""
    default_array: tuple[int, ...]
    options: Mapping[str, object]
    """The design options that only some engines have, with their defaults here."""
    shape: Callable[[DesignOptions], EngineShape]


def _get_dot_product_latency(design: DesignOptions, adder_count: int) -> int:
    """Cycles through a multiplier and `adder_count` adders in series."""
    encoding = design.float_encoding
    return get_product_latency(encoding, design.target) + adder_count * get_adder_latency(encoding)


def count_preload_pairs(design: DesignOptions) -> int:
    """Pairs of columns that share their multipliers."""
    return design.array[1] // 2 if design.inner_product == "winograd" else 0


def get_preload_array_latency(design: DesignOptions) -> int:
    """Cycles from a read of the first column's RAMs to the sums."""
    if pairs := count_preload_pairs(design):
        # The RAM, the product, the chain and the correction.
        return 1 + get_pair_product_latency(design.target) + pairs + 1
    return 1 + _get_dot_product_latency(design, design.array[1])


def _get_depthwise_windows(design: DesignOptions) -> tuple[TapGrid, ...]:
    """A near-square grid and, from three lines on, a wider one with a line less."""
    column_count = design.array[1]
    is_direct_integer = design.inner_product == "direct" and not design.float_format
    if not (design.depthwise and is_direct_integer and column_count >= 4):
        return ()
    # Kernels have odd sizes, so 16 columns serve better as 3x5 than as 4x4.
    root = math.isqrt(column_count)
    lines = max(2, root - 1 + root % 2)
    return tuple(TapGrid(n, column_count // n) for n in (lines, lines - 1) if n > 1)


def _get_preload_shape(design: DesignOptions) -> EngineShape:
    rows, columns = design.array
    return EngineShape(
        vector=columns,
        lanes=rows,
        parts=design.depth,
        macs_per_cycle=rows * columns,
        latency=1 + design.phase_shift + get_preload_array_latency(design),
        depthwise_windows=_get_depthwise_windows(design),
    )


def _get_systolic_shape(design: DesignOptions) -> EngineShape:
    rows, columns = design.array
    # Two input registers, the way to the last column, and that column's multiplier and adders.
    latency = 2 + columns + _get_dot_product_latency(design, rows)
    return EngineShape(vector=rows, lanes=columns, macs_per_cycle=rows * columns, latency=latency)


def count_tree_levels(addends: int) -> int:
    """Cycles through a pipelined adder tree."""
    return (addends - 1).bit_length()


def has_paired_units(design: DesignOptions) -> bool:
    """Whether the cube uses Winograd's form, which needs at least two units to a block."""
    return design.inner_product == "winograd" and design.array[1] > 1


def _get_cube_shape(design: DesignOptions) -> EngineShape:
    groups, units, blocks = design.array
    if has_paired_units(design):
        arithmetic = (
            get_pair_product_latency(design.target) + count_tree_levels((units + 1) // 2) + 1
        )
    else:
        arithmetic = _get_dot_product_latency(design, count_tree_levels(units))
    return EngineShape(
        vector=units,
        lanes=blocks * design.circuits,
        streamed_rows=groups,
        macs_per_cycle=groups * units * blocks * design.circuits,
        latency=2 + arithmetic,
        has_adder_tree=True,
    )


ROWCONV_WINDOW = 7
"""The most lines, and the most columns, of a window that the rowconv engine slides."""


def _get_rowconv_shape(design: DesignOptions) -> EngineShape:
    circuits, adders = design.array
    return EngineShape(
        vector=circuits,
        lanes=circuits,
        macs_per_cycle=circuits * adders,
        # From the last pixel of a line, with a 1x1 window: a step for each channel.
        latency=circuits + 10 + get_multiplier_latency(design.target),
        window=WindowLimits(ROWCONV_WINDOW, ROWCONV_WINDOW, stride=2, output_columns=adders),
    )


_ARITHMETIC_OPTIONS = {"inner_product": "direct", "float_format": None}
ENGINES: Mapping[str, EngineKind] = {
    "preload": EngineKind(
        ("rows", "columns"),
        (8, 8),
        {"depth": 2, "phase_shift": True, "depthwise": True, **_ARITHMETIC_OPTIONS},
        _get_preload_shape,
    ),
    "systolic": EngineKind(
        ("rows", "columns"), (8, 8), {"float_format": None}, _get_systolic_shape
    ),
    "cube": EngineKind(
        ("groups", "units", "blocks"),
        (4, 4, 4),
        {"circuits": 1, **_ARITHMETIC_OPTIONS},
        _get_cube_shape,
    ),
    "rowconv": EngineKind(("circuits", "multiply-adders"), (8, 8), {}, _get_rowconv_shape),
}
