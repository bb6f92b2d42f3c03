/* Results for the terminal. */
#include <math.h>
#include <string.h>

#include "report/generation.h"
#include "report/results.h"
#include "report/shapes.h"
#include "result/repeats.h"
#include "util/hub_name.h"
#include "util/text.h"

enum {
    LABEL_WIDTH = 12,
    FEW_PROCESSES = 5, /* below this, their number makes an interval wide */
    MOST_TENSORS_SHOWN = 6,
    MOST_SHAPES_SHOWN = 12,
    MOST_SAMPLES_LISTED = 100000
};

static void write_safe(const struct im_style *style, GString *out, enum im_ink ink,
                       const char *text) {
    g_autofree char *printable = im_text_printable(text ? text : "?");

    im_style_print(style, out, ink, "%s", printable);
}

void im_results_write_label(const char *label, GString *out) {
    g_string_append_printf(out, "  %-*s", LABEL_WIDTH, label);
}

void im_result_write_heading(const struct im_result *result, const struct im_style *style,
                             GString *out) {
    const char *device = im_json_get_text(result->effective, "device");
    const char *maker = im_json_get_text(result->effective, "device_name");
    g_autofree char *named = device && maker && strcmp(device, "CPU") != 0
                                 ? g_strdup_printf("%s (%s)", device, maker)
                                 : NULL;
    const char *parts[][2] = {
        {" on ", result->runtime.name},
        {" ", result->runtime.version},
        {", ", named ? named : device},
        {", ", im_json_get_text(result->target, "name")},
    };

    write_safe(style, out, IM_INK_BOLD, result->model.name);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        if (!parts[i][1])
            continue;
        g_string_append(out, parts[i][0]);
        write_safe(style, out, IM_INK_PLAIN, parts[i][1]);
    }
    g_string_append_c(out, '\n');
}

/* What follows a label. Each word follows a blank, and further lines begin under the first. */
static void write_words(const char *text, const struct im_style *style, GString *out) {
    size_t indent = LABEL_WIDTH + 1, column = indent;
    g_autofree char *printable = im_text_printable(text ? text : "");
    g_auto(GStrv) words = g_strsplit(printable, " ", -1);

    for (char **word = words; *word; word++) {
        column += im_text_width(*word) + 1;
        if (style->width && column >= style->width) {
            g_string_append_printf(out, "\n%*s", (int)indent, "");
            column = indent + im_text_width(*word) + 1;
        }
        g_string_append_printf(out, " %s", *word);
    }
    g_string_append_c(out, '\n');
}

void im_results_write_line(const char *label, const char *text, const struct im_style *style,
                           GString *out) {
    g_string_append_printf(out, "  %-*s", LABEL_WIDTH - 1, label);
    write_words(text, style, out);
}

static void write_percentile(const struct im_result *result, int64_t percent, double value_ms,
                             GString *out) {
    const struct im_strings *rough = &result->rough_percentiles;
    g_autofree char *name = g_strdup_printf("p%d", (int)percent);

    g_string_append_printf(out, "%s %s", name, im_format_ms(value_ms).text);
    if (rough->count && g_strv_contains(rough->items, name))
        g_string_append(out, " (rough)");
    g_string_append(out, ", ");
}

/* A wide interval is lopsided, so it is given by its ends. */
void im_result_write_margin(const struct im_result *result, const struct im_metric *metric,
                            const struct im_style *style, GString *out) {
    static const double widest_margin = 0.25;
    struct im_estimate estimate = im_result_estimate(result, metric);
    struct im_interval interval = im_estimate_interval(&estimate, 0.05);
    double margin = metric == IM_METRIC(median_ms) ? result->figures.median_uncertainty
                                                   : im_estimate_margin(&estimate);
    g_autofree char *low = im_metric_text(metric, interval.low);
    g_autofree char *high = im_metric_text(metric, interval.high);

    if (estimate.disturbed)
        g_string_append(out, " (disturbed)");
    if (isnan(margin))
        return;
    if (margin > widest_margin && !isnan(interval.low))
        g_string_append_printf(out, " (95%% interval %s to %s", low, high);
    else if (margin > widest_margin)
        g_string_append(out, " (very uncertain");
    else
        g_string_append_printf(out, " (%s%.1f%%", style->unicode ? "±" : "+/-",
                               MAX(margin * 100, 0.1));
    if (estimate.processes > 1)
        g_string_append_printf(out, "%s %.0f processes)",
                               margin <= widest_margin              ? " over"
                               : estimate.processes < FEW_PROCESSES ? ", from only"
                                                                    : ", from",
                               estimate.processes);
    else
        g_string_append(out, " within one process)");
}

