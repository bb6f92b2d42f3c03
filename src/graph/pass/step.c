/* How a rule reads its layer. */
#include <string.h>

#include "graph/pass/pass.h"

enum { MAX_NAME_BYTES = 32, MASK_BITS = 64 };

static const struct im_tensor absent = {.name = "", .shape.rank = IM_UNKNOWN};

/* At most one of the three is set. */
struct argument {
    const struct im_tensor *tensor;
    const struct im_attribute *attribute;
    const char *fallback;
};

const struct im_tensor *im_step_input(const struct im_step *step, size_t index) {
    return im_layer_input(step->layer, index) ? step->layer->inputs[index] : &absent;
}

struct im_tensor *im_step_output(const struct im_step *step, size_t index) {
    struct im_tensor *output = im_layer_output(step->layer, index);

    return output && !output->stored ? output : NULL;
}

void im_step_shape_outputs(const struct im_step *step, struct im_shape shape) {
    for (size_t i = 0; i < step->layer->output_count; i++) {
        if (im_step_output(step, i))
            step->layer->outputs[i]->shape = shape;
    }
}

static struct argument find_argument(const struct im_step *step, int position) {
    const char *word = step->op->arguments ? step->op->arguments : "";
    struct argument found = {0};
    char name[MAX_NAME_BYTES];

    for (; position > 0; position--) {
        word += strcspn(word, " ");
        word += *word == ' ';
    }
    word += *word == '+' || *word == '*';

    size_t length = strcspn(word, " =");
    g_strlcpy(name, word, MIN(length + 1, sizeof name));
    if (g_ascii_isdigit(*name))
        found.tensor = im_layer_input(step->layer, g_ascii_strtoull(name, NULL, 10));
    else if (*name && step->dialect->named_input)
        found.tensor = step->dialect->named_input(step->layer, name);
    if (*name && !g_ascii_isdigit(*name) && !found.tensor)
        found.attribute = im_layer_attribute(step->layer, name);
    if (!found.tensor && !found.attribute && word[length] == '=')
        found.fallback = word + length + 1;
    return found;
}

const struct im_tensor *im_step_tensor(const struct im_step *step, int argument) {
    const struct im_tensor *tensor = find_argument(step, argument).tensor;

    return tensor ? tensor : &absent;
}

bool im_step_has(const struct im_step *step, int argument) {
    struct argument found = find_argument(step, argument);

    return found.tensor || found.attribute || found.fallback;
}

struct im_list im_step_list(const struct im_step *step, int argument) {
    struct argument found = find_argument(step, argument);

    if (found.fallback)
        return (struct im_list){1, {g_ascii_strtoll(found.fallback, NULL, 10)}};
    return found.tensor ? im_list_from_tensor(found.tensor)
                        : im_list_from_attribute(found.attribute);
}

int64_t im_step_item(const struct im_step *step, int argument) {
    struct im_list list = im_step_list(step, argument);

    return im_list_item(&list, 0, IM_UNKNOWN_ITEM);
}

struct im_value im_step_value(const struct im_step *step, int argument) {
    struct argument found = find_argument(step, argument);

    if (found.tensor)
        return im_value_at(found.tensor, 0);
    if (found.attribute && found.attribute->kind == IM_ATTRIBUTE_REAL && found.attribute->count > 0)
        return im_value_real(found.attribute->reals[0]);

    int64_t item = im_step_item(step, argument);
    return item == IM_UNKNOWN_ITEM ? (struct im_value){0} : im_value_integer(item);
}

bool im_step_mask(const struct im_step *step, int argument, uint64_t *mask) {
    const struct im_attribute *attribute = find_argument(step, argument).attribute;
    struct im_list flags = im_step_list(step, argument);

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

bool im_step_says(const struct im_step *step, const char *name, const char *word) {
    return g_ascii_strcasecmp(im_layer_text(step->layer, name, ""), word) == 0;
}

struct im_operation *im_step_operation(const struct im_step *step, enum im_operation_kind kind) {
    return im_operation_new(step->graph, step->layer, kind);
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
