/* ---- Matrix products and convolutions ---- */

#define MAX_KERNEL_VALUE 65535

/* A size in elements or bytes, which must be below 2 GiB. */
static uint32_t multiply_checked(struct builder *builder, uint64_t left, uint32_t right)
{
    require(builder, left <= INT32_MAX && left * right <= INT32_MAX, ACCELERATOR_ERROR_TOO_LARGE);
    return builder->error ? 0 : (uint32_t)left * right;
}

#if ACCELERATOR_IS_FLOAT
static bool is_valid_zero_point(int32_t value, bool is_unsigned)
{
    return !value && !is_unsigned;
}

static bool is_valid_epilogue(const struct accelerator_output *output, uint32_t channels)
{
    (void)channels;
    return !output->zero_point &&
           (output->type == ACCELERATOR_SUMS || output->type == ACCELERATOR_ROUNDED);
}
#else
static bool is_valid_zero_point(int32_t value, bool is_unsigned)
{
    return value ==
           (is_unsigned ? (int32_t)(accelerator_unsigned)value : (accelerator_signed)value);
}

static bool is_valid_epilogue(const struct accelerator_output *output, uint32_t channels)
{
    const int64_t limit = INT64_C(1) << (ACCELERATOR_SUM_BITS - 1);
    int32_t zero = output->zero_point;
    for (const struct accelerator_channel *record = output->channels; channels--; record++)
        if (record->shift > ACCELERATOR_MAX_SHIFT || record->bias < -limit || record->bias >= limit)
            return false;
    if (output->type == ACCELERATOR_SIGNED || output->type == ACCELERATOR_UNSIGNED)
        return is_valid_zero_point(zero, output->type == ACCELERATOR_UNSIGNED);
    return output->type == ACCELERATOR_SUMS && zero == (int16_t)zero;
}
#endif

static bool is_valid_output(const struct accelerator_output *output, uint32_t channels)
{
    if (output->channels)
        return is_valid_epilogue(output, channels);
    return output->type == ACCELERATOR_SUMS && !output->zero_point && !output->relu;
}

/* Returns the offset of a buffer from the program. */
static int64_t map_buffer(struct builder *builder, const void *start, uint32_t bytes)
{
    require(builder, start, ACCELERATOR_ERROR_ARGUMENT);
    if (builder->error)
        return 0;
    uint64_t address = get_bus_address(builder->device, start);
    int64_t offset = (int64_t)(address - builder->address);
    bool is_in_range = ACCELERATOR_ADDRESS_BITS == 32 ||
                       (offset >= INT32_MIN && offset <= (int64_t)INT32_MAX - bytes);
    require(builder, is_in_range && is_addressable(address, bytes), ACCELERATOR_ERROR_OUT_OF_REACH);
    return builder->error ? 0 : offset;
}

static int64_t map_output(struct builder *builder, void *start, uint32_t bytes, bool is_dense)
{
    builder->output = start;
    builder->output_bytes = bytes;
    builder->is_output_dense = is_dense;
    return map_buffer(builder, start, bytes);
}

/* Call after map_output. Matrices with gaps between their rows may interleave, so their ranges
 * may overlap. */
static int64_t map_input(struct builder *builder, const void *start, uint32_t bytes, bool is_dense)
{
    uintptr_t distance = (uintptr_t)start - (uintptr_t)builder->output;
    bool overlaps = distance < builder->output_bytes || -distance < bytes;
    bool may_interleave = distance && !(is_dense && builder->is_output_dense);
    int64_t offset = map_buffer(builder, start, bytes);
    builder->output_overlaps_input |= overlaps && !may_interleave;
    if (!builder->error)
        clean_cache(builder->device, start, bytes);
    return offset;
}

static int64_t map_operand(struct builder *builder, const struct accelerator_operand *operand,
                           uint64_t elements, bool is_dense)
{
    uint32_t bytes = multiply_checked(builder, elements, ACCELERATOR_OPERAND_BYTES);
    require(builder, is_valid_zero_point(operand->zero_point, operand->is_unsigned),
            ACCELERATOR_ERROR_ARGUMENT);
    return map_input(builder, operand->data, bytes, is_dense);
}

/* The per-channel zero points and scaling records. */
static void map_channel_data(struct builder *builder, struct loop_nest *nest,
                             const void *zero_points)
{
    const struct accelerator_channel *records = nest->output->channels;
    uint32_t count = nest->channels;
    nest->first_channel = nest->group_channels = 0;
    nest->zeros_address = nest->records_address = 0;
    nest->zero_per_row = zero_points;
    if (zero_points) {
        require(builder, !ACCELERATOR_IS_FLOAT, ACCELERATOR_ERROR_ARGUMENT);
        uint32_t bytes = multiply_checked(builder, count, ACCELERATOR_OPERAND_BYTES);
        nest->zeros_address = map_input(builder, zero_points, bytes, true);
    }
    if (records) {
        require(builder, ACCELERATOR_VECTOR_LANES, ACCELERATOR_ERROR_UNKNOWN_INSTRUCTION);
        uint32_t bytes = multiply_checked(builder, count, sizeof *records);
        nest->records_address = map_input(builder, records, bytes, true);
    }
    if (!builder->error)
        require(builder, is_valid_output(nest->output, count), ACCELERATOR_ERROR_ARGUMENT);
}

