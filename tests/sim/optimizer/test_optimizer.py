"""The optimised Verilog equals the delivered Verilog after every edge, or the design is refused."""

import random
import re
import runpy
from dataclasses import replace

import pytest
from myhdl import ResetSignal, always, always_comb, always_seq, block

from myhdl_accel import ToolError
from myhdl_accel.hdl import netlist
from myhdl_accel.hdl.hierarchy import build_hierarchy
from myhdl_accel.hdl.sources import format_sources
from myhdl_accel.rtl.common.signals import flag, signed, unsigned
from myhdl_accel.rtl.common.wiring import connect, extract, pack
from myhdl_accel.sim.backends.converted import ensure_hdl, load_modules
from myhdl_accel.sim.backends.verilator_sources import connect_modules
from myhdl_accel.sim.optimizer import folding, regions
from myhdl_accel.sim.optimizer.schedule import optimize
from myhdl_accel.sim.power_up import format_power_up, list_state_elements
from myhdl_accel.util.processes import run_tool
from tests.hdl.test_expressions import FLAGS, INPUTS, create_output, generate_expression
from tests.sim.optimizer.stress_design import RESULT_BITS, stress_design
from tests.support.designs import LARGE

CYCLE_COUNT = 2000
MACROS = """
`define POWER_UP(key, word) {2{(key + 32'(word)) * 32'h9E3779B9}}
`define UNLIKELY(condition) condition
"""
BENCH = """
module bench;
  reg clk = 0, both_edges;
  reg [31:0] noise = 1;
  wire [{bits} - 1:0] expected, actual;
  plain reference (.clk(clk), .noise(noise), .results(expected));
  optimized candidate (.clk(both_edges), .noise(noise), .results(actual));
  integer cycle, skipping = 0;
  initial {power_up}
  initial begin
    for (cycle = 0; cycle < {cycles}; cycle = cycle + 1) begin
      // Periods of rare changes let regions be skipped.
      if (cycle % 500 < 100 || $random % 20 == 0) noise = $random;
      else noise[12] = 0;
      if (cycle % 3 == 1 && cycle % 500 < 100) noise[11:0] = 0;
      noise[31] = cycle % 900 == 20;
      #1 clk = 1;
      both_edges = cycle[0];
      #1 clk = 0;
      if (expected !== actual || ^expected === 1'bx) $fatal(1, "cycle %0d differs", cycle);
      if (!candidate.Awake0[0]) skipping = skipping + 1;
    end
    $display("%0d", skipping);
  end
endmodule
"""


@pytest.fixture(scope="module")
def stress():
    instance = stress_design(flag(), unsigned(32), unsigned(RESULT_BITS))
    return build_hierarchy(instance, "plain").module


def simulate_both(top, optimized, directory, cycle_count=CYCLE_COUNT):
    """From one power-up state. Returns the number of cycles in which region 0 was skipped."""
    targets = {element: (f"reference.{element.path}", "") for element in list_state_elements(top)}
    power_up = "\n".join(format_power_up(targets))
    bench = BENCH.format(bits=top.ports[-1].net.type.width, cycles=cycle_count, power_up=power_up)
    # Icarus 11 lacks `edge`.
    optimized = optimized.replace("@(edge ", "@(").replace("module plain", "module optimized")
    delivered = format_sources(top, "verilog")["plain.v"]
    (directory / "bench.v").write_text(MACROS + delivered + optimized + bench)
    run_tool("iverilog -g2012 -o bench bench.v".split(), directory)
    lines = []
    run_tool("vvp -n bench".split(), directory, lines.append)
    return int(lines[-1])


@pytest.mark.parametrize("engine", ["stress_engine", "none"], ids=["busy", "all skippable"])
def test_folded_and_skipped_regions_are_equivalent(stress, engine, tmp_path):
    optimized = optimize(stress, engine)
    for register in "value", "contents", "total", "follower":
        assert re.search(rf"A\d+_N\d+_{register}", optimized), f"{register} is not folded"
    assert simulate_both(stress, optimized, tmp_path) > CYCLE_COUNT / 20 or engine == "none"


@pytest.mark.parametrize(("register_count", "gather_cost"), [(0, 0), (1000, 0), (0, 1000)])
def test_the_heuristics_do_not_affect_results(
    stress, register_count, gather_cost, tmp_path, monkeypatch
):
    monkeypatch.setattr(regions, "MIN_REGISTER_COUNT", register_count)
    monkeypatch.setattr(regions, "MAX_REGISTER_COUNT", register_count)
    monkeypatch.setattr(regions, "MIN_CONTROL_FANOUT", 1)
    monkeypatch.setattr(folding, "GATHER_COST", gather_cost)
    simulate_both(stress, optimize(stress, "stress_engine"), tmp_path)


RANDOM_LANE = """
from myhdl import always, always_comb, block, concat

@block
def random_lane(clk, inputs, outputs):
    {names} = inputs
    {output_names} = outputs

    @always_comb
    def compute():
        {combinational}

    @always(clk.posedge)
    def sample():
        {clocked}

    return compute, sample
"""


