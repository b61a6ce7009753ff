"""Models with the operators and shapes of MLPerf Tiny's four, and random weights."""

from benchmarks.models.builder import ModelBuilder, Value
from benchmarks.models.mobile import add_mobilenet_v1_layers


def build_keyword_spotting() -> bytes:
    builder = ModelBuilder()
    x = builder.add_convolution(builder.add_input(1, 49, 10, 1), 64, (10, 4), 2)
    for _ in range(4):
        x = builder.add_convolution(builder.add_depthwise(x), 64)
    return _serialize_classifier(builder, x, 12)


def build_visual_wake_words() -> bytes:
    builder = ModelBuilder()
    x = add_mobilenet_v1_layers(builder, builder.add_input(1, 96, 96, 3), 8, "RELU")
    return _serialize_classifier(builder, x, 2)


def build_resnet8() -> bytes:
    builder = ModelBuilder()
    x = builder.add_convolution(builder.add_input(1, 32, 32, 3), 16, 3)
    for channels, stride in ((16, 1), (32, 2), (64, 2)):
        branch = builder.add_convolution(x, channels, 3, stride)
        branch = builder.add_convolution(branch, channels, 3, activation="NONE")
        if stride > 1:
            x = builder.add_convolution(x, channels, 1, stride, "NONE")
        x = builder.add_binary("ADD", x, branch, "RELU")
    return _serialize_classifier(builder, x, 10)


def build_anomaly_detection() -> bytes:
    builder = ModelBuilder()
    x = builder.add_input(1, 640)
    for channels in (128, 128, 128, 128, 8, 128, 128, 128, 128):
        x = builder.add_dense(x, channels, "RELU")
    return builder.serialize(builder.add_dense(x, 640))


def _serialize_classifier(builder: ModelBuilder, x: Value, class_count: int) -> bytes:
    _, height, width, channels = x.shape
    x = builder.add_pool("AVERAGE_POOL_2D", x, (height, width), (height, width))
    logits = builder.add_dense(builder.add_reshape(x, 1, channels), class_count)
    return builder.serialize(builder.add_softmax(logits))


MLPERF_TINY_SHAPES = {
    "keyword spotting": build_keyword_spotting,
    "visual wake words": build_visual_wake_words,
    "ResNet-8": build_resnet8,
    "anomaly detection": build_anomaly_detection,
}
