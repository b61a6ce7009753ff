"""Mistakes that the RTL might have, and the tests that must catch each of them.

`python -m benchmarks faults` seeds them one at a time. `test_faults.py` keeps the list current.
"""

from typing import NamedTuple


class Fault(NamedTuple):
    file: str
    """Under myhdl_accel/rtl."""
    original: str
    mutated: str
    tests: str
    """Arguments for pytest."""


PROOFS = "tests/verification/test_proofs.py -k holds"
LAYERS = "tests/api/test_layers.py -k 'preload and not the_model'"
WIDE_GROUPS = "tests/api/test_layers.py -k 16x16"
SHORT_SLICES = "tests/api/test_layers.py -k short_slice"
FIRST_LOOKUP = "tests/api/test_layers.py -k first_lookup"
OVERFLOW = "tests/api/test_layers.py -k past_int32"
PRODUCTS = "tests/api/test_matmul.py -k preload"
BUS = "tests/verification/test_bus_models.py"
ENGINES = "tests/rtl/engines/test_conformance.py"
BLOCKS = "tests/rtl/shell/control tests/rtl/shell/compute"
OVERLAP = "tests/rtl/shell/test_overlapping_layers.py -k 'preload or slow_host or unknown'"
POOLING = "tests/compiler/mappings/test_pooling.py -k preload"
VECTOR = "tests/rtl/vector/test_vector_unit.py -k 'two or rounding'"
WIDE_SIDE = "tests/rtl/vector/test_vector_unit.py -k 'sums and wider'"
ROWS = "tests/rtl/vector/test_row_unit.py -k 'two or return'"
FLOAT_UNITS = "tests/rtl/arithmetic -k floating_point"
FLOAT_JOBS = "tests/api/test_floating_point.py -k 'bias and not fp'"
BLOCK_RAM = "tests/synth/test_ecp5_ram.py"
DEPTHWISE = "tests/rtl/engines/test_preload_depthwise.py"

