"""Models with the shapes of ResNet-50 and of a BERT-Base layer, and random weights."""

from pathlib import Path

from benchmarks.models.builder import ModelBuilder
from tests.support.models import OnnxBuilder, quantize_model

_TOKEN_COUNT, _WIDTH, _HEAD_COUNT = 128, 768, 12


def build_resnet50() -> bytes:
    """A TFLite model whose 3x3 layers have the strides, as in torchvision."""
    builder = ModelBuilder()
    x = builder.add_convolution(builder.add_input(1, 224, 224, 3), 64, 7, 2)
    x = builder.add_pool("MAX_POOL_2D", x, 3, 2, "SAME")
    for stage, block_count in enumerate((3, 4, 6, 3)):
        for index in range(block_count):
            channels, stride = 64 << stage, 2 if stage and not index else 1
            branch = builder.add_convolution(
                builder.add_convolution(x, channels), channels, 3, stride
            )
            if not index:
                x = builder.add_convolution(x, 4 * channels, 1, stride, "NONE")
            branch = builder.add_convolution(branch, 4 * channels, activation="NONE")
            x = builder.add_binary("ADD", x, branch, "RELU")
    features = builder.add_reduction("MEAN", x, (1, 2), False)
    return builder.serialize(builder.add_dense(features, 1000))


def save_bert_layer(directory: Path) -> Path:
    """An ONNX model, which onnxruntime quantises."""
    b = OnnxBuilder()

    def add_linear(x: str, inputs: int = _WIDTH, outputs: int = _WIDTH) -> str:
        product = b.MatMul(x, b.draw_floats(inputs, outputs, scale=inputs**-0.5))
        return b.Add(product, b.draw_floats(outputs, scale=0.1))

    def add_heads(x: str, *order: int) -> str:
        return b.Transpose(b.Reshape(add_linear(x), [1, _TOKEN_COUNT, _HEAD_COUNT, -1]), perm=order)

    def add_residual(x: str, branch: str) -> str:
        gain, bias = b.draw_floats(2, _WIDTH, scale=0.1)
        return b.LayerNormalization(b.Add(x, branch), 1 + gain, bias)

    x = b.add_input(b.draw_floats(1, _TOKEN_COUNT, _WIDTH))
    scores = b.MatMul(add_heads(x, 0, 2, 1, 3), add_heads(x, 0, 2, 3, 1))
    weights = b.Softmax(b.Mul(scores, (_HEAD_COUNT / _WIDTH) ** 0.5))
    heads = b.Transpose(b.MatMul(weights, add_heads(x, 0, 2, 1, 3)), perm=[0, 2, 1, 3])
    x = add_residual(x, add_linear(b.Reshape(heads, [1, _TOKEN_COUNT, _WIDTH])))
    hidden = b.Gelu(add_linear(x, outputs=4 * _WIDTH))
    output = add_residual(x, add_linear(hidden, inputs=4 * _WIDTH))
    return quantize_model(b.build_model(output), b.inputs, directory)
