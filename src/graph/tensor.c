/* The parts of builder.h that concern one tensor. */
#include "graph/builder.h"
#include "util/real.h"

/* Low enough that a size in bits fits in 63. */
static const int64_t MAX_ELEMENTS = INT64_C(1) << 56;

bool im_tensor_add_dimension(struct im_tensor *tensor, int64_t dim, struct im_error *err) {
    struct im_shape *shape = &tensor->shape;

    if (shape->rank == IM_MAX_RANK)
        return im_fail(err, IM_ERR_FILE, "tensor '%s' has more than the limit of %d dimensions",
                       tensor->name, IM_MAX_RANK);
    shape->rank = MAX(shape->rank, 0);
    shape->dims[shape->rank++] = dim < 0 ? IM_UNKNOWN : dim;
    return true;
}

bool im_tensor_check_size(const struct im_tensor *tensor, struct im_error *err) {
    int64_t elements = 1;

    for (int i = 0; i < tensor->shape.rank; i++) {
        if (__builtin_mul_overflow(elements, MAX(tensor->shape.dims[i], 1), &elements) ||
            elements >= MAX_ELEMENTS) {
            IM_AUTO_BUF shape = {0};

            im_shape_print(&tensor->shape, &shape);
            return im_fail(err, IM_ERR_FILE,
                           "tensor '%s' is too large: its dimensions %s overflow the limit of "
                           "2^56 elements",
                           tensor->name, im_buf_text(&shape));
        }
    }
    return true;
}

static int64_t decode_integer(enum im_dtype type, uint64_t bits) {
    uint64_t sign = im_dtype_is_signed(type) ? UINT64_C(1) << (im_dtype_bits(type) - 1) : 0;

    return type == IM_DTYPE_BOOL ? bits != 0 : (int64_t)((bits ^ sign) - sign);
}

void im_tensor_load_values(struct im_tensor *tensor, struct im_arena *arena, const uint8_t *bytes,
                           size_t size) {
    enum im_dtype type = tensor->type;
    size_t count = (size_t)im_shape_elements(&tensor->shape);
    size_t width = im_dtype_bits(type) / 8;

    if (count > IM_MAX_VALUES || width == 0 || size != count * width)
        return;
    if (im_dtype_is_float(type) && width > 1) {
        double *reals = im_arena_array(arena, count, sizeof *reals);

        for (size_t i = 0; i < count; i++)
            reals[i] = im_real_decode(type, im_read_le(bytes + i * width, width));
        tensor->reals = reals;
    } else if (im_dtype_is_integer(type) || type == IM_DTYPE_BOOL) {
        int64_t *integers = im_arena_array(arena, count, sizeof *integers);

        for (size_t i = 0; i < count; i++)
            integers[i] = decode_integer(type, im_read_le(bytes + i * width, width));
        tensor->integers = integers;
    }
}
