/* A sequence or a map is planned as one tensor whose first axis runs over its elements, and an
 * optional input as the value that it holds. */
#include <inttypes.h>
#include <string.h>

#include "inputs/plan.h"

/* The keys that the model looks for; without a list of them, one that is as good as any. */
static void choose_keys(struct im_inputs *inputs, struct im_input *input) {
    for (size_t c = 0; c < input->tensor->consumer_count && !input->keys.count; c++) {
        const struct im_layer *layer = input->tensor->consumers[c];
        const struct im_attribute *words = im_layer_attribute(layer, "string_vocabulary");
        const struct im_attribute *numbers = im_layer_attribute(layer, "int64_vocabulary");

        for (size_t i = 0; words && words->kind == IM_ATTRIBUTE_TEXT && i < words->count; i++)
            im_strings_add(&input->keys, inputs->arena, words->texts[i]);
        for (size_t i = 0; numbers && numbers->kind == IM_ATTRIBUTE_INTEGER && i < numbers->count;
             i++) {
            g_autofree char *key = g_strdup_printf("%" PRId64, numbers->integers[i]);

            im_strings_add(&input->keys, inputs->arena, key);
        }
    }
    if (!input->keys.count)
        im_strings_add(&input->keys, inputs->arena, "0");
}

static void add_first_axis(struct im_inputs *inputs, struct im_tensor *tensor, int64_t size) {
    const char **names = im_arena_array(inputs->arena, IM_MAX_RANK, sizeof *names);

    for (int a = tensor->shape.rank++; a > 0; a--) {
        tensor->shape.dims[a] = tensor->shape.dims[a - 1];
        names[a] = tensor->dim_names ? tensor->dim_names[a - 1] : NULL;
    }
    tensor->shape.dims[0] = size;
    tensor->dim_names = names;
}

void im_input_open_container(struct im_inputs *inputs, struct im_input *input) {
    const struct im_container *container = input->tensor->container;

    while (container && container->kind == IM_CONTAINER_OPTIONAL && container->element &&
           container->element->container)
        container = container->element->container;
    const struct im_tensor *element = container ? container->element : NULL;

    /* What is nested deeper keeps its unknown type, and is refused for that. */
    if (!element || element->container || element->shape.rank == IM_MAX_RANK)
        return;
    struct im_tensor *tensor = im_arena_copy(inputs->arena, input->tensor, sizeof *tensor);

    tensor->type = element->type;
    tensor->shape = element->shape;
    tensor->dim_names = element->dim_names;
    input->tensor = tensor;
    if (container->kind == IM_CONTAINER_OPTIONAL)
        return;
    input->container = container;
    if (container->kind == IM_CONTAINER_MAP) {
        choose_keys(inputs, input);
        tensor->shape.rank = MAX(tensor->shape.rank, 0);
    }
    if (tensor->shape.rank >= 0)
        add_first_axis(inputs, tensor, input->keys.count ? (int64_t)input->keys.count : IM_UNKNOWN);
}
