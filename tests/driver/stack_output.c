/* Runs jobs whose output is a local variable, on fake registers. Prints how many changed the
 * output's first cache line between the clean and the invalidate, how many failed unexpectedly,
 * and how many were refused with ACCELERATOR_ERROR_CACHE_LINE. */
#include <stdio.h>
#include <string.h>

#include "accelerator_driver.h"

#define LINE ACCELERATOR_CACHE_LINE_BYTES

static uint32_t registers[64];
static uint8_t snapshot[LINE];
static const void *cleaned;
static int dirty_count;

static const uint8_t *get_first_line(const void *start)
{
    return (const uint8_t *)((uintptr_t)start & ~(uintptr_t)(LINE - 1));
}

static void clean(void *context, const void *start, size_t bytes)
{
    cleaned = start;
    memcpy(snapshot, get_first_line(start), LINE);
}

static void invalidate(void *context, void *start, size_t bytes)
{
    dirty_count += start != cleaned || memcmp(snapshot, get_first_line(start), LINE);
}

static uint64_t get_bus_address(void *context, const void *start)
{
    return (uintptr_t)start & 0xfffffff;
}

static struct accelerator_instruction workspace[ACCELERATOR_JOB_INSTRUCTIONS];
static struct accelerator_device device = {
    registers, workspace, ACCELERATOR_JOB_INSTRUCTIONS, 0, clean, invalidate, get_bus_address};
static const int8_t operand[1];
static struct accelerator_matmul job = {
    .a = {operand}, .b_transposed = {operand}, .m = 1, .k = 1, .n = 1};

/* The variable-length array lies at the top of the stack, next to the callee's frame. */
static int run_on_stack(int length, bool is_blocking)
{
    int32_t output[length];
    job.c.data = output;
    if (is_blocking)
        return accelerator_run_matmul(&device, &job);
    int error = accelerator_start_matmul(&device, &job);
    return error ? error : accelerator_wait(&device);
}

int main(void)
{
    int refusal_count = 0, error_count = 0;
    registers[ACCELERATOR_REGISTER_DESIGN_ID / 4] = ACCELERATOR_DESIGN_ID;
    registers[ACCELERATOR_COUNTER_CYCLES / 4] = 1;
    for (int length = 1; length <= 32; length++) {
        error_count += run_on_stack(length, true) != ACCELERATOR_OK;
        int error = run_on_stack(length, false);
        refusal_count += error == ACCELERATOR_ERROR_CACHE_LINE;
        error_count += error && error != ACCELERATOR_ERROR_CACHE_LINE;
    }
    printf("%d %d %d\n", dirty_count, error_count, refusal_count);
    return 0;
}
