"""Builds the firmware, the ROM's contents and a simulator of the whole system."""

import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pythondata_cpu_picorv32

from examples.soc import fabric
from examples.soc.memory import BANK_BYTES, ROM_ADDRESS, ROM_BIT
from myhdl_accel import Accelerator, Design, Image, InputError
from myhdl_accel.hdl import wiring
from myhdl_accel.hdl.conversion import convert_top
from myhdl_accel.runtime.options import RunOptions
from myhdl_accel.runtime.runner import execute_program
from myhdl_accel.util import cache
from myhdl_accel.util.processes import run_tool

SOURCE_DIRECTORY = Path(__file__).parent
IRQ_LINE = 3
"""The first line that PicoRV32 does not use itself."""
IMAGE_SIDE = 5
_TOP_LEVEL_PORTS = ("clk", "load_", "host_")
_VERILATOR_COMMAND = (
    *"verilator --cc --exe --build --top-module system -o system --timescale 1ns/1ps".split(),
    *"-O3 --x-assign fast --output-split 0 -Wno-fatal -Wno-lint -Wno-style".split(),
    *("-MAKEFLAGS", "OPT_FAST=-O1 OPT_GLOBAL=-O0"),
)

type MemoryFiles = dict[int, Path]
"""The files to load, by address."""


def build_job_firmware(design: Design, shape: Sequence[int], directory: Path) -> MemoryFiles:
    """`directory` holds the output of `convert`."""
    if design.float_format:
        raise InputError("the example's jobs need an integer design; give --model for float_format")
    ones = np.ones((IMAGE_SIDE, IMAGE_SIDE), f"int{design.bits}")
    Accelerator(design).matmul(ones, ones).image().save(directory / "product.img")
    macros = dict(zip("MKN", shape, strict=True), IMAGE_SIDE=IMAGE_SIDE)
    return {0: _compile_firmware("jobs.c", macros, directory)}


def build_model_firmware(design: Design, image: Image, directory: Path) -> MemoryFiles:
    """The firmware checks the outputs against a run of `image` in the package's own test bench."""
    if design.address_bits <= ROM_BIT:
        raise InputError(f"the ROM at {ROM_ADDRESS:#x} needs address_bits of {ROM_BIT + 1} or more")
    if not len(image.constants):
        raise InputError("an image from format 1 cannot run from a ROM; compile its model again")
    working_offset = len(image.constants)
    result = execute_program(
        design,
        image.create_memory(),
        RunOptions(),
        estimated_cycles=image.estimated_cycles,
        working_offset=working_offset,
    )
    areas = {"input": image.working_area, "output": result.memory[working_offset:]}
    values = [tensor.get_view(areas[tensor.role]).tobytes() for tensor in image.tensors]

    rom_file, read_only_bytes = directory / "rom.bin", image.to_json()["read_only_bytes"]
    image.save(rom_file)
    rom = b"".join([rom_file.read_bytes()[:read_only_bytes], *values])
    if len(rom) > BANK_BYTES:
        raise InputError(f"the model needs {len(rom):,} bytes of ROM; there are {BANK_BYTES:,}")
    rom_file.write_bytes(rom)
    macros = {
        "ROM": ROM_ADDRESS,
        "MODEL_BYTES": read_only_bytes,
        "WORKING_BYTES": len(image.working_area),
        "MAX_OUTPUT_BYTES": max(map(len, values[-len(image.outputs) :])),
    }
    return {0: _compile_firmware("model.c", macros, directory), ROM_ADDRESS: rom_file}


def _compile_firmware(program: str, macros: Mapping[str, int], directory: Path) -> Path:
    regions = ("CONSOLE", "EXIT", "ACCELERATOR")
    addresses = {name: hex(getattr(fabric, name) << fabric.REGION_SHIFT) for name in regions}
    definitions = {**macros, **addresses, "IRQ_LINE": IRQ_LINE}
    sources = SOURCE_DIRECTORY / "firmware"
    compiler = [
        *"riscv64-unknown-elf-gcc -march=rv32im -mabi=ilp32 -O2 -ffreestanding -nostdlib".split(),
        *"-Wall -Werror -I. -o firmware.elf".split(),
        *(f"-D{name}={value}" for name, value in definitions.items()),
        *(f"-Wl,--defsym=stack_top={BANK_BYTES}", "-T", sources / "link.ld"),
        *(sources / "start.S", sources / program, "accelerator_driver.c"),
    ]
    run_tool(compiler, directory)
    run_tool("riscv64-unknown-elf-objcopy -O binary firmware.elf firmware.bin".split(), directory)
    return directory / "firmware.bin"


def build_system(design: Design, directory: Path) -> Path:
    """`directory` holds the output of `convert`. Returns the simulator, from the build cache."""
    module = convert_top(fabric.create_fabric_top, design, "verilog", directory, "fabric")
    internal = (port for port in module.ports if not port.name.startswith(_TOP_LEVEL_PORTS))
    wires = wiring.format_wires(internal, "verilog")
    top = wiring.fill_template(SOURCE_DIRECTORY / "system.v", wires=wires, irq_line=IRQ_LINE)
    (directory / "system.v").write_text(top)
    names = ("system.v", "fabric.v", "accelerator.v")
    sources = [*(directory / name for name in names), SOURCE_DIRECTORY / "main.cpp"]
    sources.append(Path(pythondata_cpu_picorv32.data_file("picorv32.v")))

    def build(entry: Path) -> None:
        # Verilator's makefiles cannot handle a path with a space, so it builds in `directory`.
        for source in sources[len(names) :]:
            shutil.copy(source, directory)
        jobs = "-j", str(os.process_cpu_count() or 1)
        run_tool([*_VERILATOR_COMMAND, *jobs, *(source.name for source in sources)], directory)
        shutil.copy(directory / "obj_dir" / "system", entry)

    key = cache.hash_files(*sources), _VERILATOR_COMMAND, cache.get_tool_identity("verilator")
    return cache.ensure_entry(cache.get_entry_path("soc", *key), build) / "system"
