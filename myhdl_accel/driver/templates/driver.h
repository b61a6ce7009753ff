/* A bare-metal driver: C99, with no C library, heap or global state. One job runs at a time.
 *
 * Functions that return int give ACCELERATOR_OK, or an error from accelerator_hardware.h or from
 * the list below. Buffers need no alignment. An output must not overlap an operand. Between a start
 * and the end of accelerator_wait, do not write the job's buffers or the workspace. With the cache
 * hooks, do not write anything else in the cache lines of the output either.
 */
#ifndef ACCELERATOR_DRIVER_H
#define ACCELERATOR_DRIVER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "accelerator_hardware.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
    ACCELERATOR_OK = 0,
    /* The job took more than timeout_cycles and was aborted. The next one may start. */
    ACCELERATOR_ERROR_TIMEOUT = 256,
    /* The abort failed: the bus does not respond. Reset both before reusing the buffers. */
    ACCELERATOR_ERROR_BUS_HUNG,
    /* No job ran: none was started, or a reset came in between. */
    ACCELERATOR_ERROR_NOT_RUN,
    /* The previous job is running, or has not been waited for. */
    ACCELERATOR_ERROR_BUSY,
    /* A null pointer, a size of 0, a value out of range, or an output that overlaps an operand. */
    ACCELERATOR_ERROR_ARGUMENT,
    /* A tensor of 2 GiB or more, or sizes beyond the instruction's fields. */
    ACCELERATOR_ERROR_TOO_LARGE,
    /* A buffer is beyond the address bits, or not within 2 GiB of the workspace. */
    ACCELERATOR_ERROR_OUT_OF_REACH,
    /* The workspace has too few instructions for this job, or the working area is too small. */
    ACCELERATOR_ERROR_NO_ROOM,
    /* Not an image, a truncated one, or one whose checksum does not match. */
    ACCELERATOR_ERROR_BAD_IMAGE,
    /* An image in a newer file format. */
    ACCELERATOR_ERROR_IMAGE_VERSION,
    /* The image has no such tensor. */
    ACCELERATOR_ERROR_NO_TENSOR,
    /* The output is a local variable that shares a cache line with the stack frame of
     * accelerator_wait. Align it to ACCELERATOR_CACHE_LINE_BYTES, or use a run function. */
    ACCELERATOR_ERROR_CACHE_LINE
};

/* At least the size of the processor's cache lines. Used only with the `invalidate` hook. */
#ifndef ACCELERATOR_CACHE_LINE_BYTES
#define ACCELERATOR_CACHE_LINE_BYTES 64
#endif

/* Enough for any job, but a grouped convolution with more than ACCELERATOR_TILE_ROWS filters in a
 * group, which needs as many for each group. */
#define ACCELERATOR_JOB_INSTRUCTIONS 2
#define ACCELERATOR_DEFAULT_TIMEOUT_CYCLES (UINT64_C(1) << 32)

struct accelerator_instruction {
    uint32_t words[ACCELERATOR_INSTRUCTION_BYTES / 4];
};

/* Start from zeros, and set `registers` and the workspace. Each hook may stay null. */
struct accelerator_device {
    volatile uint32_t *registers;
    /* Where the driver writes instructions, which the accelerator reads. Images need none. */
    struct accelerator_instruction *workspace;
    uint32_t workspace_instructions;
    /* In the accelerator's cycles. 0 means ACCELERATOR_DEFAULT_TIMEOUT_CYCLES. */
    uint64_t timeout_cycles;

    /* Write back every cache line in the range. Called for each buffer before a job starts. */
    void (*clean)(void *context, const void *start, size_t bytes);
    /* Invalidate every cache line in the range. Called for the output, even after an error. */
    void (*invalidate)(void *context, void *start, size_t bytes);
    /* The bus address of a buffer, which must be contiguous on the bus too. */
    uint64_t (*bus_address)(void *context, const void *start);
    /* Called between status polls. If it sleeps, a timer must wake it to detect a timeout. */
    void (*idle)(void *context);
    void *context;

    /* Private: the output of the job that has not been waited for. */
    void *pending;
    size_t pending_bytes;
};

/* Elements are accelerator_signed or accelerator_unsigned. On a floating-point design they are
 * accelerator_float, `is_unsigned` is false, and every zero point of a job is 0 or null. */
struct accelerator_operand {
    const void *data;
    bool is_unsigned;
    /* Subtracted from each element. Padding has this value. */
    int32_t zero_point;
};

#if ACCELERATOR_IS_FLOAT
/* A sum becomes sum + bias. */
struct accelerator_channel {
    float bias;
    uint32_t reserved[3];
};

enum accelerator_output_type {
    ACCELERATOR_SUMS,   /* accelerator_sum */
    ACCELERATOR_ROUNDED /* accelerator_float, rounded to nearest even */
};
#else
/* A sum becomes round((sum + bias) * multiplier / 2^shift), rounding half to even. */
struct accelerator_channel {
    int64_t bias;
    int32_t multiplier;
    uint32_t shift;
};

enum accelerator_output_type {
    ACCELERATOR_SUMS,     /* accelerator_sum: a result that does not fit is an error */
    ACCELERATOR_SIGNED,   /* accelerator_signed, saturated */
    ACCELERATOR_UNSIGNED  /* accelerator_unsigned, saturated */
};
#endif

