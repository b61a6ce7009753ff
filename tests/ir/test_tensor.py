"""Views of tensors, against NumPy's views of arrays."""

import numpy as np
import pytest

from myhdl_accel.ir.tensor import Quantization, Tensor
from myhdl_accel.soak.views import apply_random_view


@pytest.mark.parametrize("seed", range(200))
def test_a_chain_of_views_selects_the_same_elements_as_numpy(seed):
    generator = np.random.default_rng(seed)
    values = np.arange(144).reshape(2, 6, 3, 4)
    scales = np.broadcast_to(np.arange(1.0, 7).reshape(6, 1, 1), values.shape)
    tensor = root = Tensor.from_array("x", np.asfortranarray(values), Quantization(scales, 3))
    for _ in range(4):
        tensor, (values, scales) = apply_random_view(generator, tensor, values, scales)
        assert tensor.root is root
        np.testing.assert_array_equal(tensor.data, values, strict=True)
        assert (tensor.quantization.scale == scales).all()
        assert tensor.quantization.zero_point == 3


def test_a_reshape_nests_only_when_strides_cannot_express_it():
    root = Tensor("x", (2, 3, 4), np.int8)
    transposed = root.transpose(2, 0, 1)
    assert (transposed.reshape(4, 6).base, transposed.reshape(4, 6).strides) == (root, (1, 4))
    assert transposed.reshape(8, 3).base is transposed


def test_a_transposed_constant_shares_memory_with_its_array():
    values = np.zeros((5, 7), np.int8).T
    assert np.shares_memory(Tensor.from_array("w", values).transpose(1, 0).data, values)
