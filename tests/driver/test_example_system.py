"""The C driver on PicoRV32, with the converted accelerator."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np

from benchmarks.models.mlperf_tiny import build_keyword_spotting
from myhdl_accel import Accelerator
from tests.frontends.tflite.oracle import draw_inputs, run_oracle
from tests.support.designs import PRELOAD, get_design_flags


def run_example(*arguments):
    command = [sys.executable, "-m", "examples.soc", *get_design_flags(PRELOAD), *arguments]
    process = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert process.returncode == 0 and process.stdout.endswith("PASS\n"), process
    return process.stdout


def test_firmware_runs_jobs_and_a_tflite_model_from_rom(tmp_path):
    """One test, so that the system is built once."""
    stdout = run_example("--shape", "20x24x18")
    assert stdout.count("exact, by interrupt") == 3
    speed_ups = [int(text) for text in re.findall(r"speed-up (\d+)x", stdout)]
    assert len(speed_ups) == 2 and min(speed_ups) > 5

    content = build_keyword_spotting()
    inputs = draw_inputs(content)
    Accelerator(PRELOAD).image(content, inputs).save(tmp_path / "model.img")
    stdout = run_example("--model", tmp_path / "model.img")
    scores = np.array(re.search(r":((?: -?\d+){12}), exact", stdout)[1].split(), int)
    (expected,) = run_oracle(content, inputs).values()
    assert np.abs(scores - expected).max() <= 1 < np.ptp(scores)
