"""The C driver, compiled for this machine, with a cache model and the simulated accelerator."""

import functools
import re
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

import cffi
import numpy as np

from myhdl_accel.driver.c_driver import generate_driver_files
from myhdl_accel.sim.options import SimulationOptions
from myhdl_accel.sim.progress import ignore_progress
from myhdl_accel.sim.simulator import open_simulator
from myhdl_accel.spec.instruction import INSTRUCTION_BYTES
from myhdl_accel.spec.registers import Control, Counter, ErrorCode, Register

STRICT_FLAGS = "-std=c99 -pedantic -Wall -Wextra -Wshadow -Wconversion -Werror".split()
LINE_BYTES = 64
_HOOKS = "uint32_t (*read_register)(uint32_t); void (*write_register)(uint32_t, uint32_t);"
_GLUE = f"""
#include <stdint.h>
{_HOOKS}
#define ACCELERATOR_READ(device, address) ((void)device, read_register(address))
#define ACCELERATOR_WRITE(device, address, value) ((void)device, write_register(address, value))
#include "accelerator_driver.c"
"""


def write_driver(design, directory, name="accelerator"):
    for file in generate_driver_files(design, name):
        Path(directory, file.name).write_text(file.text)


@functools.cache
def _load_library(design):
    """Undefined behaviour, such as a signed overflow, ends the test's process."""
    ffi, traps = cffi.FFI(), ["-fsanitize=undefined", "-fsanitize-undefined-trap-on-error"]
    with tempfile.TemporaryDirectory() as directory:
        write_driver(design, directory)
        Path(directory, "glue.c").write_text(_GLUE)
        command = ["gcc", *STRICT_FLAGS, *traps, "-shared", "-fPIC", "glue.c", "-o", "driver.so"]
        subprocess.run(command, cwd=directory, check=True)
        texts = (Path(directory, f"accelerator_{n}.h").read_text() for n in ("hardware", "driver"))
        header = re.sub("#include.*", "", "".join(texts))
        expanded = subprocess.check_output(["gcc", "-E", "-P", "-"], input=header, text=True)
        ffi.cdef(expanded + re.sub("(uint32_t|void) \\(", r"extern \g<0>", _HOOKS))
        return ffi, ffi.dlopen(f"{directory}/driver.so")


class WriteBackCache:
    """The processor accesses only `cached`, and the accelerator only `memory`.

    A line is dirty if it has changed since it was last cleaned or filled. With `evicts`, dirty
    lines are written back at the worst moment: after the job, just before an invalidate.
    Without it, the invalidate discards them.
    """

    def __init__(self, size, random, evicts):
        self.cached, self.memory = random.integers(0, 256, (2, size), np.uint8)
        self._clean_contents, self._evicts = self.memory.copy(), evicts

    def clean(self, start, size):
        lines = self._get_lines(start, size)
        changed = self.cached[lines] != self._clean_contents[lines]
        dirty = changed.reshape(-1, LINE_BYTES).any(axis=1).repeat(LINE_BYTES)
        self.memory[lines][dirty] = self.cached[lines][dirty]
        self._clean_contents[lines] = self.cached[lines]

    def invalidate(self, start, size):
        if self._evicts:
            self.clean(start, size)
        lines = self._get_lines(start, size)
        self.cached[lines] = self._clean_contents[lines] = self.memory[lines]

    def _get_lines(self, start, size):
        end = start + size
        return slice(start - start % LINE_BYTES, end + -end % LINE_BYTES)


