/* The processor and its console. The build defines the addresses and IRQ_LINE. */
#include <stdint.h>

#define TIMER_INTERRUPT 1u
#define ACCELERATOR_INTERRUPT (1u << IRQ_LINE)

void mask_interrupts(uint32_t lines);
/* Returns once an interrupt is pending, even a masked one. */
void wait_for_interrupt(void);
/* Raises TIMER_INTERRUPT after `cycles` cycles; 0 disables it. */
void set_timer(uint32_t cycles);

static inline uint32_t read_cycle_counter(void)
{
    uint32_t count;
    __asm__ volatile("rdcycle %0" : "=r"(count) : : "memory");
    return count;
}

static inline void print_text(const char *text)
{
    while (*text)
        *(volatile uint32_t *)CONSOLE = *text++;
}

static inline void print_number(uint32_t value)
{
    if (value >= 10)
        print_number(value / 10);
    *(volatile uint32_t *)CONSOLE = '0' + value % 10;
}
