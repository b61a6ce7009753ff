"""A trial is a random job on a random design. Two numbers name it, and all of it follows."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from myhdl_accel.compiler.image import Image
from myhdl_accel.compiler.pipeline import compile_graph, compile_layers
from myhdl_accel.ir.layers import Layer
from myhdl_accel.ir.operators import Operator
from myhdl_accel.ir.reference.layers import evaluate_layers
from myhdl_accel.ir.tensor import Tensor
from myhdl_accel.sim.progress import Progress
from myhdl_accel.soak.check import run_and_verify, run_graph_and_verify
from myhdl_accel.soak.designs import draw_design
from myhdl_accel.soak.floats import draw_float_layer
from myhdl_accel.soak.graphs import GraphCase, draw_graph
from myhdl_accel.soak.layers import RandomLayers
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.registers import Counter
from myhdl_accel.util.errors import ImageSizeError, SumOverflowError

PAGE_BYTES = 4096
MAX_CYCLES = 20_000
"""By the compiler's estimate, without stalls. Many short jobs find more than a few long ones."""
GRAPH_TRIAL_PERIOD = 3
"""One job in this many is a graph, which tests the compiler's passes as well as the hardware."""


@dataclass(frozen=True)
class RunConditions:
    step: bool
    stall: float
    seed: int
    memory_latency: int
    base_address: int


@dataclass(frozen=True)
class Trial:
    """Its job is `layers`, of which `outputs` reach memory, or else `case`."""

    design: Design
    conditions: RunConditions
    layers: Sequence[Layer] = ()
    outputs: Sequence[Tensor] = ()
    case: GraphCase | None = None

    def run(
        self, backend: str = "auto", vcd: Path | None = None, progress: Progress | None = None
    ) -> int:
        """Returns the cycle count. Raises HardwareError if anything is wrong."""
        options = {"backend": backend, "vcd": vcd, "progress": progress, **vars(self.conditions)}
        if self.case:
            run = run_graph_and_verify(self.design, self.case, **options)
        else:
            run = run_and_verify(self.design, self.layers, self.outputs, **options)
        return run.counters[Counter.CYCLES]

    def describe(self) -> dict[str, str]:
        design = ", ".join(f"{name} {value}" for name, value in self.design.get_options().items())
        parts: Sequence[Layer | Operator] = self.case.graph.operators if self.case else self.layers
        conditions = self.conditions
        return {
            "design": design,
            **{f"layer {index}": _describe_layer(part) for index, part in enumerate(parts, 1)},
            "memory": f"base address {conditions.base_address:#x}, "
            f"latency {conditions.memory_latency}, stall {conditions.stall}",
        }


def draw_trial(design_seed: int, job: int, design: Design | None = None) -> Trial:
    """`design` replaces the random one."""
    design = design or draw_design(design_seed)
    if design.float_format or not design.vector_lanes or (job + 1) % GRAPH_TRIAL_PERIOD:
        return draw_layer_trial(design_seed, job, design)
    random = RandomLayers(design, [design_seed, job])
    while True:
        case = draw_graph(random.draw_count(1 << 32), random.draw_count(5))
        try:
            image = compile_graph(design, case.graph, preserve_inputs=False).image
        except ImageSizeError:
            continue
        if image.estimated_cycles <= MAX_CYCLES:
            return Trial(design, _draw_conditions(random, image), case=case)


def draw_layer_trial(
    design_seed: int, job: int, design: Design | None = None, max_cycles: int = MAX_CYCLES
) -> Trial:
    design = design or draw_design(design_seed)
    random = RandomLayers(design, [design_seed, job])
    while True:
        random.size, random.kernel = (
            random.draw_count(12),
            random.draw_count(8 if random.draw_flag(0.2) else 3),
        )
        if design.float_format:
            layers = [draw_float_layer(design, random.rng) for _ in range(random.draw_count(2))]
        elif random.draw_flag(0.3):
            layers = random.draw_chain(1 + random.draw_count(3))
        else:
            layers = [random.draw_layer()]
        outputs = [layer.output for layer in layers if layer is layers[-1] or random.draw_flag(0.3)]
        try:
            image = compile_layers(design, layers, outputs).image
        except ImageSizeError:
            continue  # A design with few address bits holds only small images.
        if image.estimated_cycles <= max_cycles and not _overflows(layers):
            return Trial(design, _draw_conditions(random, image), layers, outputs)


def _draw_conditions(random: RandomLayers, image: Image) -> RunConditions:
    return RunConditions(
        step=random.draw_flag(0.3),
        stall=float(random.rng.choice([0, 0, 0, 0.05, 0.3, 0.5, 0.7, 0.9])),
        seed=random.draw_count(1 << 32),
        memory_latency=random.draw_count(int(random.rng.choice([4, 40, 40, 300]))),
        base_address=_draw_base_address(random, len(image.constants) + len(image.working_area)),
    )


def _overflows(layers: list[Layer]) -> bool:
    try:
        evaluate_layers(layers)
    except SumOverflowError:
        return True
    return False


def _draw_base_address(random: RandomLayers, image_bytes: int) -> int:
    """Mostly across a page or a large power of two, where carries go wrong. Half are unaligned."""
    bits = random.design.address_bits
    highest = (1 << bits) - image_bytes
    anywhere = int.from_bytes(random.rng.bytes(8)) % (1 << bits)
    boundaries = 0, anywhere - anywhere % PAGE_BYTES, 1 << 31, 1 << 32, 1 << bits - 1, 1 << bits
    base = boundaries[random.draw_count(len(boundaries)) - 1] - random.draw_count(image_bytes)
    base = min(max(base, 0), highest)
    return base if random.draw_flag() else base - base % 64


def _describe_layer(layer: Layer | Operator) -> str:
    def format_tensor(tensor: Tensor) -> str:
        return f"{'x'.join(map(str, tensor.shape))} {tensor.dtype}"

    details = [" and ".join(map(format_tensor, layer.inputs))]
    names = "groups", "reduction", "operation", "window"
    details += [f"{name} {getattr(layer, name)}" for name in names if hasattr(layer, name)]
    if isinstance(layer, Layer) and layer.epilogue and layer.epilogue.side:
        details.append(f"side operand ({layer.epilogue.side.operation.name.lower()})")
    return f"{layer.name} of {', '.join(details)}, giving {format_tensor(layer.output)}"
