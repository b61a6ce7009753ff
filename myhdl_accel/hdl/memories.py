"""The memories of a design, for those who replace them with macros."""

from dataclasses import dataclass

from myhdl_accel.hdl.netlist import Module, walk_instances


@dataclass(frozen=True)
class Memory:
    module: str
    words: int
    bits: int
    instances: tuple[str, ...]
    """The dotted path of each instance of `module`, below the top."""


def list_memories(top: Module) -> list[Memory]:
    """The largest first."""
    paths: dict[Module, list[str]] = {}
    for path, module in walk_instances(top):
        paths.setdefault(module, []).append(".".join(path))
    memories = (
        Memory(module.name, net.depth, net.type.width, tuple(instances))
        for module, instances in paths.items()
        for net in module.nets
        if net.depth
    )
    return sorted(memories, key=lambda memory: -memory.words * memory.bits)
