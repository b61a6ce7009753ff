/* Software reference: it checks the accelerator, and is the baseline of its speed-up. */
#include "accelerator_driver.h"

static inline accelerator_sum compute_dot_product(const accelerator_signed *left,
                                                  const accelerator_signed *right, int count)
{
    accelerator_sum sum = 0;
    for (int index = 0; index < count; index++)
        sum += left[index] * right[index];
    return sum;
}

static void compute_matmul(const struct accelerator_matmul *job, accelerator_sum *c)
{
    const accelerator_signed *a = job->a.data, *b = job->b_transposed.data;
    int m = job->m, k = job->k, n = job->n;
    for (int row = 0; row < m; row++)
        for (int column = 0; column < n; column++)
            *c++ = compute_dot_product(a + row * k, b + column * k, k);
}

/* One output element of one image, with stride 1. */
static accelerator_sum compute_window_sum(const struct accelerator_conv *job, int top, int left,
                                          int filter)
{
    const accelerator_signed *input = job->input.data, *weights = job->weights.data;
    int height = job->height, width = job->width, channels = job->channels;
    int bottom = top + job->kernel[0], right = left + job->kernel[1];
    accelerator_sum sum = 0;
    weights += filter * job->kernel[0] * job->kernel[1] * channels;
    for (int y = top; y < bottom; y++)
        for (int x = left; x < right; x++, weights += channels)
            if (y >= 0 && y < height && x >= 0 && x < width)
                sum += compute_dot_product(input + (y * width + x) * channels, weights, channels);
    return sum;
}

static void compute_conv(const struct accelerator_conv *job, accelerator_sum *output)
{
    int lines = accelerator_conv_output_size(job, 0);
    int columns = accelerator_conv_output_size(job, 1);
    for (int y = 0; y < lines; y++)
        for (int x = 0; x < columns; x++)
            for (uint32_t filter = 0; filter < job->filters; filter++)
                *output++ =
                    compute_window_sum(job, y - job->padding[0], x - job->padding[1], filter);
}
