"""The Pareto front, the table, the CSV and the report, on synthetic results."""

import csv
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from myhdl_accel import Design, Stats, Sweep
from myhdl_accel.explore.candidates import Candidate
from myhdl_accel.explore.points import Point
from myhdl_accel.explore.table import build_table
from myhdl_accel.runtime.report import LayerReport, NetworkResult
from myhdl_accel.spec.registers import Counter

SPECIAL_NAMES = [
    "=1+1",
    " @SUM(A1)",
    "<script>alert(1)</script>",
    r"$\frac{$",
    'a,"b"\nc',
    "\u5c42",
]
NO_FIT = {"error": "the design does not fit", "kind": "InputError"}


def make_point(
    number, cycles, side=2, names=("layer",), synthesis=None, label="design", host=(0, 0), **options
):
    design = Design(array=(side, side), **options)
    counters = dict.fromkeys(Counter, 1) | {Counter.CYCLES: cycles, Counter.BUSY: cycles - 5}
    stats = Stats(design, counters, 16, "myhdl", 0.0, True)
    layers = [LayerReport(name, "Conv", stats) for name in names]
    if any(host):
        layers.append(LayerReport("host", "LSTM", host_macs=host[0], host_elements=host[1]))
    result = NetworkResult({}, stats, layers, 1)
    return Point(number, Candidate(label, {}, {}), design, result.to_json(), synthesis)


def make_synthesis(luts, dsps, fmax_mhz):
    return {"device": "d", "luts": luts, "ffs": 1, "dsps": dsps, "brams": 1, "fmax_mhz": fmax_mhz}


def make_sweep(*points):
    return Sweep("<w>", {"memory_latency": 32, "stall": 0.0, "seed": 0}, points, 0, 0)


@given(st.lists(st.tuples(st.integers(1, 4), st.integers(30, 34)), min_size=1, max_size=8))
def test_the_front_is_what_nothing_dominates(positions):
    result = make_sweep(
        *(make_point(n, cycles, side) for n, (side, cycles) in enumerate(positions))
    )
    assert [entry.number for entry in result.pareto] == [
        n
        for n, own in enumerate(positions)
        if not any(
            other != own and other[0] <= own[0] and other[1] <= own[1] for other in positions
        )
    ]


def test_with_targets_the_front_is_of_area_and_time():
    result = make_sweep(
        make_point(1, 1000, synthesis=make_synthesis(100, 8, 100)),
        make_point(2, 1500, synthesis=make_synthesis(200, 4, 150)),
        make_point(3, 900, synthesis=make_synthesis(200, 8, 50)),
        make_point(4, 100, synthesis=NO_FIT),
    )
    assert [entry.figures.get("time_ms") for entry in result.points] == [0.01, 0.01, 0.018, None]
    assert [entry.number for entry in result.pareto] == [1, 2]
    table = build_table(result)
    last = dict(zip(table.headings, table.rows[-1], strict=True))
    assert (last["cycles"], last["LUTs"], result.points[-1].error) == ("100", "", NO_FIT["error"])


@pytest.mark.parametrize("host", [(500, 0), (0, 500)])
def test_a_point_with_more_host_work_does_not_dominate(host):
    result = make_sweep(
        make_point(1, 900), make_point(2, 50, host=host), make_point(3, 900, host=host)
    )
    assert [point.number for point in result.pareto] == [1, 2]
    table = build_table(result)
    assert "500" in table.rows[1] and {"programs", "host layers"} <= {*table.headings}


def test_each_fpga_family_has_its_own_front():
    result = make_sweep(
        make_point(1, 50, synthesis=make_synthesis(100, 4, 100), target="ecp5"),
        make_point(2, 60, synthesis=make_synthesis(200, 4, 50), target="ice40"),
        make_point(3, 60, synthesis=make_synthesis(200, 4, 50), target="ecp5"),
    )
    assert [point.number for point in result.pareto] == [1, 2]


def test_the_table_shows_every_option_that_differs():
    points = make_point(1, 50, side=2), make_point(2, 50, side=16, phase_shift=False)
    table = build_table(make_sweep(*points))
    small, large = (point.design.get_options() for point in points)
    assert {*table.headings} & {*small} == {name for name in small if small[name] != large[name]}
    row = dict(zip(table.headings, table.rows[1], strict=True))
    assert (row["bus_bits"], row["phase_shift"]) == ("128", "off")


def test_unrouted_or_generic_points_are_compared_by_cycles():
    routed, unrouted = (
        make_point(1, 50, synthesis=make_synthesis(9, 0, mhz)) for mhz in (100, None)
    )
    assert make_sweep(routed, unrouted).trade_offs == [("luts", "cycles")]
    assert make_sweep(routed, make_point(2, 50)).trade_offs == [("peak_macs_per_cycle", "cycles")]


def test_names_stay_text_in_the_csv(tmp_path):
    make_sweep(make_point(1, 50, names=SPECIAL_NAMES, label="-x")).write_csv(tmp_path / "s.csv")
    with (tmp_path / "s.csv").open(newline="", encoding="utf-8") as file:
        total, *layers = csv.DictReader(file)
    assert [row["layer"] for row in layers] == ["'=1+1", "' @SUM(A1)", *SPECIAL_NAMES[2:]]
    assert (total["label"], total["layer"], total["array"]) == ("'-x", "", "2x2")
    assert (total["cycles"], total["idle_held_operand"]) == ("50", "1")


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = [], [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for key, value in attrs if key.endswith(("href", "src"))]

    def handle_data(self, data):
        self.texts.append(data)


def test_the_report_stands_alone_and_names_stay_text(tmp_path):
    failed = Point(3, Candidate("<i>", {}, {}), None, {"error": "<u>", "kind": "InputError"})
    points = [
        make_point(n, 50 * n, names=SPECIAL_NAMES, label=SPECIAL_NAMES[n + 1]) for n in (1, 2)
    ]
    make_sweep(*points, failed).write_report(tmp_path / "r.html")
    page = Page(tmp_path / "r.html")
    assert page.tags.count("svg") == 4
    assert not {"script", "link", "img", "w", "i", "u"} & {*page.tags}
    assert all(link.startswith("#") for link in page.links)
    assert {name.replace("\n", " ") for name in SPECIAL_NAMES} <= {*page.texts}
    assert "3, <i>:" in page.texts
