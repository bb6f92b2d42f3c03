#include "compare/compare.h"

#include "compare/divergence.h"
#include "compare/findings.h"
#include "compare/layers.h"
#include "compare/outputs.h"
#include "compare/phases.h"
#include "compare/process_set.h"
#include "judge/words.h"
#include "measure/session.h"
#include "measure/terms.h"
#include "protocol/clock.h"
#include "util/log.h"

enum {
    DEFAULT_BUDGET_S = 30, /* for each candidate */
    FEWEST_PAIRS = 2,
    PAIRS_BY_DEFAULT = 12,
    PATIENT_S = 60,
    SETS_IN_BUDGET = 16,
    RANKING_PATIENCE_PAIRS = 10,
    MOST_SIDES_IN_SET = 6,
    MOST_PAIRS = 2000,
};

/* Where a start is slow, processes still differ by more than their turns do. So time is better
 * spent on further pairs than on long turns. */
static const double turn_share = 0.25;

struct schedule {
    const struct im_compare_options *options;
    struct im_side *sides;
    size_t count;
    struct im_process_set set;
    struct im_session session;
    GPtrArray *run_order; /* of the latest set of processes */
    int64_t start_ns, budget_ns, sets;
};

static size_t pairs_of(const struct im_side *side) {
    return side->tally.typical->len;
}

static int fewest_pairs_first(const void *a, const void *b) {
    return (int)pairs_of(*(struct im_side *const *)a) - (int)pairs_of(*(struct im_side *const *)b);
}

static bool is_open(const struct schedule *schedule, const struct im_side *side) {
    int64_t spent_ns = im_clock_ns() - schedule->start_ns;
    size_t fewest = isnan(schedule->options->budget_s) ? PAIRS_BY_DEFAULT : FEWEST_PAIRS;

    if (side->result->error || side->decided || pairs_of(side) >= MOST_PAIRS)
        return false;
    return pairs_of(side) < fewest ||
           spent_ns + spent_ns / MAX(schedule->sets, 1) <= schedule->budget_ns;
}

static void shuffle(GRand *random, GPtrArray *sides) {
    for (guint i = sides->len; i > 1; i--) {
        gint32 chosen = g_rand_int_range(random, 0, (gint32)i);
        void *side = sides->pdata[chosen];

        sides->pdata[chosen] = sides->pdata[i - 1];
        sides->pdata[i - 1] = side;
    }
}

/* Which process starts first can decide its core and its memory. So every other set reverses the
 * order, and that effect cancels. */
static bool choose_order(struct schedule *schedule) {
    g_autoptr(GPtrArray) previous = schedule->run_order;
    GPtrArray *run_order = schedule->run_order = g_ptr_array_new();

    for (size_t i = 1; i < schedule->count; i++) {
        if (is_open(schedule, &schedule->sides[i]))
            g_ptr_array_add(run_order, &schedule->sides[i]);
    }
    g_ptr_array_sort(run_order, fewest_pairs_first);
    g_ptr_array_set_size(run_order, (gint)MIN(run_order->len, MOST_SIDES_IN_SET - 1));
    g_ptr_array_add(run_order, &schedule->sides[0]);
    shuffle(schedule->set.random, run_order);
    for (guint i = 0; schedule->sets % 2 && i < previous->len; i++) {
        if (g_ptr_array_remove(run_order, previous->pdata[i]))
            g_ptr_array_insert(run_order, 0, previous->pdata[i]);
    }
    return run_order->len > 1 && !schedule->sides[0].result->error;
}

/* Whether a few more pairs could tell it from another candidate. */
static bool rank_is_open(const struct schedule *schedule, const struct im_side *side) {
    struct im_interval own = im_tally_change(&side->tally);

    if (pairs_of(side) >= RANKING_PATIENCE_PAIRS ||
        own.high - own.low < schedule->options->criteria.tolerance)
        return false;
    for (const struct im_side *other = schedule->sides + 1;
         other < schedule->sides + schedule->count; other++) {
        struct im_interval theirs = im_tally_change(&other->tally);

        if (other != side && !other->result->error && theirs.low <= own.high &&
            theirs.high >= own.low)
            return true;
    }
    return false;
}

