#include "measure/quantization.h"

#include <string.h>

/* ONNX keeps them in inputs of the layer that quantizes; the zero point follows the scale. */
static const struct {
    const char *op;
    size_t scale_input;
} quantizers[] = {
    {.op = "QuantizeLinear", .scale_input = 1},
    {.op = "QLinearConv", .scale_input = 6},
    {.op = "QLinearMatMul", .scale_input = 6},
    {.op = "QLinearAdd", .scale_input = 6},
    {.op = "QLinearMul", .scale_input = 6},
    {.op = "QGemm", .scale_input = 7},
    {.op = "QLinearConcat", .scale_input = 0},
    {.op = "QLinearSigmoid", .scale_input = 3},
    {.op = "QLinearSoftmax", .scale_input = 3},
    {.op = "QLinearLeakyRelu", .scale_input = 3},
    {.op = "QLinearAveragePool", .scale_input = 3},
    {.op = "QLinearGlobalAveragePool", .scale_input = 3},
};

static bool keeps_scale(const struct im_layer *layer) {
    static const char *const ops[] = {"Identity",  "Reshape",   "Flatten", "Squeeze",
                                      "Unsqueeze", "Transpose", "MaxPool", NULL};

    return g_strv_contains(ops, layer->op) && im_layer_input(layer, 0);
}

void im_quantization_find(const struct im_tensor *tensor, double *scale, int64_t *zero_point) {
    while (tensor->scale <= 0 && tensor->producer && keeps_scale(tensor->producer))
        tensor = im_layer_input(tensor->producer, 0);
    *scale = tensor->scale;
    *zero_point = tensor->zero_point;
    for (size_t i = 0; tensor->producer && i < G_N_ELEMENTS(quantizers); i++) {
        const struct im_tensor *step = im_layer_input(tensor->producer, quantizers[i].scale_input);
        const struct im_tensor *zero =
            im_layer_input(tensor->producer, quantizers[i].scale_input + 1);

        if (strcmp(im_op_bare(tensor->producer->op), quantizers[i].op) != 0 || !step ||
            !step->reals || im_shape_elements(&step->shape) != 1 ||
            (zero && (!zero->integers || im_shape_elements(&zero->shape) != 1)))
            continue;
        *scale = *step->reals;
        *zero_point = zero ? *zero->integers : 0;
    }
}

const struct im_tensor *im_outputs_source(const struct im_outputs *outputs, size_t index,
                                          const struct im_graph *graph) {
    const char *name = outputs->tensors.items[index].name;

    for (size_t i = 0; i < graph->output_count; i++) {
        const struct im_tensor *tensor = graph->outputs[i];

        if (g_strcmp0(tensor->name, name) == 0 ||
            (tensor->aliases && g_strv_contains(tensor->aliases, name)))
            return tensor;
    }
    return graph->output_count == outputs->tensors.count ? graph->outputs[index] : NULL;
}

void im_outputs_find_scales(struct im_outputs *outputs, const struct im_graph *graph) {
    for (size_t i = 0; i < outputs->tensors.count; i++) {
        struct im_output *output = &outputs->tensors.items[i];
        const struct im_tensor *tensor =
            im_dtype_is_integer(output->type) ? im_outputs_source(outputs, i, graph) : NULL;

        if (tensor && (tensor->type == output->type || !tensor->type))
            im_quantization_find(tensor, &output->scale, &output->zero_point);
    }
}
