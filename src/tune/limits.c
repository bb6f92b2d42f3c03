/* How a candidate fares against the requirements. */
#include <string.h>

#include "tune/search.h"

/* It may take this many processes for other work to leave a figure alone. */
enum { PATIENT_PROCESSES = 3 };

static char *describe(const struct im_criteria *criteria, const struct im_check *check,
                      const struct im_figures *figures, struct im_tune_check *sum) {
    for (size_t i = 0; i < criteria->require.count; i++) {
        if (strcmp(criteria->require.items[i], check->rule) != 0)
            continue;
        struct im_requirement requirement = im_criteria_requirement(criteria, i);
        double value = im_figure_get(figures, requirement.metric);
        double miss = fabs(value - requirement.limit) / fmax(fabs(value), fabs(requirement.limit));
        g_autofree char *shown = im_metric_text(requirement.metric, value);

        sum->misses++;
        sum->distance += isnan(miss) ? 1 : miss;
        return g_strdup_printf("%s %s (%s)",
                               check->gate == IM_GATE_TRIPPED ? "misses" : "is not shown to meet",
                               check->rule, isnan(value) ? "unknown" : shown);
    }
    sum->distance += 1;
    return g_strdup_printf("does not pass: %c%.*s", g_ascii_tolower(*check->message),
                           (int)strlen(check->message) - 2, check->message + 1);
}

struct im_tune_check im_search_sum_checks(const struct im_search *search,
                                          const struct im_checks *checks, const char *label,
                                          const struct im_figures *figures) {
    struct im_arena *arena = search->tuning->arena;
    struct im_tune_check sum = {0};

    for (size_t i = 0; i < checks->count; i++) {
        const struct im_check *check = &checks->items[i];

        if (g_strcmp0(check->label, label) != 0)
            continue;
        sum.gate = MAX(sum.gate, check->gate);
        if (check->gate <= IM_GATE_PASSED)
            continue;
        g_autofree char *text = describe(&search->tuning->criteria, check, figures, &sum);

        sum.reason = sum.reason ? im_arena_printf(arena, "%s, and %s", sum.reason, text)
                                : im_arena_strdup(arena, text);
        if (check->gate == IM_GATE_UNDECIDED)
            sum.advice = im_arena_strdup(arena, check->message);
    }
    return sum;
}

void im_search_judge_limits(const struct im_search *search, struct im_tune_candidate *candidate,
                            struct im_result *result) {
    g_autoptr(im_arena) arena = im_arena_new();
    struct im_repeats repeats = {0};
    struct im_checks checks = {0};

    candidate->needs_processes = false;
    if (result->error || result->rounds->len == 0)
        return;
    im_result_summarize(result);
    im_target_assess(search->session.target, result);
    im_repeats_add(&repeats, result, arena);
    im_checks_judge(&checks, arena, NULL, &search->timed, &repeats);
    candidate->limits = im_search_sum_checks(search, &checks, NULL, &result->figures);
    if (candidate->limits.gate != IM_GATE_UNDECIDED)
        return;
    candidate->needs_processes = result->contended && result->rounds->len < PATIENT_PROCESSES;
    for (size_t i = 0; i < checks.count; i++)
        candidate->needs_processes |=
            checks.items[i].gate == IM_GATE_UNDECIDED && checks.items[i].needs_processes;
    if (candidate->needs_processes && !result->contended)
        candidate->limits.advice =
            "It is too near a limit to tell. A longer --budget may decide it.";
}
