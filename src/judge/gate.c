#include "judge/gate.h"

#include <string.h>

#include "util/text.h"

/* One process cannot show how another would differ. Few differ by as much as this factor. */
static const double single_process_allowance = 1.25;

const char *const im_gate_names[] = {NULL, "passed", "undecided", "failed", "tripped"};

/* clang-format off */
#define IM_MAPPED struct im_check
const struct im_mapping im_check_mapping = {IM_MAPPING(
    {IM_FIELD(TEXT, label)},
    {IM_FIELD(TEXT, rule)},
    {IM_FIELD(WORD, gate), IM_WORDS(im_gate_names)},
    {IM_FIELD(TEXT, message)})};
/* clang-format on */

enum im_gate im_gate_at_most(struct im_interval interval, double limit) {
    if (interval.low > limit)
        return IM_GATE_TRIPPED;
    return interval.high <= limit ? IM_GATE_PASSED : IM_GATE_UNDECIDED;
}

static bool refuse_field(const char *name, struct im_error *err) {
    const char *keys[IM_METRIC_COUNT + 1];

    for (size_t i = 0; i <= IM_METRIC_COUNT; i++)
        keys[i] = im_metrics[i].key;
    g_autofree char *list = g_strjoinv(", ", (char **)keys);
    const char *nearest = im_text_nearest(name, keys);

    im_fail(err, IM_ERR_USAGE, "there is no figure '%.200s'", name);
    return nearest ? im_advise(err, "Did you mean '%s'?", nearest)
                   : im_advise(err, "The figures are: %s.", list);
}

static bool parse(const char *text, struct im_requirement *requirement, struct im_error *err) {
    const char *sign = text + strcspn(text, "<>=");
    g_autofree char *name = g_strstrip(g_strndup(text, (size_t)(sign - text)));

    if ((*sign != '<' && *sign != '>') || sign[1] != '=')
        return im_fail(err, IM_ERR_USAGE,
                       "'%.200s' is not of the form FIELD<=VALUE or FIELD>=VALUE\n"
                       "In a shell, put it in quotes: 'p99_ms<=20'.",
                       text);
    *requirement = (struct im_requirement){im_metric_find(name), .at_least = *sign == '>'};
    return requirement->metric
               ? im_metric_parse(requirement->metric, sign + 2, &requirement->limit, err)
               : refuse_field(name, err);
}

char *im_requirement_check(const char *text, struct im_error *err) {
    struct im_requirement requirement;

    return parse(text, &requirement, err) ? g_strdup(text) : NULL;
}

struct im_requirement im_criteria_requirement(const struct im_criteria *criteria, size_t index) {
    struct im_requirement requirement;
    struct im_error err = {0};

    if (!parse(criteria->require.items[index], &requirement, &err) || !requirement.metric)
        g_error("%s", err.message);
    return requirement;
}

bool im_criteria_have_gate(const struct im_criteria *criteria) {
    return !isnan(criteria->fail_if_slower) || criteria->require.count > 0;
}

bool im_criteria_require(const struct im_criteria *criteria, const struct im_metric *metric) {
    for (size_t i = 0; i < criteria->require.count; i++) {
        if (im_criteria_requirement(criteria, i).metric == metric)
            return true;
    }
    return false;
}

const char *im_criteria_need_baseline(const struct im_criteria *criteria) {
    for (size_t i = 0; i < criteria->require.count; i++) {
        if (im_criteria_requirement(criteria, i).metric->against_baseline)
            return criteria->require.items[i];
    }
    return NULL;
}

bool im_repeats_are_evaluated(const struct im_repeats *repeats) {
    return im_repeats_figure(repeats, IM_METRIC(evaluated_samples)) > 0;
}

enum im_gate im_checks_add(struct im_checks *checks, struct im_arena *arena, struct im_check check,
                           const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    *IM_LIST_ADD(checks, arena) =
        (struct im_check){im_arena_strdup(arena, check.label), im_arena_strdup(arena, check.rule),
                          check.gate, .message = im_arena_strdup(arena, message)};
    return check.gate;
}

enum im_gate im_check_outcome(const struct im_check *check, const struct im_criteria *criteria) {
    bool allowed = (check->gate == IM_GATE_UNDECIDED && criteria->allow_undecided) ||
                   (g_strcmp0(check->rule, "missing") == 0 && criteria->allow_missing);

    return allowed ? IM_GATE_PASSED : check->gate;
}

enum im_gate im_checks_outcome(const struct im_checks *checks, const struct im_criteria *criteria) {
    enum im_gate gravest = IM_GATE_NONE;

