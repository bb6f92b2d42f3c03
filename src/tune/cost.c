/* What one process says of the goal's figure. */
#include "protocol/clock.h"
#include "result/disturbance.h"
#include "stats/summary.h"
#include "tune/search.h"

/* A battery's gauge must be read a few times within a turn. */
#define POWER_TURN_NS (800 * IM_NS_PER_MS)

/* Every process takes two turns or more, and a hundredth of its samples must be at least one. */
enum { TAIL_TURN_SAMPLES = 50 };

static bool goes_by(const struct im_search *search, const struct im_metric *metric) {
    return search->tuning->metric == metric || im_criteria_require(&search->timed, metric);
}

void im_search_plan_turns(struct im_search *search, const struct im_settings *settings) {
    struct im_process_set *set = &search->set;

    set->length = im_length_resolve(settings);
    set->turns = MAX(settings->rounds, 0);
    set->tolerance = search->timed.tolerance;
    set->turn_share = 1; /* most candidates get a single process */
    set->runs_lone_side = true;
    set->times_loads = goes_by(search, IM_METRIC(load_ms));
    if (goes_by(search, IM_METRIC(p99_ms)) || goes_by(search, IM_METRIC(max_ms)) ||
        goes_by(search, IM_METRIC(percentile_ms)))
        set->turn_samples = TAIL_TURN_SAMPLES;
    else if (goes_by(search, IM_METRIC(p90_ms)) || goes_by(search, IM_METRIC(tail_ms)))
        set->turn_samples = TAIL_TURN_SAMPLES / 5;
    if (goes_by(search, IM_METRIC(energy_per_inference_mj)) ||
        goes_by(search, IM_METRIC(energy_per_token_mj)))
        set->length.time_ns = MAX(set->length.time_ns, POWER_TURN_NS);
}

static double p99_ms(const struct im_round *round) {
    g_autofree double *values = g_new(double, round->count);

    for (size_t i = 0; i < round->count; i++)
        values[i] = (double)round->samples[i].duration_ns / 1e6;
    im_stats_sort(values, round->count);
    return im_stats_quantile(values, round->count, 0.99);
}

static double cost_of(const struct im_metric *metric, const struct im_side *side, bool *calm) {
    const GArray *rounds = side->result->rounds;
    const struct im_round *all = &g_array_index(rounds, struct im_round, rounds->len - 1);
    struct im_disturbance found = im_disturbance_of(&(struct im_result){.rounds = side->turns});
    struct im_figures figures = im_figures_unknown();

    *calm = !metric->timed || !im_disturbance_matters(&found) ||
            im_result_keeps_disturbed(side->result);
    if (metric == IM_METRIC(peak_rss_bytes))
        return side->result->figures.peak_rss_bytes;
    if (metric == IM_METRIC(energy_per_inference_mj))
        return im_json_get_number(all->after, "power_w") * (double)all->wall_ns /
               (double)all->count;
    if (metric == IM_METRIC(p99_ms))
        return p99_ms(all);
    if (metric == IM_METRIC(token_p99_ms)) {
        im_rounds_summarize_tokens(all, 1, &figures);
        return figures.token_p99_ms;
    }
    g_autoptr(GArray) turns =
        metric == IM_METRIC(decode_tokens_per_s)
            ? im_rounds_of_phase((const void *)side->turns->data, side->turns->len, IM_PHASE_DECODE)
            : g_array_ref(side->turns);

    return im_turns_typical_ns((struct im_turns){turns, side->result->batch},
                               metric == IM_METRIC(throughput_fps), calm);
}

bool im_search_run_set(struct im_search *search, const GPtrArray *sides, double *costs, bool *calm,
                       struct im_error *err) {
    const struct im_settings *settings = im_search_defaults(search)->variant.settings;
    bool of_memory = search->tuning->metric == IM_METRIC(peak_rss_bytes);

    /* A result keeps the peak of all its processes, and here this one's own is wanted. */
    for (size_t i = 0; i < sides->len; i++) {
        struct im_figures *figures = &((struct im_side *)sides->pdata[i])->result->figures;

        costs[i] = figures->peak_rss_bytes;
        figures->peak_rss_bytes = of_memory ? NAN : costs[i];
    }
    /* Another set may fit in memory, though the last did not. */
    search->set.length.reload = im_length_resolve(settings).reload;
    bool ran = im_session_rest(&search->session, settings, err) &&
               im_process_set_run(&search->set, sides, err);

    for (size_t i = 0; i < sides->len; i++) {
        const struct im_side *side = sides->pdata[i];
        double peak_bytes = fmax(costs[i], side->result->figures.peak_rss_bytes);
        bool gave = ran && !side->result->error && side->turns->len, own_calm = false;

        costs[i] = gave ? log(cost_of(search->tuning->metric, side, &own_calm)) : NAN;
        side->result->figures.peak_rss_bytes = peak_bytes;
        if (calm)
            calm[i] = own_calm;
    }
    return ran;
}
