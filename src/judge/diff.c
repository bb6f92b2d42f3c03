#include "judge/diff.h"

#include "judge/conditions.h"
#include "judge/fingerprint.h"
#include "judge/generation.h"
#include "judge/match.h"

enum { MOST_MISSING_RUNS_NAMED = 5 };

static const struct im_metric *const basis_metrics[] = {
    [IM_BY_LATENCY] = IM_METRIC(median_ms),
    [IM_BY_THROUGHPUT] = IM_METRIC(throughput_fps),
    [IM_BY_MEAN_LATENCY] = IM_METRIC(mean_ms),
};

struct diff {
    struct im_comparison *comparison;
    GPtrArray *baseline, *current; /* struct im_saved_case */
    unsigned label_parts;
};

static const struct im_saved_case *case_at(const GPtrArray *cases, size_t index) {
    return cases->pdata[index];
}

/* What the labels need in order to tell these cases apart. */
static unsigned label_parts(const GPtrArray *cases) {
    static const unsigned parts[] = {IM_IDENTITY_TARGET, IM_IDENTITY_RUNTIME, IM_IDENTITY_VERSION,
                                     IM_IDENTITY_METHOD};
    unsigned needed = IM_IDENTITY_MODEL | IM_IDENTITY_SETTINGS;

    for (size_t i = 0; cases->len > 0 && i < G_N_ELEMENTS(parts); i++) {
        g_autofree char *first = im_identity_key(case_at(cases, 0)->identity, parts[i]);

        for (size_t j = 1; j < cases->len && !(needed & parts[i]); j++) {
            g_autofree char *key = im_identity_key(case_at(cases, j)->identity, parts[i]);

            needed |= g_str_equal(key, first) ? 0 : parts[i];
        }
    }
    return needed;
}

static struct im_candidate *describe(const struct diff *diff, struct im_candidates *list,
                                     const struct im_saved_case *own) {
    const struct im_identity *identity = own->identity;
    g_autofree char *label = im_identity_label(identity, diff->label_parts);
    struct im_candidate *candidate = im_comparison_add(diff->comparison, list, label);
    struct im_arena *arena = diff->comparison->arena;

    candidate->model = identity->model;
    candidate->target = identity->target;
    candidate->runtime = identity->runtime;
    candidate->error = im_arena_strdup(arena, own->sample->error);
    for (size_t i = 0; i < identity->settings.count; i++) {
        const struct im_setting *setting = &identity->settings.items[i];

        if (setting->role == IM_ROLE_SETTING && !setting->unset)
            im_pairs_set(&candidate->settings, arena, setting->name, setting->value);
    }
    return candidate;
}

/* On the side that has fewer. */
static double processes_of(const struct im_saved_case *own, enum im_time_basis basis) {
    return fmin(im_repeats_estimate(&own->repeats, basis_metrics[basis]).processes,
                im_repeats_estimate(&own->partner->repeats, basis_metrics[basis]).processes);
}

/* The time that suits these two, unless only another one has an interval, or a figure at all. */
static enum im_time_basis choose_basis(const struct im_saved_case *own) {
    bool queued =
        im_result_is_concurrent(own->sample) || im_result_is_concurrent(own->partner->sample);
    const enum im_time_basis order[] = {queued ? IM_BY_THROUGHPUT : IM_BY_LATENCY,
                                        queued ? IM_BY_LATENCY : IM_BY_THROUGHPUT,
                                        IM_BY_MEAN_LATENCY};

    for (int least = 2; least > 0; least--) {
        for (size_t i = 0; i < G_N_ELEMENTS(order); i++) {
            if (processes_of(own, order[i]) >= least)
                return order[i];
        }
    }
    return order[0];
}

static void set_figure(const struct im_repeats *repeats, enum im_time_basis basis, double *time_ms,
                       int64_t *processes) {
    struct im_estimate estimate = im_repeats_estimate(repeats, basis_metrics[basis]);

    *time_ms = basis == IM_BY_THROUGHPUT ? 1e3 / estimate.value : estimate.value;
    *processes = (int64_t)estimate.processes;
}

static bool is_disturbed(const struct im_saved_case *own, const struct im_metric *metric) {
    return im_repeats_are_disturbed(&own->repeats, metric) ||
           im_repeats_are_disturbed(&own->partner->repeats, metric);
}

