#include "judge/tuning.h"

const char *const im_tune_goal_names[] = {"latency", "p99", "throughput", "memory", "energy", NULL};
const char *const im_tuned_outcome_names[] = {"best",   "tie",    "behind", "undecided",
                                              "missed", "failed", "same",   "untried"};

const struct im_metric *im_tune_goal_metric(enum im_tune_goal goal, bool generates) {
    switch (goal) {
    case IM_TUNE_P99:
        return generates ? IM_METRIC(token_p99_ms) : IM_METRIC(p99_ms);
    case IM_TUNE_THROUGHPUT:
        return generates ? IM_METRIC(decode_tokens_per_s) : IM_METRIC(throughput_fps);
    case IM_TUNE_MEMORY:
        return IM_METRIC(peak_rss_bytes);
    case IM_TUNE_ENERGY:
        return IM_METRIC(energy_per_inference_mj);
    default:
        return IM_METRIC(median_ms);
    }
}

struct im_tuning *im_tuning_new(enum im_tune_goal goal, const struct im_criteria *criteria) {
    struct im_arena *arena = im_arena_new();
    struct im_tuning *tuning = im_arena_alloc(arena, sizeof *tuning);

    *tuning = (struct im_tuning){.arena = arena,
                                 .results = im_results_new(),
                                 .goal = goal,
                                 .criteria = *criteria,
                                 .time = {NAN, NAN, NAN, IM_VERDICT_NONE},
                                 .cost = {NAN, NAN, NAN, IM_VERDICT_NONE},
                                 .duration_s = NAN};
    tuning->criteria.require = (struct im_strings){0};
    for (size_t i = 0; i < criteria->require.count; i++)
        im_strings_add(&tuning->criteria.require, arena, criteria->require.items[i]);
    return tuning;
}

void im_tuning_free(struct im_tuning *tuning) {
    if (!tuning)
        return;
    g_ptr_array_unref(tuning->results);
    im_arena_free(tuning->arena);
}

const struct im_metric *im_tuning_second_metric(const struct im_tuning *tuning) {
    return tuning->goal == IM_TUNE_MEMORY ? IM_METRIC(median_ms) : IM_METRIC(peak_rss_bytes);
}

size_t im_tuning_count(const struct im_tuning *tuning, enum im_tuned_outcome outcome) {
    size_t count = 0;

    for (size_t i = 0; i < tuning->candidates.count; i++)
        count += tuning->candidates.items[i].outcome == outcome;
    return count;
}

size_t im_tuning_left_out(const struct im_tuning *tuning) {
    size_t count = im_tuning_count(tuning, IM_TUNED_UNTRIED);

    for (size_t i = 0; i < tuning->candidates.count; i++)
        count -= tuning->candidates.items[i].spared;
    return count;
}

size_t im_tuning_tried(const struct im_tuning *tuning) {
    return tuning->candidates.count - im_tuning_count(tuning, IM_TUNED_SAME) -
           im_tuning_count(tuning, IM_TUNED_UNTRIED);
}
