"""The parts of a large layer each fit a program, and together do the layer's work."""

import math

import pytest

from myhdl_accel import Accelerator, Design, InputError
from myhdl_accel.frontends.scalesim import splitting
from myhdl_accel.frontends.scalesim.graph import get_tensor_shapes
from myhdl_accel.frontends.scalesim.topology_file import LayerShape
from tests.support.designs import PRELOAD, TINY


def count_macs(layer):
    _, weights, output = get_tensor_shapes(layer)
    return math.prod(output) * math.prod(weights[2:] if len(weights) == 3 else weights[1:])


@pytest.mark.parametrize(
    "layer",
    [
        LayerShape("pointwise", "Conv", (512, 512), (1, 1), 4096, 16384),
        LayerShape("strided", "Conv", (4001, 3002), (7, 5), 64, 33, (2, 3)),
        LayerShape("depthwise", "Conv", (500, 500), (3, 3), 1000, 3000, groups=1000, batch=3),
        LayerShape("weights", "MatMul", (1, 1), (1, 1), 12288, 50257),
        LayerShape("heads", "MatMul", (4096, 1), (1, 1), 128, 4096, batch=96),
    ],
    ids=lambda layer: layer.name,
)
def test_parts_fit_and_cover_the_layer(layer):
    parts = splitting.split_layer(layer, Design())
    sizes = [sum(map(math.prod, get_tensor_shapes(part))) for part in parts]
    assert splitting.MAX_PART_ELEMENTS / 4 < max(sizes) <= splitting.MAX_PART_ELEMENTS
    assert sum(map(count_macs, parts)) == count_macs(layer)


def test_wide_results_count_towards_the_size_of_an_image():
    layer = LayerShape("outer", "MatMul", (20_000, 1), (1, 1), 8, 20_000)
    assert splitting.split_layer(layer, Design()) == [layer]
    assert len(splitting.split_layer(layer, TINY)) > 1


def test_a_split_layer_has_one_row_and_several_programs(tmp_path, monkeypatch):
    monkeypatch.setattr(splitting, "MAX_ELEMENTS", 1000)
    monkeypatch.setattr(splitting, "MAX_PART_ELEMENTS", 500)
    (tmp_path / "layers.csv").write_text("large,15,15,3,3,4,6,2\nsmall,4,4,3,3,2,2,1")
    result = Accelerator(PRELOAD, "verilator").run(tmp_path / "layers.csv")
    rows = [(layer.name, layer.macs) for layer in result.layers]
    assert rows == [("large", 7 * 7 * 6 * 36), ("small", 2 * 2 * 2 * 18)]
    assert result.programs > 3 and result.stats.match


def test_an_oversized_image_is_refused_before_its_data_is_drawn(tmp_path):
    (tmp_path / "layers.csv").write_text("large,100000,100000,100000")
    with pytest.raises(InputError, match="an image's limit is 1,073,741,824"):
        Accelerator(PRELOAD).image(tmp_path / "layers.csv")
