"""Compiles the firmware, loads it through the bridge, starts it and reads its console."""

import json
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import litex.soc
import numpy as np
from numpy.typing import NDArray

from myhdl_accel import Design, HardwareError, Image, LitexDevice
from myhdl_accel.driver.c_driver import generate_driver_files
from myhdl_accel.litex.simulation import CSR_MAP
from myhdl_accel.util.processes import run_tool

SOURCE_DIRECTORY = Path(__file__).parent
LITEX_DIRECTORY = Path(litex.soc.__path__[0])
IMAGE_OFFSET = 0x1_0000
"""In the DRAM, after the code. The working area follows the image."""
PAGE_BYTES = 4096
CPU_RESET = 0b10
END_OF_OUTPUT = 4
TIMEOUT_SECONDS = 900


@dataclass(frozen=True)
class FirmwareResult:
    outputs: dict[str, NDArray[Any]]
    interrupt_count: int
    cycles: int

    def has_outputs(self, expected: Mapping[str, NDArray[Any]]) -> bool:
        return all(np.array_equal(self.outputs[name], expected[name]) for name in expected)


def run_firmware(design: Design, image: Image, system: Path, address: str) -> FirmwareResult:
    """`system` is the directory of the simulation that is served at `address`."""
    csr_map = json.loads((system / CSR_MAP).read_bytes())
    csrs = {name: csr["addr"] for name, csr in csr_map["csr_registers"].items()}
    with tempfile.TemporaryDirectory(prefix="myhdl-accel-firmware-") as name:
        directory = Path(name)
        image.save(directory / "model.img")
        _compile_firmware(design, image, system, csr_map["memories"]["main_ram"]["base"], directory)
        contents = {0: directory / "firmware.bin", IMAGE_OFFSET: directory / "model.img"}
        device = LitexDevice(address)
        with device.open_job(design):
            start = device.reserve_memory(IMAGE_OFFSET + 2 * image.to_json()["size"])
            for offset, path in contents.items():
                device.write_memory(start + offset, memoryview(path.read_bytes()))
            device.write_words(csrs["ctrl_reset"], [0])
            try:
                console = _read_console(device, csrs)
            finally:
                device.write_words(csrs["ctrl_reset"], [CPU_RESET])
    lines = [line.split(" ") for line in console.splitlines()]
    numbers = {key: int(value, 16) for key, value in lines if key != "output"}
    if numbers["error"]:
        raise HardwareError(f"the C driver returned error {numbers['error']}")
    outputs = [bytes.fromhex(value) for key, value in lines if key == "output"]
    memory = image.create_memory()
    for tensor, content in zip(image.outputs.values(), outputs, strict=True):
        view = tensor.get_view(memory[len(image.constants) :])
        view[...] = np.frombuffer(content, view.dtype).reshape(view.shape)
    return FirmwareResult(image.read_outputs(memory), numbers["interrupts"], numbers["cycles"])


def _compile_firmware(
    design: Design, image: Image, system: Path, dram_address: int, directory: Path
) -> None:
    for file in generate_driver_files(design, "accelerator"):
        (directory / file.name).write_text(file.text)
    image_address, image_bytes = dram_address + IMAGE_OFFSET, image.to_json()["size"]
    data_address = image_address + image_bytes + -image_bytes % PAGE_BYTES
    outputs = (tensor.get_view(image.working_area) for tensor in image.outputs.values())
    macros = {
        "IMAGE_ADDRESS": image_address,
        "IMAGE_BYTES": image_bytes,
        "WORKING_BYTES": len(image.working_area),
        "MAX_OUTPUT_BYTES": max(output.nbytes for output in outputs),
    }
    cpu_directory = LITEX_DIRECTORY / "cores/cpu/vexriscv"
    compiler = [
        *"riscv64-unknown-elf-gcc -march=rv32i2p0_m -mabi=ilp32 -O1 -ffreestanding".split(),
        *"-nostdlib -Wall -Werror".split(),
        *(f"-I{path}" for path in (".", system, cpu_directory)),
        f"-I{LITEX_DIRECTORY / 'software/include'}",
        *(f"-D{name}={value}" for name, value in macros.items()),
    ]
    run_tool([*compiler, "-c", cpu_directory / "crt0.S"], directory)
    linker_flags = [f"-L{system}", f"-Wl,--defsym=DATA_ADDRESS={data_address}", "-T"]
    sources = ["crt0.o", SOURCE_DIRECTORY / "firmware.c", "accelerator_driver.c"]
    run_tool([*compiler, *linker_flags, SOURCE_DIRECTORY / "link.ld", *sources], directory)
    run_tool("riscv64-unknown-elf-objcopy -O binary a.out firmware.bin".split(), directory)


def _read_console(device: LitexDevice, csrs: dict[str, int]) -> str:
    text, deadline = bytearray(), time.monotonic() + TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        if device.bridge.read_words([csrs["uart_xover_rxempty"]])[0]:
            continue
        (character,) = device.bridge.read_words([csrs["uart_xover_rxtx"]])
        if character == END_OF_OUTPUT:
            return text.decode()
        text.append(character)
    raise HardwareError(f"the firmware did not finish in {TIMEOUT_SECONDS} s: {bytes(text)!r}")
