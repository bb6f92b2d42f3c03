#include "graph/pass/bodies.h"

/* A loop's body is visited several times, so nested loops could take exponential time. Past the
 * first amount of work no loop is followed turn by turn. Past the second, each body is visited once
 * and nothing is assumed of what it carries. */
enum { MOST_WORK_FOLLOWING = 400000, MOST_WORK_WIDENING = 800000 };

struct im_graph *im_step_body(const struct im_step *step, size_t index) {
    for (size_t i = 0; i < step->layer->attribute_count; i++) {
        if (step->layer->attributes[i].kind == IM_ATTRIBUTE_GRAPH && index-- == 0)
            return step->layer->attributes[i].graph;
    }
    return NULL;
}

struct im_graph *im_step_body_named(const struct im_step *step, const char *name) {
    const struct im_attribute *attribute = im_layer_attribute(step->layer, name);

    return attribute && attribute->kind == IM_ATTRIBUTE_GRAPH ? attribute->graph : NULL;
}

const struct im_tensor *im_body_output(const struct im_graph *body, size_t index) {
    return index < body->output_count ? body->outputs[index] : &im_absent_tensor;
}

int64_t im_body_macs(const struct im_graph *body) {
    int64_t macs = 0;

    for (size_t i = 0; i < body->layer_count; i++)
        macs = im_dim_add(macs, body->layers[i]->macs);
    return macs;
}

void im_tensor_bind(struct im_tensor *to, const struct im_tensor *from) {
    if (!to || to == from)
        return;
    im_tensor_forget(to);
    im_rule_identity(to, from);
}

void im_tensor_bind_shape(struct im_tensor *to, enum im_dtype type, struct im_shape shape) {
    im_tensor_bind(to, &(struct im_tensor){.type = type, .shape = shape});
}

void im_step_bind(const struct im_step *step, struct im_graph *body, size_t first) {
    for (size_t i = 0; i < body->input_count; i++)
        im_tensor_bind(body->inputs[i], im_step_input(step, first + i));
}

/* A body that contradicts the file casts doubt on the layers after it only if the file has hints:
 * whatever made one hint stale has likely done so to others. */
static bool run_body(struct im_step *step, struct im_graph *body, struct im_error *err) {
    bool held = step->pass->stated_holds, ok = im_pass_run(step->pass, body, err);

    step->ran_bodies = true;
    if (!step->pass->dialect->stated_are_hints)
        step->pass->stated_holds = held;
    return ok;
}

void im_step_run_unbound(struct im_step *step) {
    for (size_t a = 0; a < step->layer->attribute_count; a++) {
        if (step->layer->attributes[a].kind != IM_ATTRIBUTE_GRAPH)
            continue;
        struct im_graph *body = step->layer->attributes[a].graph;

        for (size_t i = 0; i < body->input_count; i++) {
            im_tensor_forget(body->inputs[i]);
            if (step->pass->stated_holds)
                im_tensor_use_stated(body->inputs[i]);
        }
        run_body(step, body, &step->pass->ignored);
        if (im_body_macs(body) != 0)
            step->layer->macs = IM_UNKNOWN;
    }
}

bool im_step_call(struct im_step *step, struct im_graph *body) {
    im_step_bind(step, body, 0);
    if (!run_body(step, body, step->err))
        return false;
    for (size_t i = 0; i < body->output_count; i++)
        im_tensor_bind(im_step_output(step, i), body->outputs[i]);
    step->layer->macs = im_body_macs(body);
    return true;
}

bool im_op_call(struct im_step *step) {
    step->layer->macs = IM_UNKNOWN;
    return !im_step_body(step, 0) || im_step_body(step, 1) ||
           im_step_call(step, im_step_body(step, 0));
}

/* A branch that cannot take these shapes is not the one that a successful run takes. */
bool im_step_run_branches(struct im_step *step, struct im_graph *const branches[2], int *taken) {
    struct im_value condition = im_value_at(step->in, 0);
    bool held = step->pass->stated_holds, possible[2];

    for (int i = 0; i < 2; i++) {
        bool ruled_out = condition.known && (condition.real == 0) != i;

        possible[i] =
            run_body(step, branches[i], ruled_out ? &step->pass->ignored : step->err) && !ruled_out;
        step->pass->stated_holds = held;
    }
    if (!possible[0] && !possible[1])
        return false;

    int64_t macs[] = {im_body_macs(branches[0]), im_body_macs(branches[1])};

    step->err->kind = IM_ERR_NONE;
    *taken = possible[0] && possible[1] ? IM_UNKNOWN : possible[1];
    step->layer->macs = *taken >= 0 ? macs[*taken] : macs[0] == macs[1] ? macs[0] : IM_UNKNOWN;
    return true;
}

void im_branches_merge(struct im_tensor *out, const struct im_tensor *const results[2], int taken) {
    if (taken >= 0 && results[taken])
        im_tensor_bind(out, results[taken]);
    else if (results[0] && results[1])
        im_tensor_bind_shape(out, results[0]->type ? results[0]->type : results[1]->type,
                             im_shape_common(&results[0]->shape, &results[1]->shape));
}

bool im_step_branch(struct im_step *step, struct im_graph *const branches[2]) {
    int taken;

    if (!im_step_run_branches(step, branches, &taken))
        return false;
    for (size_t i = 0; i < step->layer->output_count; i++) {
        const struct im_tensor *results[] = {im_body_output(branches[0], i),
                                             im_body_output(branches[1], i)};

        im_branches_merge(im_step_output(step, i), results, taken);
    }
    return true;
}

