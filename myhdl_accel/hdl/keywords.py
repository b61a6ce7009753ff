"""Words that cannot name a module or a signal in one of the languages."""

import re

from myhdl_accel.util.errors import InputError

MAX_NAME_LENGTH = 64
_VERILOG = """
accept_on alias always always_comb always_ff always_latch and assert assign assume automatic before
begin bind bins binsof bit break buf bufif0 bufif1 byte case casex casez cell chandle checker class
clocking cmos config const constraint context continue cover covergroup coverpoint cross deassign
default defparam design disable dist do edge else end endcase endchecker endclass endclocking
endconfig endfunction endgenerate endgroup endinterface endmodule endpackage endprimitive
endprogram endproperty endsequence endspecify endtable endtask enum event eventually expect export
extends extern final first_match for force foreach forever fork forkjoin function generate genvar
global highz0 highz1 if iff ifnone ignore_bins illegal_bins implements implies import incdir
include initial inout input inside instance int integer interconnect interface intersect join
join_any join_none large let liblist library local localparam logic longint macromodule matches
medium modport module nand negedge nettype new nexttime nmos nor noshowcancelled not notif0 notif1
null or output package packed parameter pmos posedge primitive priority program property protected
pull0 pull1 pulldown pullup pulsestyle_ondetect pulsestyle_onevent pure rand randc randcase
randsequence rcmos real realtime ref reg reject_on release repeat restrict return rnmos rpmos rtran
rtranif0 rtranif1 s_always s_eventually s_nexttime s_until s_until_with scalared sequence shortint
shortreal showcancelled signed small soft solve specify specparam static string strong strong0
strong1 struct super supply0 supply1 sync_accept_on sync_reject_on table tagged task this
throughout time timeprecision timeunit tran tranif0 tranif1 tri tri0 tri1 triand trior trireg type
typedef union unique unique0 unsigned until until_with untyped use uwire var vectored virtual void
wait wait_order wand weak weak0 weak1 while wildcard wire with within wor xnor xor
"""

_VHDL = """
abs access after all architecture array assume_guarantee attribute block body buffer bus component
configuration constant disconnect downto elseif elsif entity exit fairness file generic group
guarded impure in inertial is label linkage literal loop map mod next of on open others out port
postponed procedure process range record register reject rem report restrict_guarantee rol ror
select severity shared signal sla sll sra srl subtype then to transport unaffected units variable
vmode vprop vunit when
"""

_VHDL_LIBRARIES = """
bool boolean choose false falling_edge ieee natural resize rising_edge shift_left shift_right std
std_logic std_logic_vector stdl tern_op to_integer to_signed to_std_logic to_unsigned true work
"""
"""What converted VHDL refers to, and a declaration of the same name would hide."""

RESERVED = frozenset((_VERILOG + _VHDL + _VHDL_LIBRARIES).split())


def check_module_name(name: str) -> None:
    """The name is written into HDL, file names and commands, so it must be a plain identifier."""
    if not (isinstance(name, str) and re.fullmatch("[A-Za-z](_?[A-Za-z0-9])*", name)):
        raise InputError(
            f"name must be a letter, then letters, digits and single underscores, not {name!r}"
        )
    if len(name) > MAX_NAME_LENGTH:
        raise InputError(f"name must have at most {MAX_NAME_LENGTH} characters, not {len(name)}")
    if name.lower() in RESERVED or name.lower().startswith("pck_myhdl"):
        raise InputError(f"name must not be {name!r}, which Verilog or VHDL reserves")