/* With only `data` set, the plain sums. The rest needs `channels`, and so the vector unit. */
struct accelerator_output {
    void *data;
    /* One for each column of C, or each filter. */
    const struct accelerator_channel *channels;
    enum accelerator_output_type type;
    /* Added after scaling. */
    int32_t zero_point;
    /* Clamp results from below at the zero point. */
    bool relu;
};

/* c[i][j] = the sum over l of a[i][l] * b_transposed[j][l]. Both operands have rows of k elements,
 * as a dense layer's inputs and weights do. */
struct accelerator_matmul {
    struct accelerator_operand a, b_transposed;
    struct accelerator_output c;
    uint32_t m, k, n;
    /* Elements from one row to the next. 0 means rows with no gap. */
    uint32_t a_pitch, b_pitch, c_pitch;
    /* If not null, one element for each row of b_transposed, in place of its zero_point. */
    const void *b_zero_points;
};

/* The input and the output are NHWC, and the weights OHWI. Pairs are (height, width). */
struct accelerator_conv {
    struct accelerator_operand input, weights;
    struct accelerator_output output;
    uint32_t images, height, width, channels, filters, kernel[2];
    /* Top, left, bottom and right. */
    uint32_t padding[4];
    /* 0 means 1. */
    uint32_t stride[2], dilation[2], groups;
    /* If not null, one element for each filter, in place of the weights' zero_point. */
    const void *weight_zero_points;
};

/* An input or output of an image. An element is at `data`, plus each index times its stride. */
struct accelerator_tensor {
    const char *name;
    void *data;
    bool is_output, is_signed;
    uint32_t encoding; /* One of ACCELERATOR_ENCODING_*. */
    uint32_t element_bytes, rank;
    uint32_t shape[ACCELERATOR_IMAGE_MAX_RANK], strides[ACCELERATOR_IMAGE_MAX_RANK];
    /* A model's value is (element - zero_point) * scale. The scale is 0 if none applies. */
    float scale;
    int32_t zero_point;
};

/* An image in read-only memory, and its working area. accelerator_load_model sets the members. */
struct accelerator_model {
    const void *image;
    void *working_area;
    size_t working_bytes;
};

/* Whether the hardware is the design that this driver was generated for. Every start checks it. */
int accelerator_check_design(const struct accelerator_device *device);

/* Each start returns at once. If it returns ACCELERATOR_OK, follow it with accelerator_wait. */
int accelerator_start_matmul(struct accelerator_device *device,
                             const struct accelerator_matmul *job);
int accelerator_start_conv(struct accelerator_device *device, const struct accelerator_conv *job);
int accelerator_start_model(struct accelerator_device *device,
                            const struct accelerator_model *model);
int accelerator_start_image(struct accelerator_device *device, void *image, size_t bytes);
int accelerator_wait(struct accelerator_device *device);

/* Start and wait. */
int accelerator_run_matmul(struct accelerator_device *device, const struct accelerator_matmul *job);
int accelerator_run_conv(struct accelerator_device *device, const struct accelerator_conv *job);
int accelerator_run_model(struct accelerator_device *device, const struct accelerator_model *model);
int accelerator_run_image(struct accelerator_device *device, void *image, size_t bytes);

/* The output's height (axis 0) or width (axis 1), or 0 if the kernel does not fit. */
uint32_t accelerator_conv_output_size(const struct accelerator_conv *job, int axis);

/* `irq` rises when a job ends, and stays high until it is acknowledged. A handler may call both. */
void accelerator_enable_interrupt(const struct accelerator_device *device, bool enabled);
void accelerator_acknowledge(const struct accelerator_device *device);

/* Of the job that is running, or the last one. `counter` is an ACCELERATOR_COUNTER_ address. */
uint64_t accelerator_read_counter(const struct accelerator_device *device, uint32_t counter);

/* Verifies the checksums, and initialises the working area with the stored inputs. The image is
 * never written, and the two may be at any addresses. `image_bytes` covers the whole file, or
 * exactly its read-only part: the inputs are then zeros. After ACCELERATOR_ERROR_NO_ROOM,
 * `model->working_bytes` is the size that is needed. */
int accelerator_load_model(struct accelerator_model *model, const void *image, size_t image_bytes,
                           void *working_area, size_t working_bytes);
/* The model's tensors, from index 0 until ACCELERATOR_ERROR_NO_TENSOR. */
int accelerator_get_model_tensor(const struct accelerator_model *model, uint32_t index,
                                 struct accelerator_tensor *tensor);
/* Copy an input from, or an output to, a row-major array of exactly its size. */
int accelerator_write_model_input(const struct accelerator_model *model, const char *name,
                                  const void *values, size_t value_bytes);
int accelerator_read_model_output(const struct accelerator_model *model, const char *name,
                                  void *values, size_t value_bytes);

/* The same for a whole image file in writable memory, which runs in place. Its first start
 * verifies the checksum of its instructions and constants. */
int accelerator_image_tensor(void *image, size_t bytes, uint32_t index,
                             struct accelerator_tensor *tensor);
int accelerator_image_write(void *image, size_t bytes, const char *name, const void *values,
                            size_t value_bytes);
int accelerator_image_read(void *image, size_t bytes, const char *name, void *values,
                           size_t value_bytes);

#ifdef __cplusplus
}
#endif

#endif
