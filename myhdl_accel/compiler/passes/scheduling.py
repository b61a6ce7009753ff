"""Mapping and tiling: a layer as the loop nests and tilings that run it soonest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from myhdl_accel.compiler.epilogue import count_passes
from myhdl_accel.compiler.mappings.mapping import Mapping, PackedWeights
from myhdl_accel.compiler.mappings.registry import MAPPINGS
from myhdl_accel.compiler.passes.limits import MAX_TAPS, check_layer_limits
from myhdl_accel.compiler.rewrites.registry import REWRITES, Rewrite
from myhdl_accel.compiler.tiling.cost import get_min_cycles
from myhdl_accel.compiler.tiling.loop_nest import LoopNest
from myhdl_accel.compiler.tiling.planner import plan_nest
from myhdl_accel.compiler.tiling.tiles import Tiling, get_target_parameters
from myhdl_accel.ir.layers import ConvolutionLayer, Layer, MatMulLayer
from myhdl_accel.ir.tensor import Integers
from myhdl_accel.spec.design import Design
from myhdl_accel.util.errors import InputError


@dataclass(frozen=True)
class Schedule:
    layer: Layer
    weights: PackedWeights | None
    instructions: list[tuple[LoopNest, Tiling]]

    @property
    def cycles(self) -> int:
        return sum(tiling.cycles for _, tiling in self.instructions)


def schedule_layer(design: Design, layer: Layer) -> list[Schedule]:
    """The schedule of `layer`, or those of the layers that replace it if they are faster."""
    check_layer_limits(design, layer)
    # A rewrite changes the order of a sum, on which a floating-point result depends.
    rewrites = [] if layer.summation else REWRITES
    if schedules := _choose_rewrite(design, layer, rewrites):
        return schedules
    raise InputError(f"{layer.name}: no tile of this layer fits the design's memories")


def count_cycles(schedules: list[Schedule]) -> int:
    return sum(schedule.cycles for schedule in schedules)


def get_held_zero_points(layer: Layer) -> Integers:
    """One zero point, or one for each output channel."""
    match layer:
        case MatMulLayer(held_zero=zero_point) | ConvolutionLayer(weight_zero=zero_point):
            zero_points = np.ravel(zero_point)
            return zero_points if zero_points.min() != zero_points.max() else zero_points[:1]
    return np.zeros(1, int)


def _choose_rewrite(
    design: Design, layer: Layer, rewrites: Sequence[Rewrite], cycle_limit: float = math.inf
) -> list[Schedule]:
    """The fastest schedules of `layer` or a replacement. Empty if none is below `cycle_limit`."""
    best = [schedule] if (schedule := _choose_mapping(design, layer, cycle_limit)) else []
    for index, rewrite in enumerate(rewrites):
        for parts in rewrite(design, layer):
            cycle_limit = count_cycles(best) if best else cycle_limit
            schedules: list[Schedule] = []
            for part in parts:
                remaining = cycle_limit - count_cycles(schedules)
                if not (found := _choose_rewrite(design, part, rewrites[index + 1 :], remaining)):
                    break
                schedules += found
            else:
                best = schedules
    return best


def _choose_mapping(design: Design, layer: Layer, cycle_limit: float) -> Schedule | None:
    """Tiling takes most of the compiler's time, so a mapping that cannot win is not tiled."""
    target, best = get_target_parameters(design), None
    for mapping in (mapping for generate in MAPPINGS for mapping in generate(design, layer)):
        if sum(get_min_cycles(target, nest.bounds) for nest in mapping.nests) < cycle_limit:
            schedule = _tile_mapping(design, layer, mapping)
            if schedule and schedule.cycles < cycle_limit:
                best, cycle_limit = schedule, schedule.cycles
    return best


def _tile_mapping(design: Design, layer: Layer, mapping: Mapping) -> Schedule | None:
    target, instructions = get_target_parameters(design), []
    for nest in mapping.nests:
        if max(nest.bounds.taps) > MAX_TAPS:
            return None
        if (plan := plan_nest(target, _add_traffic(design, layer, nest))) is None:
            return None
        instructions += plan
    return Schedule(layer, mapping.weights, instructions)


def _add_traffic(design: Design, layer: Layer, nest: LoopNest) -> LoopNest:
    """Adds to the bounds what the cost model must know of the loads and the results."""
    sizes, held, streamed = design.sizes, nest.held, nest.streamed
    result_bytes = layer.output.dtype.itemsize
    streamed_alignment = math.gcd(
        *streamed.step,
        *streamed.tap_step,
        *streamed.start,
        streamed.offset,
        streamed.batch_step,
        streamed.group_step,
        *(tensor.offset * tensor.dtype.itemsize for tensor in layer.operands[:1]),
    )
    output_alignment = math.gcd(nest.output_steps[2], layer.output.offset) * result_bytes
    bounds = replace(
        nest.bounds,
        held_per_batch=bool(held and held.batch_step),
        zeros_per_row=len(get_held_zero_points(layer)) > 1,
        held_aligned=not held or held.row_step % sizes.word_bytes == 0,
        streamed_aligned=streamed_alignment % sizes.word_bytes == 0,
        output_aligned=output_alignment % sizes.bus_bytes == 0,
        output_dense=nest.output_steps[2] == nest.bounds.channels,
        result_bytes=result_bytes,
        side_bytes=layer.side.dtype.itemsize if layer.side else 0,
        vector=layer.epilogue is not None,
        shared_record=layer.has_uniform_epilogue,
        vector_passes=count_passes(layer.epilogue),
    )
    return replace(nest, bounds=bounds)
