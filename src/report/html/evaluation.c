/* What `evaluate` found, as a page of its own. */
#include "judge/words.h"
#include "report/evaluation/formats.h"
#include "report/evaluation/parts.h"
#include "report/html/markup.h"
#include "report/html/sections.h"

static void write_verdict(const struct im_evaluation *evaluation, GString *out) {
    g_autoptr(GPtrArray) remarks = im_evaluation_remarks(evaluation);

    im_html(out,
            "<section id=\"evaluation\"><h2>Evaluation</h2><article class=\"card verdict\">"
            "<h3>%s</h3>",
            evaluation->summary);
    if (evaluation->gate != IM_GATE_NONE)
        im_html(out, "<p class=\"notice %s\"><strong>%s</strong></p>",
                evaluation->gate == IM_GATE_PASSED ? "plain" : "failed",
                im_words_gate(evaluation->gate));
    im_html_remarks(remarks, out);
    im_html(out, "</article></section>\n");
}

static bool write_page(const void *subject, const struct im_style *style, GString *out,
                       struct im_error *err) {
    const struct im_evaluation *evaluation = subject;
    const struct im_result *reference = evaluation->models.items->result;
    g_autoptr(GPtrArray) parts = im_evaluation_parts(evaluation);
    g_autofree char *title = g_strconcat("Quality of ", reference->model.name, NULL);
    g_autofree char *date = im_date_text(reference->started_unix_s, " · %F %R UTC");

    (void)style, (void)err;
    im_page_begin(title, out);
    im_html(out, "<p class=\"census\">%zu model%s, %s sample%s%s</p>", evaluation->models.count,
            evaluation->models.count == 1 ? "" : "s",
            im_format_count((double)evaluation->samples).text, evaluation->samples == 1 ? "" : "s",
            date);
    if (evaluation->partial)
        im_html(out, "<span class=\"badge failed\">partial</span>");
    im_html(out, "</header>\n<main>\n");
    write_verdict(evaluation, out);
    for (size_t i = 0; i < parts->len; i++) {
        const struct im_evaluation_part *part = parts->pdata[i];

        if (part->layers_of) {
            im_html_layer_errors(part->layers_of, out);
            continue;
        }
        im_html(out, "<section><h2>%s</h2>\n", part->heading);
        im_html_table(part->table, out);
        im_html(out, "</section>\n");
    }
    im_html(out, "</main>\n");
    im_page_end(out);
    return true;
}

const struct im_format im_format_evaluation_html = {"html", ".html", false, write_page};
