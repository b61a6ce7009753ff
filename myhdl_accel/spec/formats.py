"""The number format of each kind of value in a design."""

from dataclasses import dataclass

MAX_TERMS = 1 << 23
"""The longest dot product. The accumulators' guard bits hold any partial sum of this many terms."""


@dataclass(frozen=True, slots=True)
class FloatFormat:
    """A binary floating-point encoding in the manner of IEEE 754."""

    dtype_name: str
    exponent_bits: int
    fraction_bits: int

    @property
    def bits(self) -> int:
        return 1 + self.exponent_bits + self.fraction_bits

    @property
    def max_exponent(self) -> int:
        """The biased exponent of the infinities and of NaN."""
        return (1 << self.exponent_bits) - 1

    @property
    def bias(self) -> int:
        return self.max_exponent // 2


BINARY32 = FloatFormat("float32", 8, 23)
FLOAT_FORMATS = {
    "fp16": FloatFormat("float16", 5, 10),
    "bf16": FloatFormat("bfloat16", 8, 7),
    "fp32": BINARY32,
}


@dataclass(frozen=True, slots=True)
class NumberFormat:
    """A value's width in the datapath and in memory."""

    bits: int
    storage_bits: int
    encoding: FloatFormat | None = None
    """None for an integer, which is two's complement in the datapath."""

    @property
    def storage_bytes(self) -> int:
        return self.storage_bits // 8


@dataclass(frozen=True, slots=True)
class NumberFormats:
    held: NumberFormat
    """The stationary operand. It is a bit wider than it is stored: an integer has its zero point
    subtracted, and a float has a top bit that is low for padding."""
    streamed: NumberFormat
    """The streaming operand, and the vector unit's narrow side operand."""
    engine_sum: NumberFormat
    """A dot product of one tile."""
    accumulator: NumberFormat
    """A partial sum in a ring, with guard bits."""
    sum: NumberFormat
    """A finished sum: a wide result."""
    output: NumberFormat
    """A requantised result, which a later layer can read as an operand."""


def make_integer_formats(operand_bits: int, tile_terms: int) -> NumberFormats:
    """The formats of a design whose engine adds up to `tile_terms` products into one sum."""
    operand = NumberFormat(operand_bits + 1, operand_bits)
    # The magnitude of a product is below 2 ** product_bits.
    product_bits, sum_storage_bits = 2 * operand_bits, 4 * operand_bits
    return NumberFormats(
        held=operand,
        streamed=operand,
        engine_sum=NumberFormat(product_bits + 1 + (tile_terms - 1).bit_length(), sum_storage_bits),
        accumulator=NumberFormat(product_bits + MAX_TERMS.bit_length(), sum_storage_bits),
        sum=NumberFormat(product_bits + 16, sum_storage_bits),
        output=NumberFormat(operand_bits, operand_bits),
    )


def make_float_formats(encoding: FloatFormat) -> NumberFormats:
    """The formats of a design whose operands have `encoding`. Products and sums are binary32."""
    operand = NumberFormat(encoding.bits + 1, encoding.bits, encoding)
    total = NumberFormat(BINARY32.bits, BINARY32.bits, BINARY32)
    output = NumberFormat(encoding.bits, encoding.bits, encoding)
    return NumberFormats(operand, operand, total, total, total, output)
