"""Cycles of Arm's Ethos-U processors, as their compiler Vela estimates them."""

import csv
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from myhdl_accel import ToolError

_SYSTEM_CONFIGS = {
    "u55": "Ethos_U55_High_End_Embedded",
    "u65": "Ethos_U65_High_End",
    "u85": "Ethos_U85_SYS_DRAM_Mid",
}
_FAMILIES_BY_MULTIPLIERS = {256: ("u55", "u65", "u85"), 64: ("u55",)}


def estimate_peer_cycles(model: Path, multiplier_count: int) -> dict[str, int]:
    """Return the cycles of each Ethos-U with that many multipliers, with the model in SRAM."""
    if not find_spec("ethosu"):
        raise ToolError("Vela is missing: pip install '.[benchmarks]'")
    return {
        f"Ethos-{family.upper()}-{multiplier_count}": _run_vela(model, family, multiplier_count)
        for family in _FAMILIES_BY_MULTIPLIERS[multiplier_count]
    }


def _run_vela(model: Path, family: str, multiplier_count: int) -> int:
    with TemporaryDirectory() as output_directory:
        command = [
            *(sys.executable, "-m", "ethosu.vela", model.absolute()),
            *("--accelerator-config", f"ethos-{family}-{multiplier_count}"),
            *("--config", "Arm/vela.ini", "--system-config", _SYSTEM_CONFIGS[family]),
            *("--memory-mode", "Sram_Only", "--optimise", "Performance"),
            *("--output-dir", output_directory),
        ]
        process = subprocess.run(list(map(str, command)), capture_output=True, text=True)
        if process.returncode:
            raise ToolError(f"Vela failed on {model}: {(process.stdout + process.stderr)[-300:]}")
        (summary,) = Path(output_directory).glob("*_summary_*.csv")
        (row,) = csv.DictReader(summary.read_text().splitlines())
        return round(float(row["cycles_total"]))
