/* Operators that run a subgraph many times. */
#include "graph/onnx/infer.h"

/* Without values or a sequence's elements, as those change from turn to turn. */
static void set_parameter(struct im_tensor *parameter, enum im_dtype type, struct im_shape shape) {
    im_tensor_forget(parameter);
    parameter->type = type ? type : parameter->stated_type;
    parameter->shape = shape;
}

static bool visit_body(const struct im_onnx_step *step, struct im_graph *body,
                       struct im_error *err) {
    step->pass->visits_left -= (int64_t)(1 + body->input_count);
    step->pass->loop_depth++;
    bool ok = im_onnx_infer_layers(step->pass, body, err);

    step->pass->loop_depth--;
    return ok;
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
        struct im_shape common = im_shape_common(
            &input->shape, &im_onnx_result(step, body, state->first_output + i)->shape);

        changed |= !im_shape_equal(&common, &input->shape);
        input->shape = common;
    }
    return changed;
}

/* Leaves the body with shapes that hold in every turn. */
static bool iterate(const struct im_onnx_step *step, struct im_graph *body,
                    const struct state *state) {
    bool ok;

    do {
        for (size_t i = 0; step->pass->visits_left <= 0 && i < state->count; i++)
            body->inputs[state->first_input + i]->shape.rank = IM_UNKNOWN;
        ok = visit_body(step, body, step->err);
    } while (widen(step, body, state));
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

static int64_t repeat_macs(const struct im_graph *body, int64_t turns) {
    return body->macs == 0 || turns == 0 ? 0 : im_dim_multiply(body->macs, turns);
}

/* A Loop's body takes the turn's number, the condition and the state; it gives the condition, the
 * state and results to stack. */
static void start_turn(struct im_graph *body, struct im_value number) {
    /* ONNX Runtime makes these two scalars or lists of one, as the body states. */
    for (size_t i = 0; i < 2; i++) {
        const struct im_shape *stated = body->inputs[i]->stated_shape;

        set_parameter(body->inputs[i], i ? IM_DTYPE_BOOL : IM_DTYPE_INT64,
                      stated && stated->rank > 0 ? IM_SHAPE(1) : im_shape_of_rank(0));
        im_values_fill(body->inputs[i], i ? im_value_integer(1) : number);
    }
}

/* What came of following a Loop turn by turn. */
struct course {
    int64_t turns, macs;
    struct im_tensor *state;
};

static bool take_turn(const struct im_onnx_step *step, struct im_graph *body,
                      struct course *course) {
    struct im_error ignored = {0};

    start_turn(body, im_value_integer(course->turns++));
    for (size_t i = 2; i < body->input_count; i++)
        im_onnx_pass_on(step->pass, body->inputs[i], &course->state[i - 2]);
    if (!visit_body(step, body, &ignored))
        return false;
    for (size_t i = 2; i < body->input_count; i++)
        im_onnx_pass_on(step->pass, &course->state[i - 2], im_onnx_result(step, body, i - 1));
    course->macs = im_dim_add(course->macs, body->macs);
    return true;
}

/* With the values of counters, for loops that end by a condition or whose state grows. False if
 * the end depends on data, or lies too far off. */
static bool follow(const struct im_onnx_step *step, struct im_graph *body, struct course *course) {
    enum { MOST_TURNS = 10000 };
    int64_t limit = im_onnx_has_input(step, 0) ? im_tensor_item(step->in) : INT64_MAX;
    bool has_condition = im_onnx_has_input(step, 1);
    struct im_value goes_on =
        has_condition ? im_value_at(im_onnx_input(step, 1), 0) : im_value_integer(1);

    if (limit == IM_UNKNOWN_ITEM || step->pass->visits_left < IM_ONNX_LOOP_VISITS / 2)
        return false;
    course->state =
        im_arena_array(step->pass->scratch, body->input_count - 2, sizeof *course->state);
    for (size_t i = 2; i < body->input_count; i++) {
        course->state[i - 2] = step->pass->unknown;
        im_onnx_pass_on(step->pass, &course->state[i - 2], im_onnx_input(step, i));
    }
    while (course->turns < limit) {
        /* Without a condition, the specification ignores the body's and ONNX Runtime does not. */
        if (!goes_on.known || goes_on.real == 0)
            return goes_on.known && has_condition;
        if (course->turns == MOST_TURNS || step->pass->visits_left < IM_ONNX_LOOP_VISITS / 2 ||
            !take_turn(step, body, course))
            return false;
        goes_on = im_value_at(im_onnx_result(step, body, 0), 0);
    }
    return true;
}

static bool loop(const struct im_onnx_step *step) {
    struct im_graph *body = im_onnx_subgraph(step, "body");
    struct course course = {0};

    if (!body || body->input_count < 2)
        return body && im_fail(step->err, IM_ERR_FILE, "its body has too few inputs");
    struct state state = {.first_input = 2, .first_output = 1, .count = body->input_count - 2};
    bool followed = follow(step, body, &course);

    start_turn(body, im_value_of_dim(IM_UNKNOWN));
    for (size_t i = 2; i < body->input_count; i++) {
        g_hash_table_remove(step->pass->sequences, body->inputs[i]);
        set_parameter(body->inputs[i], im_onnx_input(step, i)->type, im_onnx_input(step, i)->shape);
    }
    bool ok = iterate(step, body, &state);
    int64_t limit = im_tensor_item(step->in);
    bool counted = limit != IM_UNKNOWN_ITEM && is_true(im_onnx_result(step, body, 0)) &&
                   (!im_onnx_has_input(step, 1) || is_true(im_onnx_input(step, 1)));
    int64_t turns = followed ? course.turns : counted ? MAX(limit, 0) : IM_UNKNOWN;

    for (size_t i = 0; followed && i < state.count; i++)
        im_onnx_pass_on(step->pass, im_onnx_output(step, i), &course.state[i]);
    for (size_t i = state.count; i < step->layer->output_count; i++) {
        const struct im_tensor *each = im_onnx_result(step, body, 1 + i);

        im_onnx_set_output(step, i, each->type, stack(&each->shape, turns));
    }
    step->layer->macs = followed ? course.macs : repeat_macs(body, turns);
    /* A body that may never run contradicts nothing. */
    return ok || followed || turns <= 0;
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
    struct im_graph *body = im_onnx_subgraph(step, "body");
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
        struct im_shape shape = stack(&im_onnx_result(step, body, i)->shape, turns);

        if (!move_scan_axis(step, "scan_output_axes", i - state.count, false, &shape))
            return false;
        im_onnx_set_output(step, i, im_onnx_result(step, body, i)->type, shape);
    }
    step->layer->macs = repeat_macs(body, turns);
    return true;
}

const struct im_onnx_operator im_onnx_loop_operators[] = {
    {.name = "Loop", .rule = loop, .settings = IM_INPUT(0) | IM_INPUT(1)},
    {.name = "Scan", .rule = scan},
    {0},
};
