"""Random float ONNX graphs of the operators that the accelerator runs once they are quantised."""

import numpy as np

from tests.support.models import OnnxBuilder, run_onnxruntime

OPERATOR_NAMES = frozenset(
    "Add AveragePool BatchNormalization Concat Conv ConvTranspose Gelu GlobalAveragePool "
    "HardSwish LayerNormalization MatMul MaxPool Mul Pad PRelu ReduceMean Relu Reshape Resize "
    "RMSNormalization Sigmoid Slice Softmax Split Sub Transpose".split()
)
_MAX_ELEMENTS = 1500


class _RandomGraph:
    """Each `add_` method takes an NCHW value and its shape, and returns another such value."""

    def __init__(self, seed):
        self.b = OnnxBuilder(seed, opset=23)
        self.random = self.b.random

    def draw(self, low, high, count=None):
        return self.random.integers(low, high, count, endpoint=True).tolist()

    def choose(self, *options):
        return options[self.draw(0, len(options) - 1)]

    def add_convolution(self, x, shape):
        group = self.choose(1, 1, shape[1])
        outputs, inputs = (self.draw(1, 9) if group == 1 else group), shape[1] // group
        return self.b.add_conv(
            x, outputs, inputs, self.choose(1, 3), group=group, strides=self.draw(1, 2, 2)
        )

    def add_transposed_convolution(self, x, shape):
        kernel = self.draw(1, 4, 2)
        weights = self.b.draw_floats(shape[1], self.draw(1, 5), *kernel, scale=0.4)
        pads = [self.draw(0, (size - 1) // 2) for size in kernel * 2]
        return self.b.ConvTranspose(x, weights, strides=self.draw(1, 2, 2), pads=pads)

    def draw_window(self, shape):
        kernel = [self.draw(1, min(3, size + 1)) for size in shape[2:]]
        pads = [size // 2 for size in kernel] * 2
        return {"kernel_shape": kernel, "pads": pads, "strides": self.draw(1, 2, 2)}

    def add_max_pool(self, x, shape):
        return self.b.MaxPool(x, **self.draw_window(shape))

    def add_average_pool(self, x, shape):
        return self.b.AveragePool(x, **self.draw_window(shape))

    def add_relu(self, x, shape):
        return self.b.Relu(x)

    def add_hard_swish(self, x, shape):
        return self.b.HardSwish(x)

    def add_gelu(self, x, shape):
        return self.b.Gelu(x)

    def add_prelu(self, x, shape):
        return self.b.PRelu(x, self.b.draw_floats(shape[1], 1, 1, scale=0.5))

    def add_batch_norm(self, x, shape):
        gain, bias, mean, deviation = self.b.draw_floats(4, shape[1])
        return self.b.BatchNormalization(x, gain, bias, mean, deviation**2 + 0.5)

    def add_constant_operand(self, x, shape):
        constant = self.b.draw_floats(*(self.choose(1, size) for size in shape))
        return self.choose(self.b.Add, self.b.Mul)(x, constant)

    def add_squeeze_excite(self, x, shape):
        gate = self.b.add_conv(self.b.GlobalAveragePool(x), shape[1], shape[1], 1)
        return self.b.Mul(x, self.b.Sigmoid(gate))

    def add_centering(self, x, shape):
        axes = self.random.permutation(4)[: self.draw(1, 3)]
        return self.b.Sub(self.b.add_conv(x, shape[1], shape[1], 1), self.b.ReduceMean(x, axes))

    def add_concat(self, x, shape):
        branch = self.b.add_conv(x, shape[1], shape[1], 1)
        return self.b.Concat(*self.choose((x, branch), (branch, x, x)), axis=self.draw(0, 3))

    def add_split(self, x, shape):
        x = self.b.add_conv(x, 2 * shape[1], shape[1], 1)
        return self.b.Add(*self.b.Split(x, output_count=2, axis=1, num_outputs=2))

    def add_slice(self, x, shape):
        starts = [self.draw(0, size // 3) for size in shape]
        return self.b.Slice(x, starts, list(shape), [0, 1, 2, 3], self.draw(1, 2, 4))

    def add_pad(self, x, shape):
        return self.b.Pad(x, [0, *self.draw(0, 2, 3), 0, *self.draw(0, 2, 3)])

    def add_resize(self, x, shape):
        return self.b.Resize(x, "", np.float32([1, 1, *(self.choose(1, 1.5, 2, 3) for _ in "hw")]))

    def add_transpose(self, x, shape):
        return self.b.Transpose(x, perm=self.random.permutation(4).tolist())

    def add_shuffle(self, x, shape):
        x = self.b.Reshape(self.b.add_conv(x, 6, shape[1], 1), [shape[0], 2, 3, *shape[2:]])
        return self.b.Reshape(self.b.Transpose(x, perm=[0, 2, 1, 3, 4]), [shape[0], 6, *shape[2:]])

    def add_attention(self, x, shape):
        scores = self.b.MatMul(x, self.b.Transpose(x, perm=[0, 1, 3, 2]))
        return self.b.MatMul(self.b.Softmax(scores), x)

    def add_softmax(self, x, shape):
        return self.b.Softmax(x, axis=self.draw(1, 3))

    def add_layer_norm(self, x, shape):
        return self.b.LayerNormalization(x, *self.b.draw_floats(2, shape[3]))

    def add_rms_norm(self, x, shape):
        return self.b.RMSNormalization(x, self.b.draw_floats(shape[3]))


def build_random_graph(seed, length=5):
    """Returns a float model and its inputs. The seed selects the first operator in turn."""
    graph = _RandomGraph(seed)
    b = graph.b
    shape = (graph.draw(1, 2), *graph.draw(2, 7, 3))
    x = b.add_conv(b.add_input(b.draw_floats(*shape)), shape[1], shape[1], 1)
    names = [name for name in vars(_RandomGraph) if name.startswith("add_")]
    for name in [names[seed % len(names)], *(graph.choose(*names) for _ in range(length - 1))]:
        x = getattr(graph, name)(x, shape)
        shape = run_onnxruntime(b.build_model(x), b.inputs)[x].shape
        if np.prod(shape) > _MAX_ELEMENTS:
            break
    return b.build_model(b.add_conv(x, 3, shape[1], 1)), b.inputs
