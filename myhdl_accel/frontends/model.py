"""What the front end of a model format gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from myhdl_accel.frontends.inputs import InputSpec
from myhdl_accel.runtime.network import Network
from myhdl_accel.spec.design import Design
from myhdl_accel.util.errors import InputError


@dataclass(frozen=True)
class Model:
    network: Network
    """For integer designs."""
    inputs: Sequence[InputSpec]
    external_files: Sequence[Path] = ()
    """Further files that the model was read from."""
    float_network: Network | None = None
    """For floating-point designs. None if the model has no product that they run."""
    integer_refusal: str = ""
    """Why integer designs run none of the model, if that is so."""

    def select_network(self, design: Design) -> Network:
        if not design.float_format:
            if self.integer_refusal:
                raise InputError(self.integer_refusal)
            return self.network
        if not self.float_network:
            raise InputError(
                f"a design with float_format {design.float_format} runs the float Conv, Gemm and "
                "MatMul of ONNX models, and this model has none; use an integer design"
            )
        return self.float_network
