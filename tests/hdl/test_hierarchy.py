"""Which blocks become modules, which share one, and which are refused."""

import pytest
from myhdl import Signal, always, always_comb, block, delay, instance, intbv, modbv

from myhdl_accel.hdl.errors import ConversionError
from myhdl_accel.hdl.hierarchy import build_hierarchy
from myhdl_accel.hdl.netlist import list_modules
from myhdl_accel.hdl.sources import format_sources
from myhdl_accel.rtl.common.delay import delay as delay_line
from myhdl_accel.rtl.common.signals import flag, unsigned
from myhdl_accel.rtl.common.wiring import connect, pack


@block
def offset(clk, source, sink, amount):
    """Adds a constant."""

    @always(clk.posedge)
    def add():
        sink.next = source + amount

    return add


@block
def chain(clk, source, sink, amounts):
    taps = (source, *(unsigned(8) for _ in amounts[1:]), sink)
    return [offset(clk, taps[n], taps[n + 1], amount) for n, amount in enumerate(amounts)]


def list_module_names(top):
    return [module.name for module in list_modules(build_hierarchy(top, "top").module)]


def test_equal_blocks_share_a_module_and_others_do_not():
    top = build_hierarchy(chain(flag(), unsigned(8), unsigned(8), (1, 2, 1, 257)), "top")
    modules = [instance.module.name for instance in top.module.instances]
    assert modules == ["top_offset_1", "top_offset_2", "top_offset_1", "top_offset_1"]
    assert top.children["offset_0"].signals["sink"] is top.children["offset_1"].signals["source"]


def test_blocks_that_differ_only_in_aliasing_get_their_own_modules():
    @block
    def difference(a, b, result):
        @always_comb
        def subtract():
            result.next = a - b

        return subtract

    @block
    def differences(a, b, first, second):
        return difference(a, b, first), difference(a, a, second)

    top = build_hierarchy(differences(*(unsigned(4) for _ in range(4))), "top").module
    assert [len(instance.connections) for instance in top.instances] == [3, 2]


def test_wiring_delay_lines_and_wrappers_are_inlined():
    @block
    def increment(clk, source, sink):
        """The wrapper's contract."""
        return offset(clk, source, sink, 1)

    @block
    def pipeline(clk, low, high, sink):
        word, delayed = unsigned(8), unsigned(8)
        last = increment(clk, delayed, sink)
        return pack((low, high), word), delay_line(clk, word, delayed, 3), last

    top = build_hierarchy(pipeline(flag(), unsigned(4), unsigned(4), unsigned(8)), "top").module
    ((name, module, _),) = top.instances
    assert (name, module.docstring) == ("last", "The wrapper's contract.\n\nAdds a constant.")
    assert "  assign word = {high, low};\n" in format_sources(top, "verilog")["top.v"]


@pytest.mark.parametrize(("count", "module_count"), [(2, 3), (8, 1)])
def test_many_decoders_that_differ_by_an_index_are_inlined(count, module_count):
    @block
    def decoder(address, index, selected):
        @always_comb
        def compare():
            selected.next = address == index

        return compare

    @block
    def decoders(address, selects):
        return [decoder(address, index, select) for index, select in enumerate(selects)]

    top = decoders(unsigned(3), tuple(flag() for _ in range(count)))
    assert len(list_module_names(top)) == module_count


def test_a_signal_from_an_enclosing_scope_becomes_a_port():
    @block
    def outer(clk, step, total):
        @block
        def accumulator():
            @always(clk.posedge)
            def accumulate():
                total.next = total + step

            return accumulate

        return accumulator()

    top = build_hierarchy(outer(flag(), unsigned(4), unsigned(8)), "top").module
    ports = {net.name: is_output for net, is_output in top.instances[0].module.ports}
    assert ports == {"clk": False, "step": False, "total": True}


def test_keywords_and_names_that_differ_only_in_case_are_renamed():
    @block
    def names(reg, a, A, x_):
        return pack((reg, a, A), x_)

    top = build_hierarchy(names(flag(), flag(), flag(), unsigned(3)), "top").module
    assert [port.net.name for port in top.ports] == ["reg_wire", "a", "A_wire", "x"]


@block
def invalid_block(case, clk, source, sink):
    unbounded, decade, undriven = Signal(0), Signal(modbv(0, min=0, max=10)), unsigned(8)
    counter = intbv(0)[8:]

    @always(clk.posedge)
    def compute():
        if case == "while":
            while source:
                pass
        elif case == "unbounded":
            sink.next = unbounded
        elif case == "decade":
            decade.next = decade + 1
        elif case == "state":
            counter[:] = counter + 1
        elif case == "slice":
            sink.next = sink[source + 1 : source]
        elif case == "sum":
            sink.next = sum((source, sink))
        elif case == "division":
            sink.next = (source - 1) // 3
        elif case == "unassigned":
            if source:
                value = 1
            sink.next = value
        elif case == "undriven":
            sink.next = undriven
        elif case == "drivers":
            sink.next = 1

    @always_comb
    def feed_back():
        sink.next = sink + source

    @always(clk)
    def miss_input():
        sink.next = source

    @instance
    def wait():
        yield delay(1)

    others = {"loop": feed_back, "sensitivity": miss_input, "generator": wait}
    return [compute, connect(source, sink)] if case == "drivers" else others.get(case, compute)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("while", r"test_hierarchy.py:\d+: in compute: while source: is not convertible"),
        ("unbounded", "0 has no bit width"),
        ("decade", "a modbv must span a whole number of bits"),
        ("state", "cannot assign to counter"),
        ("slice", "the bounds of a slice must be constant"),
        ("sum", "the arguments of sum must be constant"),
        ("division", "need operands that cannot be negative"),
        ("unassigned", "value is not assigned on every path"),
        ("undriven", "in invalid_block, undriven is read, but has no driver"),
        ("drivers", "in invalid_block, sink has 2 drivers"),
        ("loop", "computes a signal from itself"),
        ("sensitivity", "the sensitivity list lacks a signal"),
        ("generator", "is not always, always_comb or always_seq"),
    ],
)
def test_what_has_no_equivalent_in_hdl_is_refused(case, message):
    with pytest.raises(ConversionError, match=message):
        build_hierarchy(invalid_block(case, flag(), unsigned(8), unsigned(8)), "top")
