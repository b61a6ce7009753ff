"""The designs that tests share. Each costs a Verilator build, so use these before adding one."""

from myhdl_accel import Design

TINY = Design(array=(2, 2), vector_lanes=0, third_memory_kib=0)
"""The quickest in the interpreting simulators: no vector unit, and a 32-bit bus."""
PRELOAD = Design(array=(3, 5), depth=3)
SYSTOLIC = Design(engine="systolic", array=(5, 3), bus_bits=32)
"""A vector is wider than the bus."""
CUBE = Design(engine="cube", array=(2, 3, 2), circuits=2, bus_bits=256)
"""The bus is many vectors wide."""
ROWCONV = Design(engine="rowconv", array=(4, 3))
SIXTEEN_BITS = Design(array=(2, 4), bits=16, inner_product="winograd")
LARGE = Design(array=(16, 16))
"""The design of the cycle targets."""

BF16 = Design(array=(3, 2), float_format="bf16")
FP16 = Design(engine="systolic", array=(4, 2), float_format="fp16")
FP32 = Design(engine="cube", array=(1, 2, 3), float_format="fp32")

EVERY_ENGINE = {design.engine: design for design in (PRELOAD, SYSTOLIC, CUBE, ROWCONV)}
INTEGER_DESIGNS = {**EVERY_ENGINE, "16 bits": SIXTEEN_BITS, "16x16": LARGE}
FLOAT_DESIGNS = {design.float_format: design for design in (BF16, FP16, FP32)}


def get_design_flags(design):
    """The command-line options that give `design`."""
    arguments = []
    for name, value in design.get_options().items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            arguments.append(f"--{flag}" if value else f"--no-{flag}")
        else:
            arguments += [f"--{flag}", str(value)]
    return arguments


PRELOAD_FLAGS = (*get_design_flags(PRELOAD), "--backend", "verilator")
"""The command-line equivalent of the `accelerator` fixture."""
