"""Fusion: element-wise operators and lookups join the layer that produces their operand."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from myhdl_accel.compiler.passes.decomposition.parameters import has_integer_bias
from myhdl_accel.compiler.passes.decomposition.registry import Primitive
from myhdl_accel.compiler.passes.decomposition.vector_operators import RectifiedRescale, RowRescale
from myhdl_accel.compiler.passes.limits import is_wide
from myhdl_accel.ir.operators import (
    AccumulatingOperator,
    Elementwise,
    Lookup,
    Operator,
    Pool,
    Rescale,
    Softmax,
)
from myhdl_accel.ir.tensor import Tensor
from myhdl_accel.ir.views import invert_view, is_permutation, replace_root
from myhdl_accel.spec.integers import clamp
from myhdl_accel.util.errors import UnsupportedOnDeviceError


@dataclass(frozen=True, eq=False)
class FusedOperator:
    """The work of one layer: `anchor`, then `elementwise`, then `lookups`."""

    anchor: AccumulatingOperator
    output: Tensor
    """The last operator's output, viewed in the shape and order of the anchor's."""
    sources: tuple[Operator, ...]
    elementwise: Elementwise | None = None
    side: Tensor | None = None
    """The other operand of `elementwise`, viewed like `output`."""
    side_is_a: bool = False
    """The anchor gives `elementwise.b`, not `elementwise.a`."""
    lookups: tuple[Lookup, ...] = ()


def fuse_operators(
    primitives: Sequence[Primitive], outputs: Sequence[Tensor]
) -> list[FusedOperator]:
    """In an order in which they can run. `outputs` must reach memory."""
    operands = (tensor for primitive in primitives for tensor in primitive.operator.inputs)
    use_counts = Counter(tensor.root for tensor in (*operands, *outputs))
    fused_operators: list[FusedOperator] = []
    producers: dict[Tensor, FusedOperator] = {}

    def find_producer(operand: Tensor, output: Tensor) -> FusedOperator | None:
        is_sole_use = use_counts[operand.root] == 1 and operand.size == output.size
        return producers.get(operand.root) if is_sole_use and is_permutation(operand) else None

    for primitive in primitives:
        operator, index = primitive.operator, len(fused_operators)
        if isinstance(operator, AccumulatingOperator):
            producer, fused = None, FusedOperator(operator, operator.output, ())
        elif isinstance(operator, Lookup):
            producer = find_producer(operator.input, operator.output)
            producer = producer if producer and _can_take_lookup(producer) else None
            fused = _attach_lookup(producer, operator)
            index = fused_operators.index(producer) if producer else index
        elif isinstance(operator, Elementwise):
            candidates = [find_producer(x, operator.output) for x in (operator.a, operator.b)]
            producer, side_is_a = _choose_producer(operator, candidates)
            fused = _attach_elementwise(producer, operator, side_is_a)
        else:
            raise UnsupportedOnDeviceError(f"the hardware has no {type(operator).__name__}")
        fused = replace(fused, sources=(*fused.sources, primitive.source))
        fused_operators.insert(index, fused)
        if producer:
            fused_operators.remove(producer)
        if is_permutation(fused.output):
            producers[fused.output.root] = fused
    return fused_operators


def _can_take_lookup(producer: FusedOperator) -> bool:
    """A softmax has its exponentials in the table."""
    anchor = producer.anchor
    return not (isinstance(anchor, RowRescale) and isinstance(anchor.function, Softmax))


def _can_take_elementwise(producer: FusedOperator, operator: Elementwise) -> bool:
    anchor = producer.anchor
    if producer.elementwise or producer.lookups or anchor.addend or not has_integer_bias(anchor):
        return False
    if isinstance(anchor, RectifiedRescale | RowRescale) or anchor.rounding != operator.rounding:
        return False
    if is_wide(anchor.output.dtype):
        return anchor.clamp == (None, None)
    # An average needs the later passes for its own exact rounding.
    return not (isinstance(anchor, Pool) and anchor.reduction == "average")


def _choose_producer(
    operator: Elementwise, producers: list[FusedOperator | None]
) -> tuple[FusedOperator | None, bool]:
    """The layer to join, if any, and whether `operator.a` is the side operand."""
    choices = []
    for producer, own, side in zip(
        producers, (operator.a, operator.b), (operator.b, operator.a), strict=True
    ):
        if not producer or not _can_take_elementwise(producer, operator):
            continue
        written = producer.anchor.output.quantization
        has_same_zero = (
            written.is_per_tensor and (own.quantization.zero_point == written.zero_point).all()
        )
        # A side operand is stored at the output's size, but a streamed one can be a broadcast.
        can_store_side = side.size == own.size or (side.is_constant and producer.anchor.macs > 0)
        if has_same_zero and can_store_side:
            choices.append((producer, side is operator.a))
    # The layer with the most arithmetic has the most time to fetch a side operand.
    default = None, operator.b.size < operator.a.size
    return max(choices, key=lambda choice: choice[0].anchor.macs) if choices else default


def _attach_elementwise(
    producer: FusedOperator | None, operator: Elementwise, side_is_a: bool
) -> FusedOperator:
    side, own = (operator.a, operator.b) if side_is_a else (operator.b, operator.a)
    fused = producer or _make_pass_through(operator, own)
    operand = own if producer else fused.output
    return replace(
        fused,
        output=_view_like_anchor(fused, operand, operator.output),
        elementwise=operator,
        side=_view_like_anchor(fused, operand, side.broadcast_to(operator.output.shape)),
        side_is_a=side_is_a,
    )


def _attach_lookup(producer: FusedOperator | None, operator: Lookup) -> FusedOperator:
    fused = producer or _make_pass_through(operator, operator.input)
    output = _view_like_anchor(fused, operator.input if producer else fused.output, operator.output)
    anchor, table = fused.anchor, operator.table
    first, last = int(table[0]), int(table[-1])
    is_clamp = np.array_equal(
        table, np.clip(np.arange(len(table)) + operator.first_input, first, last)
    )
    keeps_type = operator.output.dtype == anchor.output.dtype and operator.clamp == (None, None)
    if not (is_clamp and keeps_type) or fused.elementwise or fused.lookups:
        return replace(fused, output=output, lookups=(*fused.lookups, operator))
    # As the anchor's activation, it leaves room for an element-wise operator after it.
    low, high = (
        default if limit is None else clamp(limit, first, last)
        for limit, default in zip(anchor.clamp, (first, last), strict=True)
    )
    return replace(fused, output=output, anchor=replace(anchor, clamp=(low, high)))


def _make_pass_through(operator: Operator, operand: Tensor) -> FusedOperator:
    """An anchor that gives `operand` unchanged, for an operator that has no layer to join."""
    source = operand.broadcast_to(operator.output.shape)
    output = Tensor(operand.name, source.shape, operand.dtype, operand.quantization)
    return FusedOperator(Rescale(operator.name, source, output=output, rescale=1.0), output, ())


def _view_like_anchor(fused: FusedOperator, operand: Tensor, tensor: Tensor) -> Tensor:
    """`tensor` matches `operand`, a view of what `fused` writes, element by element."""
    return replace_root(fused.output, invert_view(operand, tensor))
