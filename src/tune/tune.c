#include "tune/tune.h"

#include "protocol/clock.h"
#include "stats/levels.h"
#include "tune/search.h"
#include "tune/space.h"
#include "util/interrupt.h"
#include "util/log.h"

#define DEFAULT_BUDGET_NS (45 * IM_NS_PER_S)

/* Once the budget is spent, so many choices may fail before only the defaults are left. */
enum { MOST_LATE_FAILURES = 2 };

static bool requires(const struct im_criteria *criteria, enum im_column_type unit) {
    for (size_t i = 0; i < criteria->require.count; i++) {
        if (im_criteria_requirement(criteria, i).metric->unit == unit)
            return true;
    }
    return false;
}

static void split_criteria(struct im_search *search) {
    const struct im_criteria *all = &search->tuning->criteria;

    search->timed = *all;
    search->timed.require = (struct im_strings){0};
    for (size_t i = 0; i < all->require.count; i++) {
        if (!im_criteria_requirement(all, i).metric->of_quality)
            im_strings_add(&search->timed.require, search->tuning->arena, all->require.items[i]);
    }
}

/* Labels are for classes, of which a language model has none. */
static bool choose_metric(struct im_search *search, const struct im_variant *first,
                          struct im_error *err) {
    const struct im_criteria *criteria = &search->tuning->criteria;
    g_autoptr(im_case) subject = im_case_new(first->model, first->settings, err);

    if (!subject)
        return false;
    search->tuning->metric = im_tune_goal_metric(search->tuning->goal, subject->generation);
    for (size_t i = 0; i < criteria->require.count; i++) {
        const struct im_metric *metric = im_criteria_requirement(criteria, i).metric;

        if (metric->of_quality && !metric->against_baseline &&
            (subject->generation || subject->settings->input.count == 0))
            return im_fail(err, IM_ERR_USAGE, "--require %s needs %s", criteria->require.items[i],
                           subject->generation ? "a classifier; a language model has kl_divergence"
                                               : "a data set: add --input, and --labels");
    }
    return true;
}

static bool plan(struct im_search *search, const GPtrArray *variants,
                 const struct im_settings *settings, struct im_error *err) {
    const struct im_tune_options *options = search->options;
    struct im_tuning *tuning = search->tuning;
    struct im_tune_request request = {.variants = variants,
                                      .settings = settings,
                                      .varied = options->vary.count > 0,
                                      .fills_cores = options->goal == IM_TUNE_THROUGHPUT,
                                      .minds_memory =
                                          options->goal == IM_TUNE_MEMORY ||
                                          requires(&options->criteria, IM_COLUMN_BYTES)};

    split_criteria(search);
    if (!choose_metric(search, variants->pdata[0], err) ||
        !im_session_open(&search->session, settings, err))
        return false;
    search->set.target = search->session.target;
    im_search_plan_turns(search, settings);
    search->candidates =
        im_tune_space(&request, search->session.target, &tuning->warnings, tuning->arena, err);
    return search->candidates != NULL;
}

/* Without sensors, each candidate would fail in the same way. */
static bool check_sensors(const struct im_search *search, struct im_error *err) {
    const struct im_result *result = im_search_defaults(search)->side.result;

    return search->tuning->goal != IM_TUNE_ENERGY || search->observations->len ||
           result->rounds->len == 0 ||
           im_fail(err, IM_ERR_TARGET,
                   "--goal energy needs a reading of power, and the target gives none\n"
                   "'infermeter doctor' says what can be read there.");
}

static void give_up_on_rivals(const struct im_search *search) {
    for (size_t i = 1; i < search->candidates->len; i++) {
        struct im_tune_candidate *rival = search->candidates->pdata[i];

        if (!im_search_has(search, rival))
            continue;
        rival->needs_processes = false;
        rival->limits = (struct im_tune_check){.gate = IM_GATE_UNDECIDED,
                                               .reason = "was not confirmed within the budget",
                                               .advice = "A longer --budget would confirm it."};
    }
}

/* A choice that fails its own check or its confirmation is out, and the race goes on without it. */
static bool find_choice(struct im_search *search, struct im_tune_candidate **choice,
                        struct im_error *err) {
    if (!im_search_start(search, err) || !check_sensors(search, err))
        return false;
    for (int late_failures = 0;;) {
        g_autoptr(GPtrArray) alone = g_ptr_array_new();

        if (!im_search_race(search, err))
            return false;
        if (!(*choice = im_search_choice(search)))
            return true;
        g_ptr_array_add(alone, *choice);
        if (!im_search_check_quality(search, alone, true, err) ||
            (im_search_qualifies(search, *choice) && !im_search_confirm(search, *choice, err)))
            return false;
        if (im_search_qualifies(search, *choice))
            return true;
        if (im_clock_ns() - search->start_ns > search->budget_ns &&
            ++late_failures == MOST_LATE_FAILURES)
            give_up_on_rivals(search);
    }
}

