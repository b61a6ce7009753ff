"""What the passes make of small graphs: fusion, copies, groups, memory and refusals."""

import numpy as np
import pytest

from myhdl_accel.compiler.pipeline import check_operator, compile_graph
from myhdl_accel.ir.graph import Graph
from myhdl_accel.ir.layers import ConvolutionLayer, MatMulLayer, PoolLayer
from myhdl_accel.ir.operators import (
    Concat,
    Convolution,
    Elementwise,
    Gather,
    Lookup,
    MatMul,
    Pad,
    Pool,
    Reduce,
    Rescale,
    TransposedConvolution,
)
from myhdl_accel.ir.tensor import Quantization, Tensor
from myhdl_accel.ir.window import Window
from myhdl_accel.spec.design import Design
from myhdl_accel.util.errors import UnsupportedOnDeviceError
from tests.support.compiler import run_on_reference
from tests.support.designs import LARGE, PRELOAD, TINY


class GraphBuilder:
    """Images are NCHW, as ONNX has them, so that each convolution reads and writes a view."""

    def __init__(self, *input_shape):
        self.input, self.operators = Tensor("x", input_shape, np.int8), []

    def add(self, kind, shape, *arguments, **options):
        output = Tensor(f"y{len(self.operators)}", shape, np.int8)
        self.operators.append(kind(output.name, *arguments, output=output, **options))
        return output

    def convolve(self, image, filters, kernel=1):
        image, window = image.move_axis(1, 3), Window((kernel, kernel))
        weights = make_constant(filters, kernel, kernel, image.shape[3])
        shape = image.shape[0], *window.get_output_size(*image.shape[1:3]), filters
        return self.add(Convolution, shape, image, weights, window).move_axis(3, 1)

    def project(self, rows, columns):
        weights = make_constant(rows.shape[-1], columns)
        return self.add(MatMul, (*rows.shape[:-1], columns), rows, weights)

    def compile(self, output, design=LARGE, **options):
        graph = Graph({"x": self.input}, self.operators, {"y": output})
        return compile_graph(design, graph, **options)


def make_constant(*shape):
    return Tensor.from_array("weights", np.ones(shape, np.int8))


def get_layer_types(compilation):
    return [type(layer) for layer in compilation.layers]


def test_an_add_and_a_lookup_join_the_convolution_with_the_most_arithmetic():
    builder = GraphBuilder(1, 16, 8, 8)
    large = builder.convolve(builder.input, 16, kernel=3)
    small = builder.convolve(builder.input.slice_axis(2, 1, 7).slice_axis(3, 1, 7), 16)
    total = builder.add(Elementwise, large.shape, "add", small, large)
    table = np.arange(256)[::-1] - 128
    compilation = builder.compile(builder.add(Lookup, total.shape, total, table, -128))
    names = [[operator.name for operator in group.operators] for group in compilation.groups]
    assert names == [["y1"], ["y0", "y2", "y3"]]


def test_a_lookup_that_only_clamps_fuses_together_with_an_add():
    builder = GraphBuilder(1, 4, 3, 3)
    features = builder.convolve(builder.input, 4)
    rectified = builder.add(Lookup, features.shape, features, np.arange(-128, 128).clip(0, 6), -128)
    total = builder.add(Elementwise, features.shape, "add", rectified, builder.input)
    compilation = builder.compile(total)
    x = np.arange(-18, 18).reshape(1, 3, 3, 4).transpose(0, 3, 1, 2)
    assert get_layer_types(compilation) == [ConvolutionLayer]
    expected = x.sum(axis=1, keepdims=True).clip(0, 6) + x
    np.testing.assert_array_equal(run_on_reference(compilation, {"x": x})["y"], expected)


def test_concat_slice_and_pad_between_convolutions_move_no_data():
    builder = GraphBuilder(1, 16, 8, 8)
    branches = tuple(builder.convolve(builder.input, filters) for filters in (16, 32))
    joined = builder.add(Concat, (1, 48, 8, 8), branches, 1)
    widths = (0, 0), (0, 0), (1, 1), (0, 2)
    padded = builder.add(Pad, (1, 32, 10, 10), joined.slice_axis(1, 8, 40), widths, 0)
    compilation = builder.compile(builder.convolve(padded, 4, kernel=3))
    assert get_layer_types(compilation) == [ConvolutionLayer] * 3
    reported = [operator for group in compilation.groups for operator in group.operators]
    assert reported == builder.operators


def test_attention_copies_only_the_values():
    builder = GraphBuilder(24, 64)
    query, key, value = (
        builder.project(builder.input, 64).reshape(24, 2, 32).transpose(1, 0, 2) for _ in range(3)
    )
    scores = builder.add(MatMul, (2, 24, 24), query, key.transpose(0, 2, 1))
    context = builder.add(MatMul, (2, 24, 32), scores, value)
    compilation = builder.compile(builder.project(context.transpose(1, 0, 2).reshape(24, 64), 8))
    assert [len(group.layers) for group in compilation.groups] == [1, 1, 1, 1, 2, 1]
    assert compilation.groups[4].macs == 2 * 24 * 24 * 32


def test_weights_follow_the_order_of_a_flattened_image():
    builder = GraphBuilder(2, 4, 3, 3)
    output = builder.project(builder.convolve(builder.input, 8).reshape(2, -1), 5)
    assert get_layer_types(builder.compile(output)) == [ConvolutionLayer, MatMulLayer]