/* A requirement on a time needs processes too. */
static bool requirements_are_open(const struct schedule *schedule, const struct im_side *side) {
    g_autoptr(im_arena) arena = im_arena_new();
    const struct im_criteria *criteria = &schedule->options->criteria;
    struct im_repeats repeats = {0};
    struct im_checks checks = {0};
    bool open = false;

    if (criteria->require.count == 0)
        return false;
    im_result_summarize(side->result);
    im_repeats_add(&repeats, side->result, arena);
    im_checks_judge(&checks, arena, NULL, criteria, &repeats);
    for (size_t i = 0; i < checks.count; i++)
        open |= checks.items[i].gate == IM_GATE_UNDECIDED && checks.items[i].needs_processes;
    return open;
}

static void count_set(struct schedule *schedule) {
    const struct im_side *baseline = &schedule->sides[0];

    schedule->sets++;
    for (size_t i = 0; i < schedule->run_order->len; i++) {
        struct im_side *side = schedule->run_order->pdata[i];

        if (side == baseline || side->result->error || baseline->result->error)
            continue;
        side->tally.throughput =
            im_result_is_concurrent(baseline->result) || im_result_is_concurrent(side->result);
        im_tally_add(&side->tally, im_side_turns(baseline), im_side_turns(side));
        im_phases_add(side, baseline);
    }
    for (struct im_side *side = schedule->sides + 1; side < schedule->sides + schedule->count;
         side++)
        side->decided = side->decided ||
                        (im_tally_is_clear(&side->tally) && im_phases_are_clear(side) &&
                         !rank_is_open(schedule, side) && !requirements_are_open(schedule, side));
}

static void show_progress(const struct schedule *schedule) {
    const struct im_side *side =
        schedule->run_order->pdata[schedule->run_order->pdata[0] == schedule->sides];
    struct im_interval change = im_tally_change(&side->tally);
    double fraction =
        fmin((double)(im_clock_ns() - schedule->start_ns) / (double)schedule->budget_ns, 1);

    if (isnan(change.low))
        im_log_progress(fraction, "Comparing: pair %zu", pairs_of(side) + 1);
    else
        im_log_progress(fraction, "Comparing: pair %zu; %s is between %s and %s",
                        pairs_of(side) + 1, side->variant->label,
                        im_words_change(exp(change.low)).text,
                        im_words_change(exp(change.high)).text);
}

/* After the first set of processes, which shows what a pair costs. */
static void announce_length(const struct schedule *schedule) {
    double set_s = (double)(im_clock_ns() - schedule->start_ns) / 1e9;
    double sets = PAIRS_BY_DEFAULT * (double)(schedule->count - 1) / (schedule->run_order->len - 1);
    double longest_s = fmax((double)schedule->budget_ns / 1e9, set_s * sets);

    if (isnan(schedule->options->budget_s) && longest_s > PATIENT_S)
        im_log(IM_LOG_NOTICE,
               "Comparing %zu sides for up to about %.0f s, or until the answers are clear. "
               "--budget sets a limit, and Ctrl-C keeps what is known.",
               schedule->count, ceil(longest_s / 10) * 10);
}

static bool run_sets(struct schedule *schedule, struct im_error *err) {
    schedule->start_ns = im_clock_ns();
    while (choose_order(schedule)) {
        if (!im_session_rest(&schedule->session, schedule->sides->variant->settings, err))
            return false;
        show_progress(schedule);
        if (!im_process_set_run(&schedule->set, schedule->run_order, err))
            return false;
        count_set(schedule);
        if (schedule->sets == 1)
            announce_length(schedule);
    }
    return true;
}

