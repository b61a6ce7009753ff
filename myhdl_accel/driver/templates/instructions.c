/* ---- From loops to instructions ---- */

#define VECTOR_BYTES (ACCELERATOR_VECTOR * ACCELERATOR_OPERAND_BYTES)
#define SET(field, value) set_field(builder, ACCELERATOR_FIELD_##field, value)
/* With 32 address bits, sums wrap around, so an offset reaches every address. */
#define SET_ADDRESS(field, offset) \
    SET(field##_ADDRESS, ACCELERATOR_ADDRESS_BITS == 32 ? (int32_t)(offset) : (offset))

/* A program being written to the workspace. Only its first error is kept. */
struct builder {
    struct accelerator_device *device;
    uint64_t address;
    uint32_t instructions;
    /* The output, and whether every one of its bytes is a result. */
    void *output;
    uint32_t output_bytes;
    bool is_output_dense, output_overlaps_input;
    uint32_t *words;
    int error;
};

/* One direction of the streamed operand, in bytes. Offsets outside `size` are padding. */
struct axis {
    int64_t size, start, step, tap_step;
};

/* A job's loops. Addresses are offsets from the workspace. */
struct loop_nest {
    const struct accelerator_operand *held, *streamed;
    const struct accelerator_output *output;
    bool zero_per_row;
    uint32_t images, lines, columns, tap_lines, tap_columns, run_bytes;
    uint32_t first_channel, channels;
    /* If not 0, each group of this many channels reads the next `run_bytes` of a pixel. */
    uint32_t group_channels;
    int64_t held_address, held_row_step, zeros_address, records_address, streamed_address;
    struct axis down, across;
    /* Steps in results. */
    int64_t output_address, image_results, line_results, pixel_results;
};

/* The block of results that stays in one ring until its sums are complete. */
struct task_shape {
    uint32_t lines, columns, outputs;
};

static uint32_t ceil_div(uint32_t value, uint32_t divisor)
{
    return value / divisor + (value % divisor != 0);
}

static uint32_t min_u32(uint32_t left, uint32_t right)
{
    return left < right ? left : right;
}

static uint32_t default_to_one(uint32_t value)
{
    return value ? value : 1;
}

static uint32_t get_result_bytes(const struct accelerator_output *output)
{
    return output->type == ACCELERATOR_SUMS ? sizeof(accelerator_sum) : ACCELERATOR_OPERAND_BYTES;
}

static void require(struct builder *builder, bool condition, int error)
{
    if (!condition && !builder->error)
        builder->error = error;
}

static inline void set_field(struct builder *builder, int word, int bit, int bits, bool is_signed,
                             int64_t value)
{
    uint32_t mask = UINT32_MAX >> (32 - bits), bias = is_signed ? mask / 2 + 1 : 0;
    require(builder, (uint64_t)(value + bias) <= mask, ACCELERATOR_ERROR_TOO_LARGE);
    builder->words[word] = (builder->words[word] & ~(mask << bit)) | ((uint32_t)value & mask)
                                                                         << bit;
}

/* The pixels that fit a ring with `outputs` channels, and leave space to prefetch slices. */
static uint32_t get_max_task_pixels(uint32_t outputs)
{
    uint32_t words = ceil_div(outputs, ACCELERATOR_TILE_ROWS) * ACCELERATOR_PARTS;
    uint32_t groups = min_u32(ACCELERATOR_RING_WORDS / words, ACCELERATOR_STREAMED_WORDS / 4);
    return min_u32(groups * ACCELERATOR_STREAMED_ROWS, ACCELERATOR_MAX_TASK_SIDE);
}

/* A task with as many outputs as pixels loads the fewest operands per multiply-add. */
static uint32_t choose_task_outputs(const struct loop_nest *nest)
{
    if (nest->group_channels)
        return nest->group_channels;
    uint32_t outputs = ACCELERATOR_TILE_ROWS;
    uint32_t limit = min_u32(ACCELERATOR_MAX_TASK_OUTPUTS, ACCELERATOR_HELD_WORDS / 4);
    while (2 * outputs <= limit && 2 * outputs <= get_max_task_pixels(2 * outputs))
        outputs *= 2;
    return min_u32(outputs, nest->channels);
}

/* The size of the fewest equal blocks of at most `limit` that cover `total`. */
static uint32_t choose_block_size(uint32_t total, uint32_t limit)
{
    return ceil_div(total, ceil_div(total, limit));
}

static uint32_t count_pixel_groups(uint32_t lines, uint32_t columns)
{
    return ceil_div(lines * columns, ACCELERATOR_STREAMED_ROWS);
}

static void set_tiling_fields(struct builder *builder, const struct loop_nest *nest,
                              const struct task_shape *task)
{
    uint32_t outputs = task->outputs, output_blocks = ceil_div(nest->channels, outputs);
    uint32_t last_outputs = (nest->channels - 1) % outputs + 1;
    uint32_t last_lines = (nest->lines - 1) % task->lines + 1;
    uint32_t groups = count_pixel_groups(task->lines, task->columns);
    uint32_t last_groups = count_pixel_groups(last_lines, task->columns);
    uint32_t run_slices = ceil_div(nest->run_bytes, VECTOR_BYTES);
    uint32_t slices = run_slices * nest->tap_lines * nest->tap_columns;
    uint32_t held_slots = ACCELERATOR_HELD_WORDS / outputs;
    uint32_t streamed_slots = ACCELERATOR_STREAMED_WORDS / groups;
    /* The next chunk must fit while this one is in use. */
    uint32_t max_chunk_slices = default_to_one(min_u32(held_slots, streamed_slots) / 4);

    SET(OUTPUT_BLOCKS, output_blocks);
    SET(LINE_BLOCKS, ceil_div(nest->lines, task->lines));
    SET(TASK_SLICES, slices);
    SET(CHUNK_BYTES, min_u32(min_u32(ACCELERATOR_MAX_CHUNK_SLICES, run_slices), max_chunk_slices) *
                         VECTOR_BYTES);
    SET(KEEP_HELD, (uint64_t)slices * output_blocks <= held_slots);
    SET(KEEP_STREAMED, !nest->group_channels && slices <= streamed_slots);
    SET(OUTPUTS, outputs);
    SET(LAST_OUTPUTS, last_outputs);
    SET(TILES, ceil_div(outputs, ACCELERATOR_TILE_ROWS));
    SET(LAST_TILES, ceil_div(last_outputs, ACCELERATOR_TILE_ROWS));
    SET(TILE_WORDS, ACCELERATOR_TILE_ROWS);
    SET(FINAL_TILE_WORDS, (outputs - 1) % ACCELERATOR_TILE_ROWS + 1);
    SET(LAST_FINAL_TILE_WORDS, (last_outputs - 1) % ACCELERATOR_TILE_ROWS + 1);
    SET(HELD_WORDS, outputs);
    SET(STREAMED_WORDS, groups);
    SET(LAST_STREAMED_WORDS, last_groups);
    SET(RING_TILE_WORDS, groups * ACCELERATOR_PARTS);
    SET(LAST_RING_TILE_WORDS, last_groups * ACCELERATOR_PARTS);
    SET(INPUT_LINES, task->lines);
    SET(OUTPUT_LINES, task->lines);
    SET(LAST_INPUT_LINES, last_lines);
    SET(LAST_OUTPUT_LINES, last_lines);
    SET(INPUT_COLUMNS, task->columns);
    SET(OUTPUT_COLUMNS, task->columns);
}

static void set_operand_fields(struct builder *builder, const struct loop_nest *nest,
                               const struct task_shape *task, uint32_t first_column)
{
    SET(BATCHES, nest->images);
    SET(TAP_LINES, nest->tap_lines);
    SET(TAP_COLUMNS, nest->tap_columns);
    SET(RUN_BYTES, nest->run_bytes);
    SET(WINDOW_CHANNELS, min_u32(ACCELERATOR_VECTOR, nest->run_bytes / ACCELERATOR_OPERAND_BYTES));

#if !ACCELERATOR_IS_FLOAT
    SET(HELD_SIGNED, !nest->held->is_unsigned);
    SET(HELD_ZERO, (accelerator_unsigned)nest->held->zero_point);
    SET(HELD_ZERO_PER_ROW, nest->zero_per_row);
    SET(STREAMED_SIGNED, !nest->streamed->is_unsigned);
    SET(STREAMED_ZERO, (accelerator_unsigned)nest->streamed->zero_point);
#endif

    SET_ADDRESS(ZEROS, nest->zeros_address + nest->first_channel * ACCELERATOR_OPERAND_BYTES);
    SET_ADDRESS(HELD, nest->held_address + nest->first_channel * nest->held_row_step);
    SET(HELD_BLOCK_STEP, task->outputs * nest->held_row_step);
    SET(HELD_ROW_STEP, nest->held_row_step);
    SET(HELD_RUN_STEP, nest->run_bytes);

    SET_ADDRESS(STREAMED, nest->streamed_address);
    SET(STREAMED_BATCH_STEP, nest->down.size);
    SET(IMAGE_BYTES, nest->down.size);
    SET(LINE_START, nest->down.start);
    SET(LINE_BLOCK_STEP, task->lines * nest->down.step);
    SET(LINE_TAP_STEP, nest->down.tap_step);
    SET(LINE_STEP, nest->down.step);
    SET(LINE_BYTES, nest->across.size);
    SET(COLUMN_START, nest->across.start + first_column * nest->across.step);
    SET(COLUMN_BLOCK_STEP, task->columns * nest->across.step);
    SET(COLUMN_GROUP_STEP, nest->group_channels ? nest->run_bytes : 0);
    SET(COLUMN_TAP_STEP, nest->across.tap_step);
    SET(COLUMN_STEP, nest->across.step);
}

static void set_output_fields(struct builder *builder, const struct loop_nest *nest,
                              const struct task_shape *task, uint32_t first_column)
{
    const struct accelerator_output *output = nest->output;
    int64_t first_result = first_column * nest->pixel_results + nest->first_channel;
    SET_ADDRESS(OUTPUT, nest->output_address + first_result * get_result_bytes(output));
    SET(OUTPUT_BATCH_STEP, nest->image_results);
    SET(OUTPUT_LINE_BLOCK_STEP, task->lines * nest->line_results);
    SET(OUTPUT_LINE_STEP, nest->line_results);
    SET(OUTPUT_COLUMN_BLOCK_STEP, task->columns * nest->pixel_results);
    SET(OUTPUT_COLUMN_STEP, nest->pixel_results);
    if (!output->channels)
        return;

    bool narrow = get_result_bytes(output) < sizeof(accelerator_sum);
    SET(VECTOR, 1);
    SET_ADDRESS(RECORDS, nest->records_address + nest->first_channel * ACCELERATOR_RECORD_BYTES);
    SET(NARROW_OUTPUT, narrow);
#if ACCELERATOR_IS_FLOAT
    SET(CLAMP_LOW, output->relu);
#else
    const int32_t half = INT32_C(1) << (8 * ACCELERATOR_OPERAND_BYTES - 1);
    int32_t low = output->type == ACCELERATOR_UNSIGNED ? 0 : -half;
    SET(OUTPUT_ZERO, output->zero_point);
    SET(CLAMP_LOW, narrow || output->relu);
    SET(LOW, output->relu ? output->zero_point : low);
    SET(CLAMP_HIGH, narrow);
    SET(HIGH, low + 2 * half - 1);
#endif
}

/* One instruction, for `blocks` tasks side by side. */
static void emit_instruction(struct builder *builder, const struct loop_nest *nest, uint32_t first,
                             uint32_t width, uint32_t blocks)
{
    static const struct accelerator_instruction blank = {ACCELERATOR_BLANK_INSTRUCTION};
    struct accelerator_device *device = builder->device;
    struct task_shape task;
    require(builder, builder->instructions < device->workspace_instructions,
            ACCELERATOR_ERROR_NO_ROOM);
    if (builder->error)
        return;
    builder->words = device->workspace[builder->instructions++].words;
    for (int word = 0; word < ACCELERATOR_INSTRUCTION_BYTES / 4; word++)
        builder->words[word] = blank.words[word];

    task.outputs = choose_task_outputs(nest);
    task.columns = width;
    task.lines = choose_block_size(nest->lines, get_max_task_pixels(task.outputs) / width);
    SET(DESIGN_ID, ACCELERATOR_DESIGN_ID);
    SET(OPCODE, ACCELERATOR_OPCODE_MULTIPLY);
    SET(COLUMN_BLOCKS, blocks);
    set_tiling_fields(builder, nest, &task);
    set_operand_fields(builder, nest, &task, first);
    set_output_fields(builder, nest, &task, first);
}

static uint32_t get_max_task_width(const struct loop_nest *nest)
{
    uint32_t pixels = get_max_task_pixels(choose_task_outputs(nest));
    return ACCELERATOR_LINE_PIXELS ? min_u32(pixels, ACCELERATOR_LINE_PIXELS) : pixels;
}

/* An instruction's tasks are equally wide, so the remaining columns get a second instruction. */
static void emit_loop_nest(struct builder *builder, const struct loop_nest *nest)
{
    uint32_t width = choose_block_size(nest->columns, get_max_task_width(nest));
    uint32_t remainder = nest->columns % width;
    emit_instruction(builder, nest, 0, width, nest->columns / width);
    if (remainder)
        emit_instruction(builder, nest, nest->columns - remainder, remainder, 1);
}
