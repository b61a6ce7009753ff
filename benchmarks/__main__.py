"""`python -m benchmarks [TOPIC]...`: each module here with a `measure_figures()` is a topic."""

import pkgutil
from importlib import import_module
from pathlib import Path

import click

from myhdl_accel.util.errors import AcceleratorError

_MODULES = {
    info.name: import_module(f"benchmarks.{info.name}")
    for info in pkgutil.iter_modules([str(Path(__file__).parent)])
    if not info.name.startswith("_")
}
TOPICS = {
    name: module.measure_figures
    for name, module in _MODULES.items()
    if hasattr(module, "measure_figures")
}


@click.command()
@click.argument("topics", nargs=-1, type=click.Choice(list(TOPICS)))
def main(topics: tuple[str, ...]) -> None:
    """Measure the figures of these topics, or of all."""
    failed = []
    for topic in topics or TOPICS:
        click.secho(topic, bold=True)
        try:
            for figure, value in TOPICS[topic]():
                click.echo(f"  {figure}: {value}")
        except AcceleratorError as error:
            click.echo(f"  error: {error}", err=True)
            failed.append(topic)
    if failed:
        raise click.ClickException(f"could not measure {', '.join(failed)}")


if __name__ == "__main__":
    main()
