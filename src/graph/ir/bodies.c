/* If, Loop and TensorIterator, whose port maps tie their bodies to them. */
#include "graph/pass/bodies.h"
#include "graph/ir/ir.h"
#include "graph/ir/rules.h"

static const struct im_tensor *outer_input(const struct im_step *step,
                                           const struct im_ir_binding *binding) {
    return im_step_input(step, (size_t)binding->external);
}

static void bind_inputs(const struct im_step *step) {
    for (size_t b = 0; b < 2 && im_step_body(step, b); b++)
        im_step_bind(step, im_step_body(step, b), step->layer->input_count);
    for (const struct im_ir_binding *at = step->layer->reader_data; at; at = at->next) {
        if (at->is_output || at->external < 0)
            continue;
        if (at->sliced)
            at->inner->shape = im_shape_with(outer_input(step, at)->shape, at->axis, at->part_size);
        else
            im_tensor_bind(at->inner, outer_input(step, at));
    }
}

bool im_ir_if(struct im_step *step) {
    struct im_graph *branches[] = {im_step_body_named(step, "then_body"),
                                   im_step_body_named(step, "else_body")};
    size_t count = step->layer->output_count;
    g_autofree const struct im_tensor **results = g_new0(const struct im_tensor *, 2 * count + 1);
    int taken;

    if (!branches[0] || !branches[1] || im_step_body(step, 2))
        return true;
    bind_inputs(step);
    if (!im_step_run_branches(step, branches, &taken))
        return false;
    for (const struct im_ir_binding *at = step->layer->reader_data; at; at = at->next) {
        if (at->is_output && (uint64_t)at->external < count)
            results[2 * at->external + (at->body == branches[1])] = at->inner;
    }
    for (size_t i = 0; i < count; i++)
        im_branches_merge(im_step_output(step, i), results + 2 * i, taken);
    return true;
}

static bool is_true(const struct im_tensor *condition) {
    return im_value_at(condition, 0).real != 0;
}

static int64_t count_turns(const struct im_step *step) {
    bool is_loop = step->op->detail == IM_IR_COUNTED;
    int64_t turns =
        is_loop && is_true(im_step_input(step, 1)) ? im_tensor_item(step->in) : IM_UNKNOWN;

    for (const struct im_ir_binding *at = step->layer->reader_data; at; at = at->next) {
        if (is_loop && at->is_output && at->external < 0 && !is_true(at->inner))
            return IM_UNKNOWN;
        if (!is_loop && !at->is_output && at->sliced && at->whole_axis)
            turns =
                im_dim_divide(im_shape_dim(&outer_input(step, at)->shape, at->axis), at->part_size);
    }
    return MAX(turns, IM_UNKNOWN);
}

static void set_loop_outputs(const struct im_step *step, int64_t turns) {
    for (const struct im_ir_binding *at = step->layer->reader_data; at; at = at->next) {
        struct im_tensor *out = at->is_output ? im_step_output(step, (size_t)at->external) : NULL;
        const struct im_shape *last = &at->inner->shape;

        if (out && at->sliced)
            out->shape = im_shape_with(*last, at->axis,
                                       im_dim_multiply(im_shape_dim(last, at->axis), turns));
        else if (out && turns != 0)
            out->shape = *last;
    }
}

bool im_ir_loop(struct im_step *step) {
    g_autoptr(GArray) carried = g_array_new(FALSE, FALSE, sizeof(struct im_carried));
    struct im_graph *body = im_step_body(step, 0);

    if (!body || im_step_body(step, 1))
        return true;
    bind_inputs(step);
    for (const struct im_ir_binding *at = step->layer->reader_data; at; at = at->next) {
        if (at->fed_back)
            g_array_append_vals(carried,
                                &(struct im_carried){.inner = at->inner, .next = at->fed_back}, 1);
    }
    struct im_graph_loop loop = {
        .body = body, .carried = (void *)carried->data, .carried_count = carried->len};

    if (!im_graph_loop_run(step, &loop))
        return false;

    int64_t turns = count_turns(step);
    step->layer->macs = im_graph_loop_macs(&loop, turns);
    set_loop_outputs(step, turns);
    return true;
}
