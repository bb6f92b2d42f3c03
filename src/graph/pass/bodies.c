#include "graph/pass/bodies.h"

/* A loop's body may run several times, and so nested ones exponentially often. Past this much
 * work, each runs once and nothing is assumed of what it carries. */
enum { MAX_PATIENT_WORK = 2000000, MAX_WIDENINGS = 3 };

/* Counting a loop's turns takes a pass over its body for each. */
enum { MAX_TRACED_WORK = 1000000 };

struct im_graph *im_step_body(const struct im_step *step, size_t index) {
    for (size_t i = 0; i < step->layer->attribute_count; i++) {
        if (step->layer->attributes[i].kind == IM_ATTRIBUTE_GRAPH && index-- == 0)
            return step->layer->attributes[i].graph;
    }
    return NULL;
}

static void set_shape(struct im_tensor *tensor, struct im_shape shape) {
    im_tensor_forget(tensor);
    tensor->shape = shape;
}

void im_body_bind(struct im_tensor *inner, const struct im_tensor *outer) {
    struct im_tensor copy = *outer; /* A body may hand on its own input. */

    im_tensor_forget(inner);
    im_rule_identity(inner, &copy);
}

void im_step_bind(const struct im_step *step, struct im_graph *body, size_t first) {
    for (size_t i = 0; i < body->input_count; i++)
        im_body_bind(body->inputs[i], im_step_input(step, first + i));
}

int64_t im_body_macs(const struct im_graph *body) {
    int64_t macs = 0;

    for (size_t i = 0; i < body->layer_count; i++)
        macs = im_dim_add(macs, body->layers[i]->macs);
    return macs;
}

/* The body's inputs are bound. */
static bool run_body(struct im_step *step, struct im_graph *body) {
    step->ran_bodies = true;
    return im_pass_run(step->pass, step->dialect, body, step->stated_holds);
}

static bool widen(const struct im_carried *carried, size_t count) {
    bool widened = false;

    for (size_t i = 0; i < count; i++) {
        struct im_shape common = im_shape_common(&carried[i].inner->shape, &carried[i].next->shape);

        if (carried[i].inner->shape.rank >= 0 &&
            !im_shape_equal(&common, &carried[i].inner->shape)) {
            set_shape(carried[i].inner, common);
            widened = true;
        }
    }
    return widened;
}

bool im_step_run_loop(struct im_step *step, struct im_graph *body, const struct im_carried *carried,
                      size_t count) {
    for (size_t i = 0; i < count; i++)
        set_shape(carried[i].inner, carried[i].inner->shape);
    for (int round = 0; round < MAX_WIDENINGS && step->pass->work < MAX_PATIENT_WORK; round++) {
        if (!run_body(step, body))
            return false;
        if (!widen(carried, count))
            return true;
    }
    for (size_t i = 0; i < count; i++)
        im_tensor_forget(carried[i].inner);
    return run_body(step, body);
}

static bool run_unbound(struct im_step *step, struct im_graph *body) {
    for (size_t i = 0; i < body->input_count; i++)
        im_tensor_forget(body->inputs[i]);
    return run_body(step, body);
}

bool im_step_run_unbound(struct im_step *step) {
    for (size_t i = 0; i < step->layer->attribute_count; i++) {
        const struct im_attribute *attribute = &step->layer->attributes[i];

        if (attribute->kind != IM_ATTRIBUTE_GRAPH)
            continue;
        if (!run_unbound(step, attribute->graph))
            return false;
        if (im_body_macs(attribute->graph) != 0)
            step->layer->macs = IM_UNKNOWN;
    }
    return true;
}

static void give_up_on(struct im_graph *body) {
    for (size_t i = 0; i < body->tensor_count; i++)
        im_tensor_forget(body->tensors[i]);
    for (size_t i = 0; i < body->layer_count; i++)
        body->layers[i]->macs = IM_UNKNOWN;
}

bool im_step_run_branches(struct im_step *step, struct im_graph *const branches[2], int *taken) {
    struct im_value condition = im_value_at(step->in, 0);

    *taken = condition.known ? condition.real == 0 : IM_UNKNOWN;
    for (int i = 0; i < 2; i++) {
        if (run_body(step, branches[i]))
            continue;
        /* A branch may be there for just the shapes that the other cannot take. */
        if (*taken == i)
            return false;
        *step->err = (struct im_error){0};
        give_up_on(branches[i]);
    }

    int64_t macs[] = {im_body_macs(branches[0]), im_body_macs(branches[1])};
    step->layer->macs = *taken >= 0 ? macs[*taken] : macs[0] == macs[1] ? macs[0] : IM_UNKNOWN;
    return true;
}

