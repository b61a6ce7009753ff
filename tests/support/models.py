"""Small ONNX models, and their outputs in onnxruntime."""

import logging

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnxruntime import quantization

from myhdl_accel.frontends.onnx.host import open_session

IR_VERSION = 11
ZERO = np.int8(0)


class OnnxBuilder:
    """`b.Conv(x, weights, pads=...)` adds a node and gives its output. Arrays become constants."""

    def __init__(self, seed=0, opset=21):
        self.random = np.random.default_rng(seed)
        self.opset = opset
        self.nodes, self.constants, self.declared, self.inputs = [], [], [], {}
        self.functions = []

    def __getattr__(self, op):
        def add_node(*inputs, output_count=1, domain=None, **attributes):
            name = f"{op.lower()}{len(self.nodes)}"
            domain = domain or ("" if onnx.defs.has(op) else "com.microsoft")
            outputs = [name, *(f"{name}_{index}" for index in range(1, output_count))]
            names = [item if isinstance(item, str) else self.add_constant(item) for item in inputs]
            self.nodes.append(
                helper.make_node(op, names, outputs, name, None, domain, **attributes)
            )
            return outputs if output_count > 1 else name

        return add_node

    def add_constant(self, values):
        array = np.float32(values) if type(values) is float else np.asarray(values)
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def add_input(self, values, shape=None, name=None):
        name = name or f"x{len(self.inputs)}"
        element = helper.np_dtype_to_tensor_dtype(values.dtype)
        self.declared.append(helper.make_tensor_value_info(name, element, shape or values.shape))
        self.inputs[name] = values
        return name

    def draw_floats(self, *shape, scale=1.0):
        return (self.random.standard_normal(shape) * scale).astype(np.float32)

    def draw_integers(self, dtype, *shape):
        limits = np.iinfo(dtype)
        return self.random.integers(limits.min, limits.max, shape, dtype, endpoint=True)

    def add_conv(self, x, outputs, inputs, size=3, **attributes):
        weights = self.draw_floats(
            outputs, inputs, size, size, scale=(inputs * size * size) ** -0.5
        )
        bias = self.draw_floats(outputs, scale=0.2)
        return self.Conv(x, weights, bias, pads=[size // 2] * 4, **attributes)

    def add_qdq(self, x, scale, zero_point=ZERO):
        return self.DequantizeLinear(self.QuantizeLinear(x, scale, zero_point), scale, zero_point)

    def add_weights(self, *shape, scale=2.0**-7):
        return self.DequantizeLinear(self.draw_integers(np.int8, *shape), scale)

    def build_model(self, *outputs):
        results = [onnx.ValueInfoProto(name=name) for name in outputs]
        graph = helper.make_graph(self.nodes, "test", self.declared, results, self.constants)
        versions = {node.domain: 1 for node in self.nodes} | {"": self.opset, "com.microsoft": 1}
        opsets = [helper.make_opsetid(*item) for item in versions.items()]
        model = helper.make_model(
            graph, opset_imports=opsets, ir_version=IR_VERSION, functions=self.functions
        )
        return onnx.shape_inference.infer_shapes(model)


def build_residual_network():
    """A float model with the features of a ResNet, and its inputs."""
    b = OnnxBuilder()
    x = b.add_input(b.draw_floats(2, 3, 10, 10), ["batch", 3, 10, 10], "x")
    x = b.MaxPool(b.Relu(b.add_conv(x, 6, 3)), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    x = b.Relu(b.Add(b.add_conv(b.Relu(b.add_conv(x, 6, 6)), 6, 6), x))
    main = b.add_conv(b.Clip(b.add_conv(x, 6, 1, strides=[2, 2], group=6), 0.0, 1.5), 8, 6)
    x = b.Relu(b.Add(main, b.add_conv(x, 8, 6, 1, strides=[2, 2])))
    x = b.Flatten(b.GlobalAveragePool(x))
    return b.build_model(b.Gemm(x, b.draw_floats(5, 8), b.draw_floats(5), transB=1)), b.inputs


def quantize_model(model, inputs, directory, form="QDQ", activations="QInt8", **options):
    """The path of the model as onnxruntime's quantiser writes it.

    Weights have 7 bits: on some processors onnxruntime's own sums saturate with 8.
    """
    source, path = directory / "float.onnx", directory / "model.onnx"
    onnx.save(model, source)
    logging.disable(logging.WARNING)
    try:
        if form == "dynamic":
            quantization.quantize_dynamic(source, path, reduce_range=True, **options)
            return path
        batches = iter([inputs])
        reader = type("Reader", (), {"get_next": lambda _: next(batches, None)})()
        quantization.quantize_static(
            source,
            path,
            reader,
            quant_format=quantization.QuantFormat[form],
            activation_type=quantization.QuantType[activations],
            reduce_range=True,
            **options,
        )
        return path
    finally:
        logging.disable(logging.NOTSET)


def run_onnxruntime(model, inputs):
    """onnxruntime's outputs by name, with graph optimisation off."""
    session = open_session(model.SerializeToString() if hasattr(model, "graph") else str(model))
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, inputs), strict=True))


def measure_distance(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    return np.abs(actual.astype(np.float64) - expected).max()


def list_operators(result, on):
    """Each layer that ran there, as its operators joined by +."""
    layers = (layer for layer in result.layers if layer.on == on)
    return ["+".join((layer.op, *(op for _, op in layer.fused))) for layer in layers]
