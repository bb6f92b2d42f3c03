/* Operators that run a subgraph: conditions, loops, and calls of a model's own functions. */
#include "graph/onnx/rules.h"
#include "graph/pass/bodies.h"

static struct im_graph *require_body(const struct im_step *step, const char *name) {
    struct im_graph *body = im_step_body_named(step, name);

    if (!body)
        im_error_set(step->err, IM_ERR_FILE, "it has no subgraph '%s'", name);
    return body;
}

static bool is_only_a_setting(const struct im_tensor *tensor) {
    for (size_t c = 0; c < tensor->consumer_count; c++) {
        const struct im_layer *consumer = tensor->consumers[c];

        for (size_t i = 0; i < MIN(consumer->input_count, 32); i++) {
            if (consumer->inputs[i] == tensor && !(consumer->setting_inputs & IM_INPUT(i)))
                return false;
        }
    }
    return tensor->consumer_count > 0;
}

static bool call_function(struct im_step *step) {
    struct im_graph *body = step->layer->attributes[step->layer->attribute_count - 1].graph;

    for (size_t i = 0; i < body->input_count; i++)
        body->inputs[i]->constant = im_step_input(step, i)->constant;
    if (!im_step_call(step, body))
        return false;
    for (size_t i = 0; i < MIN(body->input_count, 31); i++)
        step->layer->setting_inputs |= is_only_a_setting(body->inputs[i]) ? IM_INPUT(i) : 0;
    return true;
}

static bool branch(struct im_step *step) {
    struct im_graph *branches[] = {require_body(step, "then_branch"),
                                   require_body(step, "else_branch")};

    return branches[0] && branches[1] && im_step_branch(step, branches);
}

/* Gives the body the layer's inputs as its state, and the layer's outputs the shapes that this has
 * after any number of turns. */
static bool run_loop(struct im_step *step, const struct im_graph_loop *loop, size_t first_input) {
    for (size_t i = 0; i < loop->carried_count; i++)
        im_tensor_bind(loop->carried[i].inner, im_step_input(step, first_input + i));

    bool ok = im_graph_loop_run(step, loop);

    for (size_t i = 0; i < loop->carried_count; i++)
        im_tensor_bind(im_step_output(step, i), loop->carried[i].inner);
    return ok;
}

/* One result of each turn, along a new first axis. Runtimes differ in what no turn gives. */
static struct im_shape stack(const struct im_tensor *each, int64_t turns) {
    return turns == 0 ? im_shape_of_rank(IM_UNKNOWN) : im_shape_inserting(each->shape, 0, turns);
}

static bool is_true(const struct im_tensor *tensor) {
    struct im_value value = im_value_at(tensor, 0);

    return value.known && value.real != 0;
}

/* A Loop and its body both take a number of turns, a condition and the state. The body gives the
 * condition, the state and results to stack. */
enum { TURNS, CONDITION, FIRST_STATE };

static void start_turn(struct im_graph *body, struct im_value number) {
    /* ONNX Runtime makes these two scalars or lists of one, as the body states. */
    for (size_t i = TURNS; i <= CONDITION; i++) {
        const struct im_shape *stated = body->inputs[i]->stated_shape;

        im_tensor_bind_shape(body->inputs[i], i == TURNS ? IM_DTYPE_INT64 : IM_DTYPE_BOOL,
                             stated && stated->rank > 0 ? IM_SHAPE(1) : im_shape_of_rank(0));
        im_values_fill(body->inputs[i], i == TURNS ? number : im_value_integer(true));
    }
}

/* False if the end depends on data, or lies too far off. */
static bool follow(struct im_step *step, struct im_graph_loop *loop) {
    enum { MOST_TURNS = 10000 };
    int64_t limit = im_step_has_input(step, TURNS) ? im_tensor_item(step->in) : INT64_MAX;
    bool has_condition = im_step_has_input(step, CONDITION);
    struct im_value goes_on =
        has_condition ? im_value_at(im_step_input(step, CONDITION), 0) : im_value_integer(true);

    if (limit == IM_UNKNOWN_ITEM)
        return false;
    im_graph_loop_start(step, loop, FIRST_STATE);
    while (loop->turns < limit) {
        /* Without a condition, the specification ignores the body's and ONNX Runtime does not. */
        if (!goes_on.known || goes_on.real == 0)
            return goes_on.known && has_condition;
        start_turn(loop->body, im_value_integer(loop->turns));
        if (loop->turns == MOST_TURNS || !im_graph_loop_take_turn(step, loop))
            return false;
        goes_on = im_value_at(im_body_output(loop->body, 0), 0);
    }
    return true;
}

