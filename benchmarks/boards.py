"""LiteX systems: cycles with the SDRAM model, firmware, and the bitstreams of the boards."""

import tempfile
from collections.abc import Iterator

from benchmarks._command import measure_command
from benchmarks.models.mlperf_tiny import build_keyword_spotting
from myhdl_accel import Accelerator, Design, HardwareError
from myhdl_accel.api.workload import load_workload

PRODUCT = ("simulate", "--random", "128x128x128")
BITSTREAMS = {"ulx3s": (), "icesugar-pro": ("--array", "2x2", "--vector-lanes", "0")}


def measure_figures() -> Iterator[tuple[str, str]]:
    yield from _measure_simulations()
    for board, flags in BITSTREAMS.items():
        with tempfile.TemporaryDirectory() as directory:
            measurement = measure_command("bitstream", "--board", board, *flags, "-o", directory)
        report = measurement.report
        resources = ", ".join(f"{count:,} {name}" for name, count in report["resources"].items())
        yield board, f"{resources}; {report['fmax_mhz']:.1f} MHz; {measurement.cost}"


def _measure_simulations() -> Iterator[tuple[str, str]]:
    from examples.litex_firmware.runner import run_firmware
    from myhdl_accel.litex.server import serve_simulation
    from myhdl_accel.litex.simulation import ensure_simulation

    design, workload = Design(), load_workload(build_keyword_spotting())
    product_cycles = measure_command(*PRODUCT).report["cycles"]
    expected, image = workload.run(Accelerator(design)), workload.compile_image(design)
    yield "simulate", f"product {product_cycles:,}, keyword spotting {expected.stats.cycles:,}"
    for dram_bits in 32, 16:
        system = ensure_simulation(design, dram_bits)
        with serve_simulation(system) as server:
            flags = "--backend", "litex", "--connect", server.address
            cycles = measure_command(*PRODUCT, *flags).report["cycles"]
            firmware = run_firmware(design, image, system, server.address)
        if not firmware.has_outputs(expected.outputs):
            raise HardwareError("the firmware's outputs differ from those of the simulator")
        yield (
            f"{dram_bits}-bit SDRAM",
            f"product {cycles:,} ({cycles / product_cycles:.2f} times), keyword spotting from "
            f"firmware {firmware.cycles:,}, {firmware.interrupt_count} interrupt",
        )