static void begin_program(struct builder *builder, struct accelerator_device *device)
{
    builder->device = device;
    builder->instructions = 0;
    builder->words = NULL;
    builder->output_overlaps_input = false;
    builder->error = check_idle(device);
    require(builder, device->workspace, ACCELERATOR_ERROR_NO_ROOM);
    builder->address = builder->error ? 0 : get_bus_address(device, device->workspace);
}

static int finish_program(struct builder *builder)
{
    struct accelerator_device *device = builder->device;
    if (builder->error)
        return builder->error;
    SET(LAST, 1);
    uint32_t bytes = builder->instructions * ACCELERATOR_INSTRUCTION_BYTES;
    map_input(builder, device->workspace, bytes, true);
    require(builder, !builder->output_overlaps_input, ACCELERATOR_ERROR_ARGUMENT);
    if (!builder->error)
        start_program(device, builder->address, builder->output, builder->output_bytes);
    return builder->error;
}

static void set_axis(struct axis *axis, int64_t unit, uint32_t size, uint32_t padding,
                     uint32_t stride, uint32_t dilation)
{
    axis->size = unit * size;
    axis->start = -unit * padding;
    axis->step = unit * default_to_one(stride);
    axis->tap_step = unit * default_to_one(dilation);
}

/* Rows of A and C, as an image of `lines` by `columns` pixels. */
static void emit_matrix_rows(struct builder *builder, struct loop_nest *nest, uint32_t row_bytes,
                             uint32_t lines, uint32_t columns)
{
    if (!lines || !columns)
        return;
    nest->lines = lines;
    nest->columns = columns;
    nest->line_results = columns * nest->pixel_results;
    set_axis(&nest->across, row_bytes, columns, 0, 1, 1);
    set_axis(&nest->down, nest->across.size, lines, 0, 1, 1);
    emit_loop_nest(builder, nest);
    nest->streamed_address += nest->down.size;
    nest->output_address += lines * nest->line_results * get_result_bytes(nest->output);
}

static int start_matmul(struct accelerator_device *device, const void *argument)
{
    const struct accelerator_matmul *job = (const struct accelerator_matmul *)argument;
    struct builder state, *builder = &state;
    struct loop_nest nest;
    uint32_t m = job->m, k = job->k, n = job->n;
    uint32_t a_pitch = job->a_pitch ? job->a_pitch : k, b_pitch = job->b_pitch ? job->b_pitch : k;
    uint32_t c_pitch = job->c_pitch ? job->c_pitch : n;
    begin_program(builder, device);
    require(builder, m && k && n && a_pitch >= k && b_pitch >= k && c_pitch >= n,
            ACCELERATOR_ERROR_ARGUMENT);
    require(builder, k <= ACCELERATOR_MAX_TERMS, ACCELERATOR_ERROR_TOO_LARGE);
    uint32_t row_bytes = multiply_checked(builder, a_pitch, ACCELERATOR_OPERAND_BYTES);
    uint32_t bytes =
        multiply_checked(builder, (uint64_t)(m - 1) * c_pitch + n, get_result_bytes(&job->c));

    nest.streamed = &job->a;
    nest.held = &job->b_transposed;
    nest.output = &job->c;
    nest.images = nest.tap_lines = nest.tap_columns = 1;
    nest.channels = n;
    nest.run_bytes = k * ACCELERATOR_OPERAND_BYTES;
    nest.held_row_step = multiply_checked(builder, b_pitch, ACCELERATOR_OPERAND_BYTES);
    nest.image_results = 0;
    nest.pixel_results = c_pitch;
    nest.output_address = map_output(builder, job->c.data, bytes, c_pitch == n);
    nest.streamed_address =
        map_operand(builder, nest.streamed, (uint64_t)(m - 1) * a_pitch + k, a_pitch == k);
    nest.held_address =
        map_operand(builder, nest.held, (uint64_t)(n - 1) * b_pitch + k, b_pitch == k);
    map_channel_data(builder, &nest, job->b_zero_points);
    if (builder->error)
        return builder->error;

    /* An engine that works on a line of pixels at once gets the rows folded into such lines. */
    uint32_t width = ACCELERATOR_LINE_PIXELS ? get_max_task_width(&nest) : 1;
    emit_matrix_rows(builder, &nest, row_bytes, m / width, width);
    emit_matrix_rows(builder, &nest, row_bytes, 1, m % width);
    return finish_program(builder);
}

uint32_t accelerator_conv_output_size(const struct accelerator_conv *job, int axis)
{
    uint64_t size = axis ? job->width : job->height;
    uint64_t padded = size + job->padding[axis] + job->padding[axis + 2];
    uint64_t span = (uint64_t)(job->kernel[axis] - 1) * default_to_one(job->dilation[axis]);
    if (!size || !job->kernel[axis] || span >= padded || padded > UINT32_MAX)
        return 0;
    return (uint32_t)(padded - span - 1) / default_to_one(job->stride[axis]) + 1;
}

