"""`convert`: the files, and that their test benches pass and can fail with no Python."""

import re
import subprocess

import pytest

from myhdl_accel import Design, InputError, convert
from myhdl_accel.hdl.conversion import translate_top
from myhdl_accel.hdl.netlist import list_modules
from myhdl_accel.hdl.sources import format_sources
from myhdl_accel.hdl.tops import elaborate_accelerator
from tests.support.command_line import run_cli, run_cli_error, run_cli_json
from tests.support.designs import EVERY_ENGINE, LARGE, TINY, get_design_flags
from tests.support.files import read_files
from tests.support.linters import check_lint, lint_with_verilator, run_command

LANGUAGES = ("verilog", "vhdl")
MEMORY_PORTS = "clk write write_address write_data read read_address read_data".split()
UNUSUAL = Design(array=(1, 1), bits=16, reset_active_low=True, target="ecp5")


def run_check(directory, command):
    completed = subprocess.run(command, shell=True, cwd=directory, capture_output=True, text=True)
    return completed.returncode, completed.stdout + completed.stderr * bool(completed.returncode)


def assert_benches_pass(result):
    """Both languages must also take the same number of cycles."""
    ((status, output),) = {run_check(result.directory, result.checks[lang]) for lang in LANGUAGES}
    assert status == 0 and re.fullmatch(r"PASS in \d+ cycles\n", output), output


def assert_benches_fail_on_a_wrong_result(result, name):
    expected = result.directory / f"{name}_expected.hex"
    text = expected.read_text()
    expected.write_text(f"{text[:-2]}{int(text[-2], 16) ^ 1:x}\n")
    for lang in LANGUAGES:
        status, output = run_check(result.directory, result.checks[lang])
        assert status != 0 and "FAIL" in output and "PASS" not in output


@pytest.mark.parametrize(
    "design", [*EVERY_ENGINE.values(), UNUSUAL], ids=[*EVERY_ENGINE, "unusual"]
)
def test_an_engine_passes_its_bench(design, tmp_path):
    result = convert(design, tmp_path, top="engine")
    assert_benches_pass(result)
    assert_benches_fail_on_a_wrong_result(result, "engine")


@pytest.mark.parametrize("engine", EVERY_ENGINE)
def test_the_linters_are_silent_and_all_memories_have_the_same_ports(engine, tmp_path):
    result = convert(EVERY_ENGINE[engine], tmp_path)
    check_lint(tmp_path, "accelerator")
    verilog = (tmp_path / "accelerator.v").read_text()
    for memory in result.memories:
        header = verilog.partition(f"module {memory.module} (")[2].partition(");")[0]
        assert re.findall(r"(\w+),?\n", header) == MEMORY_PORTS
    waivers = (tmp_path / "accelerator.vlt").read_text().splitlines()
    pattern = r"""lint_off -rule UNUSEDSIGNAL -file "\*accelerator.v" -match "\*: '\w+'\*\""""
    assert all(re.fullmatch(pattern, line) for line in waivers if "lint_off" in line)