bool im_op_branch(struct im_step *step) {
    struct im_graph *branches[] = {im_step_body(step, 0), im_step_body(step, 1)};

    if (!branches[1] || im_step_body(step, 2))
        return true;
    im_step_bind(step, branches[0], 1);
    im_step_bind(step, branches[1], 1);
    return im_step_branch(step, branches);
}

struct im_graph_loop im_graph_loop_new(struct im_graph *body, size_t first_input,
                                       size_t first_output, size_t count) {
    struct im_graph_loop loop = {
        .body = body, .carried = g_new(struct im_carried, count + 1), .carried_count = count};

    for (size_t i = 0; i < count; i++)
        loop.carried[i] = (struct im_carried){.inner = body->inputs[first_input + i],
                                              .next = im_body_output(body, first_output + i)};
    return loop;
}

void im_graph_loop_clear(struct im_graph_loop *loop) {
    g_free(loop->carried);
    g_free(loop->state);
}

static bool run_turn(struct im_step *step, const struct im_graph_loop *loop, struct im_error *err) {
    step->pass->loop_work += 1 + loop->carried_count;
    step->pass->loop_depth++;

    bool ok = run_body(step, loop->body, err);

    step->pass->loop_depth--;
    return ok;
}

/* Keeps of each carried shape only what one more turn leaves alone. False if nothing changes. */
static bool widen(const struct im_graph_loop *loop) {
    bool changed = false;

    for (size_t i = 0; i < loop->carried_count; i++) {
        struct im_shape *shape = &loop->carried[i].inner->shape;
        struct im_shape common = im_shape_common(shape, &loop->carried[i].next->shape);

        changed |= !im_shape_equal(&common, shape);
        *shape = common;
    }
    return changed;
}

bool im_graph_loop_run(struct im_step *step, const struct im_graph_loop *loop) {
    size_t rounds_left = loop->carried_count + IM_MAX_RANK;
    bool ok = true, gave_up;

    do {
        gave_up = rounds_left-- == 0 || step->pass->loop_work >= MOST_WORK_WIDENING;
        for (size_t i = 0; i < loop->carried_count; i++) {
            struct im_tensor *inner = loop->carried[i].inner;

            im_tensor_bind_shape(inner, inner->type,
                                 gave_up ? im_shape_of_rank(IM_UNKNOWN) : inner->shape);
        }
        ok &= run_turn(step, loop, ok ? step->err : &step->pass->ignored);
    } while (!gave_up && widen(loop));
    return ok;
}

int64_t im_graph_loop_macs(const struct im_graph_loop *loop, int64_t turns) {
    int64_t macs = im_body_macs(loop->body);

    return macs == 0 || turns == 0 ? 0 : im_dim_multiply(macs, turns);
}

void im_graph_loop_start(const struct im_step *step, struct im_graph_loop *loop, size_t first) {
    loop->state = g_new(struct im_tensor, loop->carried_count + 1);
    for (size_t i = 0; i < loop->carried_count; i++)
        loop->state[i] = *im_step_input(step, first + i);
}

bool im_graph_loop_take_turn(struct im_step *step, struct im_graph_loop *loop) {
    if (step->pass->loop_work >= MOST_WORK_FOLLOWING)
        return false;
    for (size_t i = 0; i < loop->carried_count; i++)
        im_tensor_bind(loop->carried[i].inner, &loop->state[i]);
    if (!run_turn(step, loop, &step->pass->ignored))
        return false;
    for (size_t i = 0; i < loop->carried_count; i++)
        loop->state[i] = *loop->carried[i].next;
    loop->turns++;
    loop->macs = im_dim_add(loop->macs, im_body_macs(loop->body));
    return true;
}

void im_graph_loop_finish(const struct im_step *step, const struct im_graph_loop *loop) {
    for (size_t i = 0; i < loop->carried_count; i++)
        im_tensor_bind(im_step_output(step, i), &loop->state[i]);
    step->layer->macs = loop->macs;
}

/* False if the end depends on data, or lies too far off. */
static bool follow_while(struct im_step *step, struct im_graph *condition,
                         struct im_graph_loop *loop) {
    im_graph_loop_start(step, loop, 0);
    while (step->pass->loop_work < MOST_WORK_FOLLOWING) {
        for (size_t i = 0; i < loop->carried_count; i++)
            im_tensor_bind(condition->inputs[i], &loop->state[i]);
        if (!run_turn(step, &(struct im_graph_loop){.body = condition}, &step->pass->ignored))
            return false;

        struct im_value goes_on = im_value_at(condition->outputs[0], 0);

        loop->macs = im_dim_add(loop->macs, im_body_macs(condition));
        if (!goes_on.known || goes_on.real == 0)
            return goes_on.known;
        if (!im_graph_loop_take_turn(step, loop))
            return false;
    }
    return false;
}

bool im_op_while(struct im_step *step) {
    struct im_graph *condition = im_step_body(step, 0), *body = im_step_body(step, 1);

    if (!body || im_step_body(step, 2) || condition->output_count != 1 ||
        condition->input_count != body->input_count || body->output_count != body->input_count)
        return true;

    IM_AUTO_LOOP loop = im_graph_loop_new(body, 0, 0, body->input_count);
    bool followed = follow_while(step, condition, &loop);

    im_step_bind(step, body, 0);
    if (!im_graph_loop_run(step, &loop))
        return false;
    for (size_t i = 0; i < body->input_count; i++) {
        im_tensor_bind(condition->inputs[i], body->inputs[i]);
        im_tensor_bind(im_step_output(step, i), body->inputs[i]);
    }
    if (!run_body(step, condition, step->err))
        return false;
    if (followed)
        im_graph_loop_finish(step, &loop);
    else if (im_body_macs(body) != 0 || im_body_macs(condition) != 0)
        step->layer->macs = IM_UNKNOWN;
    return true;
}
