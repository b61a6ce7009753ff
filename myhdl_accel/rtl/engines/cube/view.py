"""The waveform view: the first unit's two held registers, and the switch between them."""

from myhdl_accel.spec.design import Design
from myhdl_accel.spec.waveforms import Role, Row, View

_ENGINE, _BLOCK = "cube_engine", "cube_block"


def create_view(_: Design) -> View:
    return {
        "Preload": [
            Row("write", _BLOCK, "write"),
            Row("write select", _ENGINE, "control_write_select"),
            Row("write data", _ENGINE, "column_0", Role.HELD),
        ],
        "Stream": [
            Row("accepted", _ENGINE, "accepted"),
            Row("switch", _ENGINE, "control_switch"),
            Row("use select", _ENGINE, "control_use_select"),
        ],
        "Unit": [
            Row("first", _BLOCK, "units_0_first", Role.HELD),
            Row("second", _BLOCK, "units_0_second", Role.HELD),
            Row("held", _BLOCK, "held_0", Role.HELD),
            Row("streamed", _BLOCK, "row_0", Role.STREAMED),
            Row("dot product", _BLOCK, "total", Role.RESULT),
        ],
    }