/* Warns of weak evidence, and returns what would decide a gate. */
static const char *weigh_evidence(struct im_candidate *candidate, const struct im_saved_case *own,
                                  struct im_arena *arena) {
    static const char more[] = "Save more fresh processes on both sides (bench --reload --rounds "
                               "10, or run.repeats), or use 'infermeter compare'.";
    const char *baseline_error = own->partner->sample->error;
    int64_t before = candidate->baseline_processes, after = candidate->current_processes;

    if (own->repeat_error && !candidate->error)
        im_warnings_add(&candidate->warnings, arena, "failed_repeat", "A repeat failed: %s",
                        own->repeat_error);
    bool disturbed = is_disturbed(own, basis_metrics[candidate->basis]);

    if (disturbed)
        im_warnings_add(&candidate->warnings, arena, "disturbed",
                        "Other work disturbed the %s, which gives no interval or verdict.",
                        im_repeats_are_disturbed(&own->repeats, basis_metrics[candidate->basis])
                            ? "current run"
                            : "baseline");
    if (baseline_error)
        im_warnings_add(&candidate->warnings, arena, "baseline_failed", "The baseline failed: %s",
                        baseline_error);
    else if (!candidate->error && MIN(before, after) == 0)
        im_warnings_add(&candidate->warnings, arena, "no_figure",
                        "The two sides have no figure in common.");
    else if (MIN(before, after) == 1)
        im_warnings_add(&candidate->warnings, arena, "single_process",
                        "%s a single process, which gives no interval or verdict. %s",
                        after > 1    ? "The baseline is"
                        : before > 1 ? "The current run is"
                                     : "Each side is",
                        more);
    if (disturbed || is_disturbed(own, IM_METRIC(mean_ms)))
        return "Other work was running on the target. Measure again when it has stopped, or use "
               "'infermeter compare'.";
    return before == 0 ? "Measure the baseline again." : more;
}

static void check_conditions(struct im_candidate *candidate, const struct im_saved_case *own,
                             struct im_arena *arena) {
    const struct im_saved_case *baseline = own->partner;
    g_autofree char *before = im_identity_label(baseline->identity, IM_IDENTITY_SETTINGS);
    g_autofree char *after = im_identity_label(own->identity, IM_IDENTITY_SETTINGS);

    if ((baseline->identity->statable || own->identity->statable) && !g_str_equal(before, after))
        im_warnings_add(&candidate->warnings, arena, "settings_differ",
                        "The list of settings is %s; the baseline's is %s.",
                        *after ? after : "empty", *before ? before : "empty");
    im_conditions_check_place(baseline->sample, own->sample, &candidate->warnings, arena);
    im_conditions_check_settings(baseline->sample, own->sample, &candidate->warnings, arena);
}

/* A baseline that does not say whether it had NaN cannot excuse any. */
static void check_unexplained_nan(struct im_comparison *comparison,
                                  struct im_candidate *candidate) {
    const struct im_agreement_figures *figures = &candidate->outputs->figures;

    if (im_criteria_have_gate(&comparison->criteria) && figures->baseline_nan < 0 &&
        figures->candidate_nan > 0)
        candidate->gate = im_checks_add(
            &comparison->checks, comparison->arena,
            (struct im_check){candidate->label, "outputs", .gate = IM_GATE_UNDECIDED},
            "%jd values of the outputs are NaN or infinite, and the baseline does not say whether "
            "it had any. Measure it again.",
            (intmax_t)figures->candidate_nan);
}

static void judge(const struct diff *diff, const struct im_saved_case *own, double alpha) {
    struct im_comparison *comparison = diff->comparison;
    struct im_candidate *candidate = describe(diff, &comparison->candidates, own);
    const struct im_repeats *before = &own->partner->repeats, *after = &own->repeats;
    enum im_time_basis basis = candidate->basis = choose_basis(own);
    struct im_time_changes changes = im_time_changes_of(before, after, basis_metrics[basis], alpha);

    set_figure(before, basis, &candidate->baseline_ms, &candidate->baseline_processes);
    set_figure(after, basis, &candidate->candidate_ms, &candidate->current_processes);
    if (!candidate->error && (after->output_fingerprint || before->output_fingerprint)) {
        candidate->outputs = im_fingerprint_compare(before, after, comparison->arena);
        check_unexplained_nan(comparison, candidate);
    }
    const char *advice = weigh_evidence(candidate, own, comparison->arena);

    im_comparison_judge(comparison, candidate, &changes, after, advice);
    for (enum im_phase phase = IM_PHASE_PREFILL; phase <= IM_PHASE_DECODE; phase++)
        im_phase_judge(comparison, candidate, phase,
                       im_time_changes_of(before, after, im_phase_metric(phase), alpha).typical,
                       advice);
    check_conditions(candidate, own, comparison->arena);
}

static void judge_all(const struct diff *diff) {
    double intervals = 0;

    for (size_t i = 0; i < diff->current->len; i++) {
        const struct im_saved_case *own = case_at(diff->current, i);

        if (own->partner && processes_of(own, choose_basis(own)) > 1)
            intervals += im_result_generates(own->sample) ? IM_GENERATION_CHANGES : 1;
    }
    for (size_t i = 0; i < diff->current->len; i++) {
        if (case_at(diff->current, i)->partner)
            judge(diff, case_at(diff->current, i),
                  (1 - diff->comparison->criteria.confidence) / fmax(intervals, 1));
    }
}

static void check_missing_runs(const GPtrArray *labels, struct im_checks *checks,
                               struct im_arena *arena) {
    g_autoptr(GString) names = g_string_new(NULL);

    if (!labels || labels->len == 0)
        return;
    for (guint i = 0; i < MIN(labels->len, MOST_MISSING_RUNS_NAMED); i++)
        g_string_append_printf(names, "%s%s", i ? "; " : "", (const char *)labels->pdata[i]);
    if (labels->len > MOST_MISSING_RUNS_NAMED)
        g_string_append_printf(names, "; and %u more", labels->len - MOST_MISSING_RUNS_NAMED);
    im_checks_add(checks, arena, (struct im_check){.rule = "missing", .gate = IM_GATE_FAILED},
                  "Planned runs have no result here: %s.", names->str);
}

