/* Puts the rows of a group in order, and gives them the verdicts that `diff` would. */
#include "report/digest/digest.h"

static const struct im_criteria criteria = IM_CRITERIA_DEFAULT;

/* Latency, unless only throughput gives some case a figure or an interval. */
static const struct im_metric *usual_metric(const struct im_report *report) {
    for (size_t i = 0; i < report->all_rows->len; i++) {
        const struct im_repeats *repeats = &((struct im_row *)report->all_rows->pdata[i])->repeats;
        double processes = im_repeats_estimate(repeats, IM_METRIC(median_ms)).processes;

        if (processes < 2 &&
            im_repeats_estimate(repeats, IM_METRIC(throughput_fps)).processes > processes)
            return IM_METRIC(throughput_fps);
    }
    return IM_METRIC(median_ms);
}

/* Requests a second say little of language models. */
static const struct im_metric *usual_rate(const struct im_report *report) {
    const struct im_metric *rate = IM_METRIC(throughput_fps);

    for (size_t i = 0; i < report->all_rows->len; i++) {
        const struct im_repeats *repeats = &((struct im_row *)report->all_rows->pdata[i])->repeats;

        if (im_repeats_estimate(repeats, IM_METRIC(decode_tokens_per_s)).value > 0)
            rate = IM_METRIC(decode_tokens_per_s);
        else if (repeats->succeeded.count)
            return IM_METRIC(throughput_fps);
    }
    return rate;
}

static bool refuse_metric(const char *name, struct im_error *err) {
    const char *keys[IM_METRIC_COUNT + 1];

    for (size_t i = 0; i <= IM_METRIC_COUNT; i++)
        keys[i] = im_metrics[i].key;
    g_autofree char *list = g_strjoinv(", ", (char **)keys);

    return im_fail(err, IM_ERR_USAGE, "there is no metric '%.200s'\nGive latency, throughput, %s.",
                   name, list);
}

static struct im_row_figure place_of(const struct im_row *row, const struct im_metric *metric) {
    struct im_row_figure place = {im_repeats_estimate(&row->repeats, metric), .times_best = NAN};

    /* Nothing takes no time. */
    if (metric->per_process && !(place.estimate.value > 0))
        place.estimate.value = NAN;
    place.interval = im_estimate_interval(&place.estimate, 1 - criteria.confidence);
    place.margin = im_estimate_margin(&place.estimate);
    return place;
}

bool im_report_estimate(struct im_report *report, struct im_error *err) {
    const char *name = report->options.metric;
    const struct im_metric *metric = name ? im_metric_find(name) : usual_metric(report);

    if (!metric)
        return refuse_metric(name, err);
    report->goals[IM_MAIN_GOAL] = metric;
    report->goals[IM_OTHER_GOAL] =
        metric == IM_METRIC(median_ms) ? usual_rate(report) : IM_METRIC(median_ms);
    for (size_t i = 0; i < report->all_rows->len; i++) {
        struct im_row *row = report->all_rows->pdata[i];

        for (enum im_goal goal = 0; goal < IM_GOALS; goal++)
            row->places[goal] = place_of(row, report->goals[goal]);
        row->disturbed = row->places[IM_MAIN_GOAL].estimate.disturbed ||
                         im_repeats_are_disturbed(&row->repeats, IM_METRIC(median_ms));
    }
    return true;
}

int im_row_compare(const struct im_row *a, const struct im_row *b, const struct im_metric *metric) {
    double x = im_figure_get(&a->figures, metric), y = im_figure_get(&b->figures, metric);
    int order = (x > y) - (x < y);

    return metric->better == IM_HIGHER_IS_BETTER ? -order : order;
}

struct ranking {
    const struct im_metric *metric;
    enum im_goal goal;
};

static int better_first(const void *a, const void *b, void *context) {
    static const int turns[] = {[IM_BEST] = 0, [IM_TIE] = 1, [IM_UNRANKED] = 2, [IM_BEHIND] = 2};
    const struct im_row *x = *(struct im_row *const *)a, *y = *(struct im_row *const *)b;
    const struct ranking *ranking = context;
    int order = turns[x->places[ranking->goal].standing] - turns[y->places[ranking->goal].standing];

    return order ? order : im_row_compare(x, y, ranking->metric);
}

