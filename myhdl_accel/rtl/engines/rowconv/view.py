"""The waveform view: the row operations, and the first multiply-adder."""

from myhdl_accel.spec.design import Design
from myhdl_accel.spec.waveforms import Role, Row, View

_ENGINE, _CELL = "rowconv_engine", "multiply_adder"


def create_view(_: Design) -> View:
    return {
        "Preload": [
            Row("kernel write", _ENGINE, "kernel_write_valid"),
            Row("pixel write", _ENGINE, "pixel_write_valid"),
        ],
        "RAM read": [
            Row("kernel read", _ENGINE, "kernel_read_valid"),
            Row("kernel address", _ENGINE, "kernel_read_address"),
            Row("row read", _ENGINE, "row_read_valid"),
        ],
        "Row operation": [
            Row("load local", _ENGINE, "row_command_load_local"),
            Row("load broadcast", _ENGINE, "row_command_load_broadcast"),
            Row("shift", _ENGINE, "row_command_shift_enable"),
            *(Row(name, _CELL, f"command_{name}") for name in ("add", "finish", "drain")),
        ],
        "Cell": [
            Row("weight", _CELL, "weight", Role.HELD),
            Row("element", _CELL, "element", Role.STREAMED),
            Row("product", _CELL, "product", Role.RESULT),
            Row("total", _CELL, "total", Role.RESULT),
        ],
    }
