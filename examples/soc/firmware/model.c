/* Runs a compiled model: its instructions and constants stay in the ROM, and its working area is
 * in the RAM. The ROM holds the image's read-only part, of MODEL_BYTES, and then the row-major
 * values of each tensor: the inputs, and the expected outputs. */
#include "device.h"

#define MAX_PRINTED_ELEMENTS 16

static uint8_t working_area[WORKING_BYTES] __attribute__((aligned(64)));
static uint8_t output[MAX_OUTPUT_BYTES];
static struct accelerator_model model;

static size_t get_tensor_bytes(const struct accelerator_tensor *tensor)
{
    size_t bytes = tensor->element_bytes;
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        bytes *= tensor->shape[axis];
    return bytes;
}

static void print_output(const struct accelerator_tensor *tensor, size_t bytes)
{
    print_text(tensor->name);
    print_text(":");
    if (tensor->element_bytes == 1 && bytes <= MAX_PRINTED_ELEMENTS) {
        for (size_t index = 0; index < bytes; index++) {
            int value = tensor->is_signed ? (int8_t)output[index] : output[index];
            print_text(value < 0 ? " -" : " ");
            print_number(value < 0 ? -value : value);
        }
        print_text(",");
    }
    print_text(" exact\n");
}

/* Writes every input, or else checks every output. */
static bool transfer_tensors(bool outputs)
{
    const uint8_t *values = (const uint8_t *)ROM + MODEL_BYTES;
    struct accelerator_tensor tensor;
    for (uint32_t index = 0; !accelerator_get_model_tensor(&model, index, &tensor); index++) {
        size_t bytes = get_tensor_bytes(&tensor);
        if (tensor.is_output == outputs) {
            int error = outputs ? accelerator_read_model_output(&model, tensor.name, output, bytes)
                                : accelerator_write_model_input(&model, tensor.name, values, bytes);
            if (error)
                return report_failure("the driver returned ", error);
            for (size_t offset = 0; outputs && offset < bytes; offset++)
                if (output[offset] != values[offset])
                    return report_failure("a wrong output at byte ", offset);
            if (outputs)
                print_output(&tensor, bytes);
        }
        values += bytes;
    }
    return true;
}

static bool run_model(void)
{
    int error = accelerator_load_model(&model, (const void *)ROM, MODEL_BYTES, working_area,
                                       sizeof working_area);
    if (error)
        return report_failure("loading the model returned ", error);
    if (!transfer_tensors(false))
        return false;
    error = accelerator_run_model(&device, &model);
    if (error)
        return report_failure("running the model returned ", error);
    print_text("model: ");
    print_number(MODEL_BYTES);
    print_text(" bytes of ROM, ");
    print_number(model.working_bytes);
    print_text(" bytes of RAM, ");
    print_number((uint32_t)accelerator_read_counter(&device, ACCELERATOR_COUNTER_CYCLES));
    print_text(" cycles\n");
    return transfer_tensors(true);
}

int main(void)
{
    enable_interrupt();
    if (!run_model())
        return 1;
    print_text("PASS\n");
    return 0;
}