static void list_unmatched(const struct diff *diff) {
    struct im_comparison *comparison = diff->comparison;
    bool gated = im_criteria_have_gate(&comparison->criteria);

    for (size_t i = 0; i < diff->current->len; i++) {
        const struct im_saved_case *own = case_at(diff->current, i);
        const char *label = own->partner ? NULL : describe(diff, &comparison->added, own)->label;

        if (label && gated)
            im_checks_judge(&comparison->checks, comparison->arena, label, &comparison->criteria,
                            &own->repeats);
    }
    for (size_t i = 0; i < diff->baseline->len; i++) {
        const struct im_saved_case *own = case_at(diff->baseline, i);
        const char *label = own->partner ? NULL : describe(diff, &comparison->missing, own)->label;

        if (label && gated)
            im_checks_add(&comparison->checks, comparison->arena,
                          (struct im_check){label, "missing", .gate = IM_GATE_FAILED},
                          "It is in the baseline, and missing now. If that is meant, add "
                          "--allow-missing or save a new baseline.");
    }
}

static bool check_overlap(const struct diff *diff, struct im_error *err) {
    const struct im_comparison *comparison = diff->comparison;

    if (diff->baseline->len == 0 || diff->current->len == 0)
        return im_fail(err, IM_ERR_FILE, "no case in common: the %s has no results",
                       diff->baseline->len ? "current run" : "baseline");
    if (comparison->candidates.count == 0) {
        g_autofree char *before =
            im_identity_label(case_at(diff->baseline, 0)->identity, IM_IDENTITY_CASE);
        g_autofree char *after =
            im_identity_label(case_at(diff->current, 0)->identity, IM_IDENTITY_CASE);

        return im_fail(err, IM_ERR_FILE,
                       "no case in common\nCases match by the model's name, the settings and the "
                       "content of the files that those name. The baseline begins with \"%.500s\", "
                       "the current run with \"%.500s\".",
                       before, after);
    }
    if (im_comparison_count(comparison, IM_VERDICT_NONE) == comparison->candidates.count &&
        !im_comparison_failed(comparison))
        return im_fail(err, IM_ERR_FILE,
                       "no case in common has figures in the baseline; measure it again");
    return true;
}

struct im_comparison *im_diff(const struct im_saved *baseline, const struct im_saved *current,
                              const struct im_criteria *criteria, struct im_error *err) {
    g_autoptr(im_comparison) comparison = im_comparison_new(criteria, true);
    g_autoptr(GPtrArray) before = im_saved_cases(baseline->results, comparison->arena);
    g_autoptr(GPtrArray) after = im_saved_cases(current->results, comparison->arena);
    const struct diff diff = {comparison, before, after, label_parts(before) | label_parts(after)};

    im_saved_cases_match(before, after);
    judge_all(&diff);
    if (!check_overlap(&diff, err))
        return NULL;
    list_unmatched(&diff);
    if (im_criteria_have_gate(criteria) && comparison->added.count && baseline->missing &&
        baseline->missing->len)
        im_checks_add(&comparison->checks, comparison->arena,
                      (struct im_check){.rule = "missing", .gate = IM_GATE_UNDECIDED},
                      "Some cases are not compared, as the baseline lacks %s. Save a whole one.",
                      (const char *)baseline->missing->pdata[0]);
    if (im_criteria_have_gate(criteria))
        check_missing_runs(current->missing, &comparison->checks, comparison->arena);
    else if (current->missing && current->missing->len)
        im_warnings_add(&comparison->warnings, comparison->arena, "missing_runs",
                        "Some planned runs have no result, such as %s.",
                        (const char *)current->missing->pdata[0]);
    im_warnings_add(&comparison->warnings, comparison->arena, "different_times",
                    "Runs taken at different times are weaker evidence than 'infermeter compare': "
                    "the intervals come from the spread between processes, and cannot show that "
                    "the machine itself changed in between.");
    im_comparison_finish(comparison);
    return g_steal_pointer(&comparison);
}

void im_diff_require(const struct im_saved *saved, const struct im_criteria *criteria,
                     struct im_checks *checks, struct im_arena *arena) {
    g_autoptr(GPtrArray) cases = im_saved_cases(saved->results, arena);
    unsigned parts = label_parts(cases);

    for (size_t i = 0; i < cases->len; i++) {
        g_autofree char *label = im_identity_label(case_at(cases, i)->identity, parts);

        im_checks_judge(checks, arena, label, criteria, &case_at(cases, i)->repeats);
        im_checks_need_baseline(checks, arena, label, criteria, &case_at(cases, i)->repeats);
    }
    if (cases->len == 0)
        im_checks_add(checks, arena, (struct im_check){.rule = "failed", .gate = IM_GATE_FAILED},
                      "There is no result to hold to the requirements.");
    check_missing_runs(saved->missing, checks, arena);
}
