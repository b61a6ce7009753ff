/* Runs jobs through the driver, and checks each against a software reference.
 * The build defines the product's sizes, M, K and N, and IMAGE_SIDE for the exported product. */
#include "device.h"
#include "software.h"

#define TEXT(macro) QUOTED(macro)
#define QUOTED(tokens) #tokens
#define SIDE 6
#define CHANNELS 8
#define FILTERS 8

/* At an odd address, to show that an image needs no alignment. */
__asm__(".pushsection .data\n.balign 4\n.byte 0\n"
        "image_start: .incbin \"product.img\"\n"
        "image_end: .popsection");
extern uint8_t image_start[], image_end[];

static void fill_random(accelerator_signed *values, size_t count)
{
    static uint32_t state = 1;
    while (count--) {
        state = state * 1664525 + 1013904223;
        *values++ = (accelerator_signed)(state >> 16);
    }
}

/* Whether the job succeeded, with one interrupt and the expected results. */
static bool check_results(int error, const accelerator_sum *actual, const accelerator_sum *expected,
                          size_t count)
{
    uint32_t taken = interrupts;
    interrupts = 0;
    if (error)
        return report_failure("the driver returned ", error);
    if (taken != 1)
        return report_failure("interrupts taken: ", taken);
    for (size_t index = 0; index < count; index++)
        if (actual[index] != expected[index])
            return report_failure("a wrong result at index ", index);
    print_text("exact, by interrupt\n");
    return true;
}

static bool print_speed_up(uint32_t start, uint32_t middle, uint32_t end)
{
    print_text("  software ");
    print_number(middle - start);
    print_text(" cycles, driver call ");
    print_number(end - middle);
    print_text(" (accelerator ");
    print_number((uint32_t)accelerator_read_counter(&device, ACCELERATOR_COUNTER_CYCLES));
    print_text("): speed-up ");
    print_number((middle - start) / (end - middle));
    print_text("x\n");
    return true;
}

static bool test_matmul(void)
{
    static accelerator_signed a[M * K], b[N * K];
    static accelerator_sum c[M * N], expected[M * N];
    static const struct accelerator_matmul job = {
        .a = {a}, .b_transposed = {b}, .c = {c}, .m = M, .k = K, .n = N};
    print_text("matmul " TEXT(M) "x" TEXT(K) "x" TEXT(N) ": ");
    fill_random(a, COUNT(a));
    fill_random(b, COUNT(b));
    uint32_t start = read_cycle_counter();
    compute_matmul(&job, expected);
    uint32_t middle = read_cycle_counter();
    int error = accelerator_run_matmul(&device, &job);
    uint32_t end = read_cycle_counter();
    return check_results(error, c, expected, COUNT(c)) &&
           print_speed_up(start, middle, end);
}

static accelerator_signed input[SIDE * SIDE * CHANNELS], weights[FILTERS * 3 * 3 * CHANNELS];
static accelerator_sum output[SIDE * SIDE * FILTERS];
static const struct accelerator_conv layer = {
    .input = {input}, .weights = {weights}, .output = {output},
    .images = 1, .height = SIDE, .width = SIDE, .channels = CHANNELS, .filters = FILTERS,
    .kernel = {3, 3}, .padding = {1, 1, 1, 1},
};

/* Gives a long job one cycle. The convolution after it shows that the accelerator has recovered. */
static bool test_timeout(void)
{
    enum { ROWS = 16, TERMS = 2048 };
    static accelerator_signed zeros[ROWS * TERMS];
    static accelerator_sum sums[ROWS * ROWS];
    static const struct accelerator_matmul job = {
        .a = {zeros}, .b_transposed = {zeros}, .c = {sums}, .m = ROWS, .k = TERMS, .n = ROWS};
    print_text("timeout: ");
    device.timeout_cycles = 1;
    int error = accelerator_run_matmul(&device, &job);
    device.timeout_cycles = 0;
    interrupts = 0;
    if (error != ACCELERATOR_ERROR_TIMEOUT)
        return report_failure("the driver returned ", error);
    print_text("the job was stopped\n");
    return true;
}

static bool test_conv(void)
{
    static accelerator_sum expected[COUNT(output)];
    print_text("conv 3x3 on " TEXT(SIDE) "x" TEXT(SIDE) "x" TEXT(CHANNELS) ": ");
    fill_random(input, COUNT(input));
    fill_random(weights, COUNT(weights));
    uint32_t start = read_cycle_counter();
    compute_conv(&layer, expected);
    uint32_t middle = read_cycle_counter();
    int error = accelerator_run_conv(&device, &layer);
    uint32_t end = read_cycle_counter();
    return check_results(error, output, expected, COUNT(output)) &&
           print_speed_up(start, middle, end);
}

/* The exported product of two square matrices, on new ones. */
static bool test_image(void)
{
    enum { SIZE = IMAGE_SIDE };
    static accelerator_signed a[SIZE * SIZE], b[SIZE * SIZE];
    static accelerator_sum c[SIZE * SIZE], expected[SIZE * SIZE];
    size_t bytes = image_end - image_start;
    print_text("exported image: ");
    fill_random(a, COUNT(a));
    fill_random(b, COUNT(b));
    for (size_t index = 0; index < COUNT(expected); index++)
        for (size_t term = 0; term < SIZE; term++)
            expected[index] += a[index - index % SIZE + term] * b[term * SIZE + index % SIZE];

    int error = accelerator_image_write(image_start, bytes, "A", a, sizeof a);
    if (!error)
        error = accelerator_image_write(image_start, bytes, "B", b, sizeof b);
    if (!error)
        error = accelerator_run_image(&device, image_start, bytes);
    if (!error)
        error = accelerator_image_read(image_start, bytes, "C", c, sizeof c);
    return check_results(error, c, expected, COUNT(c));
}

int main(void)
{
    enable_interrupt();
    if (!(test_matmul() && test_timeout() && test_conv() && test_image()))
        return 1;
    print_text("PASS\n");
    return 0;
}
