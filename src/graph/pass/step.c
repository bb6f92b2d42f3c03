/* How a rule reads its layer. */
#include "graph/pass/pass.h"

enum { MASK_BITS = 64 };

const struct im_tensor im_absent_tensor = {.name = "", .shape.rank = IM_UNKNOWN};

bool im_step_has_input(const struct im_step *step, size_t index) {
    return im_layer_input(step->layer, index) != NULL;
}

const struct im_tensor *im_step_input(const struct im_step *step, size_t index) {
    return im_step_has_input(step, index) ? step->layer->inputs[index] : &im_absent_tensor;
}

int64_t im_step_input_dim(const struct im_step *step, size_t index, int64_t axis) {
    return im_shape_dim(&im_step_input(step, index)->shape, axis);
}

bool im_step_check_rank(const struct im_step *step, size_t index, int rank) {
    const struct im_tensor *input = im_step_input(step, index);

    return rank < 0 || input->shape.rank < 0 || input->shape.rank == rank ||
           im_fail(step->err, IM_ERR_FILE, "'%s' must have %d dimensions, not %d", input->name,
                   rank, input->shape.rank);
}

struct im_tensor *im_step_output(const struct im_step *step, size_t index) {
    struct im_tensor *output = im_layer_output(step->layer, index);

    return output && !output->stored ? output : NULL;
}

void im_step_set_output(const struct im_step *step, size_t index, enum im_dtype type,
                        struct im_shape shape) {
    struct im_tensor *output = index == 0 ? step->out : im_step_output(step, index);

    if (output) {
        output->type = type;
        output->shape = shape;
    }
}

void im_step_shape_outputs(const struct im_step *step, struct im_shape shape) {
    for (size_t i = 0; i < step->layer->output_count; i++) {
        if (im_step_output(step, i))
            step->layer->outputs[i]->shape = shape;
    }
}

/* At most one of the three is set. */
struct argument {
    const struct im_tensor *tensor;
    const struct im_attribute *attribute;
    const int64_t *fallback;
};

static struct argument find_argument(const struct im_step *step,
                                     const struct im_argument_source *source) {
    struct argument found = {0};

    if (!source)
        return found;
    if (source->is_input)
        found.tensor = im_layer_input(step->layer, source->input);
    else if (source->name && step->dialect->named_input)
        found.tensor = step->dialect->named_input(step->layer, source->name);
    if (!found.tensor && source->name)
        found.attribute = im_layer_attribute(step->layer, source->name);
    if (!found.tensor && !found.attribute && source->has_default)
        found.fallback = &source->fallback;
    return found;
}

bool im_step_has(const struct im_step *step, const struct im_argument_source *source) {
    struct argument found = find_argument(step, source);

    return found.tensor || found.attribute || found.fallback;
}

const struct im_tensor *im_step_tensor(const struct im_step *step,
                                       const struct im_argument_source *source) {
    const struct im_tensor *tensor = find_argument(step, source).tensor;

    return tensor ? tensor : &im_absent_tensor;
}

struct im_list im_step_list(const struct im_step *step, const struct im_argument_source *source) {
    struct argument found = find_argument(step, source);

    if (found.fallback)
        return IM_LIST(*found.fallback);
    return found.tensor ? im_list_from_tensor(found.tensor)
                        : im_list_from_attribute(found.attribute);
}

int64_t im_step_item_or(const struct im_step *step, const struct im_argument_source *source,
                        int64_t absent) {
    struct im_list list = im_step_list(step, source);

    return im_list_item(&list, 0, absent);
}

int64_t im_step_item(const struct im_step *step, const struct im_argument_source *source) {
    return im_step_item_or(step, source, IM_UNKNOWN_ITEM);
}

struct im_value im_step_value(const struct im_step *step, const struct im_argument_source *source) {
    struct argument found = find_argument(step, source);

    if (found.tensor)
        return im_value_at(found.tensor, 0);
    if (found.attribute && found.attribute->kind == IM_ATTRIBUTE_REAL && found.attribute->count > 0)
        return im_value_real(found.attribute->reals[0]);

    int64_t item = im_step_item(step, source);
    return item == IM_UNKNOWN_ITEM ? (struct im_value){0} : im_value_integer(item);
}

bool im_step_mask(const struct im_step *step, const struct im_argument_source *source,
                  uint64_t *mask) {
    const struct im_attribute *attribute = find_argument(step, source).attribute;
    struct im_list flags = im_step_list(step, source);

    *mask = 0;
    if (attribute && !attribute->is_list && flags.count == 1) {
        *mask = (uint64_t)flags.items[0];
        return true;
    }
    for (int i = 0; i < MIN(flags.count, MASK_BITS); i++)
        *mask |= (uint64_t)(flags.items[i] != 0) << i;
    return im_list_known(&flags);
}

struct im_list im_step_attribute(const struct im_step *step, const char *name) {
    return im_list_from_attribute(im_layer_attribute(step->layer, name));
}

int64_t im_step_size(const struct im_step *step, const char *name) {
    int64_t size = im_layer_integer(step->layer, name, IM_UNKNOWN);

    return MAX(size, IM_UNKNOWN);
}

bool im_step_axis(const struct im_step *step, int rank, int64_t absent, int *index) {
    return im_shape_axis(rank, im_layer_integer(step->layer, "axis", absent), index, step->err);
}

bool im_step_says(const struct im_step *step, const char *name, const char *word) {
    return g_ascii_strcasecmp(im_layer_text(step->layer, name, ""), word) == 0;
}

struct im_operation *im_step_operation(const struct im_step *step, enum im_operation_kind kind) {
    struct im_operation *operation = im_operation_new(step->graph, step->layer, kind);

    operation->variant = step->op->variant;
    return operation;
}

static int index_of(int rank, int64_t axis) {
    return rank < 0 || axis >= rank || axis < -rank ? IM_UNKNOWN
                                                    : (int)(axis < 0 ? axis + rank : axis);
}

struct im_shape im_shape_with(struct im_shape shape, int64_t axis, int64_t dim) {
    int index = index_of(shape.rank, axis);

    if (index < 0)
        return im_shape_of_rank(IM_UNKNOWN);
    shape.dims[index] = MAX(dim, IM_UNKNOWN);
    return shape;
}

struct im_shape im_shape_inserting(struct im_shape shape, int64_t axis, int64_t dim) {
    int index = index_of(shape.rank + 1, axis);

    if (index < 0 || shape.rank == IM_MAX_RANK)
        return im_shape_of_rank(IM_UNKNOWN);
    for (int i = shape.rank++; i > index; i--)
        shape.dims[i] = shape.dims[i - 1];
    return im_shape_with(shape, index, dim);
}

struct im_shape im_shape_without(struct im_shape shape, int64_t axis) {
    int index = index_of(shape.rank, axis);

    if (index < 0)
        return im_shape_of_rank(IM_UNKNOWN);
    shape.rank--;
    for (int i = index; i < shape.rank; i++)
        shape.dims[i] = shape.dims[i + 1];
    return shape;
}
