"""The instruction fields that the vector unit reads."""

from myhdl_accel.rtl.common.fields import FieldSet
from myhdl_accel.rtl.common.interfaces import Forward


class VectorFields(FieldSet[Forward]):
    vector: Forward
    narrow_output: Forward
    side_signed: Forward
    use_table: Forward
    clamp_low: Forward
    clamp_high: Forward
    combine: Forward
    low: Forward
    high: Forward
    output_zero: Forward
    combine_shift: Forward
    side_zero: Forward
    own_low: Forward
    own_high: Forward
    own_multiplier: Forward
    side_multiplier: Forward
    double_rounding: Forward
    wide_own: Forward
    scale_twice: Forward
    rectify: Forward
    shared_record: Forward
    inner_shift: Forward
    inner_multiplier: Forward
    outer_multiplier: Forward
    row_operation: Forward
    row_per_task: Forward
    line_blocks: Forward
    output_blocks: Forward
