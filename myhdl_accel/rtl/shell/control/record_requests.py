"""Requests each task's records apart from its operands, so that neither waits for the other."""

from myhdl import always, always_comb, always_seq, block, instances

from myhdl_accel.rtl.common.counters import credit_counter
from myhdl_accel.rtl.common.fields import InstructionFields
from myhdl_accel.rtl.common.fifo import skid_buffer
from myhdl_accel.rtl.common.interfaces import Backward, Duplex, Forward, Stream
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, unsigned
from myhdl_accel.rtl.shell.control.loop_nest import LoopState
from myhdl_accel.rtl.shell.interfaces import get_row_size_bits
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.instruction import RECORD_BYTES
from myhdl_accel.spec.integers import log2
from myhdl_accel.spec.sizes import VECTOR_TASKS

RECORD_SHIFT = log2(RECORD_BYTES)


class RecordRequests(Stream[Forward, Backward]):
    """The bytes of a task's records. With `stored`, its slot in the vector unit has them."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.offset = self.forward(unsigned(design.sizes.offset_bits))
        self.size = self.forward(unsigned(get_row_size_bits(design)))
        self.stored = self.forward(flag())


class RecordQueue(Duplex[Forward, Backward]):
    """`push` queues the current task, if `ready`. `pending` is high until all are requested."""

    def __init__(self) -> None:
        self.push = self.forward(flag())
        self.ready = self.backward(flag())
        self.pending = self.backward(flag())


@block
def record_requester(
    clk: Input,
    reset: Input,
    instruction: InstructionFields[Input],
    accepted: Input,
    loop: LoopState[Input],
    queue: RecordQueue[Input, Output],
    permitted: Input,
    slot_freed: Input,
    requests: RecordRequests[Output, Input],
    design: Design,
) -> Instances:
    """Queues two tasks. Each is offered once `permitted`, and once the vector unit has a slot.

    Tasks use the slots in turn. If `output_blocks` divides the slot count, a slot gets the same
    records each time, so only its first load reads them.
    """
    shared_record_bytes = design.sizes.shared_record_bytes
    task, head = RecordRequests(design), RecordRequests(design)
    slot_available, slot_reserved, repeats = flag(), flag(), flag()
    loaded_slots, last_slot = unsigned(VECTOR_TASKS), VECTOR_TASKS - 1

    task_buffer = skid_buffer(clk, reset, task, head)
    slot_counter = credit_counter(
        clk, reset, slot_freed, slot_reserved, slot_available, VECTOR_TASKS, VECTOR_TASKS
    )

    @always_comb
    def drive_queue() -> None:
        task.valid.next = queue.push
        stored = bool(repeats and loaded_slots[last_slot])
        task.stored.next = stored
        task.offset.next = 0 if instruction.shared_record else loop.offsets.channel << RECORD_SHIFT
        if stored:
            task.size.next = 1
        elif instruction.shared_record:
            task.size.next = shared_record_bytes
        elif loop.flags.last_outputs:
            task.size.next = instruction.last_outputs << RECORD_SHIFT
        else:
            task.size.next = instruction.outputs << RECORD_SHIFT
        queue.ready.next = task.ready
        queue.pending.next = head.valid

    @always_comb
    def drive_request() -> None:
        head.ready.next = slot_reserved
        requests.offset.next = head.offset
        requests.size.next = head.size
        requests.stored.next = head.stored

    @always_seq(clk.posedge, reset)
    def update_valid() -> None:
        slot_reserved.next = requests.valid and requests.ready
        # `head` and `slot_available` are stale for a cycle after a request.
        can_request = bool(head.valid and permitted and slot_available and not slot_reserved)
        requests.valid.next = not requests.ready if requests.valid else can_request

    @always(clk.posedge)
    def track_slots() -> None:
        if accepted:
            loaded_slots.next = 0
            repeats.next = instruction.shared_record or (
                instruction.output_blocks == 1 or instruction.output_blocks == VECTOR_TASKS
            )
        elif queue.push and task.ready:
            loaded_slots.next = loaded_slots << 1 | 1

    return instances()