    for (size_t i = 0; i < checks->count; i++)
        gravest = MAX(gravest, im_check_outcome(&checks->items[i], criteria));
    return gravest;
}

static char *describe(const struct im_metric *metric, struct im_interval figure) {
    g_autofree char *value = im_metric_text(metric, figure.estimate);
    g_autofree char *low = im_metric_text(metric, figure.low);
    g_autofree char *high = im_metric_text(metric, figure.high);

    return figure.low < figure.high ? g_strdup_printf("%s (%s to %s)", value, low, high)
                                    : g_steal_pointer(&value);
}

enum im_gate im_checks_require(struct im_checks *checks, struct im_arena *arena, const char *label,
                               const struct im_criteria *criteria, size_t index,
                               struct im_interval figure, const char *advice) {
    struct im_requirement requirement = im_criteria_requirement(criteria, index);
    struct im_interval mirrored = {-figure.estimate, -figure.high, -figure.low};
    struct im_check check = {label, criteria->require.items[index],
                             .gate = requirement.at_least
                                         ? im_gate_at_most(mirrored, -requirement.limit)
                                         : im_gate_at_most(figure, requirement.limit)};
    g_autofree char *found =
        isnan(figure.estimate) ? g_strdup("unknown") : describe(requirement.metric, figure);

    if (check.gate == IM_GATE_UNDECIDED)
        return im_checks_add(checks, arena, check, "%s is not shown to hold: the figure is %s. %s",
                             check.rule, found, advice);
    return im_checks_add(checks, arena, check, "%s %s: the figure is %s.", check.rule,
                         check.gate == IM_GATE_PASSED ? "holds" : "does not hold", found);
}

static struct im_interval interval_of(const struct im_repeats *repeats,
                                      const struct im_metric *metric, double alpha,
                                      const char **advice) {
    struct im_estimate estimate = im_repeats_estimate(repeats, metric);
    double value = estimate.value;

    *advice = "Other work on the target disturbed it. Measure again when that has stopped.";
    if (estimate.disturbed)
        return (struct im_interval){value, NAN, NAN};
    *advice = metric->of_quality
                  ? "It takes a data set that gives it, in 'infermeter evaluate' or an experiment."
                  : "Measure where it can be read, and with the options that give it.";
    if (!(value > 0) || (metric->join != IM_JOIN_MEDIAN && metric->join != IM_JOIN_MEAN))
        return (struct im_interval){value, value, value};
    *advice = metric->per_process
                  ? "More fresh processes would decide it: bench --reload --rounds 20, compare "
                    "--budget, or run.repeats."
                  : "Repeats would decide it: run.repeats, in an experiment.";
    return estimate.processes > 1 ? im_estimate_interval(&estimate, alpha)
                                  : (struct im_interval){value, value / single_process_allowance,
                                                         value * single_process_allowance};
}

void im_checks_need_baseline(struct im_checks *checks, struct im_arena *arena, const char *label,
                             const struct im_criteria *criteria, const struct im_repeats *repeats) {
    const char *needy = im_criteria_need_baseline(criteria);

    if (needy && repeats->succeeded.count && !im_repeats_are_evaluated(repeats))
        im_checks_add(checks, arena, (struct im_check){label, needy, .gate = IM_GATE_UNDECIDED},
                      "%s needs a baseline or a data set to hold the outputs against.", needy);
}

enum im_gate im_checks_judge(struct im_checks *checks, struct im_arena *arena, const char *label,
                             const struct im_criteria *criteria, const struct im_repeats *repeats) {
    struct im_check failure = {label, "failed", .gate = IM_GATE_FAILED};
    enum im_gate gravest = IM_GATE_NONE;

    if (repeats->failed && repeats->failed >= repeats->count)
        return im_checks_add(checks, arena, failure, "It failed, so no gate can pass.");
    if (repeats->failed)
        gravest = im_checks_add(checks, arena, failure, "%jd of its %jd runs failed.",
                                (intmax_t)repeats->failed, (intmax_t)repeats->count);
    for (size_t i = 0; i < criteria->require.count; i++) {
        const struct im_metric *metric = im_criteria_requirement(criteria, i).metric;
        const char *advice;

        if (metric->against_baseline && !im_repeats_are_evaluated(repeats))
            continue;
        struct im_interval figure = interval_of(repeats, metric, 1 - criteria->confidence, &advice);
        enum im_gate gate = im_checks_require(checks, arena, label, criteria, i, figure, advice);

        checks->items[checks->count - 1].needs_processes =
            metric->per_process && !isnan(figure.low);
        gravest = MAX(gravest, gate);
    }
    return gravest;
}
