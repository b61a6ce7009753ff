"""A convolution of NCHW input and OIHW weights as a graph."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from myhdl_accel.frontends.arrays.epilogue_options import EpilogueOptions, Sums
from myhdl_accel.frontends.arrays.floats import convolve_in_float64, read_factor
from myhdl_accel.frontends.arrays.job import Job, JobBuilder
from myhdl_accel.frontends.arrays.operands import (
    format_shape,
    get_single_integer,
    get_sum_type,
    to_counts,
    to_real_array,
)
from myhdl_accel.frontends.arrays.ranges import Interval, bound_dot_products
from myhdl_accel.ir.operators import Convolution
from myhdl_accel.ir.tensor import Array, Integers, Quantization, Shape, Tensor
from myhdl_accel.ir.window import Pair, Window
from myhdl_accel.spec.design import Design
from myhdl_accel.util.errors import InputError

type Sizes = int | Sequence[int]


def build_window(
    size: Sequence[int], kernel: Sizes, stride: Sizes, padding: Sizes, dilation: Sizes
) -> Window:
    """A window that fits an image of `size`, from options as users give them."""

    def to_pair(name: str, value: Sizes) -> Pair:
        vertical, horizontal = to_counts(name, value, 2, minimum=1)
        return vertical, horizontal

    top, left, bottom, right = to_counts("padding", padding, 4, minimum=0)
    window = Window(
        to_pair("kernel", kernel),
        to_pair("stride", stride),
        (top, left, bottom, right),
        to_pair("dilation", dilation),
    )
    if min(window.get_output_size(*size)) < 1:
        raise InputError(
            f"the kernel spans {window.get_span(0)}x{window.get_span(1)}, which is larger than the "
            f"padded input, {size[0] + top + bottom}x{size[1] + left + right}"
        )
    return window


def add_image_input(builder: JobBuilder, values: Integers, zero_points: Integers) -> Tensor:
    """Returns the NHWC view of an NCHW, CHW or HW input."""
    if not 2 <= values.ndim <= 4:
        raise InputError(f"the input must be NCHW, CHW or HW, not {format_shape(values.shape)}")
    image = builder.add_input(
        "input", values, get_single_integer("the zero point of the input", zero_points)
    )
    return image.reshape(*(1,) * (4 - image.ndim), *image.shape).move_axis(1, 3)


def view_as_nchw(output: Tensor, rank: int) -> Tensor:
    """An NHWC output as NCHW, CHW or HW."""
    image = output.move_axis(3, 1)
    return image.reshape(*image.shape[4 - rank :])


def build_conv_job(
    design: Design,
    x: ArrayLike,
    w: ArrayLike,
    *,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    groups: int,
    zero_points: tuple[ArrayLike, ArrayLike],
    options: EpilogueOptions,
) -> Job:
    values, input_zero = read_factor(design, "the input", x, zero_points[0])
    kernels, weight_zero = read_factor(design, "the kernel", w, zero_points[1])
    builder = JobBuilder()
    image = add_image_input(builder, values, input_zero)
    if kernels.ndim not in (2, 4):
        raise InputError(f"the weights must be OIHW or HW, not {format_shape(kernels.shape)}")
    # The result leaves out the leading axes that both operands leave out.
    result_rank = max(values.ndim, 3 if kernels.ndim == 4 else 2)
    kernels = kernels[(None,) * (4 - kernels.ndim)]
    (groups,) = to_counts("groups", groups, 1, minimum=1)
    _check_channels(image.shape[3], kernels.shape, groups)
    window = build_window(image.shape[1:3], kernels.shape[2:], stride, padding, dilation)
    filters = len(kernels)
    if weight_zero.size > 1 and weight_zero.shape not in ((filters,), (filters, 1, 1, 1)):
        raise InputError(
            f"the zero point of the kernel needs one value, or {filters} (one for each output "
            f"channel), not {format_shape(weight_zero.shape)}"
        )
    quantization = Quantization(1, weight_zero.reshape(-1, 1, 1, 1))
    weights = Tensor.from_array("weights", kernels.transpose(0, 2, 3, 1), quantization)
    shape = image.shape[0], *window.get_output_size(*image.shape[1:3]), filters
    output = Tensor("output", shape, get_sum_type(design))

    def get_bounds() -> Interval:
        pixels = Interval.from_operand(values, input_zero, any(window.padding))
        return bound_dot_products(pixels, kernels.reshape(filters, -1), weight_zero.reshape(-1, 1))

    def compute_exact() -> Array:
        originals = (to_real_array("an operand", operand) for operand in (x, w))
        pixels, taps = (operand[(None,) * (4 - operand.ndim)] for operand in originals)
        return convolve_in_float64(pixels, taps, window, groups)

    operator = Convolution("conv", image, weights, window, groups, output=output)
    sums = Sums(
        operator,
        view_as_nchw(output, result_rank),
        get_bounds,
        channel_axis=-3,
        compute_exact=compute_exact,
    )
    return builder.build_job("output", options.add_operators(design, builder, sums))


def _check_channels(channels: int, weight_shape: Shape, groups: int) -> None:
    for count, unit in ((channels, "input channels"), (weight_shape[0], "output channels")):
        if count % groups:
            raise InputError(f"{groups} groups do not divide the {count} {unit}")
    if weight_shape[1] * groups != channels:
        raise InputError(
            f"the weights (OIHW, {format_shape(weight_shape)}) take {weight_shape[1]} channels per "
            f"group, but the input (NCHW) has {channels} channels in {groups} "
            f"group{'s' * (groups > 1)}"
        )
