"""`run`: a whole network."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from myhdl_accel.cli import printing
from myhdl_accel.cli.exporting import export_option, save_image
from myhdl_accel.cli.inputs import input_option, load_network, read_inputs
from myhdl_accel.cli.options import accelerator_options, json_option, subcommand
from myhdl_accel.cli.values import INPUT_FILE, OUTPUT_FILE

if TYPE_CHECKING:
    from myhdl_accel import Accelerator
    from myhdl_accel.ir.tensor import Array
    from myhdl_accel.runtime.report import LayerReport, NetworkResult

_HEADINGS = ("layer", "op", "on", "cycles", "utilisation", "bytes read", "written", "limited by")
_TEXT_COLUMNS = (0, 1, 2, 7)
_MAX_LISTED_OPERATORS = 4
_MAX_PRINTED_ELEMENTS = 32


@subcommand
@click.argument("network", metavar="MODEL.onnx|MODEL.tflite|FILE.img|LAYERS.csv", type=INPUT_FILE)
@input_option
@click.option("--random", is_flag=True, help="Run the model on random inputs.")
@click.option(
    "-o",
    "--output",
    type=OUTPUT_FILE,
    help="Write the model's output to a .npy or text file, or several to an .npz file.",
)
@export_option
@json_option
@accelerator_options
def command(
    accelerator: Accelerator,
    network: Path,
    inputs: tuple[str, ...],
    random: bool,
    output: Path | None,
    export: Path | None,
    as_json: bool,
) -> None:
    """Run a quantised ONNX or TFLite model, or a SCALE-Sim topology, on the accelerator.

    What the accelerator cannot do runs on the host, through onnxruntime or LiteRT. A topology runs
    on random data, and its output sizes round down, as a real convolution's do. An image runs on
    its stored inputs by default.
    """
    from myhdl_accel.files.arrays import check_writable, write_arrays

    if random and inputs:
        raise click.UsageError("give either --input or --random")
    arrays = None if random else read_inputs(inputs)
    workload = load_network(network, arrays, accelerator.options.seed)
    if output:
        if not workload.output_names:
            raise click.UsageError("a topology runs on random data, so it has no output to write")
        check_writable(output, len(workload.output_names))
    image = workload.compile_image(accelerator.design) if export else None
    result = workload.run(accelerator)
    result = replace(result, outputs=dict(_convert_outputs(result.outputs)))
    image_keys, image_fields = (
        save_image(image, export)
        if image and export and result.stats.match is not False
        else ({}, {})
    )
    if as_json:
        printing.print_json(result.to_json() | {"outputs": _describe_outputs(result)} | image_keys)
    else:
        printing.print_table(_HEADINGS, _format_rows(result.layers), _TEXT_COLUMNS)
        printing.print_line()
        printing.print_fields(
            _summarize_network(result, output)
            | image_fields
            | printing.summarize_stats(result.stats)
        )
    printing.check_match(result.stats)
    if output:
        write_arrays(output, result.outputs)


def _convert_outputs(outputs: Mapping[str, Any]) -> Iterator[tuple[str, Array]]:
    """An ONNX sequence with several shapes gives an array per item, and objects become strings."""
    import numpy as np

    for name, values in outputs.items():
        if isinstance(values, list) and len({np.shape(item) for item in values}) > 1:
            yield from _convert_outputs({f"{name}.{n}": item for n, item in enumerate(values)})
        else:
            array = np.asarray(values)
            yield name, array.astype(str) if array.dtype == object else array


def _describe_outputs(result: NetworkResult) -> dict[str, dict[str, Any]]:
    return {
        name: {"shape": array.shape, "dtype": array.dtype.name}
        | ({"values": array.tolist()} if array.size <= _MAX_PRINTED_ELEMENTS else {})
        for name, array in result.outputs.items()
    }


def _format_rows(layers: Sequence[LayerReport]) -> Iterator[Sequence[str]]:
    """A transformer has hundreds of small nodes on the host, so consecutive ones share a row."""
    for is_minor, group in groupby(layers, _is_minor_host_layer):
        members = list(group)
        if not is_minor or len(members) == 1:
            yield from map(_format_row, members)
            continue
        operators = [op for op, _ in Counter(layer.op for layer in members).most_common()]
        listed = ", ".join(operators[:_MAX_LISTED_OPERATORS])
        listed += ", ..." * (len(operators) > _MAX_LISTED_OPERATORS)
        note = f"{members[0].op}: {members[0].note}"
        yield f"({len(members)} nodes)", listed, "host", "", "", "", "", note


def _is_minor_host_layer(layer: LayerReport) -> bool:
    return bool(layer.note) and not (layer.stats or layer.host_macs)


def _format_row(layer: LayerReport) -> Sequence[str]:
    start = layer.name, "+".join((layer.op, *(op for _, op in layer.fused))), layer.on
    if not (stats := layer.stats):
        macs = f"; {layer.host_macs:,} multiply-adds" if layer.host_macs else ""
        return *start, "", "", "", "", layer.note + macs
    utilization = f"{stats.utilization:.1%}" if stats.macs else ""
    traffic = f"{stats.bytes_read:,}", f"{stats.bytes_written:,}"
    return *start, f"{stats.cycles:,}", utilization, *traffic, stats.limited_by


def _summarize_network(result: NetworkResult, output: Path | None) -> dict[str, str]:
    import numpy as np

    from myhdl_accel.frontends.arrays.operands import format_shape

    counts = Counter(layer.on for layer in result.layers)
    programs = f"{result.programs} program{'s' * (result.programs > 1)}"
    host_share = result.host_macs / max(1, result.host_macs + result.stats.macs)
    fields = {
        "layers": f"{counts['accelerator']} on the accelerator in {programs}, "
        f"{counts['host']} on the host",
        "host": f"{result.host_macs:,} multiply-adds ({host_share:.1%} of all), "
        f"{result.host_elements:,} elements",
    }
    if result.total_cycles is not None:
        fields["samples"] = (
            f"{result.samples:,} in {result.total_cycles:,} cycles; other counts are of the first"
        )
    if not result.outputs:
        fields["data"] = "random; output sizes round down, where SCALE-Sim rounds them up"
        fields["programs"] = (
            "one or more per layer, as a topology does not say how its layers connect"
        )
    for name, array in result.outputs.items():
        text = f"{format_shape(array.shape)} {array.dtype}"
        if output:
            text += ", not written" if result.stats.match is False else f", in {output}"
        elif array.size <= _MAX_PRINTED_ELEMENTS:
            text += ": " + " ".join(np.array2string(array).split())
        else:
            text += "; -o FILE saves it"
        fields[f"output {printing.sanitize_text(name)}"] = text
    return fields
