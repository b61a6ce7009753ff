"""The vector unit's microcode: the passes that a group of sums makes through the lanes.

Each lane has one adder, one multiplier, one rounding shifter and one clamp, and a pass computes

    clamp(round((augend + addend) * multiplier / 2 ** shift) + zero point, limits)

A routine is a list of passes, and takes a cycle per pass and group. The result of a pass is the
next pass's PREVIOUS. Beside that path, a small multiplier gives the side term: the side operand,
less its zero point, times a weight.
"""

from dataclasses import dataclass, fields, replace
from enum import IntEnum
from itertools import accumulate

from myhdl_accel.spec.instruction import Combine

MOMENT_SHIFT = 21
"""x * (x + 2 ** MOMENT_SHIFT) holds x and its square, so one adder tree sums both over 32 lanes."""


class SideSource(IntEnum):
    """The operand of the side term's multiplier."""

    STORED = 0
    STORED_SHIFTED = 1
    """Times 2 ** SIDE_TERM_SHIFT, for weights that do not fit the multiplier."""
    SUM = 2
    """In a row operation: the sum less the row's maximum, or less 0."""


class SideWeight(IntEnum):
    SIDE_MULTIPLIER = 0
    OWN_MULTIPLIER = 1
    ONE = 2
    UPSCALE = 3
    """With STORED_SHIFTED, the side term is the operand times 2 ** UPSCALE_SHIFT."""


class SideStore(IntEnum):
    """What the lane stores as the side operand of the next pass."""

    KEEP = 0
    LOAD = 1
    PREVIOUS = 2


class Augend(IntEnum):
    SUM = 0
    PREVIOUS = 1
    PREVIOUS_UPSCALED = 2
    """Times 2 ** UPSCALE_SHIFT."""
    OFFSET = 3
    """A value that all lanes share: the row unit's, or else 0."""


class Addend(IntEnum):
    BIAS = 0
    WIDE_SIDE = 1
    SIDE_TERM = 2
    TABLE_WORD = 3
    """The 32-bit entry that the operand of the side term selects."""
    ZERO = 4


class Multiplier(IntEnum):
    RECORD = 0
    """The channel's multiplier. Its shift replaces the pass's."""
    SIDE_TERM = 1
    ONE = 2
    MINUS_ONE = 3
    OWN = 4
    """`own_multiplier`, or `inner_multiplier` for the operations that use that."""
    MINUS_OWN = 5
    OUTER = 6
    ROW = 7
    """The row's factor. Its shift replaces the pass's."""


class Shift(IntEnum):
    ZERO = 0
    INNER = 1
    COMBINE = 2


class Rectifier(IntEnum):
    """The multiplier and the shift that replace the pass's where a value is not negative."""

    NONE = 0
    ONE_BY_SUM = 1
    INNER_BY_SUM = 2
    INNER_BY_EARLIER_SUM = 3
    """In the second pass."""
    MINUS_ONE_BY_PREVIOUS = 4


class Limits(IntEnum):
    OUTPUT = 0
    """`low` and `high`, after `output_zero`."""
    OUTPUT_PLUS_ONE = 1
    """The same after `output_zero` + 1."""
    OWN = 2
    """`own_low` and `own_high`. With `wide_own`, a result that does not fit a sum overflows."""
    SUM = 3
    """A result that does not fit a sum saturates, and overflows unless the output is narrow."""
    NONE = 4
    """The result has a bit more than a sum, and saturates to that."""
    NONNEGATIVE = 5
    NONPOSITIVE = 6
    BOOLEAN = 7
    """0 to 1."""
    SIGN = 8
    """-1 to 1."""


@dataclass(frozen=True)
class Pass:
    """A microinstruction. The defaults deliver the previous result."""

    augend: Augend = Augend.PREVIOUS
    addend: Addend = Addend.ZERO
    multiplier: Multiplier = Multiplier.ONE
    shift: Shift = Shift.ZERO
    limits: Limits = Limits.OUTPUT
    rectifier: Rectifier = Rectifier.NONE
    side_source: SideSource = SideSource.STORED
    side_weight: SideWeight = SideWeight.SIDE_MULTIPLIER
    side_store: SideStore = SideStore.KEEP
    reads_record: bool = False
    """Exactly one pass of each routine reads a group's records."""
    is_last: bool = False


_SCALE = Pass(Augend.SUM, Addend.BIAS, Multiplier.RECORD, reads_record=True)
_SCALE_OWN = replace(_SCALE, limits=Limits.OWN, side_store=SideStore.LOAD)
_SCALE_INTERMEDIATE = replace(_SCALE, limits=Limits.SUM)
_SCALE_OUTER = Pass(multiplier=Multiplier.OUTER, shift=Shift.COMBINE)
_OWN_TERM = Pass(multiplier=Multiplier.OWN, shift=Shift.INNER, limits=Limits.SUM)
_NEGATED_OWN_TERM = replace(_OWN_TERM, multiplier=Multiplier.MINUS_OWN)
_ADD_SIDE_TERM = Pass(addend=Addend.SIDE_TERM, shift=Shift.COMBINE)
_ADD_UPSCALED = replace(
    _SCALE_OUTER, addend=Addend.SIDE_TERM, side_source=SideSource.STORED_SHIFTED
)
_ROW_TERM = Pass(
    Augend.OFFSET,
    Addend.SIDE_TERM,
    limits=Limits.NONE,
    side_source=SideSource.SUM,
    side_weight=SideWeight.ONE,
    reads_record=True,
)
_EXPONENTIAL = replace(_ROW_TERM, addend=Addend.TABLE_WORD)


