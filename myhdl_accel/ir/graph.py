"""What every front end gives, and the compiler takes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from myhdl_accel.ir.operators import Operator
from myhdl_accel.ir.tensor import Tensor


@dataclass(frozen=True)
class Graph:
    inputs: Mapping[str, Tensor]
    """By the user's name, in the user's shape. None is a view or a constant."""
    operators: Sequence[Operator]
    """Each comes after the operators whose outputs it reads."""
    outputs: Mapping[str, Tensor]
    """By the user's name, in the user's shape. They may be views."""

    def count_uses(self) -> Counter[Tensor]:
        """By root tensor: the operands and graph outputs that read it."""
        operands = (tensor for operator in self.operators for tensor in operator.inputs)
        return Counter(tensor.root for tensor in (*operands, *self.outputs.values()))