static bool belongs_by_headline(const struct im_warning *warning) {
    return g_strcmp0(warning->code, "depends_on_values") == 0;
}

static void write_headline_warnings(const struct im_result *result, const struct im_style *style,
                                    GString *out) {
    for (size_t i = 0; i < result->warnings.count; i++) {
        if (!belongs_by_headline(&result->warnings.items[i]))
            continue;
        im_style_print(style, out, IM_INK_YELLOW, "  %-*s", LABEL_WIDTH - 1, "Warning:");
        write_words(result->warnings.items[i].message, style, out);
    }
}

static void write_latency(const struct im_result *result, const struct im_style *style,
                          GString *out) {
    const struct im_figures *latency = &result->figures;
    int64_t asked = im_json_get_count(result->requested, "percentile");

    im_results_write_label("Latency", out);
    im_style_print(style, out, IM_INK_GREEN, "%s", im_format_ms(latency->median_ms).text);
    g_string_append(out, isnan(latency->undisturbed_samples) || result->disturbed
                             ? " median"
                             : " median of the undisturbed");
    im_result_write_margin(result, IM_METRIC(median_ms), style, out);
    g_string_append_printf(out, ", mean %s\n", im_format_ms(latency->mean_ms).text);
    write_headline_warnings(result, style, out);
    im_results_write_label("Range", out);
    g_string_append_printf(out, "min %s, ", im_format_ms(latency->min_ms).text);
    write_percentile(result, 90, latency->p90_ms, out);
    write_percentile(result, 99, latency->p99_ms, out);
    if (asked > 0 && asked != 90 && asked != 99)
        write_percentile(result, asked, latency->percentile_ms, out);
    g_string_append_printf(out, "max %s\n", im_format_ms(latency->max_ms).text);
    im_result_write_histogram(result, style, out);
}

static void write_throughput(const struct im_result *result, const struct im_style *style,
                             GString *out) {
    double missed = result->figures.missed_deadlines;

    im_results_write_label("Throughput", out);
    im_style_print(style, out, IM_INK_GREEN, "%s",
                   im_format_rate(result->figures.throughput_fps).text);
    if (result->batch > 1)
        g_string_append_printf(out, " items/s (%s inferences/s at batch %jd)",
                               im_format_rate(result->figures.inferences_per_s).text,
                               (intmax_t)result->batch);
    else if (result->batch < 0 && result->shapes.count)
        g_string_append_printf(out, " items/s (%s inferences/s)",
                               im_format_rate(result->figures.inferences_per_s).text);
    else
        g_string_append(out, " inferences/s");
    g_string_append_printf(out, ", %s timed", im_format_count(result->figures.iterations).text);
    if (missed >= 0)
        g_string_append_printf(out, ", paced with %.0f late", missed);
    if (!isnan(result->figures.cpu_utilization))
        g_string_append_printf(out, ", %.1f cores busy", result->figures.cpu_utilization);
    g_string_append_c(out, '\n');
}

static void write_real_time(const struct im_result *result, GString *out) {
    double factor = result->figures.real_time_factor;

    if (isnan(factor))
        return;
    im_results_write_label("Real time", out);
    g_string_append_printf(out, "factor %.3g (%s times as %s), for %s of sound at %s Hz\n", factor,
                           im_format_number(fmax(factor, 1 / factor)).text,
                           factor <= 1 ? "fast" : "slow",
                           im_format_ms(result->figures.sound_s * 1e3).text,
                           im_format_count((double)result->sample_rate_hz).text);
}

