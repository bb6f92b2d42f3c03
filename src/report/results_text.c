/* Results for the terminal. */
#include <math.h>
#include <string.h>

#include "report/results.h"
#include "util/text.h"

enum { LABEL_WIDTH = 12, MOST_INPUTS_SHOWN = 6, MOST_SAMPLES_LISTED = 100000 };

static void write_safe(const struct im_style *style, GString *out, enum im_ink ink,
                       const char *text) {
    g_autofree char *printable = im_text_printable(text ? text : "?");

    im_style_print(style, out, ink, "%s", printable);
}

static void write_label(const char *label, GString *out) {
    g_string_append_printf(out, "  %-*s", LABEL_WIDTH, label);
}

void im_result_write_heading(const struct im_result *result, const struct im_style *style,
                             GString *out) {
    const char *parts[][2] = {
        {" on ", result->runtime.name},
        {" ", result->runtime.version},
        {", ", im_json_get_text(result->effective, "device")},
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

void im_results_write_wrapped(const char *text, size_t column, const struct im_style *style,
                              GString *out) {
    g_autofree char *printable = im_text_printable(text ? text : "");
    g_auto(GStrv) words = g_strsplit(printable, " ", -1);

    for (char **word = words; *word; word++) {
        column += im_text_width(*word) + 1;
        if (style->width && column >= style->width) {
            g_string_append(out, "\n ");
            column = im_text_width(*word) + 2;
        }
        g_string_append_printf(out, " %s", *word);
    }
    g_string_append_c(out, '\n');
}

static void write_remarks(const struct im_result *result, const char *label,
                          const struct im_style *style, GString *out) {
    const json_t *notes = json_object_get(result->extra, "notes");
    size_t note_count = json_array_size(notes);

    for (size_t i = 0; i < note_count + json_array_size(result->warnings); i++) {
        bool is_note = i < note_count;
        g_autofree char *title = g_strdup_printf("%s%s%s:", is_note ? "Note" : "Warning",
                                                 label ? " on " : "", label ? label : "");

        write_safe(style, out, is_note ? IM_INK_GREY : IM_INK_YELLOW, title);
        im_results_write_wrapped(
            is_note ? json_string_value(json_array_get(notes, i))
                    : im_json_get_text(json_array_get(result->warnings, i - note_count), "message"),
            strlen(title), style, out);
    }
}

static bool has_remarks(const struct im_result *result) {
    return json_array_size(result->warnings) || json_object_get(result->extra, "notes");
}

void im_result_write_warnings(const struct im_result *result, const struct im_style *style,
                              GString *out) {
    if (has_remarks(result))
        g_string_append_c(out, '\n');
    write_remarks(result, NULL, style, out);
}

static void write_percentile(const struct im_result *result, int64_t percent, double value_ms,
                             GString *out) {
    const json_t *rough = json_object_get(result->extra, "rough_percentiles");
    g_autofree char *name = g_strdup_printf("p%d", (int)percent);

    g_string_append_printf(out, "%s %s", name, im_format_ms(value_ms).text);
    for (size_t i = 0; i < json_array_size(rough); i++) {
        if (g_strcmp0(json_string_value(json_array_get(rough, i)), name) == 0)
            g_string_append(out, " (rough)");
    }
    g_string_append(out, ", ");
}

static void write_latency(const struct im_result *result, const struct im_style *style,
                          GString *out) {
    const struct im_latency *latency = &result->latency;
    double uncertainty = im_json_get_number(result->extra, "median_uncertainty");
    int64_t asked = im_json_get_count(result->requested, "percentile");

    write_label("Latency", out);
    im_style_print(style, out, IM_INK_GREEN, "%s", im_format_ms(latency->median_ms).text);
    g_string_append(out, " median");
    if (!isnan(uncertainty))
        g_string_append_printf(out, " (%s%.1f%% within this run)", style->unicode ? "±" : "+/-",
                               MAX(uncertainty * 100, 0.1));
    g_string_append_printf(out, ", mean %s\n", im_format_ms(latency->mean_ms).text);
    write_label("Range", out);
    g_string_append_printf(out, "min %s, ", im_format_ms(latency->min_ms).text);
    write_percentile(result, 90, latency->p90_ms, out);
    write_percentile(result, 99, latency->p99_ms, out);
    if (asked > 0 && asked != 90 && asked != 99)
        write_percentile(result, asked, im_json_get_number(result->extra, "percentile_ms"), out);
    g_string_append_printf(out, "max %s\n", im_format_ms(latency->max_ms).text);
    im_result_write_histogram(result, style, out);
}

static void write_throughput(const struct im_result *result, const struct im_style *style,
                             GString *out) {
    int64_t missed = im_json_get_count(result->extra, "missed_deadlines");

    write_label("Throughput", out);
    im_style_print(style, out, IM_INK_GREEN, "%s", im_format_rate(result->throughput_fps).text);
    if (result->batch > 1)
        g_string_append_printf(out, " items/s (%s inferences/s at batch %jd)",
                               im_format_rate(im_result_inferences_per_s(result)).text,
                               (intmax_t)result->batch);
    else
        g_string_append(out, " inferences/s");
    g_string_append_printf(out, ", %s timed", im_format_count((double)result->iterations).text);
    if (missed >= 0)
        g_string_append_printf(out, ", paced with %jd late", (intmax_t)missed);
    if (!isnan(result->cpu_utilization))
        g_string_append_printf(out, ", %.1f cores busy", result->cpu_utilization);
    g_string_append_c(out, '\n');
}

static void write_costs(const struct im_result *result, GString *out) {
    bool from_cache = json_is_true(json_object_get(result->effective, "loaded_from_cache"));

    write_label("Load", out);
    g_string_append_printf(out, "%s%s", im_format_ms(result->load_ms).text,
                           from_cache ? " from the cache" : "");
    if (!from_cache && !isnan(result->cached_load_ms))
        g_string_append_printf(out, " cold, %s from the cache",
                               im_format_ms(result->cached_load_ms).text);
    g_string_append_printf(out, ", first inference %s\n",
                           im_format_ms(result->first_inference_ms).text);
    if (result->peak_rss_bytes >= 0) {
        write_label("Memory", out);
        g_string_append_printf(out, "%s peak resident, %s after load, %s runtime alone\n",
                               im_format_bytes((double)result->peak_rss_bytes).text,
                               im_format_bytes((double)result->loaded_rss_bytes).text,
                               im_format_bytes((double)result->baseline_rss_bytes).text);
    }
    if (!isnan(result->energy_mj)) {
        write_label("Energy", out);
        g_string_append_printf(out, "%s mJ per inference\n",
                               im_format_number(result->energy_mj).text);
    }
}

static void write_model(const struct im_result *result, GString *out) {
    double gmacs_per_s = im_result_gmacs_per_s(result);

    write_label("Model", out);
    g_string_append_printf(
        out, "%s parameters, %s MACs",
        result->model.parameters < 0 ? "unknown"
                                     : im_format_si((double)result->model.parameters).text,
        result->model.macs < 0 ? "unknown" : im_format_si((double)result->model.macs).text);
    if (!isnan(gmacs_per_s))
        g_string_append_printf(out, ", %s GMAC/s achieved", im_format_number(gmacs_per_s).text);
    g_string_append_c(out, '\n');
}

static void write_inputs(const json_t *inputs, const struct im_style *style, GString *out) {
    size_t count = json_array_size(inputs);

    for (size_t i = 0; i < MIN(count, MOST_INPUTS_SHOWN); i++) {
        const json_t *input = json_array_get(inputs, i);
        g_autofree char *shape = im_json_plain(json_object_get(input, "shape"));

        write_label(i > 0 ? "" : count > 1 ? "Inputs" : "Input", out);
        write_safe(style, out, IM_INK_PLAIN, im_json_get_text(input, "name"));
        g_string_append_c(out, ' ');
        write_safe(style, out, IM_INK_PLAIN, im_json_get_text(input, "type"));
        g_string_append_printf(out, " %s, ", shape ? shape : "?");
        write_safe(style, out, IM_INK_GREY, im_json_get_text(input, "source"));
        g_string_append_c(out, '\n');
    }
    if (count > MOST_INPUTS_SHOWN) {
        write_label("", out);
        g_string_append_printf(out, "and %zu more\n", count - MOST_INPUTS_SHOWN);
    }
}

static void write_settings(const struct im_result *result, const struct im_style *style,
                           GString *out) {
    static const char *const keys[] = {"api",  "requests",  "threads", "streams",
                                       "hint", "precision", "cpus"};
    const char *separator = "";

    write_label("Settings", out);
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        g_autofree char *effective = im_json_plain(json_object_get(result->effective, keys[i]));
        g_autofree char *requested = im_json_plain(json_object_get(result->requested, keys[i]));

        if (!effective)
            continue;
        g_string_append_printf(out, "%s%s ", separator, keys[i]);
        separator = ", ";
        write_safe(style, out, IM_INK_PLAIN, effective);
        if (requested && g_ascii_strcasecmp(requested, effective) != 0) {
            g_autofree char *text = g_strdup_printf(" (requested %s)", requested);

            write_safe(style, out, IM_INK_YELLOW, text);
        }
    }
    g_string_append_c(out, '\n');
}

static void write_modelbench(const struct im_result *result, const struct im_style *style,
                             GString *out) {
    g_string_append_c(out, '\n');
    if (result->iterations <= MOST_SAMPLES_LISTED) {
        im_result_write_listing(result, style, out);
        g_string_append_c(out, '\n');
    }
    im_result_write_trimmed(result, style, out);
    g_string_append_c(out, '\n');
}

static void write_one(const struct im_result *result, const struct im_style *style, GString *out) {
    /* The error itself goes to stderr. */
    if (result->iterations <= 0)
        return;
    im_result_write_heading(result, style, out);
    if (result->error)
        im_style_print(style, out, IM_INK_RED, "  Incomplete: only the finished rounds count.\n");
    write_latency(result, style, out);
    write_throughput(result, style, out);
    write_costs(result, out);
    write_model(result, out);
    write_inputs(result->inputs, style, out);
    write_settings(result, style, out);
    if (!isnan(result->trimmed.low_ms))
        write_modelbench(result, style, out);
    im_result_write_warnings(result, style, out);
}

static void write_several(const GPtrArray *results, const struct im_style *style, GString *out) {
    g_autoptr(im_table) table = im_results_table(results);
    bool spaced = false;

    im_table_write_text(table, style, out);
    for (size_t i = 0; i < results->len; i++) {
        const struct im_result *result = results->pdata[i];

        if (!spaced && has_remarks(result)) {
            g_string_append_c(out, '\n');
            spaced = true;
        }
        write_remarks(result, im_results_label(results, result), style, out);
    }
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
