#include "accelerator_driver.h"

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "the accelerator is little-endian"
#endif

/* Define these where the registers are not memory-mapped. */
#ifndef ACCELERATOR_READ
#define ACCELERATOR_READ(device, address) ((device)->registers[(address) / 4])
#endif
#ifndef ACCELERATOR_WRITE
#define ACCELERATOR_WRITE(device, address, value) ((device)->registers[(address) / 4] = (value))
#endif

/* Orders memory accesses against register accesses. On Arm and RISC-V, __sync_synchronize only
 * orders memory accesses between processors. */
#ifndef ACCELERATOR_BARRIER
#if defined(__riscv)
#define ACCELERATOR_BARRIER() __asm__ __volatile__("fence iorw, iorw" : : : "memory")
#elif defined(__aarch64__) || (defined(__ARM_ARCH) && __ARM_ARCH >= 7) || defined(__ARM_ARCH_6M__)
#define ACCELERATOR_BARRIER() __asm__ __volatile__("dsb sy" : : : "memory")
#elif defined(__arm__) && !defined(__thumb__) && __ARM_ARCH >= 5
#define ACCELERATOR_BARRIER() \
    __asm__ __volatile__("mcr p15, 0, %0, c7, c10, 4" : : "r"(0) : "memory")
#elif defined(__x86_64__)
#define ACCELERATOR_BARRIER() __asm__ __volatile__("mfence" : : : "memory")
#else
#define ACCELERATOR_BARRIER() __sync_synchronize()
#endif
#endif

/* ---- Starting and waiting ---- */

/* Status polls that an aborted job gets to finish its bursts, however short the timeout. */
#define ABORT_POLL_LIMIT (UINT32_C(1) << 20)
/* A cache line, plus an upper bound on the stack frame of accelerator_wait. */
#define STACK_GUARD_BYTES (ACCELERATOR_CACHE_LINE_BYTES + 192)

typedef int start_function(struct accelerator_device *device, const void *job);

static uint64_t get_bus_address(const struct accelerator_device *device, const void *start)
{
    return device->bus_address ? device->bus_address(device->context, start) : (uintptr_t)start;
}

static bool is_addressable(uint64_t address, size_t bytes)
{
    const uint64_t max_address = UINT64_MAX >> (64 - ACCELERATOR_ADDRESS_BITS);
    return address <= max_address && bytes - 1 <= max_address - address;
}

static void clean_cache(const struct accelerator_device *device, const void *start, size_t bytes)
{
    if (device->clean)
        device->clean(device->context, start, bytes);
}

static bool is_busy(const struct accelerator_device *device)
{
    return ACCELERATOR_READ(device, ACCELERATOR_REGISTER_STATUS) & ACCELERATOR_STATUS_BUSY;
}

static void write_control(const struct accelerator_device *device, uint32_t bits)
{
    ACCELERATOR_BARRIER();
    ACCELERATOR_WRITE(device, ACCELERATOR_REGISTER_CONTROL, bits);
    ACCELERATOR_BARRIER();
}

/* Writes a pair of registers, of which the one at `low_register` takes the low word. */
static void write_address(const struct accelerator_device *device, uint32_t low_register,
                          uint64_t address)
{
    ACCELERATOR_WRITE(device, low_register, (uint32_t)address);
    ACCELERATOR_WRITE(device, low_register + 4, (uint32_t)(address >> 32));
}

/* HDL from version 0.1.0 has the same design identifier, but no working area, and needs instruction
 * fields that this driver does not set. */
static bool has_working_area(const struct accelerator_device *device)
{
    ACCELERATOR_WRITE(device, ACCELERATOR_REGISTER_PROGRAM_LOW, 1);
    ACCELERATOR_WRITE(device, ACCELERATOR_REGISTER_WORKING_LOW, 1);
    uint32_t expected = ACCELERATOR_READ(device, ACCELERATOR_REGISTER_PROGRAM_LOW);
    return ACCELERATOR_READ(device, ACCELERATOR_REGISTER_WORKING_LOW) == expected;
}

static int check_idle(const struct accelerator_device *device)
{
    int error = accelerator_check_design(device);
    if (error)
        return error;
    if (device->pending || is_busy(device))
        return ACCELERATOR_ERROR_BUSY;
    return has_working_area(device) ? ACCELERATOR_OK : ACCELERATOR_ERROR_WRONG_DESIGN;
}

/* `*device` may share a cache line with `output`, and a write-back of that line would overwrite
 * results. So nothing writes `*device` from this clean until the invalidate in accelerator_wait. */
static void start_program(struct accelerator_device *device, uint64_t program, void *output,
                          size_t bytes)
{
    device->pending = output;
    device->pending_bytes = bytes;
    clean_cache(device, output, bytes);
    write_address(device, ACCELERATOR_REGISTER_PROGRAM_LOW, program);
    write_control(device, ACCELERATOR_CONTROL_START);
}

