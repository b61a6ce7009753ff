import random
from types import SimpleNamespace

import pytest

from myhdl_accel.rtl.common.signals import flag, unsigned
from myhdl_accel.rtl.shell.compute.tiles import Tiles, tile_scheduler
from myhdl_accel.rtl.shell.fields import TileFields
from myhdl_accel.rtl.shell.interfaces import TileTasks
from tests.support.designs import PRELOAD
from tests.support.replay import Device, record

SLICE_COUNT, ADDRESS_BITS = 4, 8


def make_ports():
    return SimpleNamespace(
        fields=TileFields(PRELOAD),
        task=TileTasks(),
        write_pointer=unsigned(ADDRESS_BITS + 1),
        short_slices=flag(),
        tile=Tiles(ADDRESS_BITS),
        empty=flag(),
    )


@pytest.mark.parametrize("held", [False, True])
def test_only_the_last_tile_of_a_slice_frees_it(held, tmp_path):
    def bench(ports):
        rng, fields, task, tile = random.Random(0), ports.fields, ports.task, ports.tile
        fields.task_slices.next, fields.tiles.next, fields.last_tiles.next = SLICE_COUNT, 3, 2
        fields.held_words.next = fields.streamed_words.next = 5
        ports.write_pointer.next = 200
        for frees, last_outputs in ((True, False), (True, True), (False, False)):
            task.valid.next, task.frees.next, task.last_outputs.next = True, frees, last_outputs
            expected, actual = [*[False] * (2 - last_outputs), frees] * SLICE_COUNT, []
            for _ in range(200):
                tile.ready.next = rng.random() < 0.5
                yield
                if task.ready:
                    task.valid.next = False
                if tile.valid and tile.ready:
                    actual.append(bool(tile.frees))
            assert actual == expected

    task_inputs = (f"task.{name}" for name in vars(TileTasks()) if name != "ready")
    device = Device(
        make_ports,
        lambda clk, reset, ports: tile_scheduler(clk, reset, *vars(ports).values(), held),
        inputs=("fields.*", "write_pointer", "short_slices", "tile.ready", *task_inputs),
    )
    payload = {f"tile.{name}": "tile.valid" for name in ("address", "words", "tag", "frees")}
    record(device, bench, when=payload).replay(tmp_path)
