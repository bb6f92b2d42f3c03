#include "report/generation.h"

#include <math.h>

#include "report/results.h"
#include "util/text.h"

enum { ENOUGH_BEYOND_PERCENTILE = 5 };

static void write_headline(const char *label, struct im_figure figure, const char *unit,
                           const struct im_style *style, GString *out) {
    im_results_write_label(label, out);
    im_style_print(style, out, IM_INK_GREEN, "%s%s", figure.text, unit);
}

static void write_phases(const struct im_result *result, const struct im_style *style,
                         GString *out) {
    const struct im_figures *figures = &result->figures;

    write_headline("First token", im_format_ms(figures->ttft_ms), "", style, out);
    im_result_write_margin(result, IM_METRIC(ttft_ms), style, out);
    write_headline("Prefill", im_format_rate(figures->prefill_tokens_per_s), " tokens/s", style,
                   g_string_append_c(out, '\n'));
    g_string_append_printf(out, " on a prompt of %s",
                           im_format_count((double)result->generation.prompt_tokens).text);
    if (result->generation.depth > 0)
        g_string_append_printf(out, ", at depth %s",
                               im_format_count((double)result->generation.depth).text);
    g_string_append_c(out, '\n');
    if (isnan(figures->decode_tokens_per_s))
        return;
    write_headline("Decode", im_format_rate(figures->decode_tokens_per_s), " tokens/s", style, out);
    im_result_write_margin(result, IM_METRIC(decode_tokens_per_s), style, out);
    g_string_append_c(out, '\n');
}

static void write_tokens(const struct im_result *result, GString *out) {
    const struct im_figures *figures = &result->figures;
    double count = figures->iterations * (double)(result->generation.new_tokens - 1);

    if (isnan(figures->token_median_ms))
        return;
    im_results_write_label("Per token", out);
    g_string_append_printf(
        out, "median %s, p90 %s%s, p99 %s%s, %s timed\n",
        im_format_ms(figures->token_median_ms).text, im_format_ms(figures->token_p90_ms).text,
        count / 10 < ENOUGH_BEYOND_PERCENTILE ? " (rough)" : "",
        im_format_ms(figures->token_p99_ms).text,
        count / 100 < ENOUGH_BEYOND_PERCENTILE ? " (rough)" : "", im_format_count(count).text);
}

static void write_costs(const struct im_figures *figures, GString *out) {
    if (figures->peak_rss_bytes >= 0) {
        im_results_write_label("Memory", out);
        g_string_append_printf(out, "%s peak resident, %s after load",
                               im_format_bytes(figures->peak_rss_bytes).text,
                               im_format_bytes(figures->loaded_rss_bytes).text);
        if (figures->kv_cache_bytes >= 0)
            g_string_append_printf(out, ", %s of KV cache",
                                   im_format_bytes(figures->kv_cache_bytes).text);
        g_string_append_c(out, '\n');
    }
    if (!isnan(figures->energy_per_token_mj)) {
        im_results_write_label("Energy", out);
        g_string_append_printf(out, "%s mJ per new token, with its share of the prompt\n",
                               im_format_number(figures->energy_per_token_mj).text);
    }
}

static void write_request(const struct im_result *result, GString *out) {
    const struct im_figures *figures = &result->figures;
    double percent = im_json_get_number(result->requested, "percentile");

    im_results_write_label("Request", out);
    g_string_append_printf(out, "%s median for %s new token%s",
                           im_format_ms(figures->median_ms).text,
                           im_format_count((double)result->generation.new_tokens).text,
                           result->generation.new_tokens == 1 ? "" : "s");
    if (percent > 0)
        g_string_append_printf(out, ", p%.0f %s", percent,
                               im_format_ms(figures->percentile_ms).text);
    g_string_append_printf(out, ", %s timed", im_format_count(figures->iterations).text);
    if (figures->missed_deadlines >= 0)
        g_string_append_printf(out, ", paced with %.0f late", figures->missed_deadlines);
    if (!isnan(figures->cpu_utilization))
        g_string_append_printf(out, ", %.1f cores busy", figures->cpu_utilization);
    g_string_append_c(out, '\n');
}

void im_generation_write_figures(const struct im_result *result, const struct im_style *style,
                                 GString *out) {
    write_phases(result, style, out);
    write_tokens(result, out);
    write_costs(&result->figures, out);
    write_request(result, out);
    im_result_write_load(result, "request", out);
}

static void append_setting(const struct im_result *result, const char *key, GString *text) {
    g_autofree char *value = im_json_plain(json_object_get(result->effective, key));
    g_autofree char *name = g_strdelimit(g_strdup(key), "_", ' ');

    if (value)
        g_string_append_printf(text, "%s%s %s", text->len ? ", " : "", name, value);
}

void im_generation_write_terms(const struct im_result *result, const struct im_style *style,
                               GString *out) {
    static const char *const keys[] = {"threads",         "cpus",         "precision",
                                       "cache_type",      "cache_update", "prompt_logits",
                                       "flash_attention", "gpu_layers"};
    g_autoptr(GString) settings = g_string_new(NULL);
    const char *source = result->inputs.count ? result->inputs.items->source : NULL;

    im_results_write_label("Model", out);
    if (!isnan(result->figures.parameters))
        g_string_append_printf(out, "%s parameters, ",
                               im_format_si(result->figures.parameters).text);
    g_string_append_printf(out, "vocabulary of %s\n",
                           im_format_count((double)result->generation.vocabulary).text);
    if (source)
        im_results_write_line("Prompt", source, style, out);
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        append_setting(result, keys[i], settings);
    im_results_write_line("Settings", settings->str, style, out);
}
