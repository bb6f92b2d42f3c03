#include "result/metrics.h"

#include <math.h>
#include <string.h>

#include "util/text.h"

#define LATENCY(key) .section = "latency_ms", .name = #key
#define MODEL(key) .section = "model", .name = #key
#define TRIMMED(key) .section = "trimmed", .name = #key, .optional = true
#define GENERATION .section = "generation", .optional = true
#define TOKEN(key) .section = "generation.token_ms", .name = #key, .optional = true
#define JOIN(how) .join = IM_JOIN_##how
#define HIGHER .better = IM_HIGHER_IS_BETTER
#define NEITHER .better = IM_NEITHER_IS_BETTER
#define PER_PROCESS .per_process = true, .timed = true
#define TYPICAL PER_PROCESS, .typical = true
#define TIMED .timed = true
#define OPTIONAL .optional = true
#define QUALITY .of_quality = true, .optional = true
#define AGAINST_BASELINE QUALITY, .against_baseline = true
#define ROW(field, words, type, ...)                                                               \
    {.key = #field,                                                                                \
     .title = (words),                                                                             \
     .offset = offsetof(struct im_figures, field),                                                 \
     .unit = IM_COLUMN_##type,                                                                     \
     __VA_ARGS__},

const struct im_metric im_metrics[IM_METRIC_COUNT + 1] = {IM_METRIC_ROWS(ROW)};

struct im_figures im_figures_unknown(void) {
    struct im_figures figures;

    for (const struct im_metric *metric = im_metrics; metric->key; metric++)
        im_figure_set(&figures, metric, NAN);
    return figures;
}

const struct im_metric *im_metric_find(const char *name) {
    static const struct {
        const char *name;
        const struct im_metric *metric;
    } short_names[] = {
        {"latency", IM_METRIC(median_ms)},
        {"throughput", IM_METRIC(throughput_fps)},
        {"memory", IM_METRIC(peak_rss_bytes)},
        {"energy", IM_METRIC(energy_per_inference_mj)},
        {"prefill", IM_METRIC(prefill_tokens_per_s)},
        {"decode", IM_METRIC(decode_tokens_per_s)},
    };
    g_autofree char *key = g_strdelimit(g_ascii_strdown(name, -1), "-", '_');
    size_t length = strlen(key);

    for (const struct im_metric *metric = im_metrics; metric->key; metric++) {
        if (strncmp(metric->key, key, length) == 0 &&
            (!metric->key[length] || strcmp(metric->key + length, "_ms") == 0))
            return metric;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(short_names); i++) {
        if (strcmp(key, short_names[i].name) == 0)
            return short_names[i].metric;
    }
    return NULL;
}

static const struct unit {
    enum im_column_type type;
    const char *name;
    double factor;
} units[] = {
    {IM_COLUMN_MS, "ns", 1e-6},        {IM_COLUMN_MS, "us", 1e-3},
    {IM_COLUMN_MS, "ms", 1},           {IM_COLUMN_MS, "s", 1e3},
    {IM_COLUMN_BYTES, "B", 1},         {IM_COLUMN_BYTES, "kB", 1e3},
    {IM_COLUMN_BYTES, "MB", 1e6},      {IM_COLUMN_BYTES, "GB", 1e9},
    {IM_COLUMN_BYTES, "KiB", 1 << 10}, {IM_COLUMN_BYTES, "MiB", 1 << 20},
    {IM_COLUMN_BYTES, "GiB", 1 << 30}, {IM_COLUMN_SI, "k", 1e3},
    {IM_COLUMN_SI, "M", 1e6},          {IM_COLUMN_SI, "G", 1e9},
    {IM_COLUMN_SHARE, "%", 0.01},
};

bool im_metric_parse(const struct im_metric *metric, const char *text, double *value,
                     struct im_error *err) {
    g_autoptr(GString) known = g_string_new(NULL);
    char *end;
    double number = g_ascii_strtod(text, &end);
    g_autofree char *suffix = g_strstrip(g_strdup(end));
    double factor = *suffix ? NAN : 1;

    for (const struct unit *unit = units; unit < units + G_N_ELEMENTS(units); unit++) {
        if (unit->type != metric->unit)
            continue;
        g_string_append_printf(known, "%s%s", known->len ? ", " : " with or without ", unit->name);
        factor = g_ascii_strcasecmp(suffix, unit->name) == 0 ? unit->factor : factor;
    }
    *value = number * factor;
    if (end == text || !isfinite(*value))
        return im_fail(err, IM_ERR_USAGE, "'%.200s' is no value of %s: give a number%s", text,
                       metric->key, known->str);
    if (metric->unit == IM_COLUMN_SHARE && !*suffix && number > 1)
        return im_fail(err, IM_ERR_USAGE, "%s is a fraction: write %g%% or %g", metric->key, number,
                       number / 100);
    return true;
}

char *im_metric_text(const struct im_metric *metric, double value) {
    if (metric->against_baseline && metric->unit == IM_COLUMN_NUMBER && !isnan(value))
        return g_strdup_printf("%.6g", value);
    if (metric->of_quality && metric->unit == IM_COLUMN_SHARE && !isnan(value))
        return g_strdup_printf("%.2f%%", value * 100);
    return im_table_number_text(metric->unit, value);
}

json_t *im_metric_json(const struct im_metric *metric, double value) {
    bool whole = metric->unit == IM_COLUMN_COUNT || metric->unit == IM_COLUMN_BYTES ||
                 metric->unit == IM_COLUMN_SI;

    return whole && fabs(value) < 1e18 ? im_json_count(llround(value)) : im_json_number(value);
}
