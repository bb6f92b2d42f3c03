/* Everything about each case. */
#include <math.h>
#include <string.h>

#include "report/html/markup.h"
#include "report/html/sections.h"

/* The page has room for LAYER_BUDGET rows of profiles, shared among its cases. */
enum {
    CASES_OPEN = 2,
    LAYER_BUDGET = 5000,
    FEWEST_LAYERS = 5,
    LAYERS_OPEN = 15,
    MOST_REPEATS = 20
};

static void write_figure(const char *name, struct im_figure figure, GString *out) {
    if (strcmp(figure.text, "-") != 0)
        im_html(out, "<div><dt>%s</dt><dd>%s</dd></div>", name, figure.text);
}

static void write_figures(const struct im_figures *figures, GString *out) {
    im_html(out, "<dl class=\"figures\">");
    write_figure("Median", im_html_ms(figures->median_ms), out);
    write_figure("Mean", im_html_ms(figures->mean_ms), out);
    write_figure("Trimmed mean", im_html_ms(figures->trimmed_average_all_ms), out);
    write_figure("p90", im_html_ms(figures->p90_ms), out);
    write_figure("p99", im_html_ms(figures->p99_ms), out);
    write_figure("Min", im_html_ms(figures->min_ms), out);
    write_figure("Max", im_html_ms(figures->max_ms), out);
    write_figure("Items/s", im_format_rate(figures->throughput_fps), out);
    write_figure("Inferences", im_format_count(figures->iterations), out);
    write_figure("Load", im_html_ms(figures->load_ms), out);
    write_figure("First call", im_html_ms(figures->first_inference_ms), out);
    write_figure("Peak memory", im_format_bytes(figures->peak_rss_bytes), out);
    write_figure("Cores busy", im_format_number(figures->cpu_utilization), out);
    write_figure("GMAC/s", im_format_rate(figures->gmacs_per_s), out);
    write_figure("mJ per call", im_format_rate(figures->energy_per_inference_mj), out);
    im_html(out, "</dl>");
}

static void write_setting(const struct im_repeat *repeat, const char *key, GString *out) {
    g_autofree char *asked = im_json_plain(json_object_get(repeat->requested, key));
    g_autofree char *used = im_json_plain(json_object_get(repeat->effective, key));

    if (asked || used)
        im_html(out, "<tr><th>%s<td>%s<td>%s", key, asked, used);
}

static void write_settings(const struct im_repeat *repeat, GString *out) {
    const char *key;
    json_t *value;

    if (json_object_size(repeat->requested) + json_object_size(repeat->effective) == 0)
        return;
    im_html(out, "<div><h4>Settings</h4><table><tr><td><th>Requested<th>Effective");
    json_object_foreach (repeat->requested, key, value)
        write_setting(repeat, key, out);
    json_object_foreach (repeat->effective, key, value) {
        if (!json_object_get(repeat->requested, key))
            write_setting(repeat, key, out);
    }
    im_html(out, "</table></div>");
}

static void write_fact(const char *name, const char *text, GString *out) {
    if (text && *text)
        im_html(out, "<dt>%s</dt><dd>%s</dd>", name, text);
}

static void write_inputs(const struct im_tensor_infos *inputs, GString *out) {
    for (size_t i = 0; i < inputs->count; i++) {
        IM_AUTO_BUF shape = {0};

        im_shape_print(&inputs->items[i].shape, &shape);
        im_html(out, "<dt>input</dt><dd>%s %s %s</dd>", inputs->items[i].name,
                inputs->items[i].type, im_buf_text(&shape));
    }
}

static void write_facts(const struct im_row *row, GString *out) {
    g_autofree char *runtime =
        row->runtime ? g_strjoin(" ", row->runtime, row->version, NULL) : NULL;
    g_autofree char *hash = g_strndup(row->model_sha256, 16);
    const char *key;
    json_t *value;

    im_html(out, "<div><h4>What ran</h4><dl class=\"facts\">");
    write_fact("model", row->model_path ? row->model_path : row->model, out);
    write_fact("SHA-256", hash, out);
    write_inputs(&row->typical->inputs, out);
    write_fact("runtime", runtime, out);
    write_fact("target", row->target, out);
    write_fact(row->source ? "imported from" : "run", row->source ? row->source : row->run, out);
    json_object_foreach (row->tags, key, value)
        write_fact(key + strlen("tags_"), json_string_value(value), out);
    im_html(out, "</dl></div>");
}

static void write_repeats(const struct im_row *row, GString *out) {
    if (row->repeats->len < 2)
        return;
    im_html(out,
            "<div><h4>Repeats</h4><table><tr><td><th class=\"n\">Median<th class=\"n\">Items/s");
    for (size_t i = 0; i < MIN(row->repeats->len, MOST_REPEATS); i++) {
        const struct im_repeat *repeat = row->repeats->pdata[i];

        im_html(out, "<tr><th>%zu%s<td class=\"n\">%s<td class=\"n\">%s", i + 1,
                repeat->error                              ? " (failed)"
                : repeat == row->typical && repeat->sketch ? " (in the charts)"
                                                           : "",
                im_html_ms(repeat->figures.median_ms).text,
                im_format_rate(repeat->figures.throughput_fps).text);
    }
    if (row->repeats->len > MOST_REPEATS)
        im_html(out, "<tr><td colspan=\"3\">and %zu more",
                (size_t)row->repeats->len - MOST_REPEATS);
    im_html(out, "</table></div>");
}