static void plan_sets(struct schedule *schedule) {
    const struct im_settings *settings = schedule->sides[0].variant->settings;
    double budget_s = isnan(schedule->options->budget_s)
                          ? DEFAULT_BUDGET_S * (double)(schedule->count - 1)
                          : schedule->options->budget_s;

    schedule->budget_ns = MAX((int64_t)(budget_s * 1e9), 1);
    schedule->set.length = im_length_resolve(settings);
    schedule->set.turns = MAX(settings->rounds, 0);
    schedule->set.tolerance = schedule->options->criteria.tolerance;
    schedule->set.times_loads =
        im_criteria_require(&schedule->options->criteria, IM_METRIC(load_ms));
    schedule->set.turn_share = turn_share;
    schedule->set.longest_ns = schedule->budget_ns / SETS_IN_BUDGET;
}

static void equalize_terms(const struct schedule *schedule, struct im_comparison *comparison) {
    g_autofree struct im_case **subjects = g_new(struct im_case *, schedule->count);

    for (size_t i = 0; i < schedule->count; i++)
        subjects[i] = schedule->sides[i].subject;
    if (!im_terms_equalize(subjects, schedule->count, schedule->session.target,
                           &comparison->warnings, comparison->arena))
        return;
    for (size_t i = 0; i < schedule->count; i++) {
        if (!subjects[i])
            continue;
        im_result_free(schedule->sides[i].result);
        schedule->sides[i].result = im_case_start_result(subjects[i]);
    }
}

/* What ended the whole comparison is the baseline's failure, as every verdict rests on it. */
static void measure(struct schedule *schedule, struct im_comparison *comparison) {
    struct im_session *session = &schedule->session;
    struct im_side *sides = schedule->sides;
    struct im_error err = {0};

    plan_sets(schedule);
    bool measured =
        choose_order(schedule) && im_session_open(session, sides->variant->settings, &err);

    if (measured) {
        schedule->set.target = session->target;
        equalize_terms(schedule, comparison);
        measured = run_sets(schedule, &err);
    }
    comparison->duration_s =
        schedule->start_ns ? (double)(im_clock_ns() - schedule->start_ns) / 1e9 : 0;
    for (size_t i = 0; i < schedule->count; i++)
        im_side_finish(&sides[i], session->target);
    if (measured && schedule->options->layers)
        measured =
            im_layers_explain(session->target, sides, schedule->count, comparison->arena, &err);
    if (!measured && err.kind && (err.kind != IM_ERR_INTERRUPTED || schedule->sets == 0))
        im_result_fail(sides->result, &err);
    /* A gate is not passed on a part of the inputs, however long the rest take. */
    bool gated = im_criteria_have_gate(&comparison->criteria);
    int64_t end_ns = gated ? INT64_MAX : schedule->start_ns + schedule->budget_ns;

    if (im_result_generates(sides->result))
        im_divergence_check(measured ? session->target : NULL, sides, schedule->count, end_ns,
                            comparison);
    else
        im_outputs_check(measured ? session->target : NULL, sides, schedule->count,
                         &schedule->options->outputs, schedule->set.length.reload, comparison);
    im_session_close(session);
}

struct im_comparison *im_compare(const GPtrArray *variants,
                                 const struct im_compare_options *options) {
    struct im_comparison *comparison = im_comparison_new(&options->criteria, false);
    g_autoptr(GRand) random = g_rand_new();
    g_autofree struct im_side *sides = g_new(struct im_side, variants->len);
    struct schedule schedule = {options, sides, variants->len, .set.random = random,
                                .run_order = g_ptr_array_new()};

    for (size_t i = 0; i < schedule.count; i++) {
        im_side_init(&sides[i], variants->pdata[i], &options->criteria, schedule.count - 1);
        if (i == 0)
            continue;
        im_side_share_inputs(&sides[i], &sides[0]);
        im_phases_start(&sides[i], &sides[0]);
    }
    measure(&schedule, comparison);
    im_findings(comparison, sides, schedule.count);
    im_log_progress(-1, "%s", "");
    g_ptr_array_unref(schedule.run_order);
    for (size_t i = schedule.count; i-- > 0;)
        im_side_clear(&sides[i]);
    return comparison;
}
