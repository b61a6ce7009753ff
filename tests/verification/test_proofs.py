"""Each proof holds, and fails once a fault has been seeded in its block."""

import inspect
import runpy
from functools import partial

import pytest

from myhdl_accel import Design
from tests.verification.proofs import dma, queues

SMALL = Design(array=(2, 2), address_bits=16, max_burst=4, vector_lanes=0, third_memory_kib=0)
PAGE_LONG = Design(array=(2, 2), address_bits=16, max_burst=256, bus_bits=256, third_memory_kib=0)
"""Its longest burst would be two pages."""

PROOFS = {
    "skid buffer": partial(queues.check_queue, depth=None),
    "fifo": partial(queues.check_queue, depth=4),
    "fifo with margin": partial(queues.check_queue, depth=4, margin=2),
    **{f"{n} rings": partial(queues.check_ring_switch, ring_count=n) for n in (2, 3, 4)},
    "reads": partial(dma.check_reads, design=SMALL),
    "long reads": partial(dma.check_reads, design=PAGE_LONG),
    "write handshakes": partial(dma.check_write_handshakes, design=SMALL),
    "write bursts": partial(dma.check_write_bursts, design=SMALL),
    "write completion": partial(dma.check_write_completion),
}
MUTATIONS = [
    ("skid buffer", "skid_buffer", "source.valid and not skid_valid", "source.valid"),
    ("fifo", "fifo", " or (sink.valid and not sink.ready)", ""),
    ("fifo with margin", "fifo", "full = words - almost_full_margin", "full = words + 2"),
    ("3 rings", "ring_switch", "drain.drained, allocation", "drain.acquire, allocation"),
    (
        "reads",
        "read_port",
        "registered_burst.ready or not registered_burst.valid",
        "not resets.core",
    ),
    ("reads", "read_port", "first_beat ^ beat_mask", "beat_mask"),
    ("write handshakes", "write_port", "queued.valid and burst_queued\n", "queued.valid\n"),
    ("write bursts", "packer", "& beat_mask) == beat_mask", "& beat_mask) == 0"),
    ("write completion", "completion_tracker", "elif response and", "elif bursts.response or"),
]
"""A proof, a block, and a change to its source."""


@pytest.mark.parametrize("proof", PROOFS)
def test_proof_holds(proof, tmp_path):
    assert PROOFS[proof](tmp_path) is None


@pytest.mark.parametrize(("proof", "name", "original", "mutated"), MUTATIONS)
def test_proof_fails_on_a_mutated_block(proof, name, original, mutated, tmp_path, monkeypatch):
    claims = inspect.getmodule(PROOFS[proof].func)
    source = inspect.getsource(inspect.getmodule(getattr(claims, name).func))
    assert source.count(original) == 1
    (tmp_path / "mutated.py").write_text(source.replace(original, mutated))
    monkeypatch.setattr(claims, name, runpy.run_path(str(tmp_path / "mutated.py"))[name])
    assert PROOFS[proof](tmp_path) is not None
