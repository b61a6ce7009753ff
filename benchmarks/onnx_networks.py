"""ONNX networks at 16x16, batch 1. Needs the `examples` extra, and downloads the weights."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks._command import Measurement, measure_command
from myhdl_accel import Accelerator, Design, ToolError

Figures = Iterator[tuple[str, str]]
_DESIGN = ("--array", "16x16", "--backend", "verilator")


def measure_figures() -> Figures:
    with TemporaryDirectory() as directory:
        try:
            from benchmarks.models.large import save_bert_layer

            yield from _measure_classifiers(Path(directory))
            yield from _measure_encoder()
            bert = measure_command("run", save_bert_layer(Path(directory)), "--random", *_DESIGN)
            yield "a BERT-Base layer, 128 tokens", _format_summary(bert)
        except ModuleNotFoundError as error:
            raise ToolError(f"{error.name} is missing: pip install '.[examples]'") from None


def _measure_classifiers(directory: Path) -> Figures:
    from examples import builder, classification, convnets, resnet

    model, logits, image = (
        directory / "model.onnx",
        directory / "logits.npy",
        classification.load_photograph(),
    )
    np.save(directory / "image.npy", image)

    def run_model(engine: str) -> Measurement:
        design = ("--engine", engine, *_DESIGN)
        measure_command("simulate", *design)  # This builds the simulator.
        return measure_command("run", model, "-i", directory / "image.npy", "-o", logits, *design)

    for depth in (18, 50):
        resnet.save_resnet(depth, model)
        yield f"ResNet-{depth}", _format_summary(run_model("preload"))
        expected = classification.classify_on_host(model, image)
        classes = f"{np.load(logits).argmax()}; onnxruntime's {expected}"
        yield f"ResNet-{depth}, class", classes
        yield f"ResNet-{depth}, by layer", _compare_with_onnxruntime(model, {builder.INPUT: image})
    builder.save_quantized_model(convnets.build_random_mobilenet_v2(), [image], model)
    for engine in ("preload", "rowconv"):
        yield f"MobileNetV2's shape, {engine}", _format_summary(run_model(engine))


def _measure_encoder() -> Figures:
    from examples import minilm

    result, cosine = minilm.encode_sentence(minilm.SENTENCE)
    tokens, stats = result.outputs["last_hidden_state"].shape[1], result.stats
    yield f"MiniLM, {tokens} tokens", f"{stats.cycles:,} cycles, {stats.utilization:.1%}"
    yield "MiniLM, cosine with onnxruntime", f"{cosine:.6f}"


def _format_summary(measurement: Measurement) -> str:
    return "{cycles:,} cycles, {utilization:.1%}; ".format(**measurement.report) + measurement.cost


def _compare_with_onnxruntime(model: Path, inputs: dict[str, np.ndarray]) -> str:
    import onnx

    from examples.layer_by_layer import compare_layers

    differences = compare_layers(Accelerator(Design(array=(16, 16))), onnx.load(model), inputs)
    elements, steps = (
        sum(one.element_count for one in differences),
        max(one.steps for one in differences),
    )
    return f"{elements:,} elements of {len(differences)} tensors differ, by at most {steps}"
