/* Sets of fresh processes, each with the leader in it, for those that may still be the best. */
#include <string.h>

#include "measure/devices.h"
#include "protocol/clock.h"
#include "stats/levels.h"
#include "tune/search.h"
#include "tune/twins.h"
#include "util/log.h"

/* The turns of a set last about as long as its starts took, but within these for each side. */
#define SHORTEST_SIDE_NS (40 * IM_NS_PER_MS)
#define LONGEST_SIDE_NS (150 * IM_NS_PER_MS)
#define LEAST_PATIENCE_S 30

enum {
    MOST_IN_SET = 8,
    MOST_ON_DEVICES = 2, /* whose memory we cannot see */
    PATIENCE_FACTOR = 30,
    PROCESSES_IN_DEFAULT_BUDGET = 25,
    /* The choice's check beside the reference, and the shortest confirmation. */
    CLOSING_PROCESSES = 2 + 2 * IM_FEWEST_CONFIRMING_PAIRS,
};

static const double race_share = 0.7, memory_share = 0.5;

static bool has_budget(const struct im_search *search) {
    return !isnan(search->options->budget_s);
}

static int64_t spent_ns(const struct im_search *search) {
    return im_clock_ns() - search->start_ns;
}

/* Where processes are slow, as on a busy machine, what follows needs more than its usual share. */
static int64_t race_end_ns(const struct im_search *search) {
    return search->start_ns + MIN((int64_t)(race_share * (double)search->budget_ns),
                                  search->budget_ns - CLOSING_PROCESSES * search->process_ns);
}

void im_search_show_progress(const struct im_search *search, const char *doing) {
    const struct im_tune_candidate *leader = im_search_leader(search);
    const struct im_metric *metric = search->tuning->metric;
    double fraction = fmin((double)spent_ns(search) / (double)search->budget_ns, 1);
    g_autoptr(GString) text = g_string_new(NULL);
    size_t seen = 0;

    for (size_t i = 0; i < search->candidates->len; i++)
        seen += im_tune_candidate_at(search->candidates, i)->side.result != NULL;
    g_string_printf(text, "%s: %zu of %u tried, up to about %.0f s left", doing, seen,
                    search->candidates->len,
                    ceil((1 - fraction) * (double)search->budget_ns / 1e9 + 0.5));
    if (leader) {
        g_autofree char *figure =
            im_tuning_figure_text(metric, im_figure_get(&leader->side.result->figures, metric));

        g_string_append_printf(text, "; %s leads at %s", leader->variant.label, figure);
    }
    im_log_progress(fraction, "%s", text->str);
}

static struct im_tune_candidate *candidate_of(const struct im_side *side) {
    return (void *)((const char *)side - offsetof(struct im_tune_candidate, side));
}

/* Ends a side whose effective settings are those of one that is measured already. */
static bool admit(const struct im_side *side, void *context, struct im_error *err) {
    const struct im_search *search = context;
    struct im_tune_candidate *candidate = candidate_of(side);

    candidate->settings_key = im_twins_settings_key(side, search->tuning->arena);
    for (size_t i = 0; i < search->candidates->len && !candidate->twin; i++) {
        struct im_tune_candidate *other = search->candidates->pdata[i];

        if (other != candidate && other->competes && !other->twin &&
            g_strcmp0(other->settings_key, candidate->settings_key) == 0)
            candidate->twin = other;
    }
    return !candidate->twin || im_fail(err, IM_ERR_RUNTIME, "it is measured already");
}

/* The refinements of two twins are twins too, which needs no load to tell. */
static void find_twins(const struct im_search *search) {
    for (size_t i = 0; i < search->candidates->len; i++) {
        struct im_tune_candidate *own = search->candidates->pdata[i];

        if (own->side.result || own->twin || !own->plain || !own->plain->twin)
            continue;
        for (size_t j = 0; j < search->candidates->len && !own->twin; j++) {
            struct im_tune_candidate *other = search->candidates->pdata[j];

            if (other != own && other->plain && !other->twin &&
                (other->plain == own->plain->twin || other->plain->twin == own->plain->twin) &&
                strcmp(other->refinement, own->refinement) == 0 && (j < i || other->side.result))
                own->twin = other;
        }
    }
}