/* Until the first check, only outputs that are the defaults' own can be trusted. */
static struct im_tune_candidate *best_so_far(const struct im_search *search) {
    g_autoptr(GPtrArray) ranked = im_search_ranked(search, im_search_has);
    const char *trusted = im_search_defaults(search)->outputs_key;
    struct im_tune_candidate *choice = im_search_choice(search);
    bool asks_quality = search->timed.require.count < search->tuning->criteria.require.count;

    for (size_t i = 0; !choice && !asks_quality && trusted && i < ranked->len; i++) {
        struct im_tune_candidate *next = ranked->pdata[i];

        if (g_strcmp0(next->outputs_key, trusted) == 0 &&
            im_search_gate(search, next) <= IM_GATE_PASSED)
            choice = next;
    }
    return choice;
}

static bool run(struct im_search *search, struct im_error *err) {
    static const struct im_change none = {NAN, NAN, NAN, IM_VERDICT_NONE};
    struct im_tuning *tuning = search->tuning;
    struct im_tune_candidate *choice = NULL;
    bool whole = find_choice(search, &choice, err);

    if (!whole && search->observations->len == 0)
        return false;
    if (!whole && err->kind != IM_ERR_INTERRUPTED) {
        if (!im_target_lost(search->session.target))
            return false;
        im_warnings_add(&tuning->warnings, tuning->arena, "target_lost", "It ended early: %s",
                        err->message);
    }
    choice = whole ? choice : best_so_far(search);
    tuning->confirmed = whole && choice;
    tuning->best_is_default = choice == im_search_defaults(search);
    if (!tuning->confirmed) {
        tuning->time = tuning->cost = none;
        tuning->pairs = 0;
    }
    if (tuning->best_is_default)
        tuning->time = tuning->cost = (struct im_change){1, 1, 1, IM_VERDICT_SAME};
    im_search_conclude(search, choice);
    tuning->gate = whole || im_interrupted() ? tuning->gate : IM_GATE_FAILED;
    return true;
}

/* The defaults lend their inputs to the rest, so they go last. */
static void clear_search(struct im_search *search) {
    im_session_close(&search->session);
    for (size_t i = search->candidates ? search->candidates->len : 0; i-- > 0;) {
        struct im_side *side = &im_tune_candidate_at(search->candidates, i)->side;

        if (!side->result)
            continue;
        g_ptr_array_add(search->tuning->results, g_steal_pointer(&side->result));
        im_side_clear(side);
    }
    g_clear_pointer(&search->candidates, g_ptr_array_unref);
    im_log_progress(-1, "%s", "");
}

struct im_tuning *im_tune(const struct im_strings *models, const struct im_settings *settings,
                          const struct im_tune_options *options, struct im_error *err) {
    g_autoptr(GPtrArray) variants =
        im_variants_expand(models, &options->vary, settings, IM_TO_TUNE, err);
    g_autoptr(im_tuning) tuning = im_tuning_new(options->goal, &options->criteria);
    g_autoptr(GArray) observations = g_array_new(FALSE, FALSE, sizeof(struct im_observation));
    g_autoptr(GRand) random = g_rand_new();
    struct im_search search = {.options = options,
                               .tuning = tuning,
                               .set.random = random,
                               .observations = observations,
                               .budget_ns = isnan(options->budget_s)
                                                ? DEFAULT_BUDGET_NS
                                                : (int64_t)(options->budget_s * 1e9)};
    bool done = variants && plan(&search, variants, settings, err);
    int64_t start_ns = search.start_ns = im_clock_ns();

    tuning->planned = options->dry_run;
    if (done && tuning->planned)
        im_search_conclude(&search, NULL);
    done = done && (tuning->planned || run(&search, err));
    clear_search(&search);
    if (!done)
        return NULL;
    g_autofree char *summary = im_tuning_summarize(tuning);

    tuning->summary = im_arena_strdup(tuning->arena, summary);
    tuning->duration_s = (double)(im_clock_ns() - start_ns) / 1e9;
    return g_steal_pointer(&tuning);
}
