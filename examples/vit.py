"""Classifies a photograph with ViT-Base from Hugging Face, on the simulated accelerator.

python -m examples.vit
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click
import onnx

from examples import classification
from examples.builder import INPUT, GraphBuilder

_NORMALIZATION = (0.5, 0.5, 0.5), (0.5, 0.5, 0.5)
_LAYER_COUNT = 12
_HEAD_COUNT = 12
_LAYER_NORM_EPSILON = 1e-12


def build_vit(weights: Mapping[str, Any], layer_count: int = _LAYER_COUNT) -> onnx.ModelProto:
    """Builds a vision transformer from its weights, as the transformers library names them."""
    graph = GraphBuilder()
    _, token_count, width = weights["vit.embeddings.position_embeddings"].shape

    def add_linear(name: str, x: str, gain: float = 1.0) -> str:
        inputs = [x, weights[f"{name}.weight"] * gain, weights[f"{name}.bias"] * gain]
        return graph.add_node("Gemm", name, inputs, transB=1)

    def add_layer_norm(name: str, x: str) -> str:
        inputs = [x, weights[f"{name}.weight"], weights[f"{name}.bias"]]
        return graph.add_node("LayerNormalization", name, inputs, epsilon=_LAYER_NORM_EPSILON)

    def add_heads(name: str, x: str, order: list[int], gain: float = 1.0) -> str:
        inputs = [add_linear(name, x, gain), (token_count, _HEAD_COUNT, -1)]
        heads = graph.add_node("Reshape", f"{name}.split", inputs)
        return graph.add_node("Transpose", f"{name}.heads", [heads], perm=order)

    def add_attention(name: str, x: str) -> str:
        # The scores' scale factor is folded into the query's weights.
        query = add_heads(f"{name}.attention.query", x, [1, 0, 2], (width // _HEAD_COUNT) ** -0.5)
        key = add_heads(f"{name}.attention.key", x, [1, 2, 0])
        value = add_heads(f"{name}.attention.value", x, [1, 0, 2])
        x = graph.add_node("MatMul", f"{name}.scores", [query, key])
        x = graph.add_node("Softmax", f"{name}.softmax", [x])
        x = graph.add_node("MatMul", f"{name}.context", [x, value])
        x = graph.add_node("Transpose", f"{name}.tokens", [x], perm=[1, 0, 2])
        x = graph.add_node("Reshape", f"{name}.merge", [x, (token_count, width)])
        return add_linear(f"{name}.output.dense", x)

    def add_encoder_layer(name: str, x: str) -> str:
        y = add_attention(f"{name}.attention", add_layer_norm(f"{name}.layernorm_before", x))
        x = graph.add_node("Add", f"{name}.attention.add", [y, x])
        y = add_linear(f"{name}.intermediate.dense", add_layer_norm(f"{name}.layernorm_after", x))
        y = add_linear(f"{name}.output.dense", graph.add_node("Gelu", f"{name}.gelu", [y]))
        return graph.add_node("Add", f"{name}.add", [y, x])

    name = "vit.embeddings.patch_embeddings.projection"
    kernels, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
    x = graph.add_node("Conv", name, [INPUT, kernels, bias], strides=kernels.shape[2:])
    x = graph.add_node("Reshape", "patches.flatten", [x, (width, token_count - 1)])
    x = graph.add_node("Transpose", "patches", [x], perm=[1, 0])
    x = graph.add_node("Concat", "tokens", [weights["vit.embeddings.cls_token"][0], x], axis=0)
    x = graph.add_node("Add", "positions", [x, weights["vit.embeddings.position_embeddings"][0]])
    for index in range(layer_count):
        x = add_encoder_layer(f"vit.encoder.layer.{index}", x)
    x = add_layer_norm("vit.layernorm", graph.add_node("Slice", "class_token", [x, (0,), (1,)]))
    return graph.build_classifier(x, weights["classifier.weight"], weights["classifier.bias"], 1)


@click.command()
@classification.add_options
def main(output_directory: Path, check_layers: bool) -> None:
    """Quantise ViT-Base, and classify a photograph of a cat with it."""
    path = output_directory / "vit.onnx"
    model = build_vit(classification.download_weights("google/vit-base-patch16-224"))
    classification.calibrate_model(model, path, _NORMALIZATION, classification.CLIPPING_PERCENTILE)
    classification.classify_photograph(path, "vit_cat.npy", check_layers, _NORMALIZATION)


if __name__ == "__main__":
    main()