/* One that hangs must not hold the rest up for minutes. A device may rightly compile that long. */
static void limit_patience(const struct im_search *search, struct im_tune_candidate *candidate) {
    struct im_settings *settings = candidate->side.subject->settings;

    if (search->process_ns && im_devices_is_cpu(candidate->variant.settings) &&
        isnan(settings->timeout_s))
        settings->timeout_s =
            LEAST_PATIENCE_S + ceil(PATIENCE_FACTOR * (double)search->process_ns / 1e9);
}

/* Returns whether it can run. */
static bool enter(const struct im_search *search, struct im_tune_candidate *candidate) {
    if (candidate->side.result)
        return !candidate->side.result->error;
    im_side_init(&candidate->side, &candidate->variant, &search->timed, 1);
    if (!candidate->side.subject)
        return false;
    if (candidate->index)
        im_side_share_inputs(&candidate->side, &im_search_defaults(search)->side);
    limit_patience(search, candidate);
    return true;
}

static bool is_new_and_plain(const struct im_search *search,
                             const struct im_tune_candidate *candidate) {
    (void)search;
    return !candidate->side.result && !candidate->plain;
}

static bool is_new(const struct im_search *search, const struct im_tune_candidate *candidate) {
    return !candidate->side.result && !candidate->twin && !im_search_excuse(search, candidate);
}

static bool is_open(const struct im_search *search, const struct im_tune_candidate *candidate) {
    const struct im_tune_candidate *leader =
        im_search_has(search, candidate) ? im_search_leader(search) : NULL;

    if (!im_search_has(search, candidate) || candidate->fresh ||
        candidate->score.processes >= IM_MOST_RACED_PROCESSES)
        return false;
    if (candidate->needs_processes)
        return !leader || !im_score_is_behind(&candidate->score, &leader->score, &search->timed);
    return leader && candidate != leader &&
           im_score_is_open(&candidate->score, &leader->score, &search->timed);
}

static double promise_of(const struct im_tune_candidate *candidate) {
    const struct im_tune_candidate *plain = candidate->plain;

    if (candidate->side.result)
        return (double)candidate->score.processes;
    if (!plain)
        return (double)candidate->priority;
    return fmin((plain->twin ? plain->twin : plain)->score.level.value, G_MAXDOUBLE);
}

static int most_urgent_first(const void *a, const void *b) {
    double x = promise_of(*(struct im_tune_candidate *const *)a);
    double y = promise_of(*(struct im_tune_candidate *const *)b);

    return (x > y) - (x < y);
}

/* First those that are plain, then their refinements, then those that are close. Without --budget,
 * every plain one is tried. */
static GPtrArray *find_waiting(const struct im_search *search, size_t *affordable) {
    static bool (*const stages[])(const struct im_search *, const struct im_tune_candidate *) = {
        is_new_and_plain, is_new, is_open};
    double left_ns = (double)(race_end_ns(search) - im_clock_ns());
    double processes = left_ns / (double)MAX(search->process_ns, 1) - 1;

    /* However short the budget, the defaults get a rival. */
    *affordable = (size_t)CLAMP(processes, search->observations->len <= search->sets, MOST_IN_SET);
    for (size_t stage = 0;; stage++) {
        g_autoptr(GPtrArray) waiting = im_search_ranked(search, stages[stage]);

        if (waiting->len == 0 && stage + 1 < G_N_ELEMENTS(stages))
            continue;
        if (stage == 0 && !has_budget(search))
            *affordable = MOST_IN_SET;
        g_ptr_array_sort(waiting, most_urgent_first);
        return g_steal_pointer(&waiting);
    }
}

static bool can_anchor(const struct im_search *search, const struct im_tune_candidate *candidate) {
    (void)search;
    return candidate->score.processes && !candidate->side.result->error;
}

