"""The source files of a hierarchy of modules."""

from myhdl_accel.hdl import verilog, vhdl
from myhdl_accel.hdl.layout import PortAttributes, format_comment
from myhdl_accel.hdl.netlist import Module, list_modules

SUFFIXES = {"verilog": ".v", "vhdl": ".vhd"}
_TIMESCALE = "`timescale 1ns/10ps\n"
_SHARED_FILE_PRAGMA = "/* verilator lint_{} DECLFILENAME */\n"
"""That warning asks for one module per file, which `split` gives."""


def format_sources(
    top: Module,
    lang: str,
    heading: str = "",
    attributes: PortAttributes | None = None,
    split: bool = False,
) -> dict[str, str]:
    """The text of each file by its name, in the order of compilation. The top module is last.

    `heading` opens the top module's file, and its first line opens every other. `attributes` go
    into Verilog only: in VHDL, GHDL's synthesis fails on an attribute of an input port.
    """
    *modules, _ = list_modules(top)
    if lang == "verilog":
        marker, preamble = verilog.COMMENT, [_TIMESCALE]
        texts = [*map(verilog.format_module, modules), verilog.format_module(top, attributes)]
        if modules and not split:
            texts = [_SHARED_FILE_PRAGMA.format("off"), *texts, _SHARED_FILE_PRAGMA.format("on")]
    else:
        marker, preamble = vhdl.COMMENT, []
        texts = [*map(vhdl.format_module, modules), vhdl.format_module(top, is_top=True)]

    def join_texts(comment: str, parts: list[str]) -> str:
        lines = "".join(f"{line}\n" for line in format_comment(comment, marker))
        return "\n".join(filter(None, [lines, *preamble, *parts]))

    suffix, first_line = SUFFIXES[lang], heading.partition("\n")[0]
    if not split:
        return {top.name + suffix: join_texts(heading, texts)}
    return {
        module.name + suffix: join_texts(heading if module is top else first_line, [text])
        for module, text in zip([*modules, top], texts, strict=True)
    }
