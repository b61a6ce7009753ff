"""Runs the commands and the Python that the manual shows, and follows its links."""

import re
import runpy
import shlex
import shutil
from dataclasses import fields
from pathlib import Path

import click
import numpy as np
import pytest

from benchmarks.models.builder import ModelBuilder
from myhdl_accel import Accelerator, Design, read_design
from myhdl_accel.cli.main import COMMANDS, PROGRAM_NAME, group
from tests.support.command_line import run_cli
from tests.support.designs import LARGE
from tests.support.models import OnnxBuilder, quantize_model

ROOT = Path(__file__).parents[1]
MANUAL = sorted([*ROOT.glob("docs/**/*.md"), *ROOT.glob("[!.]*/README.md")])
PAGES = {str(page.relative_to(ROOT)): page.read_text() for page in [*ROOT.glob("*.md"), *MANUAL]}
BLOCK = re.compile(r"^(<!-- slow -->\n+)?```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
SLOW_COMMANDS = ("synth", "soak", "bitstream")


def find_code_blocks(*languages):
    for page, text in PAGES.items():
        for slow, language, code in BLOCK.findall(text):
            if language in languages:
                yield page, bool(slow), code


def find_command_lines():
    """Maps each distinct command line to whether it is marked as slow."""
    is_slow_by_line = {}
    for _, slow, code in find_code_blocks("sh", "console"):
        for line in code.replace("\\\n", " ").splitlines():
            if match := re.search(rf"(?:^|[ /]){PROGRAM_NAME} ([^|&>#]*)", line):
                is_slow_by_line[match[1].strip()] = slow and is_slow_by_line.get(
                    match[1].strip(), True
                )
    return is_slow_by_line


@pytest.fixture(scope="module")
def sample_directory(tmp_path_factory):
    """The files that the manual's examples read."""
    directory, builder = tmp_path_factory.mktemp("samples"), OnnxBuilder()
    shapes = {"a": (40, 64), "b": (64, 24), "x": (1, 3, 10, 10), "w": (8, 3, 3, 3)}
    for name, shape in shapes.items():
        np.save(directory / name, builder.draw_integers(np.int8, *shape))
    x = builder.add_input(np.load(directory / "x.npy").astype(np.float32), name="x")
    quantize_model(
        builder.build_model(builder.Relu(builder.add_conv(x, 8, 3))), builder.inputs, directory
    )
    Accelerator().image(directory / "model.onnx").save(directory / "model.img")
    tflite_builder = ModelBuilder()
    logits = tflite_builder.add_dense(tflite_builder.add_input(1, 24), 10)
    (directory / "model.tflite").write_bytes(tflite_builder.serialize(logits))
    (directory / "layers.csv").write_text("Layer,H,W,R,S,C,K,Stride\nconv,10,10,3,3,8,16,1\n")
    for page, _, code in find_code_blocks("toml"):
        name = re.match(r"# (\w+\.toml)\n", code)
        assert name, f"{page}: a design file must start with its name, as a comment"
        (directory / name[1]).write_text(code)
    shutil.copytree(ROOT / "convert", directory / "convert", ignore=lambda *_: ["generated"])
    # Once it is built, `auto` selects Verilator for the smallest jobs too.
    Accelerator(backend="verilator").matmul([1], [1])
    return directory


@pytest.fixture
def _enter_sample_directory(sample_directory, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(sample_directory, tmp_path / "work"))


def parse_design(arguments):
    """Raises if an option, a value or a file is wrong."""
    command = group.get_command(click.Context(group), arguments[0])
    parameters = command.make_context(arguments[0], arguments[1:]).params
    flags = {field.name: parameters.get(field.name) for field in fields(Design)}
    flags = {name: value for name, value in flags.items() if value is not None}
    file = parameters.get("design_file")
    return read_design(file, **flags) if file else Design(**flags)


@pytest.mark.usefixtures("_enter_sample_directory")
@pytest.mark.parametrize(("line", "slow"), find_command_lines().items())
def test_documented_command_runs(line, slow, monkeypatch):
    """A slow command, or one with its own design or arrays, only has its arguments checked."""
    arguments = shlex.split(line)
    inputs = map(Path, re.findall(r"(?<!-o)[ =](\w+\.npy)", line))
    missing_files = [file for file in inputs if not file.exists()]
    for file in missing_files:
        file.touch()
    design = parse_design(arguments)
    if design in (Design(), LARGE) and not (slow or missing_files or arguments[0] in SLOW_COMMANDS):
        if arguments[0] == "explore":
            monkeypatch.setenv("MYHDL_ACCEL_BUILD", "quick")
        result = run_cli(*arguments)
        assert result.status == 0 and "failed" not in result.out, result


@pytest.mark.usefixtures("_enter_sample_directory")
@pytest.mark.parametrize(
    ("slow", "code"),
    [pytest.param(slow, code, id=page) for page, slow, code in find_code_blocks("python")],
)
def test_documented_python_runs(slow, code, monkeypatch):
    """A slow example only has its imports run."""
    if "sweep(" in code:
        monkeypatch.setenv("MYHDL_ACCEL_BUILD", "quick")
    compile(code, "example.py", "exec")
    imports = re.findall(r"^(?:from myhdl_accel\S* import [\w, ]+)\n", code, re.MULTILINE)
    # MyHDL reads a block's source from its file.
    Path("example.py").write_text("".join(imports) if slow or "synthesize(" in code else code)
    runpy.run_path(str(Path("example.py").absolute()))


def find_links(page):
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", PAGES[page]))


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve(page):
    for path, anchor in find_links(page):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings
            ]


def test_readme_links_every_page():
    top_level_pages = {name for name in PAGES if re.fullmatch(r"docs/[^/]*|.*/README.md", name)}
    assert top_level_pages <= {path for path, _ in find_links("README.md")}


def test_manual_lists_every_command_and_design_option():
    assert all(f"| `{name}` |" in PAGES["docs/commands.md"] for name in COMMANDS)
    options = [field.name for field in fields(Design)]
    assert [name for name in options if f"| `{name}` |" not in PAGES["docs/designs.md"]] == []