void im_result_write_load(const struct im_result *result, const char *sample, GString *out) {
    bool from_cache = json_is_true(json_object_get(result->effective, "loaded_from_cache"));

    im_results_write_label("Load", out);
    g_string_append_printf(out, "%s%s", im_format_ms(result->figures.load_ms).text,
                           from_cache ? " from the cache" : "");
    if (!from_cache && !isnan(result->figures.cached_load_ms))
        g_string_append_printf(out, " cold, %s from the cache",
                               im_format_ms(result->figures.cached_load_ms).text);
    g_string_append_printf(out, ", first %s %s\n", sample,
                           im_format_ms(result->figures.first_inference_ms).text);
}

static void write_costs(const struct im_result *result, GString *out) {
    im_result_write_load(result, "inference", out);
    if (result->figures.peak_rss_bytes >= 0) {
        im_results_write_label("Memory", out);
        g_string_append_printf(out, "%s peak resident, %s after load, %s runtime alone\n",
                               im_format_bytes(result->figures.peak_rss_bytes).text,
                               im_format_bytes(result->figures.loaded_rss_bytes).text,
                               im_format_bytes(result->figures.baseline_rss_bytes).text);
    }
    if (!isnan(result->figures.energy_per_inference_mj)) {
        im_results_write_label("Energy", out);
        g_string_append_printf(out, "%s mJ per inference\n",
                               im_format_number(result->figures.energy_per_inference_mj).text);
    }
}

static void write_model(const struct im_result *result, const struct im_style *style,
                        GString *out) {
    double gmacs_per_s = result->figures.gmacs_per_s;
    g_autofree char *commit = im_hub_commit_of(result->model.path);

    im_results_write_label("Model", out);
    if (commit)
        g_string_append_printf(out, "revision %.7s, ", commit);
    if (result->model.signatures.count > 1 && result->model.signature) {
        g_string_append(out, "signature ");
        write_safe(style, out, IM_INK_PLAIN, result->model.signature);
        g_string_append(out, ", ");
    }
    g_string_append_printf(
        out, "%s parameters, %s MACs",
        isnan(result->figures.parameters) ? "unknown"
                                          : im_format_si(result->figures.parameters).text,
        isnan(result->figures.macs) ? "unknown" : im_format_si(result->figures.macs).text);
    if (result->shapes.count && !isnan(result->figures.macs))
        g_string_append(out, " on average");
    if (!isnan(gmacs_per_s))
        g_string_append_printf(out, ", %s GMAC/s achieved", im_format_number(gmacs_per_s).text);
    g_string_append_c(out, '\n');
}

static void write_tensors(const struct im_tensor_infos *tensors, const char *one,
                          const char *several, const struct im_style *style, GString *out) {
    for (size_t i = 0; i < MIN(tensors->count, MOST_TENSORS_SHOWN); i++) {
        const struct im_tensor_info *tensor = &tensors->items[i];
        IM_AUTO_BUF shape = {0};

        im_shape_print(&tensor->shape, &shape);
        im_results_write_label(i > 0 ? "" : tensors->count > 1 ? several : one, out);
        write_safe(style, out, IM_INK_PLAIN, tensor->name);
        g_string_append_c(out, ' ');
        write_safe(style, out, IM_INK_PLAIN, tensor->type);
        g_string_append_printf(out, " %s%s", im_buf_text(&shape), tensor->source ? ", " : "");
        if (tensor->source)
            write_safe(style, out, IM_INK_GREY, tensor->source);
        g_string_append_c(out, '\n');
    }
    if (tensors->count > MOST_TENSORS_SHOWN) {
        im_results_write_label("", out);
        g_string_append_printf(out, "and %zu more\n", tensors->count - MOST_TENSORS_SHOWN);
    }
}

