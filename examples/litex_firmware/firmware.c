/* Runs the image that the host put at IMAGE_ADDRESS on its stored inputs, and prints the outputs. */
#include <generated/csr.h>
#include <generated/mem.h>
#include <irq.h>

#include "accelerator_driver.h"

#define END_OF_OUTPUT 4
#define MAX_IDLE_ITERATIONS 1000000

static uint8_t working_area[WORKING_BYTES] __attribute__((section(".dram"), aligned(64)));
static uint8_t output[MAX_OUTPUT_BYTES] __attribute__((section(".dram")));
static volatile uint32_t interrupt_count;

/* The data cache writes through. The L2 cache is direct-mapped, so reading as many other bytes
 * writes back and replaces all of its lines. */
static void flush_caches(void)
{
    flush_cpu_dcache();
    for (uint32_t offset = 0; offset < CONFIG_L2_SIZE; offset += 4)
        (void)*(volatile uint32_t *)(MAIN_RAM_BASE + offset);
}

static void clean_range(void *context, const void *start, size_t bytes) { flush_caches(); }

static void invalidate_range(void *context, void *start, size_t bytes) { flush_caches(); }

/* It also returns without an interrupt, so that the driver can detect a timeout. */
static void wait_for_interrupt(void *context)
{
    for (uint32_t iteration = 0; iteration < MAX_IDLE_ITERATIONS && !interrupt_count; iteration++)
        continue;
}

static struct accelerator_device device = {
    .registers = (volatile uint32_t *)ACCELERATOR_BASE,
    .clean = clean_range,
    .invalidate = invalidate_range,
    .idle = wait_for_interrupt,
};

/* LiteX's crt0.S calls it for every trap. */
void isr(void)
{
    if (irq_pending() & 1 << ACCELERATOR_INTERRUPT) {
        accelerator_acknowledge(&device);
        interrupt_count++;
    }
}

static void print_character(char character)
{
    while (uart_txfull_read())
        continue;
    uart_rxtx_write(character);
}

static void print_text(const char *text)
{
    while (*text)
        print_character(*text++);
}

static void print_hex(uint32_t value, int digit_count)
{
    while (digit_count--)
        print_character("0123456789abcdef"[value >> 4 * digit_count & 15]);
}

static void print_field(const char *key, uint32_t value)
{
    print_text(key);
    print_character(' ');
    print_hex(value, 8);
    print_character('\n');
}

static int print_output(const struct accelerator_model *model,
                        const struct accelerator_tensor *tensor)
{
    size_t bytes = tensor->element_bytes;
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        bytes *= tensor->shape[axis];
    int error = accelerator_read_model_output(model, tensor->name, output, bytes);
    print_text("output ");
    for (size_t index = 0; !error && index < bytes; index++)
        print_hex(output[index], 2);
    print_character('\n');
    return error;
}

static int run_model(void)
{
    struct accelerator_model model;
    struct accelerator_tensor tensor;
    int error = accelerator_load_model(&model, (const void *)IMAGE_ADDRESS, IMAGE_BYTES,
                                       working_area, sizeof working_area);
    if (!error)
        error = accelerator_run_model(&device, &model);
    for (uint32_t index = 0; !error && !accelerator_get_model_tensor(&model, index, &tensor); index++)
        if (tensor.is_output)
            error = print_output(&model, &tensor);
    return error;
}

int main(void)
{
    accelerator_acknowledge(&device);
    accelerator_enable_interrupt(&device, true);
    irq_setmask(1 << ACCELERATOR_INTERRUPT);
    irq_setie(1);
    print_field("error", run_model());
    irq_setie(0);
    print_field("interrupts", interrupt_count);
    print_field("cycles", accelerator_read_counter(&device, ACCELERATOR_COUNTER_CYCLES));
    print_character(END_OF_OUTPUT);
    return 0;
}
