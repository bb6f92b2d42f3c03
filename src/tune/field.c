#include <string.h>

#include "tune/search.h"

/* Finer settings seldom make up for as much as this factor. */
static const double hopeless = 2;

struct im_result *im_tune_candidate_result(const struct im_tune_candidate *candidate) {
    return candidate->fresh ? candidate->fresh : candidate->side.result;
}

static enum im_gate counted(const struct im_search *search, enum im_gate gate) {
    return im_check_outcome(&(struct im_check){.gate = gate}, &search->timed);
}

enum im_gate im_search_gate(const struct im_search *search,
                            const struct im_tune_candidate *candidate) {
    return MAX(counted(search, candidate->limits.gate), counted(search, candidate->quality.gate));
}

static bool was_measured(const struct im_tune_candidate *candidate) {
    return candidate->score.processes && !candidate->side.result->error &&
           !im_tune_candidate_result(candidate)->error;
}

bool im_search_has(const struct im_search *search, const struct im_tune_candidate *candidate) {
    if (!candidate->competes || !was_measured(candidate) ||
        counted(search, candidate->quality.gate) > IM_GATE_PASSED ||
        (candidate->overtaken && im_search_has(search, im_search_defaults(search))))
        return false;
    return counted(search, candidate->limits.gate) <= IM_GATE_PASSED || candidate->needs_processes;
}

bool im_search_qualifies(const struct im_search *search,
                         const struct im_tune_candidate *candidate) {
    return im_search_has(search, candidate) && candidate->checked_as &&
           im_search_gate(search, candidate) <= IM_GATE_PASSED;
}

static int best_first(const void *a, const void *b) {
    double x = (*(struct im_tune_candidate *const *)a)->score.level.value;
    double y = (*(struct im_tune_candidate *const *)b)->score.level.value;

    return (x > y) - (x < y);
}

GPtrArray *im_search_ranked(const struct im_search *search,
                            bool (*test)(const struct im_search *,
                                         const struct im_tune_candidate *)) {
    GPtrArray *ranked = g_ptr_array_new();

    for (size_t i = 0; i < search->candidates->len; i++) {
        if (test(search, search->candidates->pdata[i]))
            g_ptr_array_add(ranked, search->candidates->pdata[i]);
    }
    g_ptr_array_sort(ranked, best_first);
    return ranked;
}

struct im_tune_candidate *im_search_leader(const struct im_search *search) {
    g_autoptr(GPtrArray) ranked = im_search_ranked(search, im_search_qualifies);

    return ranked->len ? ranked->pdata[0] : NULL;
}

int64_t im_tune_candidate_threads(const struct im_tune_candidate *candidate) {
    const json_t *effective = candidate->side.result->effective;
    int64_t threads = MAX(im_json_get_count(effective, "threads"), 0);

    /* Streams share the threads. */
    return json_object_get(effective, "streams")
               ? threads
               : threads * MAX(im_json_get_count(effective, "requests"), 1);
}

/* Of two that are alike, the one that sets less. */
static bool is_leaner(const struct im_tune_candidate *a, const struct im_tune_candidate *b) {
    int64_t threads = im_tune_candidate_threads(a), others = im_tune_candidate_threads(b);
    double memory =
        log(a->side.result->figures.peak_rss_bytes / b->side.result->figures.peak_rss_bytes);

    if (threads != others)
        return threads < others;
    if (fabs(memory) > IM_FIGURE_MARGIN)
        return memory < 0;
    return a->index == 0 || (b->index != 0 && b->plain && !a->plain);
}

struct im_tune_candidate *im_search_choice(const struct im_search *search) {
    const struct im_tune_candidate *leader = im_search_leader(search);
    g_autoptr(GPtrArray) ranked = im_search_ranked(search, im_search_has);
    struct im_tune_candidate *choice = NULL;

    for (size_t i = 0; leader && i < ranked->len; i++) {
        struct im_tune_candidate *next = ranked->pdata[i];

        if (im_search_qualifies(search, next) &&
            im_score_ties(&next->score, &leader->score, &search->timed) &&
            (!choice || is_leaner(next, choice)))
            choice = next;
    }
    return choice;
}

const char *im_search_excuse(const struct im_search *search,
                             const struct im_tune_candidate *candidate) {
    const struct im_tune_candidate *plain = candidate->plain, *leader = im_search_leader(search);

    plain = plain && plain->twin ? plain->twin : plain;
    if (!plain || !plain->side.result || !leader)
        return NULL;
    if (plain->side.result->error)
        return "it failed";
    if (counted(search, plain->quality.gate) > IM_GATE_PASSED)
        return "its outputs did not pass";
    return plain->score.level.value - leader->score.level.value > log(hopeless) &&
                   im_score_is_behind(&plain->score, &leader->score, &search->timed)
               ? "it is far behind"
               : NULL;
}
