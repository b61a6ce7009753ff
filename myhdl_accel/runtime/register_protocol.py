"""The host's side of the registers: start a program, wait, and read its status and counters."""

from collections.abc import Iterator

from myhdl_accel.runtime.device import Device
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.harness import MAX_LATENCY
from myhdl_accel.spec.registers import (
    ERROR_SHIFT,
    STUCK_CYCLES,
    Control,
    Counter,
    ErrorCode,
    Register,
    Status,
    Waiting,
)
from myhdl_accel.util.errors import HardwareError, SumOverflowError

type Counters = dict[Counter, int]

PROGRESS_TIMEOUT_CYCLES = STUCK_CYCLES + MAX_LATENCY
"""The host checks for progress at this interval, which lets the hardware's watchdog fire first."""
_PROGRESS_COUNTERS = (Counter.BUSY, Counter.BYTES_READ, Counter.BYTES_WRITTEN)
_ERROR_CAUSES: dict[int, str] = {
    ErrorCode.UNKNOWN_INSTRUCTION: "an instruction is unknown, or needs a unit that it lacks",
    ErrorCode.WRONG_DESIGN: "the program was compiled for another design",
    ErrorCode.BUS_READ: "a read got an error response, as one outside the memory does",
    ErrorCode.BUS_WRITE: "a write got an error response, as one outside the memory does",
    ErrorCode.ABORTED: "the program was aborted",
}


def get_start_writes(
    address: int, step: bool = False, working_offset: int = 0
) -> list[tuple[Register, int]]:
    """The register writes that start the program at `address`. The exported bench replays them.

    The working area is `working_offset` bytes after the program.
    """
    working_address = address + working_offset
    return [
        (Register.PROGRAM_LOW, address & 0xFFFF_FFFF),
        (Register.PROGRAM_HIGH, address >> 32),
        (Register.WORKING_LOW, working_address & 0xFFFF_FFFF),
        (Register.WORKING_HIGH, working_address >> 32),
        (Register.INTERRUPT_ENABLE, 1),
        (Register.CONTROL, Control.START | Control.PROFILE * step),
    ]


def compute_cycle_limit(estimated_cycles: int, latency: int, stall: float) -> int:
    """Far more cycles than a working accelerator needs, however poor the estimate."""
    slowdown = (1 + latency / 32) / (1 - stall) ** 2
    return int((16 * estimated_cycles + 4 * PROGRESS_TIMEOUT_CYCLES) * slowdown)


def stop_program(device: Device) -> None:
    """Abort the running program, if any, so that it no longer writes to memory."""
    if device.read_register(Register.STATUS) & Status.BUSY:
        device.write_register(Register.INTERRUPT_ENABLE, 1)
        device.write_register(Register.INTERRUPT, 1)  # A pause leaves the interrupt pending.
        device.write_register(Register.CONTROL, Control.ABORT)
        device.wait_for_interrupt(PROGRESS_TIMEOUT_CYCLES)
        if device.read_register(Register.STATUS) & Status.BUSY:
            raise HardwareError("the accelerator is still busy after ABORT; reset the device")


def run_program(
    device: Device, design: Design, address: int, step: bool, cycle_limit: int, working_offset: int
) -> Iterator[Counters]:
    """Yield the counters at the end of the program and, with `step`, before that at each pause."""
    for register, value in get_start_writes(address, step, working_offset):
        device.write_register(register, int(value))
    while True:
        _await_interrupt(device, cycle_limit)
        status = device.read_register(Register.STATUS)
        _check_status(device, design, status)
        yield {counter: _read_counter(device, counter) for counter in Counter}
        if not status & Status.PAUSED:
            return
        device.write_register(Register.CONTROL, Control.RESUME)


def _await_interrupt(device: Device, cycle_limit: int) -> None:
    previous = [0] * len(_PROGRESS_COUNTERS)
    for _ in range(0, cycle_limit, PROGRESS_TIMEOUT_CYCLES):
        if device.wait_for_interrupt(PROGRESS_TIMEOUT_CYCLES):
            return
        current = [device.read_register(counter.address) for counter in _PROGRESS_COUNTERS]
        if current == previous:
            raise _describe_hang(device, "hung")
        previous = current
    raise _describe_hang(device, "was still running")


def _read_counter(device: Device, counter: Counter) -> int:
    low, high = (device.read_register(counter.address + offset) for offset in (0, 4))
    return high << 32 | low


def _check_status(device: Device, design: Design, status: int) -> None:
    code = status >> ERROR_SHIFT
    if code == ErrorCode.OVERFLOW:
        kind = "int32" if design.bits == 8 else f"{design.formats.sum.bits} bits"
        raise SumOverflowError(f"overflow: a result does not fit in {kind}")
    if code == ErrorCode.STUCK:
        raise _describe_hang(device, "hung")
    if code:
        cause = _ERROR_CAUSES.get(code, f"error {code}")
        raise HardwareError(f"the accelerator stopped after {_format_cycles(device)}: {cause}")
    if status & Status.BUSY and not status & Status.PAUSED:
        raise HardwareError(
            f"the accelerator interrupted after {_format_cycles(device)}, while it was still busy"
        )


def _format_cycles(device: Device) -> str:
    return f"{_read_counter(device, Counter.CYCLES):,} cycles"


def _describe_hang(device: Device, symptom: str) -> HardwareError:
    """Waiting.DMA_FOR_READ_DATA reads as "the DMA waits for read data"."""
    bits = device.read_register(Register.WAITING)
    names = (str(flag.name).lower().replace("_", " ") for flag in Waiting if flag & bits)
    waits = [f"the {name}".replace(" for ", " waits for ").replace("dma", "DMA") for name in names]
    return HardwareError(
        f"the accelerator {symptom} after {_format_cycles(device)}: "
        + (", ".join(waits) or "no bit of the WAITING register is set")
    )
