#include "result/result.h"

#include <math.h>
#include <string.h>

#include "stats/summary.h"

void im_round_clear(struct im_round *round) {
    g_free(round->samples);
    json_decref(round->before);
    json_decref(round->after);
    *round = (struct im_round){.cpu_ns = IM_UNKNOWN};
}

static void clear_round(void *round) {
    im_round_clear(round);
}

static void forget_summary(struct im_result *result) {
    result->iterations = IM_UNKNOWN;
    result->latency = (struct im_latency){NAN, NAN, NAN, NAN, NAN, NAN, NAN};
    result->trimmed = (struct im_trimmed){NAN, NAN, NAN, NAN};
    result->throughput_fps = result->cpu_utilization = NAN;
}

struct im_result *im_result_new(void) {
    struct im_result *result = g_new0(struct im_result, 1);
    g_autofree char *id = g_uuid_string_random();

    result->arena = im_arena_new();
    result->id = im_arena_strdup(result->arena, id);
    result->origin = "measured";
    result->started_unix_s = result->duration_s = NAN;
    result->warnings = json_array();
    result->model.parameters = result->model.macs = IM_UNKNOWN;
    result->load_ms = result->first_inference_ms = result->cached_load_ms = NAN;
    result->baseline_rss_bytes = result->loaded_rss_bytes = result->peak_rss_bytes = IM_UNKNOWN;
    result->energy_mj = NAN;
    result->batch = result->trim = IM_UNKNOWN;
    result->rounds = g_array_new(FALSE, FALSE, sizeof(struct im_round));
    g_array_set_clear_func(result->rounds, clear_round);
    forget_summary(result);
    return result;
}

void im_result_free(struct im_result *result) {
    if (!result)
        return;
    json_t *values[] = {result->warnings, result->target,     result->requested, result->effective,
                        result->inputs,   result->properties, result->extra};

    for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
        json_decref(values[i]);
    g_array_unref(result->rounds);
    im_arena_free(result->arena);
    g_free(result);
}

void im_result_add_round(struct im_result *result, struct im_round *round) {
    g_array_append_vals(result->rounds, round, 1);
    *round = (struct im_round){.cpu_ns = IM_UNKNOWN};
}

void im_result_warn(struct im_result *result, const char *code, const char *format, ...) {
    va_list arguments;
    g_autoptr(json_t) warning = json_object();

    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    im_json_set_text(warning, "code", code);
    im_json_set_text(warning, "message", message);
    for (size_t i = 0; i < json_array_size(result->warnings); i++) {
        if (json_equal(json_array_get(result->warnings, i), warning))
            return;
    }
    json_array_append(result->warnings, warning);
}

void im_result_fail(struct im_result *result, const struct im_error *err) {
    result->error = im_arena_strdup(result->arena, err->message);
    result->error_kind = err->kind;
}

void im_result_set_extra(struct im_result *result, const char *key, json_t *value) {
    if (!result->extra)
        result->extra = json_object();
    im_json_set(result->extra, key, value);
}

static const struct im_round *round_at(const struct im_result *result, size_t index) {
    return &g_array_index(result->rounds, struct im_round, index);
}

double *im_result_samples_ms(const struct im_result *result, size_t *count) {
    size_t total = 0;

    for (size_t i = 0; i < result->rounds->len; i++)
        total += round_at(result, i)->samples ? round_at(result, i)->count : 0;
    double *values = g_new(double, MAX(total, 1));

    *count = 0;
    for (size_t i = 0; i < result->rounds->len; i++) {
        const struct im_round *round = round_at(result, i);

        for (size_t j = 0; round->samples && j < round->count; j++)
            values[(*count)++] = (double)round->samples[j].duration_ns / 1e6;
    }
    return values;
}

size_t im_result_round_trim(const struct im_result *result, size_t count) {
    return result->trim < 0 || count == 0 ? 0 : MIN((size_t)result->trim, (count - 1) / 2);
}

/* Sorts each round's part of `values`. */
static void summarize_trimmed(struct im_result *result, double *values) {
    struct im_trimmed trimmed = {INFINITY, -INFINITY, 0, NAN};
    size_t rounds = 0;

    for (size_t i = 0; i < result->rounds->len; i++) {
        size_t count = round_at(result, i)->samples ? round_at(result, i)->count : 0;
        size_t trim = im_result_round_trim(result, count);

        if (count == 0)
            continue;
        im_stats_sort(values, count);
        trimmed.low_ms = MIN(trimmed.low_ms, values[trim]);
        trimmed.high_ms = MAX(trimmed.high_ms, values[count - trim - 1]);
        trimmed.average_last_ms = im_stats_mean(values + trim, count - 2 * trim);
        trimmed.average_all_ms += trimmed.average_last_ms;
        rounds++;
        values += count;
    }
    trimmed.average_all_ms /= (double)rounds;
    result->trimmed = trimmed;
}

static void summarize_rates(struct im_result *result) {
    double wall_ns = 0, cpu_ns = 0;

    for (size_t i = 0; i < result->rounds->len; i++) {
        const struct im_round *round = round_at(result, i);

        wall_ns += round->wall_ns >= 0 ? (double)round->wall_ns : NAN;
        cpu_ns += round->cpu_ns >= 0 ? (double)round->cpu_ns : NAN;
    }
    if (!(wall_ns > 0))
        return;
    result->throughput_fps =
        (double)MAX(result->batch, 1) * (double)result->iterations * 1e9 / wall_ns;
    result->cpu_utilization = cpu_ns / wall_ns;
}

void im_result_summarize(struct im_result *result) {
    size_t count;
    g_autofree double *values = im_result_samples_ms(result, &count);

    if (count == 0)
        return;
    forget_summary(result);
    result->iterations = (int64_t)count;
    if (result->trim >= 0)
        summarize_trimmed(result, values);
    im_stats_sort(values, count);
    result->latency = (struct im_latency){
        .min_ms = values[0],
        .median_ms = im_stats_quantile(values, count, 0.5),
        .mean_ms = im_stats_mean(values, count),
        .p90_ms = im_stats_quantile(values, count, 0.9),
        .p99_ms = im_stats_quantile(values, count, 0.99),
        .max_ms = values[count - 1],
        .stddev_ms = im_stats_stddev(values, count),
    };
    summarize_rates(result);
}

double im_result_inferences_per_s(const struct im_result *result) {
    return result->batch > 0 ? result->throughput_fps / (double)result->batch : NAN;
}

double im_result_gmacs_per_s(const struct im_result *result) {
    /* One at a time, pauses between inferences must not count; several overlap in their latency. */
    double per_s = im_json_get_count(result->effective, "requests") > 1
                       ? im_result_inferences_per_s(result)
                       : 1e3 / result->latency.median_ms;

    return result->model.macs > 0 ? (double)result->model.macs * per_s / 1e9 : NAN;
}

bool im_result_is_of_run(const struct im_result *result, const char *run_id) {
    return g_strcmp0(im_json_get_text(result->extra, "run_id"), run_id) == 0;
}
