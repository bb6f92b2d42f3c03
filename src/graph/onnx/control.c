/* Operators that run a subgraph: conditions, loops and calls of a model's own functions. */
#include "graph/onnx/infer.h"

static struct im_graph *find_subgraph(const struct im_onnx_step *step, const char *name) {
    const struct im_attribute *attribute = im_layer_attribute(step->layer, name);

    if (attribute && attribute->kind == IM_ATTRIBUTE_GRAPH)
        return attribute->graph;
    im_error_set(step->err, IM_ERR_FILE, "it has no subgraph '%s'", name);
    return NULL;
}

static const struct im_tensor *result(const struct im_onnx_step *step, const struct im_graph *body,
                                      size_t index) {
    return index < body->output_count ? body->outputs[index] : &step->pass->unknown;
}

static void return_results(const struct im_onnx_step *step, const struct im_graph *body) {
    for (size_t i = 0; i < step->layer->output_count; i++)
        im_onnx_pass_on(step->pass, im_onnx_output(step, i), result(step, body, i));
    step->layer->macs = body->macs;
}

/* Without values or a sequence's elements, as those change from turn to turn. */
static void set_parameter(struct im_tensor *parameter, enum im_dtype type, struct im_shape shape) {
    im_tensor_forget(parameter);
    parameter->type = type ? type : parameter->stated_type;
    parameter->shape = shape;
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
        const struct im_tensor *a = result(step, first, i), *b = result(step, second, i);

        im_onnx_set_output(step, i, a->type ? a->type : b->type,
                           im_shape_common(&a->shape, &b->shape));
    }
    step->layer->macs = first->macs == second->macs ? first->macs : IM_UNKNOWN;
}