def test_the_accelerator_passes_its_bench_and_has_the_same_bytes_each_time(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONHASHSEED", "1")
    result = convert(TINY, tmp_path / "first")
    monkeypatch.setenv("PYTHONHASHSEED", "2")
    assert run_cli("convert", *get_design_flags(TINY), "-o", tmp_path / "second").status == 0
    assert read_files(tmp_path / "first") == read_files(tmp_path / "second")
    released_command = (
        "ghdl -a --std=08 pck_myhdl_011.vhd accelerator.vhd accelerator_harness.vhd "
        "accelerator_tb.vhd && ghdl --elab-run --std=08 accelerator_tb --ieee-asserts=disable"
    )
    assert "PASS" in run_command(released_command, tmp_path / "second")
    assert_benches_pass(result)
    assert_benches_fail_on_a_wrong_result(result, "accelerator")


def test_each_bus_port_has_its_vivado_attribute_and_the_clock_its_constraint(tmp_path):
    design = Design(**TINY.get_options() | {"target": "xilinx", "reset_active_low": True})
    convert(design, tmp_path, name="npu", clock_mhz=250)

    header = (tmp_path / "npu.v").read_text().partition("module npu (")[2].partition("\n);")[0]
    ports = re.findall(r"^  (?:input|output) .*?(\w+),?$", header, re.MULTILINE)
    wrapper = (tmp_path / "npu_vivado.vhd").read_text()
    expected = {
        "clk": "signal:clock:1.0 clk CLK",
        "rst": "signal:reset:1.0 rst RST",
        "irq": "signal:interrupt:1.0 irq INTERRUPT",
    }
    assert {"m_axi_araddr", "m_axi_wstrb", "s_axil_wdata", *expected} <= {*ports}
    for port in ports:
        bus, _, member = port.rpartition("_")
        text = f'"xilinx.com:{expected.get(port, f"interface:aximm:1.0 {bus} {member.upper()}")}"'
        assert re.search(rf"INFO = {text} \*\)\n(.*PARAMETER.*\n)?.* {port}\b", header)
        assert f"X_INTERFACE_INFO of {port} : signal is {text}" in wrapper
    for text in (header, wrapper):
        assert "ASSOCIATED_BUSIF m_axi:s_axil, ASSOCIATED_RESET rst" in text
        assert "POLARITY ACTIVE_LOW" in text
    run_command("ghdl -c --std=08 npu.vhd npu_vivado.vhd -e npu_vivado", tmp_path)
    constraint = (tmp_path / "npu.xdc").read_text()
    assert constraint.endswith("create_clock -name clk -period 4.000 [get_ports clk]\n")


def test_split_files_pass_the_bench_with_memories_that_give_x_on_a_collision(tmp_path):
    result = convert(EVERY_ENGINE["preload"], tmp_path, split=True)
    file_list = (tmp_path / "accelerator.f").read_text().split()
    assert [
        re.findall(r"^module (\w+)", (tmp_path / name).read_text(), re.M) for name in file_list
    ] == [[name.removesuffix(".v")] for name in file_list]
    assert lint_with_verilator(tmp_path, "-Wall", "accelerator.vlt", "-f", "accelerator.f") == []
    assert_benches_pass(result)

    def replace_memories(memories, is_undefined):
        for memory in memories:
            path = tmp_path / f"{memory.module}.v"
            header = path.read_text().partition(");")[0]
            path.write_text(f"""{header});
                reg [{memory.bits - 1}:0] words [0:{memory.words - 1}];
                always @(posedge clk) begin
                  if (write) words[write_address] <= write_data;
                  if (read) read_data <= {is_undefined} ? {memory.bits}'bx : words[read_address];
                end endmodule""")

    replace_memories(result.memories, "write && write_address == read_address")
    assert not any("contents [" in (tmp_path / name).read_text() for name in file_list)
    assert "PASS" in run_command(result.checks["verilog"], tmp_path)
    cell_memory = max(result.memories, key=lambda memory: len(memory.instances))
    replace_memories([cell_memory], "1")
    assert "FAIL" in run_check(tmp_path, result.checks["verilog"])[1]


def test_two_designs_compile_together(tmp_path):
    designs = {"first": TINY, "second": Design(**TINY.get_options() | {"array": "1x3", "bits": 16})}
    for name, design in designs.items():
        convert(design, tmp_path, name=name)
    stems = [f"{name}{suffix}" for name in designs for suffix in ("", "_harness", "_tb")]
    assert run_command(["ghdl", "-a", "--std=08", *(f"{s}.vhd" for s in stems)], tmp_path) == ""
    for name in designs:
        run_command(["iverilog", "-s", f"{name}_tb", *(f"{s}.v" for s in stems)], tmp_path)
        assert "PASS" in run_command("vvp -n a.out", tmp_path)
        assert "PASS" in run_command(f"ghdl -r --std=08 {name}_tb --ieee-asserts=disable", tmp_path)


def test_four_times_the_cells_need_few_more_modules_and_little_more_text():
    sizes = []
    for design in (Design(), LARGE):
        top = translate_top(elaborate_accelerator, design, "accelerator").netlist
        text = format_sources(top, "verilog")["accelerator.v"]
        sizes.append((len(list_modules(top)), text.count("\n"), len(text)))
    modules, lines, characters = (large / small for small, large in zip(*sizes, strict=True))
    assert modules <= 1.05 and lines <= 1.3 and characters <= 1.3


@pytest.mark.parametrize("name", ["clk", "MyHDL", "held"])
def test_a_name_that_the_files_also_use_is_accepted(name, tmp_path):
    assert_benches_pass(convert(Design(array=(1, 1)), tmp_path, top="engine", name=name))


def test_the_command_lists_the_files_and_the_memories(tmp_path):
    directory = tmp_path / "with space" / "hdl"
    arguments = "convert", "--top", "engine", "--lang", "vhdl", "--name", "mac", "-o", directory
    result = run_cli_json(*arguments, "--array", "2x3")
    assert {*result["files"]} == {*read_files(directory)} >= {"mac.vhd", "mac_tb.vhd"}
    assert not [*directory.glob("*.v")]
    (cell_ram,) = (memory for memory in result["memories"] if memory["module"] == "mac_ram_4x9")
    assert (cell_ram["words"], cell_ram["bits"], len(cell_ram["instances"])) == (4, 9, 6)
    output = run_cli(*arguments, "--array", "2x3").out
    assert result["checks"]["vhdl"] in output and re.search(r"mac_ram_4x9 +4 +9 +6\n", output)


@pytest.mark.parametrize(
    "name", ["", "2fast", "a b", "../up", "a__b", "x_", "é", "a;b\n", "module", "Entity", "a" * 65]
)
def test_a_name_that_is_no_identifier_is_refused(name, tmp_path):
    assert "name must" in run_cli_error("convert", "--name", name, "-o", tmp_path / "out")
    assert not read_files(tmp_path)


def test_other_invalid_arguments_are_refused(tmp_path):
    (tmp_path / "file").touch()
    assert "is a file" in run_cli_error("convert", "-o", tmp_path / "file")
    for frequency in ("0", "nan", "-5"):
        assert "clock_mhz must" in run_cli_error(
            "convert", "--clock-mhz", frequency, "-o", tmp_path
        )
    for options in ({"lang": "chisel"}, {"top": "cell"}):
        with pytest.raises(InputError, match="must be one of"):
            convert(Design(), tmp_path, **options)
    with pytest.raises(InputError, match="a Design or an instance of a MyHDL block, not str"):
        convert("design.toml", tmp_path)
