"""Instructions that overlap, and the counters of a program in which they do."""

from dataclasses import replace

import numpy as np
import pytest

from myhdl_accel import Accelerator
from myhdl_accel.compiler.pipeline import compile_layers
from myhdl_accel.ir.epilogue import Epilogue
from myhdl_accel.ir.layers import MatMulLayer, PoolLayer
from myhdl_accel.ir.tensor import Tensor
from myhdl_accel.ir.window import Window
from myhdl_accel.runtime.register_protocol import run_program
from myhdl_accel.sim.options import SimulationOptions
from myhdl_accel.sim.simulator import open_simulator
from myhdl_accel.soak.check import check_memory, create_stale_memory, run_and_verify
from myhdl_accel.soak.layers import RandomLayers
from myhdl_accel.spec.instruction import INSTRUCTION_BYTES
from myhdl_accel.spec.registers import LOG_ENTRIES, Control, Counter, Register
from myhdl_accel.util.errors import HardwareError
from tests.support.designs import EVERY_ENGINE, LARGE, PRELOAD, TINY

INT8 = np.dtype(np.int8)


def build_products(layer_count, pixels, channels, dependent=True):
    """Requantised products. If `dependent`, each reads the one before it."""
    rng, layers = np.random.default_rng(0), []
    source = Tensor.from_array("x", rng.integers(-128, 128, (1, pixels, channels), np.int8))
    for index in range(layer_count):
        weights = Tensor.from_array("w", rng.integers(-8, 8, (1, channels, channels), np.int8))
        output = Tensor(f"y{index}", source.shape, INT8)
        epilogue = Epilogue(shift=2 + channels.bit_length() // 2)
        layers.append(MatMulLayer("product", source, weights, output=output, epilogue=epilogue))
        source = output if dependent else source
    return layers


def run_layers(design, layers, outputs=None, **options):
    return run_and_verify(design, layers, outputs, backend="verilator", **options)


def run_on_simulator(design, compilation, memory, pause_cycles=0):
    """The counters at each interrupt or the error, and the final memory."""
    readings = []
    with open_simulator(design, "verilator", SimulationOptions()) as device:
        address = device.reserve_memory(len(memory))
        device.write_memory(address, memory.data)
        working_offset = len(compilation.image.constants)
        try:
            for counters in run_program(device, design, address, True, 10**6, working_offset):
                readings.append(counters)
                for _ in range(pause_cycles // 4):
                    device.read_register(Register.STATUS)
        except HardwareError as error:
            readings.append(error)
        device.write_register(Register.CONTROL, Control.ABORT)
        return readings, np.frombuffer(device.read_memory(address, len(memory)), np.uint8).copy()


@pytest.mark.parametrize("engine", EVERY_ENGINE)
def test_random_chains_have_no_hazard(engine):
    design, run_count = EVERY_ENGINE[engine], 0
    for seed in range(40):
        random = RandomLayers(design, seed, size=(3, 6)[seed % 2], kernel=3)
        layers = random.draw_chain(5)
        if compile_layers(design, layers).image.estimated_cycles < 30_000:
            outputs = None if seed % 3 else [layers[-1].output]
            latency, stall = (3, 32, 300)[seed % 3], (0, 0.3, 0, 0.8)[seed % 4]
            run_layers(design, layers, outputs, memory_latency=latency, stall=stall, seed=seed)
            run_count += 1
    assert run_count >= 30


@pytest.mark.parametrize("engine", EVERY_ENGINE)
def test_each_task_waits_for_the_tasks_that_it_reads(engine):
    """Layers of a few tasks load as early as their limits allow, while writes are slow."""
    for seed, pixels in enumerate(range(20, 620, 60)):
        layers = build_products(4, pixels, 3 + seed % 4)
        run_layers(EVERY_ENGINE[engine], layers, [layers[-1].output], seed=seed)
        run_layers(EVERY_ENGINE[engine], layers, memory_latency=3, stall=0.7, seed=seed)


@pytest.mark.parametrize("engine", EVERY_ENGINE)
def test_the_last_chunk_waits_for_the_last_block_of_channels(engine):
    """Pooling writes a block of channels per task, and the product's first task reads them all."""
    design = EVERY_ENGINE[engine]
    for seed, channels in enumerate(range(design.shape.vector + 1, 5 * design.shape.vector, 2)):
        (product,) = build_products(1, 30, channels)
        image = product.streamed.reshape(1, 30, 1, channels)
        window, pooled = Window((15, 1), padding=(7, 0, 7, 0)), Tensor("y", image.shape, INT8)
        layers = [
            PoolLayer("pool", image, window, "max", output=pooled, epilogue=Epilogue()),
            replace(product, streamed=pooled.reshape(1, 30, channels)),
        ]
        run_layers(design, layers, [product.output], seed=seed)
        run_layers(design, layers, memory_latency=3, stall=0.7, seed=seed)


@pytest.mark.parametrize("engine", EVERY_ENGINE)
def test_side_operands_and_tables_wait_for_the_layer_before(engine):
    design = EVERY_ENGINE[engine]
    for seed in range(6):
        random = RandomLayers(design, seed)
        (first,) = build_products(1, 40 * seed + 1, 5)
        layers = [first, random.draw_residual(first.output), random.draw_residual(first.output)]
        for index, layer in enumerate(layers):
            table = random.rng.integers(0, 128, 256).astype(layer.output.dtype)
            epilogue = replace(layer.epilogue, zero_point=0, low=-128, high=127, table=table)
            layers[index] = replace(layer, epilogue=epilogue)
        run_layers(design, layers, memory_latency=3, stall=0.3 * (seed % 3), seed=seed)


@pytest.mark.parametrize(
    ("pixels", "dependent", "max_overhead"), [(125, False, 50), (125, True, 50), (36, True, 200)]
)
def test_a_further_layer_costs_little_more_than_its_work(pixels, dependent, max_overhead):
    cycles = []
    for layer_count in (2, 6):
        layers = build_products(layer_count, pixels, 64, dependent)
        run = run_layers(LARGE, layers, [layers[-1].output] if dependent else None)
        cycles.append(run.counters[Counter.CYCLES])
    assert (cycles[1] - cycles[0]) / 4 <= pixels * 64 * 64 / 256 + max_overhead


@pytest.mark.parametrize("design", [PRELOAD, LARGE, TINY], ids=["3x5", "16x16", "no overlap"])
def test_profiling_changes_no_count(design):
    if design.overlap:
        layers = build_products(2 * LOG_ENTRIES, 9, 20)
    else:
        layers = RandomLayers(design, 0, size=3).draw_chain(4)
    plain, profiled = (run_layers(design, layers, step=step) for step in (False, True))
    assert profiled.counters == plain.counters
    first_layer_alone = run_layers(design, layers[:1])
    assert profiled.steps[0][Counter.BUSY] == first_layer_alone.counters[Counter.BUSY]


@pytest.mark.parametrize("backend", ["icarus", "ghdl"])
def test_the_delivered_hdl_overlaps_reduces_and_profiles(backend):
    first, second = build_products(2, 12, 2)
    image, output = second.output.reshape(1, 3, 4, 2), Tensor("maximum", (1, 1, 1, 2), INT8)
    pool = PoolLayer("pool", image, Window((3, 4)), "max", output=output, epilogue=Epilogue())
    options = {"step": True, "stall": 0.2, "memory_latency": 4}
    runs = [
        run_and_verify(PRELOAD, [first, second, pool], backend=name, **options)
        for name in ("verilator", backend)
    ]
    assert runs[0].steps == runs[1].steps


def test_a_slow_host_loses_no_sample():
    layers = build_products(3 * LOG_ENTRIES, 6, 5)
    compilation = compile_layers(PRELOAD, layers)
    memory = create_stale_memory(compilation)
    readings, final_memory = run_on_simulator(PRELOAD, compilation, memory, pause_cycles=1200)
    check_memory(compilation, memory, final_memory)
    busy_cycles = [counters[Counter.BUSY] for counters in readings]
    assert busy_cycles == [busy_cycles[0] * count for count in range(1, len(layers) + 1)]
    expected_cycles = run_layers(PRELOAD, layers).counters[Counter.CYCLES]
    assert readings[-1][Counter.CYCLES] == pytest.approx(expected_cycles, rel=0.5)


def test_an_unknown_instruction_stops_the_program_after_the_one_before_it():
    layers = build_products(2, 200, 5)
    compilation = compile_layers(PRELOAD, layers)
    memory = create_stale_memory(compilation)
    _, expected = run_on_simulator(PRELOAD, compilation, memory)
    opcode_offset = INSTRUCTION_BYTES + 4
    memory[opcode_offset] = 0
    readings, actual = run_on_simulator(PRELOAD, compilation, memory)
    assert "unknown" in str(readings[-1])
    results = (compilation.get_values(final, layers[0].output) for final in (actual, expected))
    assert np.array_equal(*results)


@pytest.mark.parametrize("hold", ["a", "b"])
def test_a_product_that_the_bus_limits_stalls_on_its_large_operand(hold):
    rng = np.random.default_rng(0)
    vector, weights = (rng.integers(-128, 128, shape, np.int8) for shape in [(1, 512), (512, 512)])
    accelerator = Accelerator(LARGE, "verilator", stall=0.5)
    stats = accelerator.matmul(vector, weights, hold=hold, scale=1 / 2000).stats
    cause = "held operand" if hold == "b" else "streamed operand"
    assert stats.idle_cycles[cause] > 0.85 * sum(stats.idle_cycles.values())


def test_a_product_that_the_writes_limit_stalls_on_its_results():
    a, b = np.ones((2048, 8), np.int8), np.ones((8, 64), np.int8)
    stats = Accelerator(LARGE, "verilator").matmul(a, b).stats
    assert stats.idle_cycles["draining results"] > 0.9 * sum(stats.idle_cycles.values())


@pytest.mark.parametrize("channels", [8, 16, 24, 40, 64])
def test_the_drain_keeps_up_with_the_array(channels):
    """With 16 terms, the array gives up to 16 channels of a pixel in every cycle."""
    pixels, accelerator = 4096, Accelerator(LARGE, "verilator")
    a, b = np.ones((pixels, 16), np.int8), np.ones((16, channels), np.int8)
    stats = accelerator.matmul(a, b, hold="b", scale=0.5).stats
    assert stats.cycles <= 1.03 * pixels * -(-channels // 16) + 600
