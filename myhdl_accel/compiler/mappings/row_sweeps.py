"""Softmax and normalisation: the rows form one line of pixels, which each sweep reads again."""

from collections.abc import Iterator
from dataclasses import replace

from myhdl_accel.compiler.mappings.mapping import Mapping, build_row_nests
from myhdl_accel.compiler.tiling.loop_nest import LoopNest
from myhdl_accel.ir.layers import Layer, RowLayer
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.instruction import Opcode


def map_row_sweeps(design: Design, layer: Layer) -> Iterator[Mapping]:
    if not isinstance(layer, RowLayer):
        return
    assert layer.epilogue and layer.epilogue.row
    block_outputs = min(layer.output.shape[-1], design.sizes.pool_lanes)
    run_bytes = block_outputs * design.formats.streamed.storage_bytes
    nests = []
    for nest in build_row_nests(
        layer.input, layer.output, layer.input_zero, None, layer.output.size + 1, pixel_axis_count=1
    ):
        bounds = replace(
            nest.bounds,
            lines=layer.epilogue.row.sweep_count,
            sweeps_rows=True,
            run_bytes=run_bytes,
            opcode=Opcode.SUM,
            block_outputs=block_outputs,
        )
        streamed = replace(nest.streamed, step=(0, nest.streamed.step[1]), group_step=run_bytes)
        batch_step, _, pixel_step = nest.output_steps
        nests.append(
            replace(
                nest, bounds=bounds, streamed=streamed, output_steps=(batch_step, 0, pixel_step)
            )
        )
    yield Mapping(nests)
    has_one_row_axis = all(n.bounds.batches == 1 and n.streamed.step[1] >= 0 for n in nests)
    if layer.has_uniform_epilogue and has_one_row_axis:
        yield Mapping([_fold_rows(design, nest) for nest in nests])


def _fold_rows(design: Design, nest: LoopNest) -> LoopNest:
    """Each row becomes a batch, cut into pixels. A few long rows then take few tasks."""
    length, element_bytes = nest.bounds.channels, design.formats.streamed.storage_bytes
    width = max(n for n in range(1, design.sizes.pool_lanes + 1) if length % n == 0)
    bounds = replace(
        nest.bounds,
        batches=nest.bounds.columns,
        columns=length // width,
        channels=width,
        run_bytes=width * element_bytes,
        block_outputs=width,
        row_per_task=True,
    )
    streamed = replace(
        nest.streamed,
        line_bytes=length * element_bytes,
        batch_step=nest.streamed.step[1],
        step=(0, bounds.run_bytes),
    )
    return replace(
        nest, bounds=bounds, streamed=streamed, output_steps=(nest.output_steps[2], 0, width)
    )