@pytest.mark.parametrize("seed", range(3))
def test_random_expressions_in_folded_lanes_are_equivalent(seed, tmp_path):
    rng, names = random.Random(seed), [f"y{index}" for index in range(40)]

    def generate_assignment(name):
        return f"{name}.next = {generate_expression(rng, rng.randint(1, 3))}"

    conditional = (
        f"if {generate_expression(rng, 1)}: {generate_assignment(n)}" for n in names[10:]
    )
    source = RANDOM_LANE.format(
        names=", ".join([*INPUTS, *FLAGS]),
        output_names=", ".join(names),
        combinational="\n        ".join(map(generate_assignment, names[:10])),
        clocked="\n        ".join([*map(generate_assignment, names[10:25]), *conditional]),
    )
    (tmp_path / "lane.py").write_text(source)
    random_lane = runpy.run_path(tmp_path / "lane.py")["random_lane"]
    types = [(rng.choice([2, 8, 17, 33, 64, 70]), rng.random() < 0.5) for _ in names]

    @block
    def random_design(clk, noise, results):
        lanes, wiring, outputs = [], [], ()
        for lane in range(4):
            inputs = (*(create(bits) for create, bits in INPUTS.values()), *(flag() for _ in FLAGS))
            for index, signal in enumerate(inputs):
                # Wide inputs are extensions, which the optimiser inlines into the expressions.
                part = signal if len(signal) < 13 else (unsigned, signed)[signal.min < 0](12)
                wiring.append(extract(noise, 2 * lane + index, part))
                wiring += [connect(part, signal)] if part is not signal else []
            lane_outputs = tuple(create_output(*output_type) for output_type in types)
            lanes.append(random_lane(clk, inputs, lane_outputs))
            outputs += lane_outputs
        return lanes, wiring, pack(outputs, results)

    results = unsigned(4 * sum(bits for bits, _ in types))
    top = build_hierarchy(random_design(flag(), unsigned(32), results), "plain").module
    optimized = optimize(top, "none")
    assert "[Lane]" in optimized
    simulate_both(top, optimized, tmp_path, cycle_count=150)


def test_the_comparison_detects_a_missing_wake_up(stress, tmp_path):
    broken = re.sub(r"Awake0 \|= 'h\w+;", "", optimize(stress, "stress_engine"))
    with pytest.raises(ToolError, match=r"cycle \d+ differs"):
        simulate_both(stress, broken, tmp_path)


def scramble_names(module):
    """Every name but `clk`, with its letters substituted."""
    table = str.maketrans("abcdefghijklmnopqrstuvwxyz", "QWERTYUIOPASDFGHJKLZXCVBNM")

    def rename(net):
        return net if net.name == "clk" else replace(net, name=net.name.translate(table))

    return replace(
        module,
        ports=tuple(port._replace(net=rename(port.net)) for port in module.ports),
        nets=tuple(map(rename, module.nets)),
        processes=tuple(
            replace(netlist.substitute_process(process, rename), name=process.name.translate(table))
            for process in module.processes
        ),
        instances=tuple(
            netlist.Instance(name.translate(table), scramble_names(inner), (*map(rename, nets),))
            for name, inner, nets in module.instances
        ),
    )


def test_the_accelerator_is_optimised_alike_whatever_its_names():
    def remove_names(verilog):
        return re.sub(r"[A-Za-z_]\w*|32'd\d+", "", verilog)

    top = connect_modules(*load_modules(ensure_hdl(LARGE, "verilog")))
    original, scrambled = (optimize(m, "preload_engine") for m in (top, scramble_names(top)))
    assert original != scrambled
    # Hashes spare pytest from printing a diff of megabytes.
    assert hash(remove_names(original)) == hash(remove_names(scrambled))
    assert original.count("always @") == 1
    # The 256 cells' multipliers, and those of the vector unit's 16 lanes, are in loops.
    assert original.count(" * ") < 64


@block
def asynchronous_reset(clk, other, result):
    reset = ResetSignal(False, active=True, isasync=True)

    @always_comb
    def drive_reset():
        reset.next = other

    @always_seq(clk.posedge, reset)
    def toggle():
        result.next = not result

    return drive_reset, toggle


@block
def falling_edge(clk, other, result):
    @always(clk.negedge)
    def sample():
        result.next = other

    return sample


@block
def second_clock(clk, other, result):
    @always(other.posedge)
    def toggle():
        result.next = not result

    return toggle


@block
def clock_as_data(clk, other, result):
    @always_comb
    def gate_clock():
        result.next = clk and other

    return gate_clock


@block
def latch(clk, other, result):
    @always_comb
    def set_result():
        if other:
            result.next = True

    return set_result


@block
def combinational_loop(clk, other, result):
    feedback = flag()

    @always_comb
    def drive_result():
        result.next = other or feedback

    @always_comb
    def drive_feedback():
        feedback.next = result and not other

    return drive_result, drive_feedback


@pytest.mark.parametrize(
    ("design", "construct"),
    [
        (asynchronous_reset, "an asynchronous reset"),
        (falling_edge, "a clock other than the rising edge of clk"),
        (second_clock, "a clock other than the rising edge of clk"),
        (clock_as_data, "a clock that is read as data"),
        (latch, "a latch"),
        (combinational_loop, "a combinational loop"),
    ],
)
def test_an_unsupported_construct_is_refused(design, construct):
    top = build_hierarchy(design(flag(), flag(), flag()), "top").module
    with pytest.raises(ToolError, match=f"does not support {construct} .*MYHDL_ACCEL_BUILD=plain"):
        optimize(top, "none")


def test_a_module_without_a_model_is_refused(stress):
    code = netlist.CustomCode("verilog", "vendor_cell cell ();", (), ())
    opaque = netlist.Module("opaque", "opaque", "", (), (), (), (), (code,))
    top = replace(stress, instances=(*stress.instances, netlist.Instance("second", opaque, ())))
    with pytest.raises(ToolError, match=r"custom Verilog without a model in MyHDL \(second\)"):
        optimize(top, "none")


def test_initial_values_are_refused():
    instance = stress_design(flag(), unsigned(32), unsigned(RESULT_BITS))
    with pytest.raises(ToolError, match="an initial value"):
        optimize(build_hierarchy(instance, "top", initial_values=True).module, "none")
