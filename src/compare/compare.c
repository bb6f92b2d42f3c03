#include "compare/compare.h"

#include "compare/evidence.h"
#include "compare/findings.h"
#include "compare/heat.h"
#include "compare/layers.h"
#include "compare/words.h"
#include "protocol/clock.h"
#include "util/log.h"

enum {
    DEFAULT_BUDGET_S = 30, /* for each candidate */
    FEWEST_PAIRS = 2,
    PAIRS_BY_DEFAULT = 12,
    PATIENT_S = 60,
    HEATS_IN_BUDGET = 16,
    RANKING_PATIENCE_PAIRS = 10,
    MOST_SIDES_IN_HEAT = 6,
    MOST_PAIRS = 2000,
};

struct contest {
    const struct im_compare_options *options;
    struct im_side *sides;
    size_t count;
    struct im_heat heat;
    GRand *random;
    GPtrArray *lineup; /* of the latest heat */
    int64_t start_ns, budget_ns, heats;
};

static size_t pairs_of(const struct im_side *side) {
    return side->tally.typical->len;
}

static int fewest_pairs_first(const void *a, const void *b) {
    return (int)pairs_of(*(struct im_side *const *)a) - (int)pairs_of(*(struct im_side *const *)b);
}

static bool is_open(const struct contest *contest, const struct im_side *side) {
    int64_t spent_ns = im_clock_ns() - contest->start_ns;
    size_t fewest = isnan(contest->options->budget_s) ? PAIRS_BY_DEFAULT : FEWEST_PAIRS;

    if (side->result->error || side->decided || pairs_of(side) >= MOST_PAIRS)
        return false;
    return pairs_of(side) < fewest ||
           spent_ns + spent_ns / MAX(contest->heats, 1) <= contest->budget_ns;
}

static void shuffle(GRand *random, GPtrArray *sides) {
    for (guint i = sides->len; i > 1; i--) {
        gint32 chosen = g_rand_int_range(random, 0, (gint32)i);
        void *side = sides->pdata[chosen];

        sides->pdata[chosen] = sides->pdata[i - 1];
        sides->pdata[i - 1] = side;
    }
}

/* Which process starts first can decide its core and its memory. So every other heat reverses the
 * order, and that effect cancels. */
static bool line_up(struct contest *contest) {
    g_autoptr(GPtrArray) previous = contest->lineup;
    GPtrArray *lineup = contest->lineup = g_ptr_array_new();

    for (size_t i = 1; i < contest->count; i++) {
        if (is_open(contest, &contest->sides[i]))
            g_ptr_array_add(lineup, &contest->sides[i]);
    }
    g_ptr_array_sort(lineup, fewest_pairs_first);
    g_ptr_array_set_size(lineup, (gint)MIN(lineup->len, MOST_SIDES_IN_HEAT - 1));
    g_ptr_array_add(lineup, &contest->sides[0]);
    shuffle(contest->random, lineup);
    for (guint i = 0; contest->heats % 2 && i < previous->len; i++) {
        if (g_ptr_array_remove(lineup, previous->pdata[i]))
            g_ptr_array_insert(lineup, 0, previous->pdata[i]);
    }
    return lineup->len > 1 && !contest->sides[0].result->error;
}

/* Whether a few more pairs could tell it from another candidate. */
static bool rank_is_open(const struct contest *contest, const struct im_side *side) {
    struct im_interval own = im_tally_change(&side->tally);

    if (pairs_of(side) >= RANKING_PATIENCE_PAIRS ||
        own.high - own.low < contest->options->criteria.tolerance)
        return false;
    for (const struct im_side *other = contest->sides + 1; other < contest->sides + contest->count;
         other++) {
        struct im_interval theirs = im_tally_change(&other->tally);

        if (other != side && !other->result->error && theirs.low <= own.high &&
            theirs.high >= own.low)
            return true;
    }
    return false;
}

static void count_heat(struct contest *contest) {
    const struct im_side *baseline = &contest->sides[0];

    contest->heats++;
    for (size_t i = 0; i < contest->lineup->len; i++) {
        struct im_side *side = contest->lineup->pdata[i];

        if (side == baseline || side->result->error || baseline->result->error)
            continue;
        side->tally.throughput =
            im_result_is_concurrent(baseline->result) || im_result_is_concurrent(side->result);
        im_tally_add(&side->tally, im_side_turns(baseline), im_side_turns(side));
    }
    for (struct im_side *side = contest->sides + 1; side < contest->sides + contest->count; side++)
        side->decided |= im_tally_is_clear(&side->tally) && !rank_is_open(contest, side);
}