/* A branch that cannot take these shapes is not the one that a successful run takes. */
static bool branch(const struct im_onnx_step *step) {
    struct im_graph *branches[] = {find_subgraph(step, "else_branch"),
                                   find_subgraph(step, "then_branch")};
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

/* A loop's state: `count` inputs of its body, and the outputs that feed them in the next turn. */
struct state {
    size_t first_input, first_output, count;
};

/* Keeps of each state's shape what one more turn leaves alone. False if that is all of it. */
static bool widen(const struct im_onnx_step *step, const struct im_graph *body,
                  const struct state *state) {
    bool changed = false;

    for (size_t i = 0; i < state->count; i++) {
        struct im_tensor *input = body->inputs[state->first_input + i];
        struct im_shape common =
            im_shape_common(&input->shape, &result(step, body, state->first_output + i)->shape);

        changed |= !im_shape_equal(&common, &input->shape);
        input->shape = common;
    }
    return changed;
}

/* Leaves the body with shapes that hold in every turn. */
static bool iterate(const struct im_onnx_step *step, struct im_graph *body,
                    const struct state *state) {
    bool ok;

    step->pass->loop_depth++;
    do {
        for (size_t i = 0; step->pass->visits_left <= 0 && i < state->count; i++)
            body->inputs[state->first_input + i]->shape.rank = IM_UNKNOWN;
        step->pass->visits_left -= (int64_t)state->count;
        ok = im_onnx_infer_layers(step->pass, body, step->err);
    } while (widen(step, body, state));
    step->pass->loop_depth--;
    for (size_t i = 0; i < state->count; i++) {
        const struct im_tensor *input = body->inputs[state->first_input + i];

        im_onnx_set_output(step, i, input->type, input->shape);
    }
    return ok;
}

/* One result of each turn, along a new first axis. Runtimes differ in what no turn gives. */
static struct im_shape stack(const struct im_shape *each, int64_t turns) {
    struct im_shape all = im_shape_of_rank(turns == 0 ? IM_UNKNOWN : im_dim_add(each->rank, 1));

    for (int i = 0; i < all.rank; i++)
        all.dims[i] = i ? each->dims[i - 1] : turns;
    return all;
}

static bool is_true(const struct im_tensor *tensor) {
    struct im_value value = im_value_at(tensor, 0);

    return value.known && value.real != 0;
}

static void set_turns(const struct im_onnx_step *step, const struct im_graph *body, int64_t turns) {
    step->layer->macs = body->macs == 0 || turns == 0 ? 0 : im_dim_multiply(body->macs, turns);
}

/* The body takes the turn's number, the condition and the state; it gives the condition, the
 * state and results to stack. */
static bool loop(const struct im_onnx_step *step) {
    struct im_graph *body = find_subgraph(step, "body");
    const struct im_tensor *condition = im_layer_input(step->layer, 1);
    int64_t limit = im_tensor_item(step->in);

    if (!body || body->input_count < 2)
        return body && im_fail(step->err, IM_ERR_FILE, "its body has too few inputs");
    struct state state = {.first_input = 2, .first_output = 1, .count = body->input_count - 2};

    /* ONNX Runtime makes these two scalars or lists of one, as the body states. */
    for (size_t i = 0; i < 2; i++) {
        const struct im_shape *stated = body->inputs[i]->stated_shape;

        set_parameter(body->inputs[i], i ? IM_DTYPE_BOOL : IM_DTYPE_INT64,
                      stated && stated->rank > 0 ? IM_SHAPE(1) : im_shape_of_rank(0));
    }
    im_values_fill(body->inputs[1], im_value_integer(1));
    for (size_t i = 2; i < body->input_count; i++)
        set_parameter(body->inputs[i], im_onnx_input(step, i)->type, im_onnx_input(step, i)->shape);
    bool ok = iterate(step, body, &state), starts = !condition || is_true(condition);
    const struct im_tensor *goes_on = result(step, body, 0);
    bool counted = starts && limit != IM_UNKNOWN_ITEM && is_true(goes_on);
    int64_t turns = counted ? MAX(limit, 0) : IM_UNKNOWN;

    for (size_t i = state.count; i < step->layer->output_count; i++) {
        const struct im_tensor *each = result(step, body, 1 + i);

        im_onnx_set_output(step, i, each->type, stack(&each->shape, turns));
    }
    set_turns(step, body, turns);
    /* A body that never runs contradicts nothing. */
    return ok || turns <= 0;
}

static struct im_shape without_first_axis(const struct im_shape *shape) {
    struct im_shape rest = im_shape_move_axis(shape, 0, shape->rank - 1);

    rest.rank = MAX(rest.rank - 1, IM_UNKNOWN);
    return rest;
}

/* The shape with the axis that an attribute names for it moved to the front, or back again. */
static bool move_scan_axis(const struct im_onnx_step *step, const char *name, size_t index,
                           bool to_front, struct im_shape *shape) {
    const struct im_attribute *axes = im_layer_attribute(step->layer, name);
    bool named = axes && axes->kind == IM_ATTRIBUTE_INTEGER && index < axes->count;
    int axis;

    if (!im_shape_axis(shape->rank, named ? axes->integers[index] : 0, &axis, step->err))
        return false;
    *shape = to_front ? im_shape_move_axis(shape, axis, 0) : im_shape_move_axis(shape, 0, axis);
    return true;
}

/* The body takes the state and one slice of each scanned input. */
static bool scan(const struct im_onnx_step *step) {
    struct im_graph *body = find_subgraph(step, "body");
    int64_t scanned = im_onnx_size(step, "num_scan_inputs"), turns = IM_UNKNOWN;

    if (!body || (uint64_t)scanned > body->input_count)
        return body && im_fail(step->err, IM_ERR_FILE, "its body has too few inputs");
    /* Operator set 8 had a batch axis and a length for each of its rows. */
    if (step->opset < 9) {
        step->out->type = IM_DTYPE_UNKNOWN;
        step->layer->macs = IM_UNKNOWN;
        return im_onnx_infer_layers(step->pass, body, step->err);
    }
    struct state state = {.count = body->input_count - (size_t)scanned};

    for (size_t i = 0; i < body->input_count; i++) {
        struct im_shape shape = im_onnx_input(step, i)->shape;

        if (i >= state.count) {
            if (!move_scan_axis(step, "scan_input_axes", i - state.count, true, &shape))
                return false;
            turns = MAX(turns, im_shape_dim(&shape, 0));
            shape = without_first_axis(&shape);
        }
        set_parameter(body->inputs[i], im_onnx_input(step, i)->type, shape);
    }
    if (!iterate(step, body, &state))
        return false;
    for (size_t i = state.count; i < step->layer->output_count; i++) {
        struct im_shape shape = stack(&result(step, body, i)->shape, turns);

        if (!move_scan_axis(step, "scan_output_axes", i - state.count, false, &shape))
            return false;
        im_onnx_set_output(step, i, result(step, body, i)->type, shape);
    }
    set_turns(step, body, turns);
    return true;
}

const struct im_onnx_operator im_onnx_function_call = {.rule = call_function};

const struct im_onnx_operator im_onnx_control_operators[] = {
    {.name = "If", .rule = branch, .settings = IM_INPUT(0)},
    {.name = "Loop", .rule = loop, .settings = IM_INPUT(0) | IM_INPUT(1)},
    {.name = "Scan", .rule = scan},
    {0},
};