FAULTS = [
    Fault("common/fifo.py", "full = words - almost_full_margin", "full = words + 2", PROOFS),
    Fault("common/fifo.py", "read and level == 2", "read and level == 1", PROOFS),
    Fault("common/ecp5_ram.py", '"OCEB": (load, 0)', '"OCEB": (read, 0)', BLOCK_RAM),
    Fault("common/ecp5_ram.py", "range(width // 9)", "range(width // 18)", BLOCK_RAM),
    Fault("shell/compute/tiles.py", "= advancing and read_valid", "= read_valid", PRODUCTS),
    Fault("common/fifo.py", "source.valid and not skid_valid", "source.valid", PROOFS),
    Fault("common/counters.py", "increment or count != 1", "count != 1", PROOFS),
    Fault("common/counters.py", "last.next = trips == 1", "last.next = trips == 0", LAYERS),
    Fault("shell/read/rows.py", "line >= load.image_bytes", "line > load.image_bytes", LAYERS),
    Fault("shell/read/rows.py", "offset.next = total - 1", "offset.next = total", LAYERS),
    Fault("shell/read/aligner.py", "advance and active and", "active and", LAYERS),
    Fault("shell/read/port.py", "r.resp[1]", "r.resp[0]", BUS),
    Fault("shell/read/port.py", "beats.ready or resets.core", "beats.ready", PROOFS),
    Fault("shell/write/packer.py", "PIPELINE_BEATS = 6", "PIPELINE_BEATS = 1", PROOFS),
    Fault("shell/write/packer.py", "= command.address + 1", "= beat_address", LAYERS),
    Fault("shell/write/packer.py", "stored.next = for_next_beat", "stored.next = False", LAYERS),
    Fault("shell/write/port.py", "b.resp[1]", "b.resp[0]", BUS),
    Fault("shell/write/chunks.py", "remaining_bytes > chunk_bytes", "False", WIDE_GROUPS),
    Fault(
        "shell/write/rows.py",
        "and fields.output_columns == 1",
        "and fields.output_columns != 0",
        LAYERS,
    ),
    Fault(
        "shell/write/completion.py", "not outstanding or (overlap", "overlap or (overlap", PROOFS
    ),
    Fault("shell/write/dma.py", "beats.valid and fields.output_on_chip", "beats.valid", LAYERS),
    Fault(
        "shell/compute/interlock.py", "available and not hazard_stall", "available", SHORT_SLICES
    ),
    Fault("shell/compute/interlock.py", "outputs <= limit", "outputs < limit", SHORT_SLICES),
    Fault("shell/compute/accumulators.py", "FILLED_LEAD = 2", "FILLED_LEAD = 4", PRODUCTS),
    Fault("shell/compute/accumulators.py", "= previous[magnitude_bits:]", "= 0", LAYERS),
    Fault("shell/compute/drain.py", "sign = bits - 1", "sign = bits", OVERFLOW),
    Fault("shell/compute/zero_points.py", "index * operand.storage_bytes", "0", LAYERS),
    Fault(
        "shell/compute/tiles.py", "last_tile and task.frees", "first_tile and task.frees", BLOCKS
    ),
    Fault("shell/control/chunks.py", "[sign] and not reserving", "[sign]", BLOCKS),
    Fault(
        "shell/control/decoder.py",
        "and instruction.design_id[16:] ==",
        "or instruction.design_id[16:] ==",
        BUS,
    ),
    Fault(
        "shell/control/scoreboard.py",
        "pending <= pending_limits",
        "pending >> 1 <= pending_limits",
        OVERLAP,
    ),
    Fault(
        "shell/control/scoreboard.py",
        "pending_limits >> PENDING_TASK_BITS",
        "pending_limits",
        OVERLAP,
    ),
    Fault(
        "shell/control/scoreboard.py",
        "parameters.next = exclusive or overlaps",
        "parameters.next = True",
        OVERLAP,
    ),
    Fault(
        "shell/control/load_sequencer.py",
        "command.side and permits.exclusive and",
        "command.side and",
        OVERLAP,
    ),
    Fault(
        "shell/control/load_sequencer.py",
        "command.table and permits.exclusive",
        "command.table",
        OVERLAP,
    ),
    Fault("shell/control/dispatcher.py", "and not blocked and not start", "and not start", OVERLAP),
    Fault("shell/control/dispatcher.py", "(done or not busy)", "(done or not blocked)", OVERLAP),
    Fault(
        "shell/control/controller.py",
        "decode.unknown and earlier_complete",
        "decode.unknown",
        OVERLAP,
    ),
    Fault(
        "shell/control/record_requests.py",
        "repeats and loaded_slots[last_slot]",
        "loaded_slots[last_slot]",
        OVERLAP,
    ),
    Fault(
        "shell/control/record_requests.py",
        "permitted and slot_available and",
        "permitted and",
        OVERLAP,
    ),
    Fault(
        "shell/compute/accumulators.py",
        "mode.reduce_rows and tag != TASK_END",
        "mode.reduce_rows",
        POOLING,
    ),
    Fault(
        "shell/csr/counters.py",
        "full_level = LOG_ENTRIES - 1",
        "full_level = LOG_ENTRIES + 2",
        OVERLAP,
    ),
    Fault("shell/control/scoreboard.py", "early_chunks and not last_chunk", "early_chunks", BLOCKS),
    Fault("shell/csr/supervisor.py", "status.error.next = NO_ERROR", "pass", BUS),
    Fault("shell/csr/register_file.py", "w.strb[position // 8]", "w.strb[0]", BUS),
    Fault("shell/csr/monitor.py", "w.valid and w.ready", "w.valid", LAYERS),
    Fault("engines/preload/sequencer.py", "== 2 and final_row", "== 2 and streamed.last", ENGINES),
    Fault("engines/systolic/sequencer.py", "remaining == 1", "remaining != 0", ENGINES),
    Fault(
        "engines/cube/sequencer.py",
        "(filled and streamed.ready)",
        "(filled and both_full)",
        ENGINES,
    ),
    Fault("engines/corners.py", "stride == 1", "stride != 0", "tests/rtl/engines -k credits"),
    Fault(
        "arithmetic/winograd.py",
        "max(len(held_term), len(streamed_term)) + 1",
        "len(result) - 2",
        ENGINES,
    ),
    Fault("engines/preload/depthwise.py", "(corner or not", "(True or not", DEPTHWISE),
    Fault("engines/preload/depthwise.py", "> narrow_columns", ">= narrow_columns", DEPTHWISE),
    Fault("engines/preload/depthwise.py", "+ wide_distance", "+ narrow_distance", DEPTHWISE),
    Fault("arithmetic/floating_point/adder.py", " and not cancels", "", FLOAT_UNITS),
    Fault("arithmetic/floating_point/adder.py", " or (infinite and cancels)", "", FLOAT_UNITS),
    Fault("arithmetic/floating_point/rounder.py", "padded[lowest] or ", "", FLOAT_UNITS),
    Fault("arithmetic/floating_point/rounder.py", ">= overflow_h", "> overflow_h", FLOAT_UNITS),
    Fault("arithmetic/floating_point/rounder.py", "level + 1 :] !=", "level :] !=", FLOAT_UNITS),
    Fault("vector/float_unit.py", "if relu and is_negative", "if is_negative", FLOAT_JOBS),
    Fault("vector/float_unit.py", " and has_records and ", " and ", FLOAT_JOBS),
    Fault("vector/lane.py", "(shifted.halves[1] or shifted.dropped_one)", "True", VECTOR),
    Fault("vector/lane.py", "half or not shifted.dropped_zero", "half", VECTOR),
    Fault("vector/lane.py", "control.is_signed and stored_side", "stored_side", VECTOR),
    Fault("vector/shifter.py", "source.dropped_one or ones[step:]", "ones[step:]", VECTOR),
    Fault("vector/sequencer.py", "returned.task_end", "issued.task_end", VECTOR),
    Fault("vector/decoder.py", "fields.output_zero + 1", "fields.output_zero", VECTOR),
    Fault("vector/records.py", "group.row_end or shared_record", "group.row_end", VECTOR),
    Fault("vector/side.py", "words.row_end or index == last_wide", "index == last_wide", WIDE_SIDE),
    Fault("vector/table.py", "if queued.row_end:", "if address == 15:", VECTOR),
    Fault("vector/wide_multiplier.py", "low_product >> DIGIT_BITS", "low_product >> 18", VECTOR),
    Fault("vector/rows/reduction.py", "low.maximum > high.maximum", "False", ROWS),
    Fault("vector/rows/factor.py", "(top_bit - zero_count) % 2", "0", ROWS),
    Fault("vector/rows/unit.py", "row < sweep_latency", "row < sweep_latency - 4", ROWS),
    Fault("vector/rows/unit.py", "remaining.next = pass_cycles", "remaining.next = 4", ROWS),
    Fault("vector/rows/unit.py", "row < ACCUMULATOR_REUSE_CYCLES", "row < 1", ROWS),
    Fault("vector/rows/unit.py", "+ 1 if later_sweep else 2", "+ 1", ROWS),
    Fault("vector/rows/reduction.py", "elif adding.first_task", "elif reduced.first_task", ROWS),
    Fault("vector/unit.py", " and not table_loading", "", FIRST_LOOKUP),
]