void im_branches_merge(struct im_tensor *out, const struct im_tensor *const results[2], int taken) {
    if (out && taken >= 0 && results[taken])
        im_rule_identity(out, results[taken]);
    else if (out && results[0] && results[1])
        out->shape = im_shape_common(&results[0]->shape, &results[1]->shape);
}

bool im_op_branch(struct im_step *step) {
    struct im_graph *branches[] = {im_step_body(step, 0), im_step_body(step, 1)};
    int taken;

    if (!branches[1] || im_step_body(step, 2))
        return true;
    im_step_bind(step, branches[0], 1);
    im_step_bind(step, branches[1], 1);
    if (!im_step_run_branches(step, branches, &taken))
        return false;
    for (size_t i = 0; i < MIN(branches[0]->output_count, branches[1]->output_count); i++) {
        const struct im_tensor *results[] = {branches[0]->outputs[i], branches[1]->outputs[i]};

        im_branches_merge(im_step_output(step, i), results, taken);
    }
    return true;
}

bool im_op_call(struct im_step *step) {
    struct im_graph *body = im_step_body(step, 0);

    step->layer->macs = IM_UNKNOWN;
    if (!body || im_step_body(step, 1))
        return true;
    im_step_bind(step, body, 0);
    if (!run_body(step, body))
        return false;
    for (size_t i = 0; i < body->output_count; i++) {
        if (im_step_output(step, i))
            im_rule_identity(step->layer->outputs[i], body->outputs[i]);
    }
    step->layer->macs = im_body_macs(body);
    return true;
}

static void hand_on(const struct im_tensor *state, size_t count, struct im_graph *body) {
    for (size_t i = 0; i < count; i++)
        im_body_bind(body->inputs[i], &state[i]);
}

/* Follows the loop's counters turn by turn. Sets the MACs and the outputs if it comes to an end. */
static bool trace_loop(struct im_step *step, struct im_graph *condition, struct im_graph *body) {
    size_t count = body->input_count;
    g_autofree struct im_tensor *state = g_new(struct im_tensor, count + 1);
    int64_t macs = 0;

    for (size_t i = 0; i < count; i++)
        state[i] = *im_step_input(step, i);
    while ((step->pass->work += count + 1) < MAX_TRACED_WORK) {
        hand_on(state, count, condition);
        if (!run_body(step, condition) || !im_value_at(condition->outputs[0], 0).known)
            return false;
        macs = im_dim_add(macs, im_body_macs(condition));
        if (im_value_at(condition->outputs[0], 0).real == 0)
            break;
        hand_on(state, count, body);
        if (!run_body(step, body))
            return false;
        macs = im_dim_add(macs, im_body_macs(body));
        for (size_t i = 0; i < count; i++)
            state[i] = *body->outputs[i];
    }
    if (step->pass->work >= MAX_TRACED_WORK)
        return false;
    for (size_t i = 0; i < count; i++) {
        if (im_step_output(step, i))
            im_rule_identity(step->layer->outputs[i], &state[i]);
    }
    step->layer->macs = macs;
    return true;
}

bool im_op_while(struct im_step *step) {
    struct im_graph *condition = im_step_body(step, 0), *body = im_step_body(step, 1);

    if (!body || im_step_body(step, 2) || condition->output_count != 1 ||
        condition->input_count != body->input_count || body->output_count != body->input_count)
        return true;

    g_autofree struct im_carried *carried = g_new(struct im_carried, body->input_count + 1);
    bool traced = trace_loop(step, condition, body);

    *step->err = (struct im_error){0};
    for (size_t i = 0; i < body->input_count; i++)
        carried[i] = (struct im_carried){body->inputs[i], body->outputs[i]};
    im_step_bind(step, body, 0);
    if (!im_step_run_loop(step, body, carried, body->input_count))
        return false;
    for (size_t i = 0; i < body->input_count; i++) {
        im_body_bind(condition->inputs[i], body->inputs[i]);
        if (!traced && im_step_output(step, i))
            step->layer->outputs[i]->shape = body->inputs[i]->shape;
    }
    if (!run_body(step, condition))
        return false;
    if (!traced && (im_body_macs(body) != 0 || im_body_macs(condition) != 0))
        step->layer->macs = IM_UNKNOWN;
    return true;
}