/* A case that was run again competes with its newest run only. */
static GPtrArray *contenders(const GPtrArray *rows, enum im_goal goal) {
    g_autoptr(GHashTable) newest = g_hash_table_new(g_str_hash, g_str_equal);
    GPtrArray *ranked = g_ptr_array_new();

    for (size_t i = 0; i < rows->len; i++) {
        struct im_row *row = rows->pdata[i];
        const struct im_row *other = g_hash_table_lookup(newest, row->exact_key);

        if (!row->superseded && !(other && row->started_unix_s < other->started_unix_s))
            g_hash_table_insert(newest, (char *)row->exact_key, row);
    }
    for (size_t i = 0; i < rows->len; i++) {
        struct im_row *row = rows->pdata[i];
        const struct im_row *latest = g_hash_table_lookup(newest, row->exact_key);

        if (!row->superseded && !row->disturbed && !row->places[goal].estimate.disturbed &&
            g_str_equal(row->run_key, latest->run_key) && !isnan(row->places[goal].estimate.value))
            g_ptr_array_add(ranked, row);
    }
    return ranked;
}

static struct im_interval mirrored(struct im_interval change) {
    return (struct im_interval){-change.estimate, -change.high, -change.low};
}

/* Of `row`, against `leader`. With stalls on one side, each may be slower than the other in its
 * own way, which is a tie. */
static enum im_standing standing_of(const struct im_row *row, const struct im_row *leader,
                                    const struct ranking *ranking) {
    if (isnan(row->places[ranking->goal].margin + leader->places[ranking->goal].margin))
        return IM_UNRANKED;
    struct im_time_changes changes = im_time_changes_of(&leader->repeats, &row->repeats,
                                                        ranking->metric, 1 - criteria.confidence);
    struct im_time_changes back = {mirrored(changes.typical), mirrored(changes.mean),
                                   mirrored(changes.tail)};
    bool behind = im_time_verdict(&changes, criteria.tolerance) == IM_VERDICT_SLOWER;
    bool ahead = im_time_verdict(&back, criteria.tolerance) == IM_VERDICT_SLOWER;

    return behind == ahead ? IM_TIE : behind ? IM_BEHIND : IM_BEST;
}

/* Holds all against the leader. Returns one that beats it, or NULL. */
static struct im_row *challenge(GPtrArray *ranked, struct im_row *leader,
                                const struct ranking *ranking) {
    struct im_row *winner = NULL;

    for (size_t i = 0; i < ranked->len; i++) {
        struct im_row *row = ranked->pdata[i];
        struct im_row_figure *place = &row->places[ranking->goal];
        double own = place->estimate.value, best = leader->places[ranking->goal].estimate.value;

        place->times_best = own == best                                      ? 1
                            : ranking->metric->better == IM_HIGHER_IS_BETTER ? best / own
                                                                             : own / best;
        place->standing = row == leader ? IM_UNRANKED : standing_of(row, leader, ranking);
        if (place->standing == IM_BEST) {
            winner = winner ? winner : row;
            place->standing = IM_TIE;
        }
    }
    return winner;
}

/* Returns how many tie with the leader. */
static size_t judge(GPtrArray *ranked, struct ranking *ranking) {
    struct im_row *leader = ranked->pdata[0], *winner = challenge(ranked, leader, ranking);
    size_t counts[IM_BEHIND + 1] = {0};

    /* The best median may hide stalls. */
    if (winner)
        challenge(ranked, leader = winner, ranking);
    for (size_t i = 0; i < ranked->len; i++)
        counts[((struct im_row *)ranked->pdata[i])->places[ranking->goal].standing]++;
    leader->places[ranking->goal].standing = IM_BEST;
    g_ptr_array_sort_with_data(ranked, better_first, ranking);
    leader->places[ranking->goal].standing = counts[IM_TIE]                        ? IM_TIE
                                             : counts[IM_BEHIND] + 1 < ranked->len ? IM_UNRANKED
                                                                                   : IM_BEST;
    return counts[IM_TIE];
}

void im_group_rank(const struct im_report *report, struct im_group *group) {
    for (enum im_goal goal = 0; goal < IM_GOALS; goal++) {
        struct ranking ranking = {report->goals[goal], goal};
        GPtrArray *ranked = group->ranked[goal] = contenders(group->rows, goal);

        g_ptr_array_sort_with_data(ranked, better_first, &ranking);
        if (ranked->len > 1 && !im_report_is_comparison(report))
            group->ties[goal] = judge(ranked, &ranking);
    }
}
