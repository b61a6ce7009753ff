"""Each function appends one kind of layer, with random options, to an NHWC tensor `x`."""

from functools import partial

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from benchmarks.models.builder import ModelBuilder

ACTIVATIONS = ("NONE", "NONE", "RELU", "RELU6", "RELU_N1_TO_1")
MAX_ELEMENTS = 600


def choose(builder, options):
    return options[builder.random.integers(len(options))]


def draw_pair(builder, maximum):
    return tuple(builder.random.integers(1, np.add(maximum, 1), 2).tolist())


def draw_window(builder, x, max_dilation=2):
    window = {"kernel": draw_pair(builder, 4), "stride": draw_pair(builder, 2)}
    dilation = draw_pair(builder, max_dilation)
    fits = all((np.subtract(window["kernel"], 1) * dilation) < x.shape[1:3])
    window["padding"] = choose(builder, ("SAME", "VALID")) if fits else "SAME"
    window["activation"] = choose(builder, ACTIVATIONS)
    return window | ({"dilation": dilation} if max_dilation > 1 else {})


def add_convolution(builder, x):
    groups = choose(builder, [n for n in (1, 1, 2, 3) if x.shape[-1] % n == 0])
    channels = groups * choose(builder, (1, 2, 5))
    return builder.add_convolution(x, channels, groups=groups, **draw_window(builder, x))


def add_depthwise(builder, x):
    return builder.add_depthwise(x, multiplier=choose(builder, (1, 2)), **draw_window(builder, x))


def add_transposed_convolution(builder, x):
    kernel, stride = draw_pair(builder, 4), draw_pair(builder, 2)
    padding = choose(builder, ("SAME", "VALID"))
    return builder.add_transposed_convolution(x, 3, kernel, stride, padding)


def add_dense(builder, x):
    per_channel = choose(builder, (False, True))
    return builder.add_dense(x, choose(builder, (1, 7)), choose(builder, ACTIVATIONS), per_channel)


def add_attention_scores(builder, x):
    keys = builder.add_dense(x, x.shape[-1])
    transposes_first = choose(builder, (False, True))
    length, depth = x.shape[2:][:: -1 if transposes_first else 1]
    scale = x.scale * keys.scale * 60 * depth**0.5
    output = builder.add_tensor((*x.shape[:2], length, length), scale=scale)
    options = {"adjX": transposes_first, "adjY": not transposes_first}
    return builder.add_operator("BATCH_MATMUL", [x, keys], output, "BatchMatMul", **options)


def add_pool(name, builder, x):
    return builder.add_pool(name, x, **draw_window(builder, x, max_dilation=1))


def add_reduction(name, builder, x):
    axes = choose(builder, ((1, 2), (1,), (2,), (-1,), (1, 3), (0, 2)))
    if choose(builder, (False, True)):
        return builder.add_reduction(name, x, axes, True)
    reduced = builder.add_reduction(name, x, axes, False)
    return builder.add_reshape(reduced, *[1] * len(axes), *reduced.shape)


def draw_operand(builder, x, **quantization):
    shape = choose(builder, (x.shape, x.shape[-1:], (), (*x.shape[:3], 1)))
    return builder.add_random_constant(*shape, **quantization)


def add_arithmetic(name, builder, x):
    match builder.random.integers(3):
        case 0:
            other = draw_operand(builder, x)
        case 1:
            other = builder.add_convolution(x, x.shape[-1], activation="NONE")
        case _:
            other = builder.add_reduction("MEAN", x, (1, 2), True)
    operands = choose(builder, ((x, other), (other, x)))
    return builder.add_binary(name, *operands, choose(builder, ACTIVATIONS))


def add_selection(name, builder, x):
    return builder.add_copy(name, [x, draw_operand(builder, x, **x.quantization)], x.shape)


def add_prelu(builder, x):
    slope = builder.add_random_constant(1, 1, x.shape[-1], scale=1 / 200)
    return builder.add_operator("PRELU", [x, slope], builder.add_tensor(x.shape))


def add_unary(name, builder, x):
    if name == "LEAKY_RELU":
        return builder.add_unary(name, x, "LeakyRelu", alpha=builder.random.uniform(0, 0.5))
    return builder.add_unary(name, x)