def _make_selection(limits: Limits) -> tuple[Pass, ...]:
    """max(a, b) = max(a - b, 0) + b, and min(a, b) = min(a - b, 0) + b."""
    difference = Pass(addend=Addend.SIDE_TERM, multiplier=Multiplier.MINUS_ONE, limits=limits)
    return _SCALE_OWN, _NEGATED_OWN_TERM, difference, _ADD_SIDE_TERM


def _make_comparison(sign: Multiplier, limits: Limits, last_pass: Pass) -> tuple[Pass, ...]:
    """(side term - own term) * sign, clamped to `limits`."""
    difference = Pass(addend=Addend.SIDE_TERM, multiplier=sign, limits=limits)
    return _SCALE_OWN, replace(_NEGATED_OWN_TERM, limits=Limits.NONE), difference, last_pass


ROUTINES: dict[str, tuple[Pass, ...]] = {
    Combine.NONE.name: (_SCALE,),
    Combine.ADD.name: (_SCALE_OWN, _OWN_TERM, _ADD_SIDE_TERM),
    Combine.MULTIPLY.name: (
        _SCALE_OWN,
        Pass(
            multiplier=Multiplier.SIDE_TERM,
            shift=Shift.COMBINE,
            side_weight=SideWeight.OWN_MULTIPLIER,
        ),
    ),
    Combine.MAXIMUM.name: _make_selection(Limits.NONNEGATIVE),
    Combine.MINIMUM.name: _make_selection(Limits.NONPOSITIVE),
    Combine.GREATER.name: _make_comparison(Multiplier.MINUS_ONE, Limits.BOOLEAN, Pass()),
    Combine.LESS.name: _make_comparison(Multiplier.ONE, Limits.BOOLEAN, Pass()),
    # The last pass gives 1 - abs(sign).
    Combine.EQUAL.name: _make_comparison(
        Multiplier.ONE,
        Limits.SIGN,
        Pass(rectifier=Rectifier.MINUS_ONE_BY_PREVIOUS, limits=Limits.OUTPUT_PLUS_ONE),
    ),
    Combine.BIAS.name: (
        Pass(Augend.SUM, Addend.WIDE_SIDE, limits=Limits.NONE),
        replace(_SCALE, augend=Augend.PREVIOUS),
    ),
    Combine.SCALED_PRODUCT.name: (
        _SCALE_OWN,
        Pass(multiplier=Multiplier.SIDE_TERM, limits=Limits.SUM),
        _SCALE_OUTER,
    ),
    Combine.ADD_SCALED_OWN.name: (
        _SCALE_OWN,
        replace(_OWN_TERM, augend=Augend.PREVIOUS_UPSCALED),
        _ADD_UPSCALED,
    ),
    Combine.ADD_SCALED_SIDE.name: (
        _SCALE_OWN,
        replace(
            _OWN_TERM,
            augend=Augend.OFFSET,
            addend=Addend.SIDE_TERM,
            side_source=SideSource.STORED_SHIFTED,
            side_weight=SideWeight.UPSCALE,
            side_store=SideStore.PREVIOUS,
        ),
        _ADD_UPSCALED,
    ),
    # ADD with an own term that is the own value itself.
    "ADD_UNSCALED": (_SCALE_OWN, _ADD_SIDE_TERM),
    "PRESCALE": (
        replace(_OWN_TERM, augend=Augend.SUM, limits=Limits.OWN),
        replace(_SCALE, augend=Augend.PREVIOUS),
    ),
    "SCALE_TWICE": (_SCALE_INTERMEDIATE, _SCALE_OUTER),
    "RECTIFY": (replace(_SCALE, rectifier=Rectifier.INNER_BY_SUM),),
    "RECTIFY_TWICE": (
        replace(_SCALE_INTERMEDIATE, rectifier=Rectifier.ONE_BY_SUM),
        replace(_SCALE_OUTER, rectifier=Rectifier.INNER_BY_EARLIER_SUM),
    ),
    # The sweeps of the row operations.
    "ROW_MAXIMUM": (_ROW_TERM,),
    "SUM_EXPONENTIALS": (_EXPONENTIAL,),
    "DIVIDE_EXPONENTIALS": (
        replace(_EXPONENTIAL, multiplier=Multiplier.ROW, limits=Limits.OUTPUT),
    ),
    "SUM_MOMENTS": (replace(_ROW_TERM, multiplier=Multiplier.SIDE_TERM),),
    "NORMALIZE": (
        replace(
            _ROW_TERM,
            multiplier=Multiplier.ROW,
            side_weight=SideWeight.SIDE_MULTIPLIER,
            reads_record=False,
        ),
        replace(_SCALE, augend=Augend.PREVIOUS),
    ),
}
PASSES = tuple(
    replace(each, is_last=index == len(routine) - 1)
    for routine in ROUTINES.values()
    for index, each in enumerate(routine)
)
ROUTINE_ADDRESSES = dict(
    zip(ROUTINES, accumulate(map(len, ROUTINES.values()), initial=0), strict=False)
)
"""The index in PASSES of each routine's first pass."""
MAX_PASS_COUNT = max(map(len, ROUTINES.values()))
PASS_FIELD_NAMES = tuple(entry.name for entry in fields(Pass))
