"""The value from which the model, the HDL, the C header and the programs all follow."""

import difflib
import math
import operator
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

from myhdl_accel.spec.engines import ENGINES, EngineShape
from myhdl_accel.spec.formats import (
    NumberFormats,
    make_float_formats,
    make_integer_formats,
)
from myhdl_accel.spec.integers import ceil_power_of_two, clamp
from myhdl_accel.spec.options import DesignOptions, declare_option
from myhdl_accel.spec.sizes import Sizes
from myhdl_accel.util.errors import InputError

MAX_ARRAY_SIDE = 64
MAX_MACS_PER_CYCLE = 8192


@dataclass(frozen=True)
class Design(DesignOptions):
    """One accelerator. After construction, only options that its engine lacks are None."""

    engine: str = declare_option(
        "The dataflow of the multiply-add array.", tuple(ENGINES), "preload"
    )

    def __post_init__(self) -> None:
        for option in fields(self):
            self._check_choice(option.name, option.metadata["choices"])
        self._set_default("engine", "preload")
        for option in fields(self):
            self._set_default(option.name, option.default)
        self._resolve_array()
        self._resolve_engine_options()
        self._resolve_operand_width()
        self._resolve_shell()
        self.sizes.check_memories()

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> Design:
        """A design from keys as a file or a command line spells them."""
        known = [option.name for option in fields(cls)]
        by_name: dict[str, Any] = {}
        for key, value in options.items():
            name = normalize_option_name(key)
            if name not in known:
                close = difflib.get_close_matches(name, known, 1)
                hint = f"did you mean {close[0]!r}?" if close else f"keys: {', '.join(known)}"
                raise InputError(f"unknown design key {key!r}; {hint}")
            if name in by_name:
                raise InputError(f"the design key {name!r} is given twice")
            by_name[name] = value
        return cls(**by_name)

    def get_options(self) -> dict[str, Any]:
        """Every option that applies, in the form that `from_options` reads."""
        values = {option.name: getattr(self, option.name) for option in fields(self)}
        values["array"] = self.array_text
        return {name: value for name, value in values.items() if value is not None}

    @cached_property
    def shape(self) -> EngineShape:
        return ENGINES[self.engine].shape(self)

    @cached_property
    def formats(self) -> NumberFormats:
        if self.float_encoding:
            return make_float_formats(self.float_encoding)
        return make_integer_formats(self.bits, self.shape.terms)

    @cached_property
    def sizes(self) -> Sizes:
        return Sizes(self, self.shape, self.formats)

    @property
    def peak_macs_per_cycle(self) -> int:
        return self.shape.macs_per_cycle

    def _set_option(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    def _set_default(self, name: str, value: object) -> None:
        if getattr(self, name) is None:
            self._set_option(name, value)

    def _check_choice(self, name: str, choices: Sequence[object] | None) -> None:
        original = value = getattr(self, name)
        if value is None or choices is None:
            return
        if isinstance(value, str):
            value = value.strip().lower()
        elif not isinstance(value, bool) and hasattr(value, "__index__"):
            value = operator.index(value)
        if type(value) is not type(choices[0]) or value not in choices:
            if isinstance(choices, range):
                allowed = f"from {choices[0]} to {choices[-1]}"
            else:
                allowed = "one of " + ", ".join(str(choice).lower() for choice in choices)
            raise InputError(f"{name} must be {allowed}, not {original!r}")
        self._set_option(name, value)

    def _resolve_array(self) -> None:
        kind = ENGINES[self.engine]
        self._set_default("array", kind.default_array)
        array: Any = self.array
        try:
            if isinstance(array, str):
                sides = tuple(int(side) for side in re.split("[xX\u00d7*,]", array))
            else:
                sides = tuple(operator.index(side) for side in array)
        except TypeError, ValueError:
            sides = ()
        if len(sides) != len(kind.dimensions):
            example = "x".join(map(str, kind.default_array))
            raise InputError(
                f"the {self.engine} engine's array is {' x '.join(kind.dimensions)}, "
                f"such as {example}, not {array!r}"
            )
        self._set_option("array", sides)
        if not all(1 <= side <= MAX_ARRAY_SIDE for side in sides):
            raise InputError(
                f"each side of the array must be from 1 to {MAX_ARRAY_SIDE}, not {self.array_text}"
            )
        if (macs := math.prod(sides) * (self.circuits or 1)) > MAX_MACS_PER_CYCLE:
            raise InputError(
                f"the array has {macs} multiply-adders; the limit is {MAX_MACS_PER_CYCLE}"
            )

    def _resolve_engine_options(self) -> None:
        own = ENGINES[self.engine].options
        for kind in ENGINES.values():
            for name in kind.options:
                if name not in own and getattr(self, name) is not None:
                    raise InputError(f"the {self.engine} engine has no option {name}")
        for name, value in own.items():
            self._set_default(name, value)

    def _resolve_operand_width(self) -> None:
        encoding = self.float_encoding
        self._set_default("bits", encoding.bits if encoding else 8)
        if encoding and self.bits != encoding.bits:
            raise InputError(
                f"float_format {self.float_format} has {encoding.bits} bits, not bits={self.bits}"
            )
        if not encoding and self.bits == 32:
            raise InputError("bits must be 8 or 16 for integers; 32 needs float_format fp32")
        if encoding and self.inner_product == "winograd":
            raise InputError(
                f"inner_product winograd is exact only for integers, not for float_format "
                f"{self.float_format}"
            )

    def _resolve_shell(self) -> None:
        shape = self.shape
        self._set_default("bus_bits", clamp(ceil_power_of_two(shape.vector * self.bits), 32, 512))
        is_wide = shape.lanes * shape.streamed_rows > 64
        self._set_default(
            "ring_words", max(64 if is_wide else 256, ceil_power_of_two(2 * shape.tile_rows))
        )
        default_kib = clamp(ceil_power_of_two(shape.macs_per_cycle * self.bits // 32), 2, 256)
        self._set_default("first_memory_kib", max(default_kib, 2 * self.sizes.min_first_memory_kib))
        self._set_default(
            "second_memory_kib", max(default_kib, 2 * self.sizes.min_second_memory_kib)
        )
        self._set_default("third_memory_kib", min(default_kib, 1 << self.address_bits - 10))
        # Wide buses and sliding windows deliver a result for every few products. Other designs are
        # small, and take half the lanes.
        beat_operands = self.bus_bits // self.bits
        is_fast = beat_operands >= 16 or shape.window
        if self.float_format:
            self._set_default("vector_lanes", self.bus_bits // self.formats.sum.storage_bits)
        self._set_default("vector_lanes", min(32, beat_operands if is_fast else beat_operands // 2))
        self._set_default("overlap", self.vector_lanes > 0)
        has_integer_lanes = self.vector_lanes > 0 and not self.float_format
        self._set_option("row_unit", has_integer_lanes and self.row_unit is not False)


def normalize_option_name(key: str) -> str:
    """The field that a key such as `Bus-Bits` names."""
    return key.strip().lower().replace("-", "_")
