"""Multiplexers and decoders."""

from myhdl import always, always_comb, block, downrange, modbv

from myhdl_accel.rtl.common.signals import Input, Instances, Output, unsigned
from myhdl_accel.rtl.common.wiring import unpack
from myhdl_accel.spec.integers import index_bits


@block
def word_mux(clk: Input, enable: Input, word: Input, index: Input, subword: Output) -> Instances:
    """A cycle after `enable`, `subword` is subword `index` of `word`, counted from bit 0."""
    word_bits, bits = len(word), len(subword)
    levels = min(len(index), index_bits(word_bits // bits))

    @always(clk.posedge)
    def select_subword() -> None:
        shifted = modbv(0)[word_bits:]
        if enable:
            shifted[:] = word
            # A tree of fixed shifts: a shift by `index * bits` would cost a multiplier.
            for level in downrange(levels):
                if index[level]:
                    shifted[:] = shifted >> bits * 2**level
            subword.next = shifted[bits:]

    return select_subword


@block
def one_hot_decoder(enable: Input, index: Input, selects: tuple[Output, ...]) -> Instances:
    """`selects[n]` is high while `enable` is high and `index` is n."""
    count = len(selects)
    mask = unsigned(count)
    unpacker = unpack(mask, selects)

    @always_comb
    def decode_index() -> None:
        for position in range(count):
            mask.next[position] = enable and index == position

    return unpacker, decode_index