def add_transpose(builder, x):
    axes = [0, *builder.random.permutation([1, 2, 3])]
    return builder.add_copy("TRANSPOSE", [x, builder.add_constant(axes)], np.take(x.shape, axes))


def add_channel_shuffle(builder, x):
    x = builder.add_convolution(x, 6)
    groups = builder.add_reshape(x, *x.shape[:3], 2, 3)
    axes = builder.add_constant([0, 1, 2, 4, 3])
    shuffled = builder.add_copy("TRANSPOSE", [groups, axes], (*x.shape[:3], 3, 2))
    return builder.add_reshape(shuffled, *x.shape)


def add_slice(builder, x):
    starts = builder.random.integers(0, np.add(x.shape, 1) // 2)
    shape = builder.random.integers((x.shape - starts + 1) // 2, x.shape - starts + 1)
    return builder.add_copy("SLICE", [x, *map(builder.add_constant, (starts, shape))], shape)


def add_strided_slice(builder, x):
    steps = [1, choose(builder, (1, 2)), -1, choose(builder, (1, 2))]
    bounds = [builder.add_constant(values) for values in ([0, 0, 0, -1], [1, 99, 0, 99], steps)]
    shape = np.empty(x.shape)[:, :: steps[1], ::-1, :: steps[3]].shape
    masks = {"beginMask": 0b1100, "endMask": 0b0101}
    return builder.add_copy("STRIDED_SLICE", [x, *bounds], shape, "StridedSlice", **masks)


def add_split_and_concatenation(builder, x):
    x = builder.add_convolution(x, 6)
    if choose(builder, (False, True)):
        parts = [builder.add_tensor((*x.shape[:3], 2), **x.quantization) for _ in range(3)]
        builder.add_operator("SPLIT", [builder.add_constant(3), x], parts, "Split", numSplits=3)
        return add_concatenation(builder, parts[::-1], choose(builder, (1, 2, 3)))
    parts = [builder.add_tensor((*x.shape[:3], n), **x.quantization) for n in (1, 5)]
    inputs = [x, builder.add_constant([1, 5]), builder.add_constant(-1)]
    builder.add_operator("SPLIT_V", inputs, parts, "SplitV", numSplits=2)
    return add_concatenation(builder, [parts[1], x, parts[0]], 3)


def add_concatenation(builder, parts, axis):
    shape = np.concatenate([np.empty(part.shape) for part in parts], axis).shape
    return builder.add_copy("CONCATENATION", parts, shape, "Concatenation", axis=axis)


def add_unpack_and_pack(builder, x):
    x = builder.add_convolution(x, 2)
    parts = [builder.add_tensor(x.shape[:3], **x.quantization) for _ in range(2)]
    builder.add_operator("UNPACK", [x], parts, "Unpack", num=2, axis=3)
    shape = (x.shape[0], 2, *x.shape[1:3])
    return builder.add_copy("PACK", parts[::-1], shape, "Pack", valuesCount=2, axis=1)


def add_pad(name, builder, x):
    widths = builder.random.integers(0, 3, (4, 2)) * [[0], [1], [1], [name != "MIRROR_PAD"]]
    options = {}
    if name == "MIRROR_PAD":
        widths = np.minimum(widths, np.subtract(x.shape, 1)[:, None])
        mode = choose(builder, (schema.MirrorPadMode.REFLECT, schema.MirrorPadMode.SYMMETRIC))
        options = {"options_type": "MirrorPad", "mode": mode}
    inputs = [x, builder.add_constant(widths)]
    if name == "PADV2":
        inputs.append(builder.add_random_constant(1, **x.quantization))
    return builder.add_copy(name, inputs, x.shape + widths.sum(1), **options)


def add_resize(builder, x):
    size = draw_pair(builder, np.multiply(x.shape[1:3], 2))
    options = choose(builder, ({}, {"alignCorners": True}, {"halfPixelCenters": True}))
    inputs, shape = [x, builder.add_constant(size)], (x.shape[0], *size, x.shape[3])
    return builder.add_copy(
        "RESIZE_NEAREST_NEIGHBOR", inputs, shape, "ResizeNearestNeighbor", **options
    )


def add_depth_to_space_and_back(builder, x):
    x = builder.add_convolution(x, 8)
    batch, height, width, _ = x.shape
    shape = (batch, 2 * height, 2 * width, 2)
    wide = builder.add_copy("DEPTH_TO_SPACE", [x], shape, "DepthToSpace", blockSize=2)
    wide = builder.add_depthwise(wide)
    return builder.add_copy("SPACE_TO_DEPTH", [wide], x.shape, "SpaceToDepth", blockSize=2)


def add_broadcast(builder, x):
    row = builder.add_reduction("REDUCE_MAX", x, (1, 2), False)
    shape = (x.shape[0], 1, x.shape[3])
    row = builder.add_copy("EXPAND_DIMS", [row, builder.add_constant(1)], shape)
    shape = (1, 2, x.shape[0], 3, x.shape[3])
    copies = builder.add_copy("BROADCAST_TO", [row, builder.add_constant(shape)], shape)
    # LiteRT has no version 1 of this operator.
    builder.model.operatorCodes[builder.graph.operators[-1].opcodeIndex].version = 2
    return builder.add_copy("SQUEEZE", [copies], shape[1:], "Squeeze", squeezeDims=[0])


def add_gather(builder, x):
    indices = builder.add_constant(builder.random.integers(0, x.shape[2], 3))
    return builder.add_copy("GATHER", [x, indices], (*x.shape[:2], 3, x.shape[3]), "Gather", axis=2)


VIEW_LAYERS = ("transpose", "slice", "strided_slice")
UNARY_TYPES = ("RELU", "RELU6", "QUANTIZE", "LOGISTIC", "TANH", "HARD_SWISH", "LEAKY_RELU", "ELU")
LAYERS = {
    function.__name__.removeprefix("add_"): function
    for function in (
        *(add_convolution, add_depthwise, add_transposed_convolution, add_dense, add_prelu),
        *(add_attention_scores, add_transpose, add_channel_shuffle, add_slice, add_strided_slice),
        *(add_split_and_concatenation, add_unpack_and_pack, add_depth_to_space_and_back),
        *(add_resize, add_broadcast, add_gather),
    )
} | {
    name.lower(): partial(function, name)
    for function, names in (
        (add_pool, ("AVERAGE_POOL_2D", "MAX_POOL_2D")),
        (add_reduction, ("MEAN", "SUM", "REDUCE_MAX")),
        (add_arithmetic, ("ADD", "SUB", "MUL")),
        (add_selection, ("MAXIMUM", "MINIMUM")),
        (add_unary, UNARY_TYPES),
        (add_pad, ("PAD", "PADV2", "MIRROR_PAD")),
    )
    for name in names
}


def build_parallel_layers(name, count, seed=0):
    """Return a model with `count` inputs, each followed by one random layer of this kind."""
    builder = ModelBuilder(seed)
    shapes = builder.random.integers((1, 2, 2, 1), (3, 8, 8, 8), (count, 4))
    outputs = []
    for index, shape in enumerate(shapes):
        # A view needs a layer, before or after it, to be part of the program.
        names = [name, "depthwise"][:: (-1) ** index] if name in VIEW_LAYERS else [name]
        x = builder.add_input(*shape)
        for layer in names:
            x = LAYERS[layer](builder, x)
        outputs.append(x)
    return builder.serialize(*outputs)


def build_random_graph(seed, layer_count=8):
    """Each layer reads one of the latest tensors. Those that no layer reads are the outputs."""
    builder = ModelBuilder(seed)
    image = builder.add_input(1, *builder.random.integers(3, 8, 3))
    tensors, unread = [builder.add_convolution(image, 4, 3, activation="NONE")], set()
    for _ in range(layer_count):
        source = choose(builder, [x for x in tensors if np.prod(x.shape) <= MAX_ELEMENTS][-2:])
        tensors.append(choose(builder, list(LAYERS.values()))(builder, source))
        unread = unread - {source.index} | {tensors[-1].index}
    return builder.serialize(*(x for x in tensors if x.index in unread))