def test_a_gate_per_channel_and_an_upsampling_are_one_layer_each():
    builder = GraphBuilder(1, 16, 6, 6)
    features = builder.convolve(builder.input, 32)
    gate = builder.convolve(builder.add(Reduce, (1, 32, 1, 1), features, "average"), 32)
    gated = builder.add(Elementwise, features.shape, "multiply", features, gate)
    indices = np.arange(1), np.arange(32), np.arange(12) // 2, np.arange(12) // 2
    upsampled = builder.add(Gather, (1, 32, 12, 12), gated, indices)
    assert get_layer_types(builder.compile(builder.convolve(upsampled, 8))) == [
        *(ConvolutionLayer, PoolLayer, ConvolutionLayer),
        *(PoolLayer, PoolLayer, ConvolutionLayer),
    ]


def test_a_transposed_convolution_multiplies_no_inserted_zero():
    builder = GraphBuilder(1, 5, 5, 8)
    arguments = builder.input, make_constant(4, 2, 2, 8), Window((2, 2), (2, 2))
    (group,) = builder.compile(
        builder.add(TransposedConvolution, (1, 10, 10, 4), *arguments)
    ).groups
    assert sum(layer.macs for layer in group.layers) == group.macs == 25 * 4 * 4 * 8


@pytest.mark.parametrize(("preserve_inputs", "buffer_count"), [(True, 3), (False, 2)])
def test_a_chain_of_layers_reuses_its_working_area(preserve_inputs, buffer_count):
    builder = GraphBuilder(1, 16, 32, 32)
    image = builder.input
    for _ in range(6):
        image = builder.convolve(image, 16)
    design = Design(third_memory_kib=0)
    compilation = builder.compile(image, design, preserve_inputs=preserve_inputs)
    offsets = {compilation.offsets[x.root] for layer in compilation.layers for x in layer.inputs}
    assert len(offsets) == buffer_count


def test_a_sum_along_one_long_axis_needs_no_tap_loop():
    builder = GraphBuilder(70_001)
    output = builder.add(Reduce, (1,), builder.input, "average")
    check_operator(LARGE, builder.operators[0])
    assert builder.compile(output).image.estimated_cycles > 70_001 // 16


def make_tensor(*shape, dtype=np.int8, scale=1.0, zero_point=0):
    return Tensor("t", shape, dtype, Quantization(scale, zero_point))


@pytest.mark.parametrize(
    ("design", "operator", "cause"),
    [
        (TINY, Rescale("r", make_tensor(2), output=make_tensor(2)), "vector_lanes 0"),
        (LARGE, Rescale("r", make_tensor(2, dtype=np.int16), output=make_tensor(2)), "no int16"),
        (LARGE, Rescale("r", make_tensor(2), output=make_tensor(2, dtype=np.float32)), "float32"),
        (
            LARGE,
            Pool(
                "p",
                make_tensor(1, 1, 70_002, 1),
                "max",
                Window((1, 70_001)),
                output=make_tensor(1, 1, 2, 1),
            ),
            "65,535",
        ),
        (
            LARGE,
            MatMul(
                "m", make_tensor(1, 2, scale=[1, 2]), make_tensor(2, 1), output=make_tensor(1, 1)
            ),
            "the scale of t varies within a sum",
        ),
        (
            LARGE,
            Convolution("c", *[make_tensor(1, 1, 1, 1)] * 2, output=make_tensor(1, 1, 1, 1)),
            "the weights t are not constant",
        ),
    ],
)
def test_an_unsupported_operator_is_refused_with_its_reason(design, operator, cause):
    with pytest.raises(UnsupportedOnDeviceError, match=cause):
        check_operator(design, operator)


@pytest.mark.parametrize("design", [LARGE, PRELOAD], ids=["16x16", "3x5"])
@pytest.mark.parametrize(
    ("split_shape", "order", "shape", "max_slowdown"),
    [
        pytest.param((1, 2, 58, 9, 9), (0, 2, 1, 3, 4), (1, 116, 9, 9), 9, id="channel shuffle"),
        pytest.param((1, 16, 2, 2, 9, 9), (0, 1, 4, 2, 5, 3), (1, 16, 18, 18), 9, id="sub-pixel"),
        pytest.param((1, 32, 32, 4), (0, 2, 1, 3), (1, 32, 32, 4), 6, id="transpose"),
    ],
)
def test_a_rearrangement_of_channels_is_a_fast_copy(
    design, split_shape, order, shape, max_slowdown
):
    size = split_shape[-2:]
    values = np.random.default_rng(0).integers(-128, 128, split_shape, np.int8)
    builder = GraphBuilder(1, *size, values.size // np.prod(size))
    stored = builder.add(Rescale, builder.input.shape, builder.input, clamp=(-127, 127))
    view = stored.move_axis(3, 1).reshape(*split_shape).transpose(*order).reshape(*shape)
    window = Window((1, 2), padding=(0, 0, 0, 1))
    pooled = builder.add(Pool, (1, *shape[2:], shape[1]), view.move_axis(1, 3), "max", window)
    compilation = builder.compile(pooled, design)
    inputs = {"x": np.moveaxis(values.reshape(1, -1, *size), 1, 3)}
    expected = np.moveaxis(values.clip(-127).transpose(order).reshape(shape), 1, 3).copy()
    expected[:, :, :-1] = np.maximum(expected[:, :, :-1], expected[:, :, 1:])
    np.testing.assert_array_equal(run_on_reference(compilation, inputs)["y"], expected)
    if design is LARGE:
        assert compilation.groups[1].estimated_cycles < max_slowdown * values.size / 16 + 1000


def test_a_gate_of_few_channels_fills_the_lanes():
    builder = GraphBuilder(1, 86, 86, 8)
    gate = builder.add(Reduce, (1, 1, 1, 8), builder.input, "max")
    gated = builder.add(Elementwise, builder.input.shape, "multiply", builder.input, gate)
    rows = builder.input.size // 16
    assert builder.compile(gated).groups[1].estimated_cycles < 2.6 * rows
