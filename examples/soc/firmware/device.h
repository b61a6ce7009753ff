/* The accelerator as both programs use it: the processor sleeps until the interrupt. */
#include "accelerator_driver.h"
#include "board.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define TICK_CYCLES 100000

static void sleep_until_done(void *context);

static struct accelerator_instruction workspace[ACCELERATOR_JOB_INSTRUCTIONS];
/* This processor has no cache and no address translation, so it needs no other hook. */
static struct accelerator_device device = {
    .registers = (volatile uint32_t *)ACCELERATOR,
    .workspace = workspace,
    .workspace_instructions = COUNT(workspace),
    .idle = sleep_until_done,
};
static volatile uint32_t interrupts;

void on_interrupt(uint32_t lines)
{
    if (lines & ACCELERATOR_INTERRUPT) {
        accelerator_acknowledge(&device);
        interrupts++;
    }
}

/* With the lines masked, the interrupt cannot arrive between the check and the sleep. The timer
 * lets the driver detect a timeout. */
static void sleep_until_done(void *context)
{
    (void)context;
    mask_interrupts(~0u);
    set_timer(TICK_CYCLES);
    if (!interrupts)
        wait_for_interrupt();
    set_timer(0);
    mask_interrupts(~(ACCELERATOR_INTERRUPT | TIMER_INTERRUPT));
}

static bool report_failure(const char *cause, uint32_t number)
{
    print_text("FAIL: ");
    print_text(cause);
    print_number(number);
    print_text("\n");
    return false;
}

static void enable_interrupt(void)
{
    accelerator_enable_interrupt(&device, true);
    mask_interrupts(~ACCELERATOR_INTERRUPT);
}
