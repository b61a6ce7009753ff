import pytest

from myhdl_accel.compiler.pipeline import compile_layers
from myhdl_accel.files.designs import format_design_file
from myhdl_accel.soak import check
from myhdl_accel.soak.trials import draw_layer_trial
from tests.support.command_line import run_cli, run_cli_error, run_cli_json
from tests.support.designs import PRELOAD


@pytest.fixture
def soak(tmp_path):
    file = tmp_path / "design.toml"
    file.write_text(format_design_file(PRELOAD))
    return "soak", "--design", file, "--backend", "verilator"


def test_each_job_follows_from_its_seed(soak):
    whole = run_cli_json(*soak, "--jobs", 3, "--seed", 7)
    alone = [run_cli_json(*soak, "--rerun", f"7:{job}")["cycles"] for job in range(3)]
    assert whole == {"jobs": 3, "designs": 1, "cycles": sum(alone), "failures": {}}
    assert len(set(alone)) == 3


def test_a_failure_prints_its_seed_and_the_rest_go_on(soak, monkeypatch):
    execute, runs = check.execute_program, []

    def execute_with_stray_write(*arguments, **options):
        runs.append(execute(*arguments, **options))
        runs[-1].memory[0] ^= len(runs) == 2
        return runs[-1]

    monkeypatch.setattr(check, "execute_program", execute_with_stray_write)
    result = run_cli(*soak, "--jobs", 3)
    assert (result.status, len(runs)) == (1, 3)
    assert "seed 0:1 failed: 1 bytes outside the results changed" in result.out
    assert "1 of 3 jobs failed" in result.err and "--rerun 0:1" in result.err


def test_jobs_fit_a_small_address_space():
    """This seed's first draw does not."""
    trial = draw_layer_trial(119, 19)
    image = compile_layers(trial.design, trial.layers, trial.outputs).image.create_memory()
    assert trial.conditions.base_address + len(image) <= 1 << trial.design.address_bits == 1 << 16


def test_a_trace_needs_one_job(tmp_path):
    assert "--rerun" in run_cli_error("soak", "--vcd", tmp_path / "job.vcd")