class Board:
    """The workspace, the device structure and all buffers lie in cached memory at `base`."""

    def __init__(
        self, design, base=0x8000_0000, instructions=2, size=1 << 18, evicts=True, **options
    ):
        self.design, self.base, self.options = design, base, options
        self.ffi, self.lib = _load_library(design)
        ffi = self.ffi
        self.random = np.random.default_rng(size)
        self.cache = WriteBackCache(size, self.random, evicts)
        self.used_bytes = instructions * INSTRUCTION_BYTES
        self.registers = defaultdict(int, {Register.DESIGN_ID: design.sizes.identifier})
        self.commands = []
        self._hooks = {
            "clean": ffi.callback("void(void *, const void *, size_t)", self._clean),
            "invalidate": ffi.callback("void(void *, void *, size_t)", self._invalidate),
            "bus_address": ffi.callback("uint64_t(void *, const void *)", self._get_bus_address),
        }
        self._instruction_count = instructions
        self.allocate_device()
        self._error = None
        self._read = ffi.callback("uint32_t(uint32_t)", lambda address: self.registers[address])
        self._write = ffi.callback(
            "void(uint32_t, uint32_t)", self.write_register, onerror=self._record_error
        )

    def get_pointer(self, array):
        return self.ffi.cast("void *", array.ctypes.data)

    def allocate(self, shape, dtype, alignment=1, gap=None):
        """An array with random contents, `gap` bytes after the previous one. By default 1 to 63."""
        start = self.used_bytes + (int(self.random.integers(1, 64)) if gap is None else gap)
        array = np.ndarray(shape, dtype, self.cache.cached.data, start + -start % alignment)
        self.used_bytes = self._get_offset(self.get_pointer(array)) + array.nbytes
        return array

    def allocate_device(self):
        """Replace `device` by a new structure that directly follows the previous allocation."""
        storage = self.allocate(self.ffi.sizeof("struct accelerator_device"), np.uint8, 8, gap=0)
        storage[:] = 0
        self.device = self.ffi.cast("struct accelerator_device *", self.get_pointer(storage))
        self.device[0] = self._hooks | {
            "workspace": self.get_pointer(self.cache.cached),
            "workspace_instructions": self._instruction_count,
        }

    def store(self, values, alignment=1):
        array = self.allocate(values.shape, values.dtype, alignment)
        array[...] = values
        return array

    def call(self, function, *arguments):
        """Calls `accelerator_FUNCTION` on the device."""
        self.lib.read_register, self.lib.write_register = self._read, self._write
        result = getattr(self.lib, f"accelerator_{function}")(self.device, *arguments)
        if self._error:
            raise self._error
        return result

    def call_with_job(self, function, **fields):
        """Calls a function such as `run_conv` with a job of these fields."""
        kind = function.partition("_")[2]
        return self.call(function, self.ffi.new(f"struct accelerator_{kind} *", fields))

    def get_error_code(self, name):
        return ErrorCode.__members__.get(name) or getattr(self.lib, f"ACCELERATOR_ERROR_{name}")

    def write_register(self, address, value):
        self.registers[address] = value
        if address == Register.CONTROL:
            self.commands.append(Control(value))
            if value == Control.START:
                self.start()

    def start(self):
        """Run the RTL with the registers as written. Its memory ends with the last allocation."""
        memory = self.cache.memory[: self.used_bytes]
        options = SimulationOptions(base_address=self.base, **self.options)
        with open_simulator(self.design, "verilator", options, ignore_progress) as simulator:
            simulator.write_memory(simulator.reserve_memory(len(memory)), memory.data)
            writes = {key: self.registers[key] for key in Register if key > Register.WAITING}
            writes |= {Register.INTERRUPT_ENABLE: 1, Register.CONTROL: int(Control.START)}
            for register, value in writes.items():
                simulator.write_register(register, value)
            assert simulator.wait_for_interrupt(1 << 24)
            for register in (Register.STATUS, *(counter.address for counter in Counter)):
                self.registers[register] = simulator.read_register(register)
            final_memory = np.frombuffer(simulator.read_memory(self.base, len(memory)), np.uint8)
        self._changed_offsets = np.flatnonzero(memory != final_memory)
        memory[:] = final_memory

    def has_written_only(self, array):
        inside = np.zeros(len(self.cache.cached), bool)
        shape, strides = (*array.shape, array.itemsize), (*array.strides, 1)
        offset = self._get_offset(self.get_pointer(array))
        np.ndarray(shape, bool, inside.data, offset, strides)[...] = True
        return inside[self._changed_offsets].all()

    def _record_error(self, _type, error, _traceback):
        self._error = error

    def _get_offset(self, pointer):
        return int(self.ffi.cast("uintptr_t", pointer)) - self.cache.cached.ctypes.data

    def _get_bus_address(self, _, pointer):
        return self.base + self._get_offset(pointer)

    def _clean(self, _, pointer, size):
        self.cache.clean(self._get_offset(pointer), size)

    def _invalidate(self, _, pointer, size):
        self.cache.invalidate(self._get_offset(pointer), size)
