#include "graph/stated.h"

static bool agrees_with_file(const struct im_tensor *tensor) {
    const struct im_shape *stated = tensor->stated_shape;

    for (int i = 0; stated && i < stated->rank; i++) {
        if (stated->rank != tensor->shape.rank ||
            (stated->dims[i] >= 0 && stated->dims[i] != tensor->shape.dims[i]))
            return false;
    }
    return true;
}

bool im_stated_infer(struct im_graph *graph) {
    bool agrees = true;

    for (size_t i = 0; i < graph->input_count; i++)
        agrees &= agrees_with_file(graph->inputs[i]);
    for (size_t i = 0; i < graph->tensor_count; i++) {
        struct im_tensor *tensor = graph->tensors[i];

        if (!tensor->producer || tensor->producer->input_count == 0)
            continue;
        tensor->shape.rank = IM_UNKNOWN;
        if (agrees && tensor->stated_shape)
            tensor->shape = *tensor->stated_shape;
    }
    return true;
}
