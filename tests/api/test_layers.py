"""Random layers on the whole accelerator, with every byte of memory checked."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from myhdl_accel import Design, HardwareError, InputError, SumOverflowError
from myhdl_accel.compiler.pipeline import compile_layers
from myhdl_accel.ir.epilogue import Epilogue
from myhdl_accel.ir.layers import ConvolutionLayer, MatMulLayer, PoolLayer
from myhdl_accel.ir.tensor import Tensor
from myhdl_accel.ir.views import make_strided_view
from myhdl_accel.ir.window import Window
from myhdl_accel.runtime.options import RunOptions
from myhdl_accel.runtime.runner import execute_program
from myhdl_accel.soak.check import run_and_verify
from myhdl_accel.soak.layers import RandomLayers
from myhdl_accel.spec.instruction import Instruction
from myhdl_accel.spec.registers import Counter
from tests.support.designs import EVERY_ENGINE, INTEGER_DESIGNS, LARGE, PRELOAD, TINY

INT8, INT32 = np.dtype(np.int8), np.dtype(np.int32)


@pytest.mark.parametrize("name", INTEGER_DESIGNS)
def test_random_layers(name):
    for seed in range(60):
        random = RandomLayers(INTEGER_DESIGNS[name], seed, size=(9, 20)[seed % 2])
        layers = random.draw_chain(3) if seed % 4 == 3 else [random.draw_layer()]
        stall = 0.3 * (seed % 3 == 0)
        options = {"backend": "verilator", "stall": stall, "step": seed % 5 == 0}
        run_and_verify(INTEGER_DESIGNS[name], layers, [layers[-1].output], **options)


@pytest.mark.parametrize("backend", ["myhdl", "ghdl"])
@pytest.mark.parametrize("engine", EVERY_ENGINE)
def test_the_model_and_the_vhdl_take_the_same_cycles_as_the_verilog(engine, backend):
    design = EVERY_ENGINE[engine]
    random = RandomLayers(design, list(EVERY_ENGINE).index(engine), size=2, kernel=2)
    first = random.draw_convolution(narrow=True)
    layers = [first, random.draw_pool(first.output)]
    runs = [
        run_and_verify(
            design, layers, [layers[1].output], backend=name, stall=0.2, memory_latency=4
        )
        for name in ("verilator", backend)
    ]
    assert runs[0].counters == runs[1].counters


def make_two_layers(pixels):
    random = np.random.default_rng(0)
    x, first, second = (
        Tensor.from_array("operand", random.integers(-128, 128, (1, rows, 12), np.int8))
        for rows in (pixels, 12, 7)
    )
    middle = Tensor("middle", (1, pixels, 12), INT8)
    return [
        MatMulLayer("first", x, first, output=middle, epilogue=Epilogue(shift=8)),
        MatMulLayer("second", middle, second, output=Tensor("final", (1, pixels, 7), INT32)),
    ]


@pytest.mark.parametrize("engine", EVERY_ENGINE)
def test_a_middle_result_stays_off_the_bus_if_it_fits(engine):
    design = EVERY_ENGINE[engine]
    fitting = design.sizes.third_memory_bytes // 12
    for pixels, bytes_per_pixel in ((fitting, 7 * 4), (fitting + 1, 7 * 4 + 12)):
        layers = make_two_layers(pixels)
        run = run_and_verify(design, layers, [layers[1].output], backend="verilator")
        assert run.counters[Counter.BYTES_WRITTEN] == pixels * bytes_per_pixel


@pytest.mark.parametrize("engine", EVERY_ENGINE)
def test_a_layer_waits_for_the_results_of_the_one_before(engine):
    for seed in range(8):
        run_and_verify(
            EVERY_ENGINE[engine], make_two_layers(2), backend="verilator", stall=0.9, seed=seed
        )


@pytest.mark.parametrize("engine", EVERY_ENGINE)
def test_loads_that_run_ahead_overwrite_nothing_in_use(engine):
    """A quick memory and long sums keep both operand memories full."""
    for pixels, filters in ((64, 16), (32, 32), (16, 64)):
        layer = make_convolution((pixels, 1, 600), filters, (1, 1))
        run_and_verify(EVERY_ENGINE[engine], [layer], backend="verilator", memory_latency=3)


@pytest.mark.parametrize("engine", EVERY_ENGINE)
def test_rows_that_spill_into_a_new_burst(engine):
    """A page, and so a burst, begins at each byte of the result in turn."""
    design, layer = EVERY_ENGINE[engine], make_convolution((2, 1, 2), 5, (1, 1))
    start = compile_layers(design, [layer]).offsets[layer.output]
    for before_the_page in range(1, 4 * layer.output.size):
        base = 2 * 4096 - start - before_the_page
        run_and_verify(design, [layer], backend="verilator", base_address=base)


def make_convolution(image, filters, kernel, groups=1, **window):
    random, window = np.random.default_rng(0), Window(kernel, **window)
    x = Tensor.from_array("x", random.integers(-128, 128, (1, *image), np.int8))
    w = random.integers(-128, 128, (filters, *kernel, image[2] // groups), np.int8)
    output = Tensor("y", (1, *window.get_output_size(*image[:2]), filters), INT32)
    return ConvolutionLayer(
        "layer", x, Tensor.from_array("w", w), window, groups, output=output, input_zero=3
    )


@pytest.mark.parametrize("engine", EVERY_ENGINE)
@pytest.mark.parametrize(
    ("image", "filters", "kernel", "groups"),
    [
        pytest.param((3, 1033, 3), 2, (3, 3), 1, id="a prime number of columns"),
        pytest.param((3, 3, 1500), 3, (2, 2), 1, id="a filter larger than the memories"),
        pytest.param((4, 4, 6), 2 * 70, (2, 2), 2, id="groups larger than a task"),
    ],
)
def test_layers_far_larger_than_a_task(engine, image, filters, kernel, groups):
    layer = make_convolution(image, filters, kernel, groups, padding=(0, 1, 0, 1))
    run_and_verify(EVERY_ENGINE[engine], [layer], backend="verilator")


@pytest.mark.parametrize("engine", EVERY_ENGINE)
def test_the_line_after_an_image_of_one_byte_per_line_is_padding(engine):
    column = Tensor.from_array("column", np.int8([1, 2, 3, 127]).reshape(1, 4, 1, 1))
    image = make_strided_view(column, (1, 3, 1, 1), column.strides)
    output = Tensor("maxima", (1, 3, 1, 1), INT8)
    layer = PoolLayer("pool", image, Window((2, 1), padding=(0, 0, 1, 0)), "max", output=output)
    run_and_verify(EVERY_ENGINE[engine], [layer], backend="verilator")


@pytest.mark.parametrize("engine", EVERY_ENGINE)
def test_a_result_whose_lines_are_adjacent_and_whose_columns_are_not(engine):
    layer = make_convolution((4, 5, 2), 2, (2, 2))
    stored = Tensor("stored", (1, 4, 3, 2), INT32)
    layer = replace(layer, output=stored.transpose(0, 2, 1, 3))
    run_and_verify(EVERY_ENGINE[engine], [layer], [stored], backend="verilator")


def test_a_short_slice_waits_for_the_sums_of_the_one_before(monkeypatch):
    """The slices of a chunk arrive together. For such tasks the planner would choose one slice."""
    design, encode = Design(array=(2, 4), vector_lanes=0), Instruction.encode
    long_chunks = {"chunk_bytes": 4 * design.sizes.vector_bytes, "single_slices": 0}
    monkeypatch.setattr(Instruction, "encode", lambda self: encode(replace(self, **long_chunks)))
    for pixels, filters in product(range(1, 7), repeat=2):
        layer = make_convolution((pixels, 1, 100), filters, (1, 1))
        run_and_verify(design, [layer], backend="verilator", memory_latency=3)


def test_the_first_lookup_waits_for_the_last_entries_of_the_table():
    """A wide bus delivers the table, and then the records, faster than the table is written."""
    indices = Tensor.from_array("indices", np.arange(240, 256, dtype=np.uint8).reshape(1, 1, 1, -1))
    epilogue = Epilogue(low=0, high=255, table=np.arange(256)[::-1] - 128)
    layer = PoolLayer("lookup", indices, output=make_tensor(*indices.shape), epilogue=epilogue)
    run_and_verify(LARGE, [layer], backend="verilator", memory_latency=3)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_hardware_reports_the_first_sum_past_int32(sign):
    """The reference refuses such a sum too, so the program runs without it."""

    def execute_sum(total):
        terms = np.uint8([255] * (total // 255**2) + [255, 1])
        factors = np.uint8([255] * (len(terms) - 2) + [*divmod(total % 255**2, 255)])
        streamed, held = (
            Tensor.from_array("operand", values.reshape(1, 1, -1))
            for values in (terms, factors if sign > 0 else 255 - factors)
        )
        output = make_tensor(1, 1, 1, dtype=INT32)
        layer = MatMulLayer("sum", streamed, held, held_zero=0 if sign > 0 else 255, output=output)
        image = compile_layers(PRELOAD, [layer]).image
        options = RunOptions(backend="verilator")
        run = execute_program(
            PRELOAD,
            image.create_memory(),
            options,
            estimated_cycles=image.estimated_cycles,
            working_offset=len(image.constants),
        )
        return image.read_outputs(run.memory)[output.name].item()

    largest = 2**31 - (sign > 0)
    assert execute_sum(largest) == sign * largest
    with pytest.raises(SumOverflowError):
        execute_sum(largest + 1)


def test_a_program_for_another_design_is_refused():
    layer = make_convolution((2, 2, 2), 2, (1, 1))
    image = compile_layers(Design(), [layer]).image.create_memory()
    with pytest.raises(HardwareError, match="another design"):
        execute_program(LARGE, image, RunOptions(backend="verilator"), estimated_cycles=1000)


def make_tensor(*shape, dtype=INT8):
    return Tensor("tensor", shape, dtype)


def make_product(m, k, n):
    return MatMulLayer(
        "layer",
        make_tensor(1, m, k),
        make_tensor(1, n, k),
        output=make_tensor(1, m, n, dtype=INT32),
    )


@pytest.mark.parametrize(
    ("design", "layer", "cause"),
    [
        (PRELOAD, make_product(1, 2**23 + 1, 1), "the limit is 8,388,608"),
        (PRELOAD, make_product(20_000, 8, 20_000), "the limit is 1 GiB"),
        (Design(address_bits=16), make_product(128, 8, 128), "the limit is 64 KiB"),
        (
            PRELOAD,
            make_convolution((1, 64, 64), 1, (1, 1), stride=(2**18, 1), padding=(0, 0, 2**20, 0)),
            "with its padding",
        ),
        (TINY, PoolLayer("layer", make_tensor(4), output=make_tensor(4)), "needs the vector unit"),
        (
            PRELOAD,
            PoolLayer(
                "layer",
                make_tensor(1, 1, 1, 1),
                Window((2, 1), padding=(1, 0, 1, 0), dilation=(2, 1)),
                "max",
                output=make_tensor(1, 1, 1, 1),
            ),
            "wholly in the padding",
        ),
    ],
)
def test_refusals(design, layer, cause):
    with pytest.raises(InputError, match=cause):
        compile_layers(design, [layer], [layer.output])