/* One that has not run yet counts like the largest that has. */
static double memory_of(const struct im_search *search, const struct im_tune_candidate *candidate) {
    double largest = 0;

    if (candidate->score.processes)
        return fmax(candidate->side.result->figures.peak_rss_bytes, 0);
    for (size_t i = 0; i < search->candidates->len; i++) {
        const struct im_result *result = im_tune_candidate_at(search->candidates, i)->side.result;

        largest = fmax(largest, result ? result->figures.peak_rss_bytes : 0);
    }
    return largest;
}

/* Empty if the race is over. */
static GPtrArray *choose_set(const struct im_search *search) {
    GPtrArray *set = g_ptr_array_new();
    size_t affordable, on_devices = 0;
    g_autoptr(GPtrArray) waiting = find_waiting(search, &affordable);
    g_autoptr(GPtrArray) measured = im_search_ranked(search, can_anchor);
    struct im_tune_candidate *anchor = im_search_leader(search);
    double room_bytes =
        memory_share * im_json_get_number(im_target_facts(search->session.target), "memory_bytes");

    if (waiting->len == 0 || affordable == 0)
        return set;
    anchor = anchor ? anchor : measured->len ? measured->pdata[0] : waiting->pdata[0];
    g_ptr_array_remove(waiting, anchor);
    g_ptr_array_insert(waiting, 0, anchor);
    for (size_t i = 0; i < waiting->len && set->len <= MIN(affordable, MOST_IN_SET - 1); i++) {
        struct im_tune_candidate *next = waiting->pdata[i];
        double bytes = memory_of(search, next);

        if (set->len > 1 && (bytes > room_bytes || (!im_devices_is_cpu(next->variant.settings) &&
                                                    on_devices >= MOST_ON_DEVICES)))
            continue;
        room_bytes -= bytes;
        on_devices += !im_devices_is_cpu(next->variant.settings);
        g_ptr_array_add(set, next);
    }
    return set;
}

static void update_scores(const struct im_search *search) {
    g_autofree struct im_mean *levels = g_new(struct im_mean, search->candidates->len);

    im_stats_levels((const void *)search->observations->data, search->observations->len,
                    IM_PROCESS_DEVIATION, levels, search->candidates->len);
    for (size_t i = 0; i < search->candidates->len; i++)
        im_tune_candidate_at(search->candidates, i)->score.level = levels[i];
}

/* The time ran out before it started. If it is new, it stays untried. */
static void withdraw(struct im_tune_candidate *candidate) {
    if (candidate->score.processes || candidate->index == 0)
        return;
    im_side_clear(&candidate->side);
    candidate->side = (struct im_side){0};
}

static void count_process(struct im_search *search, struct im_tune_candidate *candidate,
                          double cost, bool calm) {
    struct im_observation seen = {candidate->index, search->sets, cost};
    struct im_side *side = &candidate->side;
    struct im_error err = {0};

    if (side->result->error)
        return;
    if (side->turns->len == 0) {
        withdraw(candidate);
        return;
    }
    if (!isfinite(cost)) {
        im_error_set(&err, IM_ERR_RUNTIME, "it gives no %s here, which --goal %s goes by",
                     search->tuning->metric->key, im_tune_goal_names[search->tuning->goal]);
        im_result_fail(side->result, &err);
        return;
    }
    g_array_append_val(search->observations, seen);
    if (candidate->score.processes++ == 0)
        candidate->outputs_key = im_twins_outputs_key(side, search->tuning->arena);
    g_ptr_array_set_size(side->outputs, 0);
    candidate->score.calm_processes += calm;
    if (!candidate->fresh)
        im_search_judge_limits(search, candidate, side->result);
}

/* A slow model gets a longer default budget. */
static void note_time(struct im_search *search, int64_t taken_ns, size_t measured) {
    int64_t each_ns = taken_ns / (int64_t)MAX(measured, 1);

    if (measured == 0)
        return;
    if (!search->process_ns && !has_budget(search))
        search->budget_ns = MAX(search->budget_ns, PROCESSES_IN_DEFAULT_BUDGET * each_ns);
    search->process_ns = search->process_ns ? (search->process_ns + each_ns) / 2 : each_ns;
}

