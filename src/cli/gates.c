#include "cli/gates.h"

#include <unistd.h>

#include "judge/words.h"
#include "report/comparison/write.h"
#include "report/report.h"
#include "util/log.h"

const struct im_format *const im_comparison_formats[] = {&im_format_comparison_text,
                                                         &im_format_comparison_json,
                                                         &im_format_comparison_markdown,
                                                         &im_format_comparison_csv,
                                                         &im_format_html,
                                                         &im_format_xlsx,
                                                         NULL};

bool im_call_spares_data(const struct im_call *call, const struct im_scoring *scoring,
                         struct im_error *err) {
    for (size_t i = 0; i < call->settings->input.count; i++) {
        if (!im_call_spares(call, call->settings->input.items[i], err))
            return false;
    }
    return (!scoring->labels || im_call_spares(call, scoring->labels, err)) &&
           (!scoring->class_names || im_call_spares(call, scoring->class_names, err));
}

void im_output_limits_add(const struct im_output_limits *limits, struct im_criteria *criteria,
                          struct im_arena *arena) {
    if (!isnan(limits->max_abs_diff))
        *IM_LIST_ADD(&criteria->require, arena) =
            im_arena_printf(arena, "max_abs_diff<=%.15g", limits->max_abs_diff);
    if (!isnan(limits->min_cosine))
        *IM_LIST_ADD(&criteria->require, arena) =
            im_arena_printf(arena, "cosine>=%.15g", limits->min_cosine);
    if (!isnan(limits->min_top1))
        *IM_LIST_ADD(&criteria->require, arena) =
            im_arena_printf(arena, "top1_agreement>=%.15g%%", limits->min_top1 * 100);
}

int im_cli_gate_status(enum im_gate gate, int status) {
    if (status == IM_EXIT_INTERRUPTED || status == IM_EXIT_USAGE || gate <= IM_GATE_PASSED)
        return status;
    if (gate == IM_GATE_TRIPPED)
        return IM_EXIT_REGRESSION;
    return status != IM_EXIT_OK     ? status
           : gate == IM_GATE_FAILED ? IM_EXIT_FAILED
                                    : IM_EXIT_UNDECIDED;
}

int im_cli_tell_checks(const struct im_checks *checks, const struct im_criteria *criteria,
                       int status) {
    enum { MOST_TOLD = 10 };
    enum im_gate gate = im_checks_outcome(checks, criteria);
    g_autoptr(GString) text = g_string_new(im_words_gate(gate));
    size_t count = 0;

    for (enum im_gate worst = gate; worst > IM_GATE_PASSED; worst--) {
        for (const struct im_check *check = checks->items; check < checks->items + checks->count;
             check++) {
            if (im_check_outcome(check, criteria) == worst && count++ < MOST_TOLD)
                g_string_append_printf(text, "\n%s%s%s", check->label ? check->label : "",
                                       check->label ? ": " : "", check->message);
        }
    }
    if (count > MOST_TOLD)
        g_string_append_printf(text, "\nAnd %zu more.", count - MOST_TOLD);
    if (count)
        im_log(IM_LOG_ERROR, "%s", text->str);
    return im_cli_gate_status(gate, status);
}

bool im_cli_refuse_labels(const struct im_criteria *criteria, struct im_error *err) {
    for (size_t i = 0; i < criteria->require.count; i++) {
        const struct im_metric *metric = im_criteria_requirement(criteria, i).metric;

        if (metric->of_quality && !metric->against_baseline)
            return im_fail(err, IM_ERR_USAGE,
                           "--require %s needs labels; use 'infermeter evaluate'",
                           criteria->require.items[i]);
    }
    return true;
}

bool im_cli_check_requirements(const struct im_criteria *criteria, struct im_error *err) {
    const char *needy = im_criteria_need_baseline(criteria);

    return (!needy || im_fail(err, IM_ERR_USAGE,
                              "--require %s needs a baseline; use 'infermeter compare'", needy)) &&
           im_cli_refuse_labels(criteria, err);
}

enum im_gate im_cli_require(struct im_result *result, const char *label,
                            const struct im_criteria *criteria) {
    struct im_repeats repeats = {0};
    struct im_checks checks = {0};

    if (result->error)
        return IM_GATE_NONE;
    im_repeats_add(&repeats, result, result->arena);
    im_checks_judge(&checks, result->arena, label, criteria, &repeats);
    for (size_t i = 0; i < checks.count; i++) {
        const struct im_check *check = &checks.items[i];

        if (check->gate == IM_GATE_PASSED)
            im_result_note(result, check->message);
        else
            im_result_warn(result,
                           check->gate == IM_GATE_TRIPPED ? "gate_tripped" : "gate_undecided", "%s",
                           check->message);
    }
    im_cli_tell_checks(&checks, criteria, IM_EXIT_OK);
    return im_checks_outcome(&checks, criteria);
}

/* On a terminal the table has just said it all; a log must have the reason beside the status. */
int im_cli_finish_gate(const struct im_call *call, const struct im_checks *checks,
                       const struct im_criteria *criteria, int status) {
    return im_cli_style(STDOUT_FILENO).width && !call->format
               ? im_cli_gate_status(im_checks_outcome(checks, criteria), status)
               : im_cli_tell_checks(checks, criteria, status);
}

int im_cli_finish_comparison(const struct im_call *call, const struct im_collection *collection) {
    const struct im_comparison *comparison = collection->comparison;
    struct im_error err = {0};
    int status = im_comparison_failed(comparison) ? IM_EXIT_FAILED : IM_EXIT_OK;

    if (!im_call_write(call, collection, &err)) {
        im_cli_fail(&err);
        status = IM_EXIT_FAILED;
    }
    return im_cli_finish_gate(call, &comparison->checks, &comparison->criteria, status);
}
