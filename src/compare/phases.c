#include "compare/phases.h"

#include "judge/generation.h"

void im_phases_start(struct im_side *candidate, const struct im_side *baseline) {
    if (!im_result_generates(candidate->result) || !im_result_generates(baseline->result))
        return;
    candidate->tally.alpha /= IM_GENERATION_CHANGES;
    for (enum im_phase phase = IM_PHASE_PREFILL; phase <= IM_PHASE_DECODE; phase++)
        im_side_phase(candidate, phase)->alpha = candidate->tally.alpha;
}

static GArray *turns_of(const struct im_side *side, enum im_phase phase) {
    return im_rounds_of_phase((const void *)side->turns->data, side->turns->len, phase);
}

void im_phases_add(struct im_side *candidate, const struct im_side *baseline) {
    for (enum im_phase phase = IM_PHASE_PREFILL; phase <= IM_PHASE_DECODE; phase++) {
        g_autoptr(GArray) before = turns_of(baseline, phase);
        g_autoptr(GArray) after = turns_of(candidate, phase);

        if (before->len && after->len)
            im_tally_add(im_side_phase(candidate, phase), (struct im_turns){before, 1},
                         (struct im_turns){after, 1});
    }
}

bool im_phases_are_clear(const struct im_side *candidate) {
    for (enum im_phase phase = IM_PHASE_PREFILL; phase <= IM_PHASE_DECODE; phase++) {
        const struct im_tally *tally = im_side_phase(candidate, phase);

        if (tally->typical->len && !im_tally_is_clear(tally))
            return false;
    }
    return true;
}

static char *describe_work(const struct im_result *result) {
    if (!im_result_generates(result))
        return g_strdup("one call");
    return g_strdup_printf("a prompt of %jd and %jd new tokens at depth %jd",
                           (intmax_t)result->generation.prompt_tokens,
                           (intmax_t)result->generation.new_tokens,
                           (intmax_t)result->generation.depth);
}

void im_phases_judge(struct im_comparison *comparison, struct im_candidate *candidate,
                     const struct im_side *side, const char *advice) {
    g_autofree char *before = describe_work(comparison->baseline);
    g_autofree char *after = describe_work(side->result);

    if (!candidate->error && !comparison->baseline->error && !g_str_equal(before, after))
        im_warnings_add(&candidate->warnings, comparison->arena, "work_differs",
                        "This side is timed for %s, and the baseline for %s.", after, before);
    for (enum im_phase phase = IM_PHASE_PREFILL; phase <= IM_PHASE_DECODE; phase++) {
        const struct im_tally *tally = im_side_phase(side, phase);

        if (tally->typical->len)
            im_phase_judge(comparison, candidate, phase, im_tally_final_changes(tally).typical,
                           advice);
    }
}
