"""A sweep as one HTML page, with its charts inside it as SVG."""

import io
import warnings
from os import PathLike
from pathlib import Path

import jinja2
import matplotlib
from matplotlib.figure import Figure

from myhdl_accel.explore import charts
from myhdl_accel.explore.points import Sweep
from myhdl_accel.explore.table import build_table
from myhdl_accel.util.files import replace_file
from myhdl_accel.util.version import VERSION

_TEMPLATE = Path(__file__).with_name("report.html")


def write_report(path: str | PathLike[str], sweep: Sweep) -> None:
    template = jinja2.Template(
        _TEMPLATE.read_text(encoding="utf-8"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    page = template.render(
        sweep=sweep,
        table=build_table(sweep),
        charts=_render_charts(sweep) if sweep.simulated else {},
        max_chart_points=charts.MAX_CHART_POINTS,
        max_chart_layers=charts.MAX_CHART_LAYERS,
        version=VERSION,
    )
    with replace_file(Path(path)) as partial:
        partial.write_text(page, encoding="utf-8", errors="replace")


def _render_charts(sweep: Sweep) -> dict[str, str]:
    points = charts.select_points(sweep)
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        # Labels stay text, which the browser draws, and dollar signs start no formula.
        matplotlib.rc("svg", fonttype="none", hashsalt="myhdl-accel")
        matplotlib.rc("text", parse_math=False)
        matplotlib.rc("font", size=9)
        matplotlib.rc("axes.spines", top=False, right=False)
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        return {
            "pareto": _render_svg(charts.draw_pareto_chart(sweep)),
            "layers": _render_svg(charts.draw_layer_chart(points)),
            "idle": _render_svg(charts.draw_idle_chart(points)),
            "roofline": _render_svg(charts.draw_roofline_chart(points)),
        }


def _render_svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(
        text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
    )
    return "<svg" + text.getvalue().partition("<svg")[2]
