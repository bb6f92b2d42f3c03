/* Operators that run a subgraph once: conditions, and calls of a model's own functions. */
#include "graph/onnx/infer.h"

static void return_results(const struct im_onnx_step *step, const struct im_graph *body) {
    for (size_t i = 0; i < step->layer->output_count; i++)
        im_onnx_pass_on(step->pass, im_onnx_output(step, i), im_onnx_result(step, body, i));
    step->layer->macs = body->macs;
}

static bool only_steers(const struct im_tensor *tensor) {
    for (size_t c = 0; c < tensor->consumer_count; c++) {
        const struct im_layer *consumer = tensor->consumers[c];

        for (size_t i = 0; i < MIN(consumer->input_count, 32); i++) {
            if (consumer->inputs[i] == tensor && !(consumer->setting_inputs & IM_INPUT(i)))
                return false;
        }
    }
    return tensor->consumer_count > 0;
}

static bool call_function(const struct im_onnx_step *step) {
    struct im_graph *body = step->layer->attributes[step->layer->attribute_count - 1].graph;

    for (size_t i = 0; i < body->input_count; i++) {
        im_onnx_pass_on(step->pass, body->inputs[i], im_onnx_input(step, i));
        body->inputs[i]->constant = im_onnx_input(step, i)->constant;
    }
    if (!im_onnx_infer_layers(step->pass, body, step->err))
        return false;
    return_results(step, body);
    for (size_t i = 0; i < MIN(body->input_count, 31); i++)
        step->layer->setting_inputs |= only_steers(body->inputs[i]) ? IM_INPUT(i) : 0;
    return true;
}

static void return_either(const struct im_onnx_step *step, const struct im_graph *first,
                          const struct im_graph *second) {
    for (size_t i = 0; i < step->layer->output_count; i++) {
        const struct im_tensor *a = im_onnx_result(step, first, i),
                               *b = im_onnx_result(step, second, i);

        im_onnx_set_output(step, i, a->type ? a->type : b->type,
                           im_shape_common(&a->shape, &b->shape));
    }
    step->layer->macs = first->macs == second->macs ? first->macs : IM_UNKNOWN;
}

/* A branch that cannot take these shapes is not the one that a successful run takes. */
static bool branch(const struct im_onnx_step *step) {
    struct im_graph *branches[] = {im_onnx_subgraph(step, "else_branch"),
                                   im_onnx_subgraph(step, "then_branch")};
    struct im_value condition = im_value_at(step->in, 0);
    bool stated_shapes_hold = step->pass->stated_shapes_hold, possible[2];
    struct im_error ignored = {0};

    if (!branches[0] || !branches[1])
        return false;
    for (int i = 0; i < 2; i++) {
        bool ruled_out = condition.known && (condition.real != 0) != i;

        possible[i] =
            im_onnx_infer_layers(step->pass, branches[i], ruled_out ? &ignored : step->err) &&
            !ruled_out;
        step->pass->stated_shapes_hold = stated_shapes_hold;
    }
    if (possible[0] && possible[1])
        return_either(step, branches[0], branches[1]);
    else
        return_results(step, branches[possible[1]]);
    return possible[0] || possible[1];
}

const struct im_onnx_operator im_onnx_function_call = {.rule = call_function};

const struct im_onnx_operator im_onnx_control_operators[] = {
    {.name = "If", .rule = branch, .settings = IM_INPUT(0)},
    {0},
};
