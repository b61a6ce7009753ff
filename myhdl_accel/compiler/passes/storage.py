"""The buffers in which a graph's tensors lie, and the copies between layouts."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator

import numpy as np

from myhdl_accel.compiler.passes.copies import build_copy
from myhdl_accel.compiler.passes.limits import get_stored_type
from myhdl_accel.ir.layers import Layer, PoolLayer
from myhdl_accel.ir.tensor import Tensor, get_dense_strides
from myhdl_accel.ir.views import (
    flatten_view,
    get_direct_view,
    invert_view,
    is_permutation,
    replace_root,
)
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.integers import round_up


class StorageMap:
    """For each root tensor of the graph, the views of buffers that hold it: its storages.

    The host lays out inputs and constants in each layout that a layer needs. For a result, each
    further layout costs a copy.
    """

    def __init__(self, design: Design, written_roots: Collection[Tensor]) -> None:
        self._design, self._written_roots = design, written_roots
        self.storages: defaultdict[Tensor, list[Tensor]] = defaultdict(list)
        self.layers: list[Layer] = []
        """The layers so far, with their tensors in buffers."""

    def is_from_host(self, view: Tensor) -> bool:
        return view.root not in self._written_roots

    def locate(self, view: Tensor) -> Iterator[Tensor]:
        """`view` in each storage of its root."""
        return (replace_root(view, storage) for storage in self.storages[view.root])

    def find_direct(self, view: Tensor, is_usable: Callable[[Tensor], bool]) -> Tensor | None:
        return next(filter(is_usable, filter(None, map(get_direct_view, self.locate(view)))), None)

    def create_buffer(self, like: Tensor, aligns_rows: bool = False) -> Tensor:
        """Row-major storage. With `aligns_rows`, rows over half a DMA word start on a word."""
        dtype, shape = get_stored_type(self._design, like.dtype), like.shape
        word_length = self._design.sizes.word_bytes // dtype.itemsize
        if not (aligns_rows and 2 * shape[-1] > word_length and shape[-1] % word_length):
            return Tensor(like.name, shape, dtype)
        buffer = Tensor(like.name, (*shape[:-1], round_up(shape[-1], word_length)), dtype)
        return buffer.slice_axis(-1, 0, shape[-1])

    def create_root_storage(self, view: Tensor) -> Tensor:
        """Storage for all of `view.root`, with its axes in the order in which `view` uses them."""
        root, flat = view.root, get_direct_view(view) or flatten_view(view) or view.root
        weights, ranks = get_dense_strides(root.shape), [-1] * root.ndim
        for rank, (length, stride) in enumerate(zip(flat.shape, flat.strides, strict=True)):
            for axis, weight in enumerate(weights):
                # The axis of the view runs along this axis of the root, or through it.
                if abs(stride) < weight * root.shape[axis] and weight < abs(stride) * length:
                    ranks[axis] = rank
        order = sorted(range(root.ndim), key=ranks.__getitem__)
        transposed = root.transpose(*order)
        return invert_view(transposed, self.create_buffer(transposed))

    def add_storage(self, view: Tensor, storage: Tensor) -> None:
        """Records that `storage` holds `view`, if that is all of its root."""
        if is_permutation(view):
            self.storages[view.root].append(invert_view(view, storage))

    def read(
        self, view: Tensor, is_usable: Callable[[Tensor], bool], target: Tensor, reader: Layer
    ) -> Tensor:
        """`view` where it lies if that is usable, or else in `target`, a view of a new buffer."""
        if direct := self.find_direct(view, is_usable):
            return direct
        if view.is_constant:
            target = _fill_constant(target, view)
        elif not self._can_host_lay_out(view, target):
            if not self.storages[view.root]:
                self.storages[view.root].append(self.create_root_storage(view))
                return self.read(view, is_usable, target, reader)
            self.copy(next(self.locate(view)), target, reader)
        self.add_storage(view, target)
        return target

    def _can_host_lay_out(self, view: Tensor, target: Tensor) -> bool:
        """An image describes each layout of an input by strides."""
        if not (self.is_from_host(view) and is_permutation(view)):
            return False
        return flatten_view(invert_view(view, target)) is not None

    def copy(self, source: Tensor, destination: Tensor, cause: Layer) -> None:
        layer = PoolLayer(cause.name, source, output=destination, operators=cause.operators)
        self.layers += build_copy(self._design, layer)


def _fill_constant(target: Tensor, constant: Tensor) -> Tensor:
    if target.base is None:
        return Tensor.from_array(target.name, constant.data.astype(target.dtype, copy=False))
    values = np.zeros(target.root.shape, target.dtype)
    target.apply_view(values)[...] = constant.data
    return replace_root(target, Tensor.from_array(target.name, values))