static bool run_set(struct im_search *search, const GPtrArray *set, struct im_error *err) {
    g_autoptr(GPtrArray) sides = g_ptr_array_new();
    double costs[MOST_IN_SET];
    bool calm[MOST_IN_SET];
    int64_t start_ns = im_clock_ns();
    size_t before = search->observations->len;

    im_search_show_progress(search, "Racing");
    for (size_t i = 0; i < set->len; i++) {
        struct im_tune_candidate *candidate = set->pdata[i];
        /* New ones keep their order, so that of two twins the plainer is measured. */
        gint place = candidate->side.result
                         ? g_rand_int_range(search->set.random, 0, (gint32)sides->len + 1)
                         : -1;

        if (enter(search, candidate))
            g_ptr_array_insert(sides, place, &candidate->side);
    }
    search->set.shortest_ns = sides->len * SHORTEST_SIDE_NS;
    search->set.longest_ns = sides->len * LONGEST_SIDE_NS;
    /* Its size came from earlier processes, and these may be far slower. */
    search->set.last_start_ns = has_budget(search) ? MAX(race_end_ns(search), 1) : 0;
    search->set.admit = admit;
    search->set.context = search;
    bool ran = im_search_run_set(search, sides, costs, calm, err);

    search->set.admit = NULL;
    for (size_t i = 0; ran && i < sides->len; i++)
        count_process(search, candidate_of(sides->pdata[i]), costs[i], calm[i]);
    search->sets++;
    note_time(search, im_clock_ns() - start_ns, search->observations->len - before);
    update_scores(search);
    find_twins(search);
    im_search_share_quality(search);
    return ran;
}

static bool heads_unchecked_family(const GPtrArray *ranked, size_t index) {
    const char *family = im_tune_candidate_at(ranked, index)->family;

    for (size_t i = 0; i < ranked->len; i++) {
        const struct im_tune_candidate *other = ranked->pdata[i];

        if (strcmp(other->family, family) == 0 && (i < index || other->checked_as))
            return false;
    }
    return true;
}

/* Whether it is leaner than all that are ahead of it, or quicker where the goal is memory. */
static bool may_trade(const struct im_search *search, const GPtrArray *ranked, size_t index) {
    const struct im_metric *other = im_tuning_second_metric(search->tuning);
    double own = im_figure_get(&im_tune_candidate_at(ranked, index)->side.result->figures, other);

    for (size_t i = 0; i < index; i++) {
        if (!(own * (1 + IM_FIGURE_MARGIN) <
              im_figure_get(&im_tune_candidate_at(ranked, i)->side.result->figures, other)))
            return false;
    }
    return true;
}

/* Only one whose outputs pass may put others out. So those that lead or tie are checked, and with
 * them the best of each family; and at the end, whichever may be on the frontier. */
static bool check_front(struct im_search *search, bool at_end, struct im_error *err) {
    for (;;) {
        const struct im_tune_candidate *leader = im_search_leader(search);
        g_autoptr(GPtrArray) ranked = im_search_ranked(search, im_search_has);
        g_autoptr(GPtrArray) wanted = g_ptr_array_new();
        bool needed = false;

        for (size_t i = 0; i < ranked->len; i++) {
            struct im_tune_candidate *next = ranked->pdata[i];
            bool in_front =
                !next->checked_as &&
                (leader ? im_score_ties(&next->score, &leader->score, &search->timed) : !needed);

            in_front |= at_end && leader && !next->checked_as && may_trade(search, ranked, i);
            needed |= in_front;
            if (in_front || heads_unchecked_family(ranked, i))
                g_ptr_array_add(wanted, next);
        }
        if (!needed)
            return true;
        if (!im_search_check_quality(search, wanted, false, err))
            return false;
    }
}

bool im_search_start(struct im_search *search, struct im_error *err) {
    g_autoptr(GPtrArray) set = g_ptr_array_new();

    g_ptr_array_add(set, im_search_defaults(search));
    return run_set(search, set, err);
}

bool im_search_race(struct im_search *search, struct im_error *err) {
    for (;;) {
        if (search->sets > 1 && !check_front(search, false, err))
            return false;
        g_autoptr(GPtrArray) set = choose_set(search);

        if (set->len == 0)
            return check_front(search, true, err);
        if (!run_set(search, set, err))
            return false;
    }
}