static void write_settings(const struct im_result *result, const struct im_style *style,
                           GString *out) {
    static const char *const keys[] = {"api",  "requests",  "threads", "streams",
                                       "hint", "precision", "cpus"};
    const char *floats = im_json_get_text(result->effective, "float_precision"), *separator = "";

    im_results_write_label("Settings", out);
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        g_autofree char *effective = im_json_plain(json_object_get(result->effective, keys[i]));
        g_autofree char *requested = im_json_plain(json_object_get(result->requested, keys[i]));
        const char *in_force = effective;

        if (!effective)
            continue;
        g_string_append_printf(out, "%s%s ", separator, keys[i]);
        separator = ", ";
        write_safe(style, out, IM_INK_PLAIN, effective);
        if (strcmp(keys[i], "precision") == 0 && floats) {
            g_string_append(out, ", floats in ");
            write_safe(style, out, IM_INK_PLAIN, in_force = floats);
        }
        if (requested && g_ascii_strcasecmp(requested, in_force) != 0) {
            g_autofree char *text = g_strdup_printf(" (requested %s)", requested);

            write_safe(style, out, IM_INK_YELLOW, text);
        }
    }
    g_string_append_c(out, '\n');
}

static void write_shapes(const struct im_result *result, const struct im_style *style,
                         GString *out) {
    g_autoptr(im_table) table = im_shapes_table(result, MOST_SHAPES_SHOWN);

    im_table_write_text(table, style, g_string_append_c(out, '\n'));
    if (result->shapes.count > MOST_SHAPES_SHOWN)
        g_string_append_printf(out, "These are %d of %zu shapes; --format json has all.\n",
                               MOST_SHAPES_SHOWN, result->shapes.count);
}

static void write_modelbench(const struct im_result *result, const struct im_style *style,
                             GString *out) {
    g_string_append_c(out, '\n');
    if (result->figures.iterations <= MOST_SAMPLES_LISTED) {
        im_result_write_listing(result, style, out);
        g_string_append_c(out, '\n');
    }
    im_result_write_trimmed(result, style, out);
    g_string_append_c(out, '\n');
}

static void write_inference(const struct im_result *result, const struct im_style *style,
                            GString *out) {
    write_latency(result, style, out);
    write_throughput(result, style, out);
    write_real_time(result, out);
    write_costs(result, out);
    write_model(result, style, out);
    write_tensors(&result->inputs, "Input", "Inputs", style, out);
    if (result->preprocessing)
        im_results_write_line("Preprocess", result->preprocessing, style, out);
    write_tensors(&result->outputs, "Output", "Outputs", style, out);
    write_settings(result, style, out);
}

static void write_one(const struct im_result *result, const struct im_style *style, GString *out) {
    /* The error itself goes to stderr. */
    if (!(result->figures.iterations > 0))
        return;
    im_result_write_disturbance(result, style, out);
    im_result_write_heading(result, style, out);
    if (result->error)
        im_style_print(style, out, IM_INK_RED,
                       "  Cut short: these figures are of what was measured until then.\n");
    if (im_result_generates(result)) {
        im_generation_write_figures(result, style, out);
        im_generation_write_terms(result, style, out);
    } else {
        write_inference(result, style, out);
    }
    if (result->shapes.count)
        write_shapes(result, style, out);
    if (!isnan(result->figures.trimmed_low_ms))
        write_modelbench(result, style, out);
    g_autofree struct im_warning *unsaid = g_new(struct im_warning, result->warnings.count);
    struct im_result rest = *result;

    rest.warnings = (struct im_warnings){.items = unsaid};
    for (size_t i = 0; i < result->warnings.count; i++) {
        if (!belongs_by_headline(&result->warnings.items[i]))
            unsaid[rest.warnings.count++] = result->warnings.items[i];
    }
    im_result_write_remarks(&rest, style, out);
}

static void write_several(const GPtrArray *results, const struct im_style *style, GString *out) {
    g_autoptr(im_table) table = im_results_table(results, false);

    im_table_write_text(table, style, out);
    im_results_write_remarks(results, style, out);
}

static bool write_text(const void *subject, const struct im_style *style, GString *out,
                       struct im_error *err) {
    const GPtrArray *results = ((const struct im_collection *)subject)->results;

    (void)err;
    if (results->len == 1)
        write_one(results->pdata[0], style, out);
    else
        write_several(results, style, out);
    return true;
}

const struct im_format im_format_results_text = {"table", ".txt", .write = write_text};
