"""Models with the shapes of mobile image classifiers at 224x224, and random weights."""

from collections.abc import Sequence

from benchmarks.models.builder import ModelBuilder, Value

type Stage = tuple[int, int, int, int, int]
"""Expansion ratio, output channels, blocks, the first block's stride, and kernel size."""

_MOBILENET_V2_STAGES = (
    (1, 16, 1, 1, 3),
    (6, 24, 2, 2, 3),
    (6, 32, 3, 2, 3),
    (6, 64, 4, 2, 3),
    (6, 96, 3, 1, 3),
    (6, 160, 3, 2, 3),
    (6, 320, 1, 1, 3),
)
_EFFICIENTNET_LITE0_STAGES = (
    (1, 16, 1, 1, 3),
    (6, 24, 2, 2, 3),
    (6, 40, 2, 2, 5),
    (6, 80, 3, 2, 3),
    (6, 112, 3, 1, 5),
    (6, 192, 4, 2, 5),
    (6, 320, 1, 1, 3),
)
_MOBILENET_V3_SMALL_BLOCKS = (
    # Kernel size, expanded, squeezed and output channels, stride, and activation.
    (3, 16, 8, 16, 2, "RELU"),
    (3, 72, 0, 24, 2, "RELU"),
    (3, 88, 0, 24, 1, "RELU"),
    (5, 96, 24, 40, 2, "HARD_SWISH"),
    (5, 240, 64, 40, 1, "HARD_SWISH"),
    (5, 240, 64, 40, 1, "HARD_SWISH"),
    (5, 120, 32, 48, 1, "HARD_SWISH"),
    (5, 144, 40, 48, 1, "HARD_SWISH"),
    (5, 288, 72, 96, 2, "HARD_SWISH"),
    (5, 576, 144, 96, 1, "HARD_SWISH"),
    (5, 576, 144, 96, 1, "HARD_SWISH"),
)


def add_mobilenet_v1_layers(
    builder: ModelBuilder, x: Value, base_channels: int, activation: str
) -> Value:
    x = builder.add_convolution(x, base_channels, 3, 2, activation)
    for index, factor in enumerate((2, 4, 4, 8, 8, 16, 16, 16, 16, 16, 16, 32, 32)):
        stride = 2 if index and base_channels * factor > x.shape[-1] else 1
        x = builder.add_depthwise(x, 3, stride, activation)
        x = builder.add_convolution(x, base_channels * factor, activation=activation)
    return x


def build_mobilenet_v1() -> bytes:
    builder = ModelBuilder()
    x = add_mobilenet_v1_layers(builder, builder.add_input(1, 224, 224, 3), 32, "RELU6")
    return _serialize_classifier(builder, builder.add_reduction("MEAN", x, (1, 2), False))


def build_mobilenet_v2() -> bytes:
    return _build_inverted_residuals(_MOBILENET_V2_STAGES)


def build_efficientnet_lite0() -> bytes:
    return _build_inverted_residuals(_EFFICIENTNET_LITE0_STAGES)


def build_mobilenet_v3_small() -> bytes:
    builder = ModelBuilder()

    def add_activation(x: Value, name: str = "HARD_SWISH") -> Value:
        return x if name == "RELU" else builder.add_unary(name, x)

    x = add_activation(builder.add_convolution(builder.add_input(1, 224, 224, 3), 16, 3, 2, "NONE"))
    for kernel, expanded, squeezed, channels, stride, activation in _MOBILENET_V3_SMALL_BLOCKS:
        branch, fused = x, "RELU" if activation == "RELU" else "NONE"
        if expanded != x.shape[-1]:
            branch = builder.add_convolution(x, expanded, activation=fused)
            branch = add_activation(branch, activation)
        branch = add_activation(builder.add_depthwise(branch, kernel, stride, fused), activation)
        if squeezed:
            branch = _add_squeeze_and_excite(builder, branch, squeezed)
        x = _add_projection(builder, x, branch, channels)
    x = add_activation(builder.add_convolution(x, 576, activation="NONE"))
    x = builder.add_dense(builder.add_reduction("MEAN", x, (1, 2), False), 1024)
    return _serialize_classifier(builder, add_activation(x))


def _build_inverted_residuals(stages: Sequence[Stage]) -> bytes:
    builder = ModelBuilder()
    x = builder.add_convolution(builder.add_input(1, 224, 224, 3), 32, 3, 2, "RELU6")
    for ratio, channels, block_count, stride, kernel in stages:
        for index in range(block_count):
            branch = x
            if ratio > 1:
                branch = builder.add_convolution(x, x.shape[-1] * ratio, activation="RELU6")
            branch = builder.add_depthwise(branch, kernel, 1 if index else stride, "RELU6")
            x = _add_projection(builder, x, branch, channels)
    x = builder.add_convolution(x, 1280, activation="RELU6")
    return _serialize_classifier(builder, builder.add_reduction("MEAN", x, (1, 2), False))


def _add_squeeze_and_excite(builder: ModelBuilder, x: Value, squeezed_channels: int) -> Value:
    """The gate is a hard sigmoid as Keras exports it: Add, ReLU6 and Mul by constants."""
    gate = builder.add_reduction("MEAN", x, (1, 2), True)
    gate = builder.add_convolution(gate, squeezed_channels)
    gate = builder.add_convolution(gate, x.shape[-1], activation="NONE")
    three, sixth = (
        builder.add_constant(127, "int8", scale=value / 255, zero_point=-128)
        for value in (3, 1 / 6)
    )
    gate = builder.add_binary("MUL", builder.add_binary("ADD", gate, three, "RELU6"), sixth, "RELU")
    return builder.add_binary("MUL", x, gate)


def _add_projection(builder: ModelBuilder, x: Value, branch: Value, channels: int) -> Value:
    branch = builder.add_convolution(branch, channels, activation="NONE")
    return builder.add_binary("ADD", x, branch) if branch.shape == x.shape else branch


def _serialize_classifier(builder: ModelBuilder, features: Value) -> bytes:
    return builder.serialize(builder.add_softmax(builder.add_dense(features, 1000)))


MOBILE_SHAPES = {
    "MobileNetV1": build_mobilenet_v1,
    "MobileNetV2": build_mobilenet_v2,
    "MobileNetV3-Small": build_mobilenet_v3_small,
    "EfficientNet-Lite0": build_efficientnet_lite0,
}
