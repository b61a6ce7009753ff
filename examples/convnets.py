"""The ONNX graphs of convolutional image classifiers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx

from examples.builder import INPUT, GraphBuilder

_BATCH_NORM_EPSILON = 1e-5
_MOBILENET_V2_STAGES = (
    # expansion, channels, blocks, first stride
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
)
_MOBILENET_V3_SMALL_STAGES = (
    # blocks, first stride, activation
    (1, 2, "Relu"),
    (2, 2, "Relu"),
    (3, 2, "HardSwish"),
    (2, 1, "HardSwish"),
    (3, 2, "HardSwish"),
)


class _TimmBuilder(GraphBuilder):
    """Adds layers by the names that timm gives their weights."""

    def __init__(self, weights: Mapping[str, Any]) -> None:
        super().__init__()
        self._weights = weights

    def add_biased_convolution(self, name: str, x: str) -> str:
        weights, bias = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        return self.add_convolution(name, x, weights, bias)

    def fold_batch_norm(self, name: str, norm: str) -> tuple[Any, Any]:
        """Returns the kernels and bias of the convolution `name` followed by the layer `norm`."""
        weights = self._weights
        deviation = np.sqrt(weights[f"{norm}.running_var"] + _BATCH_NORM_EPSILON)
        gain = weights[f"{norm}.weight"] / deviation
        bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * gain
        return weights[f"{name}.weight"] * gain[:, None, None, None], bias

    def add_normalized_convolution(self, name: str, norm: str, x: str, stride: int = 1) -> str:
        kernels, bias = self.fold_batch_norm(name, norm)
        group = len(kernels) if name.endswith("conv_dw") else 1
        return self.add_convolution(name, x, kernels, bias, stride, group)

    def add_activation(self, x: str, op: str = "Relu") -> str:
        return self.add_node(op, f"{x}.{op.lower()}", [x])


def build_resnet(weights: Mapping[str, Any]) -> onnx.ModelProto:
    """Builds a ResNet of any depth from its weights, as timm and torchvision name them."""
    graph = _TimmBuilder(weights)

    def add_residual_block(name: str, x: str, stride: int) -> str:
        depth = 3 if f"{name}.conv3.weight" in weights else 2
        y = x
        for n in range(1, depth + 1):
            layer_stride = stride if n == depth - 1 else 1
            y = graph.add_normalized_convolution(
                f"{name}.conv{n}", f"{name}.bn{n}", y, layer_stride
            )
            y = graph.add_activation(y) if n < depth else y
        if f"{name}.downsample.0.weight" in weights:
            shortcut = f"{name}.downsample"
            x = graph.add_normalized_convolution(f"{shortcut}.0", f"{shortcut}.1", x, stride)
        return graph.add_activation(graph.add_node("Add", f"{name}.add", [y, x]))

    x = graph.add_activation(graph.add_normalized_convolution("conv1", "bn1", INPUT, 2))
    x = graph.add_node("MaxPool", "maxpool", [x], kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage in range(1, 5):
        block = 0
        while f"layer{stage}.{block}.conv1.weight" in weights:
            x = add_residual_block(f"layer{stage}.{block}", x, 2 if stage > 1 and not block else 1)
            block += 1
    x = graph.add_node("GlobalAveragePool", "average", [x])
    return graph.build_classifier(x, weights["fc.weight"], weights["fc.bias"])


def build_mobilenet_v3_small(weights: Mapping[str, Any]) -> onnx.ModelProto:
    """Builds timm's mobilenetv3_small_100 from its weights.

    The ranges of the stem's channels differ by a factor of 400, so one int8 scale would erase most
    of them. Its HardSwish is therefore (x / range) * HardSigmoid(x), with a convolution for each
    factor, and the next layer's weights restore the ranges. In floats that changes nothing.
    """
    ranges = np.abs(weights["bn1.bias"]) + 6 * np.abs(weights["bn1.weight"])
    first_kernels = weights["blocks.0.0.conv_dw.weight"] * ranges[:, None, None, None]
    graph = _TimmBuilder({**weights, "blocks.0.0.conv_dw.weight": first_kernels})

    def add_squeeze_excite(name: str, x: str) -> str:
        gate = graph.add_node("GlobalAveragePool", f"{name}.average", [x])
        gate = graph.add_activation(graph.add_biased_convolution(f"{name}.conv_reduce", gate))
        gate = graph.add_biased_convolution(f"{name}.conv_expand", gate)
        gate = graph.add_node("HardSigmoid", f"{name}.gate", [gate], alpha=1 / 6)
        return graph.add_node("Mul", name, [x, gate])

    def add_block(name: str, x: str, stride: int, activation: str) -> str:
        is_expanding = f"{name}.conv_pwl.weight" in weights
        layers = ["conv_pw", "conv_dw", "conv_pwl"] if is_expanding else ["conv_dw", "conv_pw"]
        for number, layer in enumerate(layers, 1):
            layer_stride = stride if layer == "conv_dw" else 1
            x = graph.add_normalized_convolution(
                f"{name}.{layer}", f"{name}.bn{number}", x, layer_stride
            )
            x = graph.add_activation(x, activation) if number < len(layers) else x
            if layer == "conv_dw" and f"{name}.se.conv_reduce.weight" in weights:
                x = add_squeeze_excite(f"{name}.se", x)
        return x

    kernels, bias = graph.fold_batch_norm("conv_stem", "bn1")
    gate = graph.add_convolution("conv_stem.gate", INPUT, kernels, bias, 2)
    gate = graph.add_node("Clip", "conv_stem.clip", [gate, -3, 3])
    gate = graph.add_node("HardSigmoid", "conv_stem.sigmoid", [gate], alpha=1 / 6)
    kernels, bias = kernels / ranges[:, None, None, None], bias / ranges
    x = graph.add_convolution("conv_stem", INPUT, kernels, bias, 2)
    x = graph.add_node("Mul", "conv_stem.hardswish", [x, gate])
    for stage, (block_count, first_stride, activation) in enumerate(_MOBILENET_V3_SMALL_STAGES):
        for block in range(block_count):
            name = f"blocks.{stage}.{block}"
            y = add_block(name, x, 1 if block else first_stride, activation)
            x = graph.add_node("Add", f"{name}.add", [y, x]) if block else y
    x = graph.add_normalized_convolution("blocks.5.0.conv", "blocks.5.0.bn1", x)
    x = graph.add_node("GlobalAveragePool", "average", [graph.add_activation(x, "HardSwish")])
    x = graph.add_activation(graph.add_biased_convolution("conv_head", x), "HardSwish")
    return graph.build_classifier(x, weights["classifier.weight"], weights["classifier.bias"])


def build_random_mobilenet_v2() -> onnx.ModelProto:
    """Builds the layers of MobileNetV2 with random weights, for counting cycles."""
    graph, random = GraphBuilder(), np.random.default_rng(0)

    def add_convolution(
        name: str, x: str, shape: tuple[int, ...], stride: int = 1, group: int = 1
    ) -> str:
        kernels = random.normal(0, np.prod(shape[1:]) ** -0.5, shape)
        bias = random.normal(0, 0.1, shape[0])
        return graph.add_convolution(name, x, kernels, bias, stride, group)

    def add_relu6(x: str) -> str:
        return graph.add_node("Clip", f"{x}.relu6", [x, 0, 6])

    x, channels = add_relu6(add_convolution("stem", INPUT, (32, 3, 3, 3), 2)), 32
    for stage, (expansion, outputs, blocks, first_stride) in enumerate(_MOBILENET_V2_STAGES, 1):
        for block in range(blocks):
            name, wide, y = f"stage{stage}.{block}", channels * expansion, x
            if expansion > 1:
                y = add_relu6(add_convolution(f"{name}.expand", y, (wide, channels, 1, 1)))
            stride = 1 if block else first_stride
            y = add_relu6(add_convolution(f"{name}.depthwise", y, (wide, 1, 3, 3), stride, wide))
            y = add_convolution(f"{name}.project", y, (outputs, wide, 1, 1))
            x, channels = graph.add_node("Add", f"{name}.add", [y, x]) if block else y, outputs
    x = add_relu6(add_convolution("head", x, (1280, channels, 1, 1)))
    x = graph.add_node("GlobalAveragePool", "average", [x])
    return graph.build_classifier(x, random.normal(0, 0.03, (1000, 1280)), np.zeros(1000))
