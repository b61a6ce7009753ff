"""The waveform view: the phase shifter's effect on the first cell's multiplier."""

from myhdl_accel.spec.design import Design
from myhdl_accel.spec.engines import count_preload_pairs
from myhdl_accel.spec.integers import index_bits
from myhdl_accel.spec.waveforms import Role, Row, View

_ENGINE = "preload_engine"


def create_view(design: Design) -> View:
    held, streamed = range(design.formats.held.bits), range(design.formats.streamed.bits)
    bank, word = range(1), range(1, 1 + index_bits(design.depth))
    cell, suffix = ("pair_cell", "_0") if count_preload_pairs(design) else ("preload_cell", "")
    write = "write" if design.phase_shift else "load"
    return {
        "Preload": [
            Row("write", cell, "write"),
            Row("write bank", _ENGINE, f"{write}_address", bits=bank),
            Row("write word", _ENGINE, f"{write}_address", bits=word),
            Row("write data", _ENGINE, f"{write}_data", Role.HELD, held),
        ],
        "Phase shifter": [
            Row("phase", _ENGINE, "issue_phase"),
            *[Row("direction", "phase_shifter", "direction")] * design.phase_shift,
            Row("streamed before", _ENGINE, "issue_data", Role.STREAMED, streamed),
            Row("streamed after", _ENGINE, "read_data", Role.STREAMED, streamed),
        ],
        "Cell RAM": [
            Row("read", _ENGINE, "read_enable"),
            Row("bank", _ENGINE, "read_address", bits=bank),
            Row("word", _ENGINE, "read_address", bits=word),
        ],
        "Multiplier": [
            Row("held", cell, f"held{suffix}", Role.HELD),
            Row("streamed", cell, f"streamed{suffix}", Role.STREAMED),
            Row("product", cell, "product", Role.RESULT),
        ],
    }
