#include "compare/outputs.h"

#include "compare/agreement.h"
#include "protocol/clock.h"
#include "util/log.h"

struct check {
    struct im_target *target;
    struct im_side *sides;
    size_t count;
    struct im_agreement_sum **sums; /* by side; NULL for one that takes no part */
    struct im_arena *arena;
};

/* After exactly one inference, so that every side has done the same before. */
bool im_side_fetch_outputs(struct im_side *side, struct im_error *err) {
    struct im_round round;

    g_ptr_array_set_size(side->outputs, 0);
    if (!im_worker_run(side->worker, &(struct im_burst){.iterations = 1}, &round, err))
        return false;
    im_round_clear(&round);
    for (size_t i = 0; i < im_case_set_count(side->subject); i++) {
        struct im_outputs *outputs = im_outputs_fetch(side->worker, i, err);

        if (!outputs)
            return err->kind == IM_ERR_RUNTIME;
        g_ptr_array_add(side->outputs, outputs);
    }
    return true;
}

/* Returns whether any candidate can still be checked further. */
static bool add_outputs(const struct check *check) {
    const struct im_side *baseline = check->sides;
    bool open = false;

    for (size_t i = 1; i < check->count; i++) {
        const struct im_side *side = &check->sides[i];

        if (!check->sums[i])
            continue;
        if (side->no_outputs)
            im_agreement_sum_stop(check->sums[i], side->no_outputs);
        else if (!side->subject->shared->index)
            im_agreement_sum_stop(check->sums[i], "the two sides have different inputs");
        else
            open |= im_agreement_sum_add(check->sums[i], baseline->outputs, side->outputs,
                                         baseline->subject->inputs);
    }
    return open;
}

static bool run_from(const struct check *check, struct im_side *side, size_t first_set,
                     struct im_error *err) {
    if (!im_inputs_plan_from_set(side->subject->inputs, first_set, err))
        return false;
    g_autoptr(im_result) unused = im_case_start_result(side->subject);

    side->worker = im_worker_start(check->target, side->subject, IM_WORKER_PLAIN, unused, err);
    bool fetched = side->worker && im_side_fetch_outputs(side, err);

    g_clear_pointer(&side->worker, im_worker_stop);
    return fetched;
}

static void stop_all(const struct check *check, const char *reason) {
    for (size_t i = 1; i < check->count; i++) {
        if (check->sums[i])
            im_agreement_sum_stop(check->sums[i], reason);
    }
}

/* Returns false if it is not worth going on. A side that fails on some input has failed. */
static bool run_sides_from(const struct check *check, size_t first_set) {
    for (size_t i = 0; i < check->count; i++) {
        struct im_side *side = &check->sides[i];
        struct im_error err = {0};

        if ((i > 0 && (!check->sums[i] || side->no_outputs)) ||
            run_from(check, side, first_set, &err))
            continue;
        if (err.kind != IM_ERR_INTERRUPTED)
            im_result_fail(side->result, &err);
        if (i == 0 || err.kind == IM_ERR_INTERRUPTED)
            return false;
        side->no_outputs = "the candidate failed";
    }
    return true;
}

/* A worker holds only so many input sets, so the rest take further workers. */
static void check_rest(const struct check *check, int64_t end_ns) {
    const struct im_inputs *inputs = check->sides->subject->inputs;

    while (add_outputs(check) && inputs->sets_left) {
        size_t done = inputs->first_set + inputs->set_count, all = done + inputs->sets_left;
        bool late = im_clock_ns() > end_ns;

        im_log_progress((double)done / (double)all, "Checking outputs: %zu of %zu inputs", done,
                        all);
        if (late || !run_sides_from(check, done)) {
            stop_all(check, im_arena_printf(check->arena, "only %zu of %zu inputs were run%s", done,
                                            all, late && end_ns ? " within the budget" : ""));
            return;
        }
    }
}

void im_outputs_check(struct im_target *target, struct im_side *sides, size_t count, int64_t end_ns,
                      struct im_comparison *comparison) {
    g_autofree struct im_agreement_sum **sums = g_new0(struct im_agreement_sum *, count);
    const struct check check = {target, sides, count, sums, comparison->arena};

    for (size_t i = 1; sides->subject && i < count; i++) {
        if (sides[i].subject && !sides[i].result->error)
            sums[i] = im_agreement_sum_new(&comparison->criteria, comparison->arena);
    }
    if (sides->subject)
        check_rest(&check, target && !sides->result->error ? end_ns : 0);
    for (size_t i = 1; i < count; i++)
        sides[i].agreement = sums[i] ? im_agreement_sum_finish(sums[i]) : NULL;
}
