/* Everything about each case. */
#include <string.h>

#include "report/html/markup.h"
#include "report/html/sections.h"

/* The page has room for LAYER_BUDGET rows of profiles, shared among its cases. */
enum { CASES_OPEN = 2, LAYER_BUDGET = 5000, FEWEST_LAYERS = 5, MOST_REPEATS = 20 };

static void write_figures(const struct im_figures *figures, GString *out) {
    im_html(out, "<dl class=\"figures\">");
    for (const struct im_metric *metric = im_metrics; metric->key; metric++) {
        double value = im_figure_get(figures, metric);
        bool per_call =
            metric == IM_METRIC(throughput_fps) || metric == IM_METRIC(inferences_per_s);

        if (!isnan(value) && (!per_call || isnan(figures->ttft_ms)))
            im_html(out, "<div><dt>%s<dd>%s</div>", metric->title,
                    im_rate_unit(metric) ? im_format_rate(value).text
                                         : im_html_metric(metric, value).text);
    }
    im_html(out, "</dl>");
}

static void write_setting(const struct im_result *result, const char *key, GString *out) {
    g_autofree char *asked = im_json_plain(json_object_get(result->requested, key));
    g_autofree char *used = im_json_plain(json_object_get(result->effective, key));

    if (asked || used)
        im_html(out, "<tr><th>%s<td>%s<td>%s", key, asked, used);
}

static void write_settings(const struct im_result *result, GString *out) {
    const char *key;
    json_t *value;

    if (json_object_size(result->requested) + json_object_size(result->effective) == 0)
        return;
    im_html(out, "<div><h4>Settings</h4><table><tr><td><th>Requested<th>Effective");
    json_object_foreach (result->requested, key, value)
        write_setting(result, key, out);
    json_object_foreach (result->effective, key, value) {
        if (!json_object_get(result->requested, key))
            write_setting(result, key, out);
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
    const struct im_identity *identity = &row->identity;
    g_autofree char *runtime =
        identity->runtime ? g_strjoin(" ", identity->runtime, identity->version, NULL) : NULL;
    g_autofree char *hash = g_strndup(identity->model_sha256, 16);

    im_html(out, "<div><h4>What ran</h4><dl class=\"facts\">");
    write_fact("model", identity->model_path ? identity->model_path : row->model, out);
    write_fact("SHA-256", hash, out);
    write_inputs(&row->typical->result->inputs, out);
    write_fact("preprocessing", row->typical->result->preprocessing, out);
    write_fact("runtime", runtime, out);
    write_fact("target", identity->target, out);
    write_fact(row->source ? "imported from" : "run", row->source ? row->source : row->run, out);
    for (size_t i = 0; i < row->tags.count; i++)
        write_fact(row->tags.items[i].name + strlen("tags_"), row->tags.items[i].value, out);
    im_html(out, "</dl></div>");
}

static void write_repeats(const struct im_row *row, GString *out) {
    if (row->results.count < 2)
        return;
    const struct im_metric *rate = isnan(row->figures.decode_tokens_per_s)
                                       ? IM_METRIC(throughput_fps)
                                       : IM_METRIC(decode_tokens_per_s);

    im_html(out, "<div><h4>Repeats</h4><table><tr><td><th class=\"n\">Median<th class=\"n\">%s",
            rate->title);
    for (size_t i = 0; i < MIN(row->results.count, MOST_REPEATS); i++) {
        const struct im_repeat *repeat = &row->results.items[i];

        im_html(out, "<tr><th>%zu%s<td class=\"n\">%s<td class=\"n\">%s", i + 1,
                repeat->result->error                      ? " (failed)"
                : repeat == row->typical && repeat->sketch ? " (in the charts)"
                                                           : "",
                im_format_ms(repeat->result->figures.median_ms).text,
                im_format_rate(im_figure_get(&repeat->result->figures, rate)).text);
    }
    if (row->results.count > MOST_REPEATS)
        im_html(out, "<tr><td colspan=\"3\">and %zu more", row->results.count - MOST_REPEATS);
    im_html(out, "</table></div>");
}

static void write_remarks(const struct im_row *row, GString *out) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);

    /* Of each kind, the first. */
    for (size_t i = 0; i < row->results.count; i++) {
        const struct im_repeat *repeat = &row->results.items[i];

        if (repeat->result->error && g_hash_table_add(seen, (char *)repeat->result->error))
            im_html(out, "<p class=\"notice failed\">%s</p>", repeat->result->error);
        for (size_t j = 0; j < repeat->result->warnings.count; j++) {
            const char *code = repeat->result->warnings.items[j].code;

            if (!code || g_hash_table_add(seen, (char *)code) || row->results.count == 1)
                im_html(out, "<p class=\"notice tie\">%s</p>",
                        repeat->result->warnings.items[j].message);
        }
    }
    for (size_t i = 0; i < row->typical->result->notes.count; i++)
        im_html(out, "<p class=\"note\">%s</p>", row->typical->result->notes.items[i]);
    if (!row->error && !row->typical->sketch)
        im_html(out,
                "<p class=\"note\">The file has no single times, so there is no distribution.</p>");
}

static void write_case(const struct im_report *report, const struct im_row *row, size_t layer_room,
                       GString *out) {
    const struct im_result *result = row->typical->result;
    g_autofree char *name = im_row_name(report, row);
    double value = row->places[IM_MAIN_GOAL].estimate.value;

    im_html(out, "<details class=\"case card\"%s><summary><span>%s</span>",
            report->rows->len <= CASES_OPEN ? " open" : "", name);
    im_html_badges(out, row);
    if (row->error)
        im_html(out, "<span class=\"badge failed\">failed</span>");
    else if (!isnan(value))
        im_html(out, "<strong>%s</strong>",
                im_html_metric(report->goals[IM_MAIN_GOAL], value).text);
    im_html(out, "</summary><div id=\"case-%zu\">", row->number);
    write_figures(&row->figures, out);
    write_remarks(row, out);
    if (row->typical->sketch)
        im_html_sketch(row->typical, out);
    if (im_row_profile(row))
        im_html_profile(im_row_profile(row), layer_room, out);
    im_html(out, "<div class=\"columns\">");
    write_settings(result, out);
    write_facts(row, out);
    write_repeats(row, out);
    im_html(out, "</div>");
    if (result->command)
        im_html(out, "<h4>To measure it again</h4><pre>%s</pre>", result->command);
    im_html(out, "</div></details>\n");
}

void im_section_cases(const struct im_report *report, GString *out) {
    for (size_t i = 0; i < report->rows->len; i++)
        write_case(report, report->rows->pdata[i],
                   MAX(LAYER_BUDGET / report->rows->len, FEWEST_LAYERS), out);
}
