#include "compare/outputs.h"

#include "evaluate/agreement.h"
#include "util/interrupt.h"

struct check {
    struct im_side *sides;
    size_t count;
    struct im_agreement_sum **sums; /* by side; NULL for one that takes no part */
    bool reload;
    size_t done, all;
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

static bool has_all_outputs(const struct im_side *side) {
    return side->outputs->len == im_case_set_count(side->subject);
}

/* Why it cannot be held against the baseline, or NULL. */
static const char *obstacle_of(const struct check *check, const struct im_side *side) {
    if (side->no_outputs)
        return side->no_outputs;
    /* Files are read for each side in the way that it needs. */
    if (!side->subject->shared->index && side->subject->settings->input.count == 0)
        return "the two sides have different inputs";
    return has_all_outputs(check->sides) && has_all_outputs(side)
               ? NULL
               : "the runtime did not hand them over";
}

static bool is_checked(const struct check *check, size_t side) {
    return check->sums[side] && !obstacle_of(check, &check->sides[side]);
}

static bool begin(const struct im_dataset *dataset, void *context, struct im_error *err) {
    (void)err;
    ((struct check *)context)->all = dataset->sample_count;
    return true;
}

static bool take(const struct im_stream_sample *sample, void *context, struct im_error *err) {
    struct check *check = context;

    for (size_t i = 1; i < check->count; i++) {
        if (sample->outputs[i] && !im_agreement_sum_add(check->sums[i], sample, i, err))
            return false;
    }
    check->done++;
    return true;
}

static bool check_kept(struct check *check, struct im_error *err) {
    g_autofree const struct im_outputs **outputs = g_new0(const struct im_outputs *, check->count);
    const struct im_side *baseline = check->sides;

    for (guint set = 0; set < baseline->outputs->len; set++) {
        struct im_stream_sample sample = {set, im_inputs_set_name(baseline->subject->inputs, set),
                                          .outputs = outputs};

        for (size_t i = 0; i < check->count; i++)
            outputs[i] =
                i == 0 || is_checked(check, i) ? check->sides[i].outputs->pdata[set] : NULL;
        if (!take(&sample, check, err))
            return false;
    }
    return true;
}

/* A side that fails on some input has failed. */
static void close_stream_side(const struct check *check, size_t index,
                              struct im_stream_side *side) {
    struct im_error err = {0};

    if (side->result && side->result->error && index > 0) {
        im_error_set(&err, side->result->error_kind, "%s", side->result->error);
        im_result_fail(check->sides[index].result, &err);
        im_agreement_sum_stop(check->sums[index], "the candidate failed");
    }
    im_result_free(side->result);
    im_case_free(side->subject);
}

static bool check_files(struct check *check, struct im_target *target, struct im_error *err) {
    g_autofree struct im_stream_side *sides = g_new0(struct im_stream_side, check->count);
    const struct im_stream_options options = {"Checking outputs", check->reload, begin, take,
                                              check};

    for (size_t i = 0; i < check->count && (i == 0 || sides->subject); i++) {
        const struct im_case *timed = check->sides[i].subject;

        if (i > 0 && !is_checked(check, i))
            continue;
        sides[i].subject = im_stream_case_new(timed->model, timed->settings, sides->subject, err);
        sides[i].result = sides[i].subject
                              ? im_case_start_result(sides[i].subject)
                              : im_case_failed_result(timed->model, timed->settings, err);
    }
    bool whole = sides->subject && im_stream_run(target, sides, check->count, &options, err);

    for (size_t i = check->count; i-- > 0;)
        close_stream_side(check, i, &sides[i]);
    return whole;
}

static void run_check(struct check *check, struct im_target *target) {
    struct im_result *baseline = check->sides->result;
    struct im_error err = {0};

    if (check->sides->subject->settings->input.count == 0
            ? check_kept(check, &err)
            : target && !baseline->error && check_files(check, target, &err))
        return;
    if (err.kind && err.kind != IM_ERR_INTERRUPTED)
        im_result_fail(baseline, &err);
    for (size_t i = 1; i < check->count; i++) {
        if (check->sums[i] && im_interrupted())
            im_agreement_sum_interrupt(check->sums[i], check->done, check->all);
        else if (check->sums[i])
            im_agreement_sum_stop(check->sums[i], "the baseline failed");
    }
}

void im_outputs_check(struct im_target *target, struct im_side *sides, size_t count,
                      const struct im_output_choice *choice, bool reload,
                      struct im_comparison *comparison) {
    g_autofree struct im_agreement_sum **sums = g_new0(struct im_agreement_sum *, count);
    struct im_output_choice own = im_output_choice_for(choice, &comparison->criteria);
    struct check check = {sides, count, sums, .reload = reload};
    bool any = false;

    for (size_t i = 1; sides->subject && i < count; i++) {
        if (!sides[i].subject || sides[i].result->error)
            continue;
        sums[i] =
            im_agreement_sum_new(sides->subject, &own, &comparison->criteria, comparison->arena);
        if (!is_checked(&check, i))
            im_agreement_sum_stop(sums[i], obstacle_of(&check, &sides[i]));
        any |= is_checked(&check, i);
    }
    if (any)
        run_check(&check, target);
    for (size_t i = 1; i < count; i++)
        sides[i].agreement = sums[i] ? im_agreement_sum_finish(sums[i]) : NULL;
}
