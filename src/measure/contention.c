#include "measure/contention.h"

#include <math.h>
#include <string.h>

#include "protocol/fields.h"
#include "result/disturbance.h"
#include "util/text.h"

/* "FIRST COUNT WAIT_NS BESIDE": every sample of the slice counts as hit. */
static void read_slice(const char *text, struct im_round *round) {
    char *rest;
    guint64 first = g_ascii_strtoull(text, &rest, 10), count = g_ascii_strtoull(rest, &rest, 10);
    double wait_ns = g_ascii_strtod(rest, &rest), slice_ns = 1;
    bool beside = g_ascii_strtoull(rest, NULL, 10) > 0;

    if (first > round->count || count > round->count - first)
        return;
    for (size_t i = first; i < first + count; i++)
        slice_ns += (double)round->samples[i].duration_ns;
    for (size_t i = first; i < first + count; i++)
        round->other_work[i] = (struct im_other_work){(float)fmin(wait_ns / slice_ns, 1), beside};
}

void im_contention_read(const struct im_buf *answer, struct im_round *round) {
    round->waiting = (struct im_waiting){
        .known = im_fields_get(answer, "wait_ns") != NULL,
        .cores_known = im_fields_get(answer, "busy_ns") != NULL,
        .wait_ns = im_fields_get_int(answer, "wait_ns", 0),
        .busy_ns = im_fields_get_int(answer, "busy_ns", 0),
        .own_ns = im_fields_get_int(answer, "own_ns", 0),
        .stolen_ns = im_fields_get_int(answer, "stolen_ns", 0),
        .asleep_ns = im_fields_get_int(answer, "asleep_ns", 0),
    };
    round->other_work = g_new0(struct im_other_work, round->count);
    for (struct im_field field = {0}; im_fields_next(answer, &field);) {
        if (strcmp(field.key, "slice") == 0)
            read_slice(field.value, round);
    }
}

static char *describe_cause(const struct im_disturbance *found) {
    if (found->asleep_ms > 0)
        return g_strdup_printf("The target was suspended for %s during the run",
                               im_format_ms(found->asleep_ms).text);
    if (found->stolen > fmax(found->ceded, 0))
        return g_strdup_printf("The host of this virtual machine took its cores away for %.0f%% of "
                               "the time",
                               found->stolen * 100);
    return g_strdup_printf("Other work on the target kept the model waiting for a core %.0f%% of "
                           "the time",
                           found->ceded * 100);
}

static void put_first(struct im_warnings *warnings) {
    struct im_warning last = warnings->items[warnings->count - 1];

    memmove(warnings->items + 1, warnings->items, (warnings->count - 1) * sizeof last);
    warnings->items[0] = last;
}

static void warn_of_other_work(struct im_result *result) {
    const struct im_figures *figures = &result->figures;
    struct im_disturbance found = im_disturbance_of(result);
    g_autofree char *cause = describe_cause(&found);

    if (im_result_keeps_disturbed(result))
        im_result_warn(result, result->disturbed ? "disturbed" : "contended",
                       "%s. With --keep-disturbed, all figures include that.", cause);
    else if (result->disturbed)
        im_result_warn(
            result, "disturbed", "%s, so these figures are not the model's own. %s", cause,
            found.asleep_ms > 0 ? "Keep it awake with --stabilize, or plug it in."
                                : "Stop that work or avoid its cores with --cpus; --keep-disturbed "
                                  "measures under load on purpose.");
    else if (figures->undisturbed_samples > 0)
        im_result_warn(
            result, "contended",
            "%s. The median is that of the %s inferences, of %s, that it left alone; the "
            "mean, the tail and the throughput include the waiting.",
            cause, im_format_count(figures->undisturbed_samples).text,
            im_format_count(figures->iterations).text);
    else
        im_result_warn(result, "contended", "%s, which the figures include.", cause);
    put_first(&result->warnings);
}

/* Those of --cpus, else all. */
static int64_t count_cores(const struct im_result *result) {
    const char *cpus = im_json_get_text(result->effective, "cpus");
    g_auto(GStrv) cores = cpus ? g_strsplit(cpus, ",", -1) : NULL;

    return cores ? g_strv_length(cores) : im_json_get_count(result->target, "cores");
}

void im_contention_warn(struct im_result *result) {
    int64_t threads = im_json_get_count(result->effective, "threads"), cores = count_cores(result);

    if (result->contended)
        warn_of_other_work(result);
    if (cores > 0 && threads > cores)
        im_result_warn(
            result, "more_threads_than_cores",
            "%jd threads share %jd core%s, so they wait for each other. Try --threads %jd.",
            (intmax_t)threads, (intmax_t)cores, cores == 1 ? "" : "s", (intmax_t)cores);
}
