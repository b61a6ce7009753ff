"""What the compiler gives and the runtime runs: a position-independent program and its data."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from myhdl_accel.compiler.image_file import ImageSections, decode_sections, encode_prefix
from myhdl_accel.compiler.image_migration import recover_metadata
from myhdl_accel.compiler.image_tensor import ImageTensor, Memory
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.image_format import IMAGE_VERSION
from myhdl_accel.util.errors import InputError
from myhdl_accel.util.files import replace_file


@dataclass(frozen=True)
class ImageLayer:
    """The instructions up to one that asks for a pause, as a row of the report."""

    name: str
    op: str
    macs: int


@dataclass(frozen=True, eq=False)
class Image:
    """A compiled job or model, for one design and any number of inputs."""

    design_id: int
    constants: Memory = field(repr=False)
    """The instructions, from offset 0, and the constants. No run writes them."""
    working_area: Memory = field(repr=False)
    """Its contents before a run. If `constants` is empty, it starts with the instructions."""
    tensors: Sequence[ImageTensor]
    """Inputs first. An input that is stored in several layouts has an entry for each."""
    estimated_cycles: int
    layers: Sequence[ImageLayer] = field(default=(), repr=False)
    design_options: Mapping[str, Any] = field(default_factory=dict)
    """`Design.get_options()`, for error messages. Empty if the image was written in format 1."""

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read an image file of any format. A damaged one raises InputError."""
        try:
            sections = decode_sections(np.frombuffer(Path(path).read_bytes(), np.uint8))
            metadata = sections.metadata or recover_metadata(sections)
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from error
        except InputError as error:
            raise InputError(f"{path} {error}") from None
        except ValueError as error:
            raise InputError(f"{path} is a damaged image: {error}") from None
        return cls(
            sections.design_id,
            sections.constants,
            sections.working_area,
            sections.tensors,
            metadata["estimated_cycles"],
            [ImageLayer(*layer) for layer in metadata["layers"]],
            metadata["design_options"],
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write the image in the current format."""
        with replace_file(Path(path)) as partial, partial.open("wb") as file:
            file.writelines([self._encode_prefix(), self.constants.data, self.working_area.data])

    @property
    def inputs(self) -> dict[str, ImageTensor]:
        return {tensor.name: tensor for tensor in self.tensors if tensor.role == "input"}

    @property
    def outputs(self) -> dict[str, ImageTensor]:
        return {tensor.name: tensor for tensor in self.tensors if tensor.role == "output"}

    def check_design(self, design: Design) -> None:
        """Raise InputError, with the options that differ, unless `design` can run the image."""
        if design.sizes.identifier == self.design_id:
            return
        options = design.get_options()
        differences = [
            f"{name}={value}" + (f" (not {options[name]})" if name in options else "")
            for name, value in self.design_options.items()
            if options.get(name) != value
        ]
        identifiers = (
            f"identifier {self.design_id:#010x} (not {design.sizes.identifier:#010x}); "
            "give the design options that it was exported with"
        )
        raise InputError(
            f"the image was compiled for another design: {', '.join(differences) or identifiers}"
        )

    def create_memory(self, inputs: Mapping[str, ArrayLike] | None = None) -> Memory:
        """`constants` and then `working_area`, with `inputs` in place of the stored ones."""
        inputs = inputs or {}
        if unknown := inputs.keys() - self.inputs.keys():
            raise InputError(
                f"the image has no input {min(unknown)!r}; its inputs are {', '.join(self.inputs)}"
            )
        memory = np.concatenate([self.constants, self.working_area])
        for tensor in self.tensors:
            if tensor.role == "input" and tensor.name in inputs:
                tensor.write_values(memory[len(self.constants) :], inputs[tensor.name])
        return memory

    def with_inputs(self, inputs: Mapping[str, ArrayLike]) -> Self:
        """A copy in which `inputs` are the stored ones."""
        return replace(self, working_area=self.create_memory(inputs)[len(self.constants) :])

    def read_outputs(self, memory: Memory) -> dict[str, NDArray[Any]]:
        """The outputs in the model's types and shapes. `memory` is laid out by `create_memory`."""
        working_area = memory[len(self.constants) :]
        return {name: tensor.read_values(working_area) for name, tensor in self.outputs.items()}

    def to_json(self) -> dict[str, Any]:
        """The layout of the saved file. Offsets count from its start."""
        program_offset = len(self._encode_prefix())
        working_offset = program_offset + len(self.constants)
        return {
            "version": IMAGE_VERSION,
            "design_id": self.design_id,
            "size": working_offset + len(self.working_area),
            "program_offset": program_offset,
            "read_only_bytes": working_offset,
            "working_bytes": len(self.working_area),
            "tensors": [
                asdict(tensor) | {"offset": working_offset + tensor.offset}
                for tensor in self.tensors
            ],
        }

    def _encode_prefix(self) -> bytes:
        metadata = {
            "design_options": dict(self.design_options),
            "estimated_cycles": int(self.estimated_cycles),
            "layers": [astuple(layer) for layer in self.layers],
        }
        return encode_prefix(
            ImageSections(self.design_id, self.constants, self.working_area, self.tensors, metadata)
        )
