"""The waveform view: the first cell's shadow and working registers, and its sum."""

from myhdl_accel.spec.design import Design
from myhdl_accel.spec.waveforms import Role, Row, View

_ENGINE, _CELL = "systolic_engine", "systolic_cell"


def create_view(_: Design) -> View:
    return {
        "Preload": [
            Row("held valid", _ENGINE, "held_valid"),
            Row("shift", _CELL, "shift_enable"),
            Row("column head", _CELL, "above_shadow", Role.HELD),
            Row("shadow", _CELL, "below_shadow", Role.HELD),
        ],
        "Stream": [Row("accepted", _ENGINE, "accepted"), Row("launch", _ENGINE, "launch")],
        "Cell": [
            Row("update", _CELL, "left_update"),
            Row("working", _CELL, "working", Role.HELD),
            Row("streamed", _CELL, "right_streamed", Role.STREAMED),
            Row("product", _CELL, "product", Role.RESULT),
            Row("partial sum", _CELL, "below_partial_sum", Role.RESULT),
        ],
    }