/* Checks that keep the sums and products of `start_conv` from overflowing. */
static void check_axis(struct builder *builder, const struct accelerator_conv *job, int axis,
                       uint32_t unit_bytes)
{
    uint64_t size = axis ? job->width : job->height;
    multiply_checked(builder, size + job->padding[axis] + job->padding[axis + 2], unit_bytes);
    require(builder, (job->stride[axis] | job->dilation[axis]) <= MAX_KERNEL_VALUE,
            ACCELERATOR_ERROR_TOO_LARGE);
}

static void emit_groups(struct builder *builder, struct loop_nest *nest, uint32_t groups)
{
    uint32_t filters = nest->channels / groups;
    if (groups > 1 && filters <= ACCELERATOR_TILE_ROWS) {
        nest->group_channels = filters;
        emit_loop_nest(builder, nest);
        return;
    }
    nest->channels = filters;
    while (groups-- && !builder->error) {
        emit_loop_nest(builder, nest);
        nest->first_channel += filters;
        nest->across.start += nest->run_bytes;
    }
}

static int start_conv(struct accelerator_device *device, const void *argument)
{
    const struct accelerator_conv *job = (const struct accelerator_conv *)argument;
    struct builder state, *builder = &state;
    struct loop_nest nest;
    uint32_t groups = default_to_one(job->groups), filters = job->filters;
    nest.lines = accelerator_conv_output_size(job, 0);
    nest.columns = accelerator_conv_output_size(job, 1);
    begin_program(builder, device);
    require(builder, job->images && job->channels && filters && nest.lines && nest.columns,
            ACCELERATOR_ERROR_ARGUMENT);
    require(builder, job->channels % groups == 0 && filters % groups == 0,
            ACCELERATOR_ERROR_ARGUMENT);
    uint32_t pixel_bytes = multiply_checked(builder, job->channels, ACCELERATOR_OPERAND_BYTES);
    uint32_t line_bytes = multiply_checked(builder, job->width, pixel_bytes);
    uint32_t image = multiply_checked(builder, job->height, line_bytes) / ACCELERATOR_OPERAND_BYTES;
    uint32_t taps = multiply_checked(builder, job->kernel[0], job->kernel[1]);
    uint32_t terms = multiply_checked(builder, taps, job->channels / groups);
    uint32_t line_results = multiply_checked(builder, nest.columns, filters);
    uint32_t image_results = multiply_checked(builder, nest.lines, line_results);
    uint32_t bytes = multiply_checked(builder, (uint64_t)job->images * image_results,
                                      get_result_bytes(&job->output));
    require(builder, terms <= ACCELERATOR_MAX_TERMS, ACCELERATOR_ERROR_TOO_LARGE);
    check_axis(builder, job, 0, line_bytes);
    check_axis(builder, job, 1, pixel_bytes);

    nest.streamed = &job->input;
    nest.held = &job->weights;
    nest.output = &job->output;
    nest.images = job->images;
    nest.channels = filters;
    nest.tap_lines = job->kernel[0];
    /* With a run for each tap, a run is all data or all padding, so no read starts before the
     * input. Floating-point sums have a defined order, in which a contiguous line is one run. */
    bool merges_columns = ACCELERATOR_IS_FLOAT && groups == 1 && job->dilation[1] <= 1;
    nest.tap_columns = merges_columns ? 1 : job->kernel[1];
    nest.run_bytes = pixel_bytes / groups * (merges_columns ? job->kernel[1] : 1);
    nest.held_row_step = terms * ACCELERATOR_OPERAND_BYTES;
    nest.image_results = image_results;
    nest.line_results = line_results;
    nest.pixel_results = filters;
    nest.output_address = map_output(builder, job->output.data, bytes, true);
    nest.streamed_address =
        map_operand(builder, nest.streamed, (uint64_t)job->images * image, true);
    nest.held_address = map_operand(builder, nest.held, (uint64_t)filters * terms, true);
    map_channel_data(builder, &nest, job->weight_zero_points);
    if (builder->error)
        return builder->error;

    set_axis(&nest.down, line_bytes, job->height, job->padding[0], job->stride[0],
             job->dilation[0]);
    set_axis(&nest.across, pixel_bytes, job->width, job->padding[1], job->stride[1],
             job->dilation[1]);
    emit_groups(builder, &nest, groups);
    return finish_program(builder);
}

int accelerator_start_matmul(struct accelerator_device *device,
                             const struct accelerator_matmul *job)
{
    return start_matmul(device, job);
}

int accelerator_start_conv(struct accelerator_device *device, const struct accelerator_conv *job)
{
    return start_conv(device, job);
}

int accelerator_run_matmul(struct accelerator_device *device, const struct accelerator_matmul *job)
{
    return run_job(device, start_matmul, job);
}

int accelerator_run_conv(struct accelerator_device *device, const struct accelerator_conv *job)
{
    return run_job(device, start_conv, job);
}
