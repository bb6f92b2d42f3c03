/* The choice against the defaults, on processes that had no part in choosing it. */
#include "protocol/clock.h"
#include "tune/search.h"

#define LONGEST_TURNS_NS IM_NS_PER_S

enum { USUAL_PAIRS = 6, ENOUGH_PAIRS = 12, MOST_PAIRS = 40 };

struct trial {
    struct im_search *search;
    struct im_tune_candidate *choice;
    struct im_side own, defaults; /* the second has no result if there is nothing to compare with */
    GArray *costs;                /* double: for each pair, the choice's less the defaults' */
    bool own_first;
};

static bool has_defaults(const struct trial *trial) {
    return trial->defaults.result && !trial->defaults.result->error;
}

static void open_side(struct im_side *side, const struct im_search *search,
                      const struct im_tune_candidate *candidate) {
    im_side_init(side, &candidate->variant, &search->timed, 1);
    im_side_share_inputs(side, &im_search_defaults(search)->side);
}

static bool run_pair(struct trial *trial, struct im_error *err) {
    g_autoptr(GPtrArray) sides = g_ptr_array_new();
    struct im_side *own = &trial->own, *defaults = &trial->defaults;
    double costs[2] = {NAN, NAN};

    g_ptr_array_add(sides, own);
    if (has_defaults(trial))
        g_ptr_array_insert(sides, trial->own_first, defaults);
    if (!im_search_run_set(trial->search, sides, costs, NULL, err))
        return false;
    double change = trial->own_first ? costs[0] - costs[1] : costs[1] - costs[0];

    trial->own_first = !trial->own_first;
    im_search_judge_limits(trial->search, trial->choice, own->result);
    if (!isfinite(change))
        return true;
    g_array_append_val(trial->costs, change);
    own->tally.throughput = trial->search->tuning->metric == IM_METRIC(throughput_fps) ||
                            im_result_is_concurrent(own->result) ||
                            im_result_is_concurrent(defaults->result);
    im_tally_add(&own->tally, im_side_turns(defaults), im_side_turns(own));
    return true;
}

static bool goes_by_tally(const struct trial *trial) {
    const struct im_metric *metric = trial->search->tuning->metric;

    return metric ==
           (trial->own.tally.throughput ? IM_METRIC(throughput_fps) : IM_METRIC(median_ms));
}

/* As in a tally: nothing has been looked at while the sequence has no ends. */
static struct im_interval cost_change(const struct trial *trial, bool final) {
    const double *values = (const void *)trial->costs->data;
    double alpha = trial->own.tally.alpha;
    struct im_interval change = im_stats_sequence(values, trial->costs->len, alpha);

    return final && isnan(change.low) ? im_stats_student(values, trial->costs->len, alpha) : change;
}

static bool is_over(const struct trial *trial) {
    const struct im_search *search = trial->search;
    size_t pairs = trial->own.result->rounds->len;
    bool in_time = im_clock_ns() - search->start_ns + 2 * search->process_ns < search->budget_ns;
    struct im_interval change =
        goes_by_tally(trial) ? im_tally_change(&trial->own.tally) : cost_change(trial, false);

    if (trial->own.result->error || pairs >= MOST_PAIRS)
        return true;
    if (pairs < IM_FEWEST_CONFIRMING_PAIRS || !in_time)
        return pairs >= IM_FEWEST_CONFIRMING_PAIRS;
    if (trial->choice->needs_processes)
        return false;
    return !has_defaults(trial) || pairs >= ENOUGH_PAIRS ||
           (pairs >= USUAL_PAIRS &&
            im_verdict_of(change, search->timed.tolerance) >= IM_VERDICT_SAME);
}

static void record_changes(const struct trial *trial) {
    struct im_tuning *tuning = trial->search->tuning;
    double tolerance = tuning->criteria.tolerance;
    struct im_time_changes changes = im_tally_final_changes(&trial->own.tally);
    struct im_interval cost = goes_by_tally(trial) ? changes.typical : cost_change(trial, true);

    tuning->pairs = trial->own.result->rounds->len;
    tuning->time = im_change_of(changes.typical, im_time_verdict(&changes, tolerance));
    tuning->cost = im_change_of(cost, im_verdict_of(cost, tolerance));
}

/* Other work costs more threads more, so under it a loss says little of a quiet machine. */
static bool lost_to_defaults(const struct trial *trial) {
    const struct im_change *cost = &trial->search->tuning->cost;

    return has_defaults(trial) && cost->verdict == IM_VERDICT_SLOWER &&
           cost->ratio > 1 + trial->search->timed.tolerance && !trial->own.result->contended &&
           !trial->defaults.result->contended;
}

/* Gives its result to the tuning. */
static struct im_result *close_side(const struct im_search *search, struct im_side *side) {
    im_side_finish(side, search->session.target);
    struct im_result *result = g_steal_pointer(&side->result);

    g_ptr_array_add(search->tuning->results, result);
    im_side_clear(side);
    return result;
}

static void conclude(struct trial *trial) {
    struct im_search *search = trial->search;
    struct im_tune_candidate *choice = trial->choice;

    record_changes(trial);
    choice->overtaken = lost_to_defaults(trial);
    choice->needs_processes = false;
    choice->fresh = close_side(search, &trial->own);
    if (trial->defaults.result)
        search->tuning->baseline = close_side(search, &trial->defaults);
}

bool im_search_confirm(struct im_search *search, struct im_tune_candidate *choice,
                       struct im_error *err) {
    const struct im_tune_candidate *defaults = im_search_defaults(search);
    g_autoptr(GArray) costs = g_array_new(FALSE, FALSE, sizeof(double));
    struct trial trial = {search, choice, .costs = costs,
                          .own_first = g_rand_boolean(search->set.random)};
    struct im_tune_check raced = choice->limits;
    bool going = true;

    open_side(&trial.own, search, choice);
    if (choice != defaults && !defaults->side.result->error)
        open_side(&trial.defaults, search, defaults);
    search->set.shortest_ns = 0;
    search->set.longest_ns = MIN(LONGEST_TURNS_NS, search->budget_ns / 50);
    while (going && !is_over(&trial)) {
        im_search_show_progress(search, "Confirming");
        going = run_pair(&trial, err);
    }
    if (going) {
        conclude(&trial);
        return true;
    }
    choice->limits = raced;
    choice->needs_processes = false;
    im_side_clear(&trial.own);
    if (trial.defaults.result)
        im_side_clear(&trial.defaults);
    return false;
}
