"""Options that commands share. Each decorator turns its options into one argument."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import Field, fields
from pathlib import Path
from typing import Any

import click

from myhdl_accel.cli.paths import get_command_paths
from myhdl_accel.cli.progress import get_progress_line
from myhdl_accel.cli.tracing import report_trace
from myhdl_accel.cli.values import CYCLE_RANGE, INPUT_FILE, TRACE_FILE
from myhdl_accel.files.designs import get_option_type, read_design
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.litex_system import DEFAULT_PORT, LOOPBACK_HOST

type Command = Callable[..., Any]
type Decorator = Callable[[Command], Command]

BACKENDS = ("auto", "myhdl", "icarus", "ghdl", "verilator")


class SectionedOption(click.Option):
    """An option that `--help` lists under a heading."""

    def __init__(self, *arguments: Any, section: str, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.section = section


class Subcommand(click.Command):
    """Checks the command's paths before it runs, and groups its options in `--help`."""

    def invoke(self, ctx: click.Context) -> Any:
        get_command_paths().check_collisions()
        return super().invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Options": []}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections.setdefault(getattr(parameter, "section", "Options"), []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)


def subcommand(function: Command) -> click.Command:
    """The decorator that every command uses instead of `click.command()`."""
    return click.command(cls=Subcommand)(function)


def make_option_decorator(heading: str) -> Callable[..., Decorator]:
    """Return a `click.option` whose options `--help` lists under `heading`."""
    return functools.partial(click.option, cls=SectionedOption, section=heading)


def apply_options(function: Command, options: Iterable[Decorator]) -> Command:
    for option in reversed(list(options)):
        function = option(function)
    return function


design_option = make_option_decorator("Design options")
run_option = make_option_decorator("Run options")
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


def _make_design_flag(option: Field[Any]) -> Decorator:
    flag, choices = option.name.replace("_", "-"), option.metadata["choices"]
    text, kind = option.metadata["help"], get_option_type(option.name)
    if kind is bool:
        return design_option(f"--{flag}/--no-{flag}", default=None, help=text)
    if option.default is not None:
        text += f" Default: {option.default}."
    if not choices:
        metavar = "SHAPE"
    elif len(choices) > 5:
        metavar = f"{choices[0]}..{choices[-1]}"
    else:
        metavar = "|".join(map(str, choices))
    return design_option(f"--{flag}", type=kind, metavar=metavar, help=text)


def design_flags(function: Command) -> Command:
    """Injects `flags`: the design options on the command line, by field name."""

    @functools.wraps(function)
    def collect(**arguments: Any) -> Any:
        values = {option.name: arguments.pop(option.name) for option in fields(Design)}
        flags = {name: value for name, value in values.items() if value is not None}
        return function(flags=flags, **arguments)

    return apply_options(collect, map(_make_design_flag, fields(Design)))


def design_options(function: Command) -> Command:
    """Injects `design`, from `--design FILE.toml` and the flags that override it."""

    @design_option(
        "--design",
        "design_file",
        type=INPUT_FILE,
        metavar="FILE.toml",
        help="A file of design options. Flags override it.",
    )
    @design_flags
    @functools.wraps(function)
    def collect(design_file: Path | None, flags: dict[str, Any], **arguments: Any) -> Any:
        design = read_design(design_file, **flags) if design_file else Design(**flags)
        return function(design=design, **arguments)

    return collect


_RUN_OPTIONS = {
    "backend": run_option(
        "--backend",
        type=click.Choice(BACKENDS, case_sensitive=False),
        default="auto",
        help="The simulator. Default: auto, the fastest installed one for this job.",
    ),
    "seed": run_option(
        "--seed",
        type=click.IntRange(0, 2**32 - 1),
        default=0,
        help="For random data and stalls. Default: 0.",
    ),
    "memory_latency": run_option(
        "--memory-latency",
        type=int,
        default=32,
        metavar="CYCLES",
        help="From a read's address to its first data. Default: 32.",
    ),
    "stall": run_option(
        "--stall",
        type=float,
        default=0.0,
        metavar="PROBABILITY",
        help="The probability that a bus channel stalls in a cycle. Default: 0.",
    ),
}
_BOARD_OPTIONS = {
    "backend": run_option(
        "--backend",
        type=click.Choice((*BACKENDS, "litex"), case_sensitive=False),
        default="auto",
        help="A simulator, or litex for a board. Default: auto, the fastest for this job.",
    ),
    "connect": run_option(
        "--connect",
        metavar="HOST:PORT",
        help=f"The litex_server of --backend litex. Default: {LOOPBACK_HOST}:{DEFAULT_PORT}.",
    ),
}
_TRACE_OPTIONS = {
    "vcd": run_option(
        "--vcd", type=TRACE_FILE, help="Write a .vcd or .fst trace, and a GTKWave view."
    ),
    "vcd_cycles": run_option("--vcd-cycles", type=CYCLE_RANGE, help="Trace only these cycles."),
    "count_toggles": run_option(
        "--count-toggles", is_flag=True, help="Count the bits that change at the multipliers."
    ),
}


def group_options(argument: str, function: Command, options: dict[str, Decorator]) -> Command:
    """Injects the values of `options` as one dictionary, named `argument`."""

    @functools.wraps(function)
    def collect(**arguments: Any) -> Any:
        arguments[argument] = {name: arguments.pop(name) for name in options}
        return function(**arguments)

    return apply_options(collect, options.values())


def run_options(function: Command) -> Command:
    """Injects `settings`: keyword arguments of Accelerator, without a trace."""
    return group_options("settings", function, _RUN_OPTIONS)


def accelerator_options(function: Command) -> Command:
    """Injects `accelerator`, from the design and run options. It shows its progress.

    It does not raise on a mismatch: print the result, then call `printing.check_match`.
    """

    @functools.wraps(function)
    def build(design: Design, settings: dict[str, Any], **arguments: Any) -> Any:
        from myhdl_accel.api.accelerator import Accelerator

        accelerator = Accelerator(design, **settings, progress=get_progress_line(), strict=False)
        with report_trace(settings["vcd"], arguments["as_json"]):
            return function(accelerator=accelerator, **arguments)

    options = _RUN_OPTIONS | _BOARD_OPTIONS | _TRACE_OPTIONS
    return design_options(group_options("settings", build, options))
