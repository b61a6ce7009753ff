/* ---- Images ---- */

#define HEADER_FIELD(image, field) read_word((image) + ACCELERATOR_IMAGE_HEADER_##field)
#define EXTENSION_OFFSET(field) \
    (ACCELERATOR_IMAGE_HEADER_BYTES + ACCELERATOR_IMAGE_EXTENSION_##field)
#define EXTENSION_FIELD(image, field) read_word((image) + EXTENSION_OFFSET(field))
#define ENTRY_FIELD(entry, field) read_word((entry) + ACCELERATOR_IMAGE_ENTRY_##field)
/* The value of the `verified` field once the checksum has been verified. */
#define VERIFIED_MARKER UINT32_C(0x5ac396e1)

/* An image may be unaligned, so it is read byte by byte. */
static uint32_t read_word(const uint8_t *bytes)
{
    return bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

/* CRC-32 as in zlib, four bits at a time. Pass 0 as the first `crc`. */
static uint32_t update_crc(uint32_t crc, const uint8_t *data, size_t bytes)
{
    static const uint32_t table[16] = {0x00000000, 0x1db71064, 0x3b6e20c8, 0x26d930ac,
                                       0x76dc4190, 0x6b6b51f4, 0x4db26158, 0x5005713c,
                                       0xedb88320, 0xf00f9344, 0xd6d6a3e8, 0xcb61b38c,
                                       0x9b64c2b0, 0x86d3d2d4, 0xa00ae278, 0xbdbdf21c};
    crc = ~crc;
    while (bytes--) {
        crc ^= *data++;
        crc = crc >> 4 ^ table[crc & 15];
        crc = crc >> 4 ^ table[crc & 15];
    }
    return ~crc;
}

/* Format 1 has no extension of the header, and so no checksum. */
static bool has_extension(const uint8_t *image)
{
    return HEADER_FIELD(image, VERSION) > 1;
}

static uint32_t get_table_offset(const uint8_t *image)
{
    return has_extension(image) ? EXTENSION_OFFSET(BYTES) : ACCELERATOR_IMAGE_HEADER_BYTES;
}

static uint32_t get_working_offset(const uint8_t *image)
{
    return has_extension(image) ? EXTENSION_FIELD(image, WORKING_AREA)
                                : HEADER_FIELD(image, PROGRAM);
}

/* Checks the header, and that `bytes` covers the read-only part. */
static int check_header(const uint8_t *image, size_t bytes)
{
    if (!image || bytes < EXTENSION_OFFSET(BYTES))
        return ACCELERATOR_ERROR_BAD_IMAGE;
    for (size_t index = 0; index < sizeof ACCELERATOR_IMAGE_MAGIC - 1; index++)
        if (image[ACCELERATOR_IMAGE_HEADER_MAGIC + index] != ACCELERATOR_IMAGE_MAGIC[index])
            return ACCELERATOR_ERROR_BAD_IMAGE;
    uint32_t version = HEADER_FIELD(image, VERSION);
    if (version < 1 || version > ACCELERATOR_IMAGE_VERSION)
        return ACCELERATOR_ERROR_IMAGE_VERSION;
    uint64_t size = HEADER_FIELD(image, SIZE), program = HEADER_FIELD(image, PROGRAM);
    uint64_t working_offset = get_working_offset(image), tensors = HEADER_FIELD(image, TENSORS);
    if (working_offset > bytes || working_offset >= size || program > working_offset ||
        program + ACCELERATOR_INSTRUCTION_BYTES > size)
        return ACCELERATOR_ERROR_BAD_IMAGE;
    /* In format 1 the first name follows the table. This catches a damaged version number. */
    uint64_t table_end = get_table_offset(image) + tensors * ACCELERATOR_IMAGE_ENTRY_BYTES;
    if (table_end > program ||
        (version == 1 && ENTRY_FIELD(image + ACCELERATOR_IMAGE_HEADER_BYTES, NAME) != table_end))
        return ACCELERATOR_ERROR_BAD_IMAGE;
    if (HEADER_FIELD(image, DESIGN_ID) != ACCELERATOR_DESIGN_ID)
        return ACCELERATOR_ERROR_WRONG_DESIGN;
    return ACCELERATOR_OK;
}

static bool has_valid_checksum(const uint8_t *image)
{
    uint32_t table = get_table_offset(image);
    uint32_t crc = update_crc(0, image, EXTENSION_OFFSET(CHECKSUM));
    crc = update_crc(crc, image + table, get_working_offset(image) - table);
    return crc == EXTENSION_FIELD(image, CHECKSUM);
}

/* Sets `working_bytes`, and leaves the model unloaded. */
static int reset_model(struct accelerator_model *model, const uint8_t *image, size_t bytes)
{
    int error = check_header(image, bytes);
    model->image = NULL;
    model->working_area = NULL;
    model->working_bytes = error ? 0 : HEADER_FIELD(image, SIZE) - get_working_offset(image);
    return error;
}

/* A writable image, whose working area is used where it lies. */
static int bind_in_place(struct accelerator_model *model, void *image, size_t bytes)
{
    uint8_t *start = (uint8_t *)image;
    int error = reset_model(model, start, bytes);
    if (error)
        return error;
    if (HEADER_FIELD(start, SIZE) > bytes)
        return ACCELERATOR_ERROR_BAD_IMAGE;
    model->image = start;
    model->working_area = start + get_working_offset(start);
    return ACCELERATOR_OK;
}

/* Computes the checksum of a writable image once, and marks the image as verified. */
static int verify_in_place(uint8_t *image)
{
    if (!has_extension(image) || EXTENSION_FIELD(image, VERIFIED) == VERIFIED_MARKER)
        return ACCELERATOR_OK;
    if (!has_valid_checksum(image))
        return ACCELERATOR_ERROR_BAD_IMAGE;
    for (int index = 0; index < 4; index++)
        image[EXTENSION_OFFSET(VERIFIED) + index] = (uint8_t)(VERIFIED_MARKER >> 8 * index);
    return ACCELERATOR_OK;
}

int accelerator_load_model(struct accelerator_model *model, const void *image, size_t image_bytes,
                           void *working_area, size_t working_bytes)
{
    const uint8_t *start = (const uint8_t *)image;
    int error = reset_model(model, start, image_bytes);
    if (error)
        return error;
    if (!working_area || working_bytes < model->working_bytes)
        return ACCELERATOR_ERROR_NO_ROOM;
    uint32_t working_offset = get_working_offset(start);
    const uint8_t *stored = start + working_offset;
    bool is_whole_file = image_bytes >= HEADER_FIELD(start, SIZE);
    bool is_read_only_part =
        image_bytes == working_offset && HEADER_FIELD(start, PROGRAM) < working_offset;
    if (!is_whole_file && !is_read_only_part)
        return ACCELERATOR_ERROR_BAD_IMAGE;
    if (has_extension(start) && (!has_valid_checksum(start) ||
                                 (is_whole_file && update_crc(0, stored, model->working_bytes) !=
                                                       EXTENSION_FIELD(start, WORKING_CHECKSUM))))
        return ACCELERATOR_ERROR_BAD_IMAGE;
    /* Volatile, so that the compiler does not call the C library's memcpy or memset. */
    volatile uint8_t *destination = (uint8_t *)working_area;
    for (size_t index = 0; index < model->working_bytes; index++)
        destination[index] = is_whole_file ? stored[index] : 0;
    model->image = image;
    model->working_area = working_area;
    return ACCELERATOR_OK;
}

static int start_model(struct accelerator_device *device, const void *job)
{
    const struct accelerator_model *model = (const struct accelerator_model *)job;
    const uint8_t *image = (const uint8_t *)model->image;
    int error = image ? check_idle(device) : ACCELERATOR_ERROR_ARGUMENT;
    if (error)
        return error;
    uint32_t program_offset = HEADER_FIELD(image, PROGRAM);
    uint32_t constant_bytes = get_working_offset(image) - program_offset;
    uint64_t working_area = get_bus_address(device, model->working_area), program = working_area;
    if (!is_addressable(working_area, model->working_bytes))
        return ACCELERATOR_ERROR_OUT_OF_REACH;
    /* With no constants, the working area starts with the instructions. */
    if (constant_bytes) {
        program = get_bus_address(device, image + program_offset);
        if (!is_addressable(program, constant_bytes))
            return ACCELERATOR_ERROR_OUT_OF_REACH;
        clean_cache(device, image + program_offset, constant_bytes);
    }
    write_address(device, ACCELERATOR_REGISTER_WORKING_LOW, working_area);
    start_program(device, program, model->working_area, model->working_bytes);
    return ACCELERATOR_OK;
}

int accelerator_start_model(struct accelerator_device *device,
                            const struct accelerator_model *model)
{
    return start_model(device, model);
}

int accelerator_run_model(struct accelerator_device *device, const struct accelerator_model *model)
{
    return run_job(device, start_model, model);
}

int accelerator_start_image(struct accelerator_device *device, void *image, size_t bytes)
{
    struct accelerator_model model;
    int error = bind_in_place(&model, image, bytes);
    if (error || (error = verify_in_place((uint8_t *)image)))
        return error;
    return start_model(device, &model);
}

int accelerator_run_image(struct accelerator_device *device, void *image, size_t bytes)
{
    struct accelerator_model model;
    int error = bind_in_place(&model, image, bytes);
    if (error || (error = verify_in_place((uint8_t *)image)))
        return error;
    return run_job(device, start_model, &model);
}

/* Whether every element lies in a working area of `size` bytes, with the first at `offset`. */
static bool is_tensor_in_bounds(const struct accelerator_tensor *tensor, uint32_t offset,
                                size_t size)
{
    uint64_t end = (uint64_t)offset + tensor->element_bytes, bytes = tensor->element_bytes;
    if (tensor->rank > ACCELERATOR_IMAGE_MAX_RANK)
        return false;
    for (uint32_t axis = 0; axis < tensor->rank && end <= size && bytes <= size; axis++) {
        end += (uint64_t)(tensor->shape[axis] - 1) * tensor->strides[axis];
        bytes *= tensor->shape[axis];
    }
    return end <= size && bytes && bytes <= size;
}

static bool is_name_in_bounds(const uint8_t *image, uint32_t offset)
{
    uint32_t end = HEADER_FIELD(image, PROGRAM);
    while (offset < end && image[offset])
        offset++;
    return offset < end;
}

int accelerator_get_model_tensor(const struct accelerator_model *model, uint32_t index,
                                 struct accelerator_tensor *tensor)
{
    const uint8_t *image = (const uint8_t *)model->image;
    if (!image)
        return ACCELERATOR_ERROR_ARGUMENT;
    if (index >= HEADER_FIELD(image, TENSORS))
        return ACCELERATOR_ERROR_NO_TENSOR;
    const uint8_t *entry = image + get_table_offset(image) + index * ACCELERATOR_IMAGE_ENTRY_BYTES;
    uint32_t name = ENTRY_FIELD(entry, NAME);
    uint32_t offset = ENTRY_FIELD(entry, OFFSET) - get_working_offset(image);
    union {
        uint32_t bits;
        float value;
    } scale = {ENTRY_FIELD(entry, SCALE)};
    tensor->is_output = ENTRY_FIELD(entry, ROLE) == ACCELERATOR_ROLE_OUTPUT;
    tensor->encoding = ENTRY_FIELD(entry, ENCODING);
    tensor->is_signed = tensor->encoding != ACCELERATOR_ENCODING_UNSIGNED;
    tensor->element_bytes = ENTRY_FIELD(entry, ELEMENT_BYTES);
    tensor->scale = scale.value;
    tensor->zero_point = (int32_t)ENTRY_FIELD(entry, ZERO_POINT);
    tensor->rank = ENTRY_FIELD(entry, RANK);
    for (int axis = 0; axis < ACCELERATOR_IMAGE_MAX_RANK; axis++) {
        tensor->shape[axis] = ENTRY_FIELD(entry + 4 * axis, SHAPE);
        tensor->strides[axis] = ENTRY_FIELD(entry + 4 * axis, STRIDES);
    }
    if (!is_name_in_bounds(image, name) ||
        !is_tensor_in_bounds(tensor, offset, model->working_bytes))
        return ACCELERATOR_ERROR_BAD_IMAGE;
    tensor->name = (const char *)image + name;
    tensor->data = (uint8_t *)model->working_area + offset;
    return ACCELERATOR_OK;
}

static bool are_names_equal(const char *left, const char *right)
{
    while (*left && *left == *right)
        left++, right++;
    return *left == *right;
}

/* Copies the axes from `axis` on. Returns the end of the part of `values` that it used. */
static uint8_t *copy_axes(const struct accelerator_tensor *tensor, uint32_t axis, uint8_t *element,
                          uint8_t *values)
{
    if (axis < tensor->rank) {
        for (uint32_t index = 0; index < tensor->shape[axis]; index++)
            values = copy_axes(tensor, axis + 1, element + index * tensor->strides[axis], values);
        return values;
    }
    const uint8_t *source = tensor->is_output ? element : values;
    uint8_t *destination = tensor->is_output ? values : element;
    for (uint32_t index = 0; index < tensor->element_bytes; index++)
        destination[index] = source[index];
    return values + tensor->element_bytes;
}

/* An input that is stored in several layouts has an entry for each, and all are written. */
static int copy_tensor(const struct accelerator_model *model, const char *name, bool is_output,
                       uint8_t *values, size_t value_bytes)
{
    struct accelerator_tensor tensor;
    bool found = false;
    uint32_t index = 0;
    int error;
    if (!name || !values)
        return ACCELERATOR_ERROR_ARGUMENT;
    while (!(error = accelerator_get_model_tensor(model, index++, &tensor))) {
        if (tensor.is_output != is_output || !are_names_equal(tensor.name, name))
            continue;
        size_t size = tensor.element_bytes;
        for (uint32_t axis = 0; axis < tensor.rank; axis++)
            size *= tensor.shape[axis];
        if (size != value_bytes)
            return ACCELERATOR_ERROR_ARGUMENT;
        copy_axes(&tensor, 0, (uint8_t *)tensor.data, values);
        found = true;
    }
    return found && error == ACCELERATOR_ERROR_NO_TENSOR ? ACCELERATOR_OK : error;
}

int accelerator_write_model_input(const struct accelerator_model *model, const char *name,
                                  const void *values, size_t value_bytes)
{
    return copy_tensor(model, name, false, (uint8_t *)(uintptr_t)values, value_bytes);
}

int accelerator_read_model_output(const struct accelerator_model *model, const char *name,
                                  void *values, size_t value_bytes)
{
    return copy_tensor(model, name, true, (uint8_t *)values, value_bytes);
}

int accelerator_image_tensor(void *image, size_t bytes, uint32_t index,
                             struct accelerator_tensor *tensor)
{
    struct accelerator_model model;
    int error = bind_in_place(&model, image, bytes);
    return error ? error : accelerator_get_model_tensor(&model, index, tensor);
}

int accelerator_image_write(void *image, size_t bytes, const char *name, const void *values,
                            size_t value_bytes)
{
    struct accelerator_model model;
    int error = bind_in_place(&model, image, bytes);
    return error ? error : accelerator_write_model_input(&model, name, values, value_bytes);
}

int accelerator_image_read(void *image, size_t bytes, const char *name, void *values,
                           size_t value_bytes)
{
    struct accelerator_model model;
    int error = bind_in_place(&model, image, bytes);
    return error ? error : accelerator_read_model_output(&model, name, values, value_bytes);
}