/* Returns false on a timeout. */
static bool wait_until_idle(const struct accelerator_device *device)
{
    uint64_t limit = device->timeout_cycles;
    if (!limit)
        limit = ACCELERATOR_DEFAULT_TIMEOUT_CYCLES;
    /* A poll takes at least a cycle, so the loop ends even if the counter has stopped. */
    for (uint64_t polls = 0; is_busy(device); polls++) {
        if (polls > limit || accelerator_read_counter(device, ACCELERATOR_COUNTER_CYCLES) > limit)
            return false;
        if (device->idle)
            device->idle(device->context);
    }
    return true;
}

/* Returns false if the accelerator stays busy. */
static bool abort_program(const struct accelerator_device *device)
{
    write_control(device, ACCELERATOR_CONTROL_ABORT);
    for (uint32_t polls = 0; polls < ABORT_POLL_LIMIT; polls++)
        if (!is_busy(device))
            return true;
    return false;
}

/* Whether the first cache line of `output` may hold part of the stack frame that has `local`. */
static bool shares_line_with_frame(const void *output, const void *local)
{
    uintptr_t address = (uintptr_t)output;
    return address % ACCELERATOR_CACHE_LINE_BYTES && address - (uintptr_t)local < STACK_GUARD_BYTES;
}

static int start_and_wait(struct accelerator_device *device, start_function *start, const void *job)
{
    int error = start(device, job);
    return error ? error : accelerator_wait(device);
}

/* The output may be a local variable of the caller. `guard` keeps the stack frames that change
 * during the job out of its cache lines, and the volatile pointer prevents inlining them. */
static int run_job(struct accelerator_device *device, start_function *start, const void *job)
{
    int (*volatile call)(struct accelerator_device *, start_function *, const void *);
    volatile uint8_t guard[STACK_GUARD_BYTES];
    guard[0] = guard[STACK_GUARD_BYTES - 1] = 0;
    call = start_and_wait;
    int error = call(device, start, job);
    return error + guard[0];
}

int accelerator_check_design(const struct accelerator_device *device)
{
    uint32_t design_id = ACCELERATOR_READ(device, ACCELERATOR_REGISTER_DESIGN_ID);
    return design_id == ACCELERATOR_DESIGN_ID ? ACCELERATOR_OK : ACCELERATOR_ERROR_WRONG_DESIGN;
}

int accelerator_wait(struct accelerator_device *device)
{
    if (!device->pending)
        return ACCELERATOR_ERROR_NOT_RUN;
    bool timed_out = !wait_until_idle(device);
    if (timed_out && !abort_program(device)) {
        device->pending = NULL;
        return ACCELERATOR_ERROR_BUS_HUNG;
    }
    uint32_t status = ACCELERATOR_READ(device, ACCELERATOR_REGISTER_STATUS);
    ACCELERATOR_BARRIER();
    /* Invalidating such a line would discard this function's return address. */
    bool is_line_dirty = device->invalidate && shares_line_with_frame(device->pending, &status);
    if (device->invalidate && !is_line_dirty)
        device->invalidate(device->context, device->pending, device->pending_bytes);
    device->pending = NULL;
    if (is_line_dirty)
        return ACCELERATOR_ERROR_CACHE_LINE;
    /* After a reset the status is that of a successful job, but the counters are 0. */
    if (!accelerator_read_counter(device, ACCELERATOR_COUNTER_CYCLES))
        return ACCELERATOR_ERROR_NOT_RUN;
    int error = (int)(status >> ACCELERATOR_ERROR_SHIFT);
    return timed_out && error == ACCELERATOR_ERROR_ABORTED ? ACCELERATOR_ERROR_TIMEOUT : error;
}

void accelerator_enable_interrupt(const struct accelerator_device *device, bool enabled)
{
    ACCELERATOR_WRITE(device, ACCELERATOR_REGISTER_INTERRUPT_ENABLE, enabled);
}

void accelerator_acknowledge(const struct accelerator_device *device)
{
    ACCELERATOR_WRITE(device, ACCELERATOR_REGISTER_INTERRUPT, 1);
    /* The read-back makes `irq` fall before a handler returns. */
    ACCELERATOR_BARRIER();
    (void)ACCELERATOR_READ(device, ACCELERATOR_REGISTER_INTERRUPT);
}

uint64_t accelerator_read_counter(const struct accelerator_device *device, uint32_t counter)
{
    uint32_t high, low;
    do {
        high = ACCELERATOR_READ(device, counter + 4);
        low = ACCELERATOR_READ(device, counter);
    } while (high != ACCELERATOR_READ(device, counter + 4));
    return (uint64_t)high << 32 | low;
}
