"""The command table, and the conversion of errors to exit statuses."""

import atexit
import gc
from collections.abc import Sequence
from importlib import import_module

import click

from myhdl_accel.cli.signals import exit_on_termination
from myhdl_accel.util.errors import AcceleratorError
from myhdl_accel.util.version import VERSION

GC_ALLOCATION_THRESHOLD = 50_000
"""Most objects of imports and of a compilation stay alive, so frequent collections find little."""
PROGRAM_NAME = "myhdl-accel"
EXIT_BAD_INPUT = 2
EXIT_INTERRUPTED = 130

COMMANDS = {
    "simulate": "Multiply two matrices on the simulated accelerator.",
    "conv": "Run a convolution on the simulated accelerator.",
    "run": "Run a quantised ONNX or TFLite model, or a SCALE-Sim topology.",
    "compile": "Compile a model to an image for the C driver, with no simulation.",
    "convert": "Write a design as Verilog and VHDL, with a test bench.",
    "synth": "Synthesise and route a design for an FPGA, and report its area and frequency.",
    "bitstream": "Build a LiteX system with the accelerator, as a bitstream for a board.",
    "litex-sim": "Simulate such a system, and serve it to --backend litex.",
    "explore": "Run a workload on several designs, and compare them.",
    "soak": "Run random jobs on random designs, and check every byte.",
}
"""Each is `command` in the module of its name, which is imported only when it is used."""


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            if ctx.resilient_parsing:
                return None
            ctx.fail(f"no command {cmd_name!r}; the commands are {', '.join(COMMANDS)}")
        module = import_module(f"myhdl_accel.cli.{cmd_name.replace('-', '_')}")
        command: click.Command = module.command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(
    cls=_LazyGroup,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(VERSION, prog_name=PROGRAM_NAME)
@click.pass_context
def group(context: click.Context) -> None:
    """Generate, simulate and compare matrix-multiply and convolution accelerators.

    Exit status: 0 done, 1 the hardware's result is wrong or it hung, 2 bad input or a missing tool.
    """
    if context.invoked_subcommand is None:
        click.echo(context.get_help())


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    gc.set_threshold(GC_ALLOCATION_THRESHOLD)
    atexit.register(gc.freeze)  # The interpreter then skips its last collections.
    try:
        with exit_on_termination():
            return group.main(arguments, PROGRAM_NAME, standalone_mode=False) or 0
    except AcceleratorError as error:
        return _report_error(str(error), error.exit_status)
    except click.ClickException as error:
        return _report_error(error.format_message(), EXIT_BAD_INPUT)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        return _report_error(message, EXIT_BAD_INPUT)
    except MemoryError:
        return _report_error("this machine has too little memory for the job", EXIT_BAD_INPUT)
    except click.Abort:
        return _report_error("interrupted", EXIT_INTERRUPTED)


def _report_error(message: str, status: int) -> int:
    click.echo(f"error: {' '.join(message.split())}", err=True)
    return status