static void write_operators(const struct im_layer_times *profile, GString *out) {
    if (profile->operator_count < 2)
        return;
    im_html(out, "<ul class=\"operators\">");
    for (size_t i = 0; i < profile->operator_count; i++)
        im_html(out, "<li>%s <strong>%s</strong>", profile->operators[i].op,
                im_html_percent(profile->operators[i].time_ms / profile->total_ms).text);
    im_html(out, "</ul>");
}

static void write_profile(const struct im_layer_times *profile, size_t room, GString *out) {
    const char *noun = profile->stages ? "Stage" : "Layer";
    size_t shown = MIN(profile->count, room);
    double rest_ms = profile->total_ms;

    if (shown == 0)
        return;
    im_html(out, "<h4>Where the time goes: %s in %zu %s%s</h4>", im_html_ms(profile->total_ms).text,
            profile->count_in_all, profile->stages ? "stage" : "layer",
            profile->count_in_all == 1 ? "" : "s");
    write_operators(profile, out);
    im_html(out,
            "<div class=\"scroll%s\" tabindex=\"0\"><table "
            "class=\"layers\"><tr><th>%s<th>Operator<th>Kernel<th class=\"n\">Time<th "
            "class=\"n\">Share<td>",
            shown > LAYERS_OPEN ? " long" : "", noun);
    for (size_t i = 0; i < shown; i++) {
        const struct im_layer_time *layer = &profile->layers[i];

        im_html(out, "<tr><td>%s<td>%s<td>%s<td class=\"n\">%s<td class=\"n\">%s<td>", layer->name,
                layer->op, layer->kernel, im_html_ms(layer->time_ms).text,
                im_html_percent(layer->time_ms / profile->total_ms).text);
        im_html_bar(out, 0, layer->time_ms / profile->layers[0].time_ms, NAN, NAN);
        rest_ms -= layer->time_ms;
    }
    if (shown < profile->count_in_all)
        im_html(out, "<tr><td>%zu more<td><td><td class=\"n\">%s<td class=\"n\">%s<td>",
                profile->count_in_all - shown, im_html_ms(rest_ms).text,
                im_html_percent(rest_ms / profile->total_ms).text);
    im_html(out, "</table></div>");
    if (profile->unattributed_ms > 0)
        im_html(out,
                "<p class=\"note\">A profiled inference spent another %s outside any layer.</p>",
                im_html_ms(profile->unattributed_ms).text);
    if (profile->overhead_ms > 0)
        im_html(out,
                "<p class=\"note\">The profiler added %s, which is not in the latency above.</p>",
                im_html_ms(profile->overhead_ms).text);
}

static void write_findings(const struct im_repeat *repeat, GString *out) {
    for (size_t i = 0; i < repeat->findings.count; i++)
        im_html(out, "<p class=\"notice plain\">%s</p>", repeat->findings.items[i]);
    for (size_t i = 0; i < repeat->notes.count; i++)
        im_html(out, "<p class=\"note\">%s</p>", repeat->notes.items[i]);
}

static void write_remarks(const struct im_row *row, GString *out) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);

    /* Of each kind, the first. */
    for (size_t i = 0; i < row->repeats->len; i++) {
        const struct im_repeat *repeat = row->repeats->pdata[i];

        if (repeat->error && g_hash_table_add(seen, (char *)repeat->error))
            im_html(out, "<p class=\"notice failed\">%s</p>", repeat->error);
        for (size_t j = 0; j < repeat->warnings.count; j++) {
            const char *code = repeat->warnings.items[j].code;

            if (!code || g_hash_table_add(seen, (char *)code) || row->repeats->len == 1)
                im_html(out, "<p class=\"notice tie\">%s</p>", repeat->warnings.items[j].message);
        }
    }
    if (!isnan(row->typical->least_fps) && row->typical->stands_for > 1)
        im_html(out,
                "<p class=\"note\">An aggregated record of %g repeats. Throughput and mean are of "
                "all; the other figures are of the first.</p>",
                row->typical->stands_for);
    else if (!row->error && !row->typical->sketch)
        im_html(out, "<p class=\"note\">The file has no samples, so there is no distribution.</p>");
}

static void write_case(const struct im_report *report, const struct im_row *row, size_t layer_room,
                       GString *out) {
    g_autofree char *name = im_row_name(report, row);
    double value = row->estimates[report->metric].value;

    im_html(out, "<details class=\"case card\"%s><summary><span>%s</span>",
            report->rows->len <= CASES_OPEN ? " open" : "", name);
    if (g_strcmp0(row->origin, "imported") == 0)
        im_html(out, "<span class=\"badge plain\">imported</span>");
    if (row->error)
        im_html(out, "<span class=\"badge failed\">failed</span>");
    else if (!isnan(value))
        im_html(out, "<strong>%s</strong>", im_html_metric(report->metric, value).text);
    im_html(out, "</summary><div id=\"case-%zu\">", row->number);
    write_figures(&row->figures, out);
    write_remarks(row, out);
    if (row->typical->sketch)
        im_html_sketch(row->typical, out);
    write_profile(im_row_profile(row), layer_room, out);
    if (layer_room > LAYERS_OPEN) /* else they would be much of a large page */
        write_findings(row->typical, out);
    im_html(out, "<div class=\"columns\">");
    write_settings(row->typical, out);
    write_facts(row, out);
    write_repeats(row, out);
    im_html(out, "</div>");
    if (row->typical->command)
        im_html(out, "<h4>To measure it again</h4><pre>%s</pre>", row->typical->command);
    im_html(out, "</div></details>\n");
}

void im_section_cases(const struct im_report *report, GString *out) {
    for (size_t i = 0; i < report->rows->len; i++)
        write_case(report, report->rows->pdata[i],
                   MAX(LAYER_BUDGET / report->rows->len, FEWEST_LAYERS), out);
}
