"""The rowconv engine: direct convolution by row operations, after US10713042B2.

A tile's streamed rows are a patch of pixels in raster order, with a channel in each lane. Its held
rows are each output channel's kernel in raster order: a row per tap with a channel in each lane,
or, when depthwise, a row per kernel line with a column in each lane. The results are the output
pixels in raster order. `window` gives the sizes, and changes only while the engine is empty.
"""

from myhdl import block, instances

from myhdl_accel.rtl.arithmetic.interface import Arithmetic
from myhdl_accel.rtl.common.mux import one_hot_decoder
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, unsigned
from myhdl_accel.rtl.common.wiring import unpack
from myhdl_accel.rtl.engines.ports import (
    EngineActivity,
    EngineResults,
    HeldRows,
    StreamedRows,
    WindowSettings,
)
from myhdl_accel.rtl.engines.rowconv import control, kernels, lines
from myhdl_accel.rtl.engines.rowconv.circuit import rowconv_circuit
from myhdl_accel.rtl.engines.rowconv.interfaces import (
    TAP_BITS,
    KernelRead,
    KernelWrite,
    PixelWrite,
    RowCommand,
    RowRead,
    Step,
    StepAddress,
    StoredLines,
    SumCommand,
    count_stored_columns,
)
from myhdl_accel.rtl.engines.rowconv.sequencer import rowconv_sequencer
from myhdl_accel.spec.design import Design


@block
def rowconv_engine(
    clk: Input,
    reset: Input,
    held: HeldRows[Input, Output],
    streamed: StreamedRows[Input, Output],
    window: WindowSettings[Input],
    results: EngineResults[Output],
    activity: EngineActivity[Output],
    design: Design,
) -> Instances:
    """Direct convolution of a patch: a row operation for each kernel line and input channel.

    Each operation takes a cycle per kernel column. The next lines and kernels load meanwhile.
    """
    step, address = Step(design), StepAddress(design)
    row_command, sum_command = RowCommand(), SumCommand()
    pixel_write, row_read = PixelWrite(design), RowRead(design)
    kernel_write, kernel_read = KernelWrite(design), KernelRead(design)
    stored_line, released_lines = StoredLines(), unsigned(TAP_BITS)
    stored_kernel, released_kernel = flag(), flag()

    line_loader = lines.line_loader(
        clk, reset, window, streamed, released_lines, pixel_write, stored_line, design
    )
    kernel_loader = kernels.kernel_loader(
        clk, reset, window, held, released_kernel, kernel_write, stored_kernel
    )
    sequencer = rowconv_sequencer(clk, reset, window, stored_line, stored_kernel, step, design)
    address_generator = control.step_address_generator(
        clk, reset, window, step, address, released_lines, released_kernel
    )
    row_control = control.row_control(clk, reset, window, address, row_read, row_command)
    kernel_control = control.kernel_control(clk, reset, window, address, kernel_read)
    sum_control = control.sum_control(
        clk, reset, step, sum_command, results.sideband, activity, design.target
    )
    array = rowconv_array(
        clk,
        pixel_write,
        row_read,
        kernel_write,
        kernel_read,
        row_command,
        sum_command,
        results.sums,
        design,
    )
    return instances()


@block
def rowconv_array(
    clk: Input,
    pixel_write: PixelWrite[Input],
    row_read: RowRead[Input],
    kernel_write: KernelWrite[Input],
    kernel_read: KernelRead[Input],
    row_command: RowCommand[Input],
    sum_command: SumCommand[Input],
    sums: tuple[Output, ...],
    design: Design,
) -> Instances:
    """The column memories, and a kernel memory and a circuit for each output channel."""
    arithmetic, adder_count = Arithmetic(design.formats, design.target), design.array[1]
    pixels = tuple(like(pixel_write.pixel) for _ in range(count_stored_columns(design)))
    broadcast = tuple(unsigned(design.formats.streamed.bits) for _ in pixels)
    channels = tuple(tuple(arithmetic.make_streamed_signal() for _ in pixels) for _ in sums)
    weights = tuple(arithmetic.make_held_signal() for _ in sums)
    column_enables, kernel_enables = tuple(flag() for _ in pixels), tuple(flag() for _ in sums)

    column_decoder = one_hot_decoder(pixel_write.valid, pixel_write.column, column_enables)
    kernel_decoder = one_hot_decoder(kernel_write.valid, kernel_write.circuit, kernel_enables)
    column_memories = [
        lines.column_memory(clk, column_enables[n], pixel_write, row_read, pixel, broadcast[n])
        for n, pixel in enumerate(pixels)
    ]
    unpackers = [unpack(pixel, tuple(row[n] for row in channels)) for n, pixel in enumerate(pixels)]
    kernel_memories = [
        kernels.kernel_memory(
            clk, kernel_enables[n], kernel_write, kernel_read, weight, design.target
        )
        for n, weight in enumerate(weights)
    ]
    circuits = [
        rowconv_circuit(
            clk,
            row_command,
            sum_command,
            channels[n],
            broadcast,
            weights[n],
            total,
            adder_count,
            arithmetic,
        )
        for n, total in enumerate(sums)
    ]
    return instances()
