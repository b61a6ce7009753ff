"""Copy elision: the producer of a tensor that is only copied writes the destination itself."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from myhdl_accel.ir.layers import Layer, PoolLayer
from myhdl_accel.ir.tensor import Tensor
from myhdl_accel.ir.views import get_direct_view, invert_view, is_permutation, replace_root


def elide_copies(
    layers: Sequence[Layer], outputs: Mapping[str, Tensor]
) -> tuple[list[Layer], dict[str, Tensor]]:
    """A copied tensor becomes a view of its destination, for all its readers too."""
    aliases: dict[Tensor, Tensor] = {}
    written_views: defaultdict[Tensor, list[Tensor]] = defaultdict(list)

    def resolve(view: Tensor) -> Tensor:
        while view.root in aliases:
            view = replace_root(view, aliases[view.root])
        return view

    remaining = []
    for layer in layers:
        if isinstance(layer, PoolLayer) and layer.is_copy and layer.input:
            root = layer.input.root
            if root in written_views and is_permutation(layer.input):
                alias = invert_view(layer.input, layer.output)
                views = [replace_root(view, alias) for view in written_views[root]]
                if all(map(_is_direct_in_any_axis_order, views)):
                    aliases[root] = alias
                    del written_views[root]
                    written_views[alias.root] += views
                    continue
        written_views[layer.output.root].append(layer.output)
        remaining.append(layer)
    resolved_outputs = {name: resolve(tensor) for name, tensor in outputs.items()}
    return [layer.map_tensors(resolve) for layer in remaining], resolved_outputs


def _is_direct_in_any_axis_order(view: Tensor) -> bool:
    """Whether no axis of `view` spans several axes of its root, tested on a root with gaps."""
    shape = view.root.shape
    spaced = Tensor("", tuple(length + (length > 1) for length in shape), view.dtype)
    for axis, length in enumerate(shape):
        spaced = spaced.slice_axis(axis, 0, length)
    return get_direct_view(replace_root(view, spaced)) is not None