static bool repeat(struct im_step *step) {
    struct im_graph *body = require_body(step, "body");

    if (!body || body->input_count < FIRST_STATE)
        return body && im_fail(step->err, IM_ERR_FILE, "its body has too few inputs");
    IM_AUTO_LOOP loop = im_graph_loop_new(body, FIRST_STATE, 1, body->input_count - FIRST_STATE);
    bool followed = follow(step, &loop);

    start_turn(body, im_value_of_dim(IM_UNKNOWN));
    bool ok = run_loop(step, &loop, FIRST_STATE);
    int64_t limit = im_tensor_item(step->in);
    bool counted = limit != IM_UNKNOWN_ITEM && is_true(im_body_output(body, 0)) &&
                   (!im_step_has_input(step, CONDITION) || is_true(im_step_input(step, CONDITION)));
    int64_t turns = followed ? loop.turns : counted ? MAX(limit, 0) : IM_UNKNOWN;

    for (size_t i = loop.carried_count; i < step->layer->output_count; i++) {
        const struct im_tensor *each = im_body_output(body, 1 + i);

        im_step_set_output(step, i, each->type, stack(each, turns));
    }
    step->layer->macs = im_graph_loop_macs(&loop, turns);
    if (followed)
        im_graph_loop_finish(step, &loop);
    /* A body that may never run contradicts nothing. */
    return ok || followed || turns <= 0;
}

/* The axis that an attribute lists for the scanned input or output at `index`. */
static bool scan_axis(const struct im_step *step, const char *name, size_t index, int rank,
                      int *axis) {
    const struct im_attribute *axes = im_layer_attribute(step->layer, name);
    bool named = axes && axes->kind == IM_ATTRIBUTE_INTEGER && index < axes->count;

    return im_shape_axis(rank, named ? axes->integers[index] : 0, axis, step->err);
}

/* The body takes the state and one slice of each scanned input. */
static bool scan(struct im_step *step) {
    struct im_graph *body = require_body(step, "body");
    int64_t scanned = im_step_size(step, "num_scan_inputs"), turns = IM_UNKNOWN;
    int axis;

    if (!body || (uint64_t)scanned > body->input_count)
        return body && im_fail(step->err, IM_ERR_FILE, "its body has too few inputs");
    /* Operator set 8 had a batch axis and a length for each of its rows. */
    if (im_onnx_opset(step) < 9) {
        step->out->type = IM_DTYPE_UNKNOWN;
        step->layer->macs = IM_UNKNOWN;
        return true;
    }
    IM_AUTO_LOOP loop = im_graph_loop_new(body, 0, 0, body->input_count - (size_t)scanned);
    size_t states = loop.carried_count;

    for (size_t i = states; i < body->input_count; i++) {
        const struct im_tensor *whole = im_step_input(step, i);

        if (!scan_axis(step, "scan_input_axes", i - states, whole->shape.rank, &axis))
            return false;
        turns = MAX(turns, im_shape_dim(&whole->shape, axis));
        im_tensor_bind_shape(body->inputs[i], whole->type, im_shape_without(whole->shape, axis));
    }
    if (!run_loop(step, &loop, 0))
        return false;
    for (size_t i = states; i < step->layer->output_count; i++) {
        struct im_shape shape = stack(im_body_output(body, i), turns);

        if (!scan_axis(step, "scan_output_axes", i - states, shape.rank, &axis))
            return false;
        im_step_set_output(step, i, im_body_output(body, i)->type,
                           im_shape_move_axis(&shape, 0, axis));
    }
    step->layer->macs = im_graph_loop_macs(&loop, turns);
    return true;
}

const struct im_op im_onnx_function_call = IM_OP("", CALL, call_function);

const struct im_op im_onnx_control_ops[] = {
    IM_OP("If", BRANCH, branch, .settings = IM_INPUT(0)),
    IM_OP("Loop", LOOP, repeat, .settings = IM_INPUT(TURNS) | IM_INPUT(CONDITION)),
    IM_OP("Scan", LOOP, scan),
    {0},
};