static void show_progress(const struct contest *contest) {
    const struct im_side *side =
        contest->lineup->pdata[contest->lineup->pdata[0] == contest->sides];
    struct im_interval change = im_tally_change(&side->tally);
    double fraction =
        fmin((double)(im_clock_ns() - contest->start_ns) / (double)contest->budget_ns, 1);

    if (isnan(change.low))
        im_log_progress(fraction, "Comparing: pair %zu", pairs_of(side) + 1);
    else
        im_log_progress(fraction, "Comparing: pair %zu; %s is between %s and %s",
                        pairs_of(side) + 1, side->variant->label,
                        im_words_change(exp(change.low)).text,
                        im_words_change(exp(change.high)).text);
}

/* After the first heat, which shows what a pair costs. */
static void announce_length(const struct contest *contest) {
    double heat_s = (double)(im_clock_ns() - contest->start_ns) / 1e9;
    double heats = PAIRS_BY_DEFAULT * (double)(contest->count - 1) / (contest->lineup->len - 1);
    double longest_s = fmax((double)contest->budget_ns / 1e9, heat_s * heats);

    if (isnan(contest->options->budget_s) && longest_s > PATIENT_S)
        im_log(IM_LOG_NOTICE,
               "Comparing %zu sides for up to about %.0f s, or until the answers are clear. "
               "--budget sets a limit, and Ctrl-C keeps what is known.",
               contest->count, ceil(longest_s / 10) * 10);
}

static bool run_heats(struct contest *contest, struct im_error *err) {
    struct im_settings settings = *contest->sides[0].variant->settings;
    double cooldown_s = settings.cooldown_s;

    contest->start_ns = im_clock_ns();
    while (line_up(contest)) {
        settings.cooldown_s = contest->heats ? cooldown_s : 0;
        if (!im_target_cool_down(contest->heat.target, &settings, err))
            return false;
        show_progress(contest);
        if (!im_heat_run(&contest->heat, contest->lineup, err))
            return false;
        count_heat(contest);
        if (contest->heats == 1)
            announce_length(contest);
    }
    return true;
}

static void plan_heats(struct contest *contest) {
    const struct im_settings *settings = contest->sides[0].variant->settings;
    double budget_s = isnan(contest->options->budget_s)
                          ? DEFAULT_BUDGET_S * (double)(contest->count - 1)
                          : contest->options->budget_s;

    contest->budget_ns = MAX((int64_t)(budget_s * 1e9), 1);
    contest->heat.length = im_length_resolve(settings);
    contest->heat.turns = MAX(settings->rounds, 0);
    contest->heat.tolerance = contest->options->criteria.tolerance;
    contest->heat.longest_ns = contest->budget_ns / HEATS_IN_BUDGET;
}

/* What ended the whole comparison is the baseline's failure, as every verdict rests on it. */
static double measure(struct contest *contest) {
    struct im_side *baseline = &contest->sides[0];
    struct im_error err = {0};

    plan_heats(contest);
    g_autoptr(im_target) target =
        line_up(contest) ? im_target_open(baseline->variant->settings, &err) : NULL;

    contest->heat.target = target;
    bool measured = target && run_heats(contest, &err);
    double spent_s = target ? (double)(im_clock_ns() - contest->start_ns) / 1e9 : 0;

    for (size_t i = 0; i < contest->count; i++)
        im_side_finish(&contest->sides[i], target);
    if (measured && contest->options->layers)
        measured = im_layers_explain(target, contest->sides, contest->count, &err);
    if (!measured && err.kind && (err.kind != IM_ERR_INTERRUPTED || contest->heats == 0))
        im_result_fail(baseline->result, &err);
    return spent_s;
}

json_t *im_compare(const GPtrArray *variants, const struct im_compare_options *options,
                   GPtrArray *results) {
    g_autoptr(GRand) random = g_rand_new();
    g_autofree struct im_side *sides = g_new(struct im_side, variants->len);
    struct contest contest = {options, sides, variants->len, .random = random,
                              .lineup = g_ptr_array_new()};

    for (size_t i = 0; i < contest.count; i++) {
        im_side_init(&sides[i], variants->pdata[i], &options->criteria, contest.count - 1);
        if (i > 0)
            im_side_share_inputs(&sides[i], &sides[0]);
    }
    double spent_s = measure(&contest);
    json_t *document = im_findings(sides, contest.count, options, spent_s);

    im_log_progress(-1, "%s", "");
    g_ptr_array_unref(contest.lineup);
    for (size_t i = contest.count; i-- > 0;) {
        g_ptr_array_insert(results, 0, g_steal_pointer(&sides[i].result));
        im_side_clear(&sides[i]);
    }
    return document;
}
