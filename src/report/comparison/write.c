#include "report/comparison/write.h"

#include <string.h>

#include "judge/words.h"
#include "report/comparison/remarks.h"
#include "report/comparison/tables.h"
#include "util/text.h"

enum { LAYER_ROWS = 10, COMMENT_ROWS = 100 };

static const struct im_comparison *comparison_of(const void *subject) {
    return ((const struct im_collection *)subject)->comparison;
}

static char *layers_heading(const struct im_candidate *candidate) {
    bool any = im_layer_change_stands_out(candidate->layers.items);

    return g_strdup_printf("Layers of %s%s", candidate->label,
                           any ? "" : ": no change in time stands out from the noise");
}

/* The answer, and the gate's outcome if one was asked for. */
static char *headline(const struct im_comparison *comparison) {
    return g_strjoin(" ", comparison->summary, im_words_gate(comparison->gate), NULL);
}

static bool has_table(const struct im_comparison *comparison) {
    return comparison->of_saved || comparison->baseline->figures.iterations > 0;
}

static bool write_text(const void *subject, const struct im_style *style, GString *out,
                       struct im_error *err) {
    const struct im_comparison *comparison = comparison_of(subject);
    g_autofree char *answer = headline(comparison);
    g_autoptr(im_table) table = im_comparison_table(comparison, SIZE_MAX);
    g_autoptr(im_table) phases = im_comparison_phase_table(comparison);
    g_autoptr(GPtrArray) remarks = im_comparison_remarks(comparison);

    (void)err;
    im_remark_write_line(answer, IM_INK_BOLD, NULL, style, out);
    if (has_table(comparison))
        im_table_write_text(table, style, g_string_append_c(out, '\n'));
    if (phases)
        im_table_write_text(phases, style, g_string_append_c(out, '\n'));
    for (size_t i = 0; i < comparison->candidates.count; i++) {
        const struct im_candidate *candidate = &comparison->candidates.items[i];

        if (candidate->layers.count == 0)
            continue;
        g_autoptr(im_table) changes = im_layer_change_table(&candidate->layers, LAYER_ROWS);
        g_autofree char *heading = layers_heading(candidate);

        im_remark_write_line(heading, IM_INK_PLAIN, NULL, style, g_string_append_c(out, '\n'));
        im_table_write_text(changes, style, out);
    }
    im_remarks_write_text(remarks, style, out);
    return true;
}

static bool write_markdown_layers(const struct im_comparison *comparison, GString *out) {
    for (size_t i = 0, start = out->len; i < comparison->candidates.count; i++) {
        const struct im_candidate *candidate = &comparison->candidates.items[i];
        size_t before = out->len;

        if (candidate->layers.count == 0)
            continue;
        g_autoptr(im_table) table = im_layer_change_table(&candidate->layers, LAYER_ROWS);
        g_autofree char *heading = layers_heading(candidate);

        g_string_append(out, "\n<details><summary>Layers</summary>\n\n");
        im_markdown_append_text(out, heading);
        im_table_write_markdown(table, g_string_append(out, "\n\n"));
        g_string_append(out, "\n</details>\n");
        if (out->len > start + IM_COMMENT_PART_BYTES) {
            g_string_truncate(out, before);
            return true;
        }
    }
    return false;
}

static bool write_markdown(const void *subject, const struct im_style *style, GString *out,
                           struct im_error *err) {
    const struct im_comparison *comparison = comparison_of(subject);
    g_autofree char *answer = headline(comparison);
    g_autoptr(im_table) table = im_comparison_table(comparison, COMMENT_ROWS);
    g_autoptr(im_table) phases = im_comparison_phase_table(comparison);
    g_autoptr(GPtrArray) remarks = im_comparison_remarks(comparison);
    size_t start = out->len;

    (void)style, (void)err;
    im_markdown_append_text(g_string_append(out, "**"), answer);
    g_string_append(out, "**\n");
    if (has_table(comparison))
        im_table_write_markdown(table, g_string_append_c(out, '\n'));
    if (phases)
        im_table_write_markdown(phases, g_string_append_c(out, '\n'));
    bool cut = im_comment_cut_part(out, start) || comparison->candidates.count > COMMENT_ROWS;

    cut |= im_remarks_write_markdown(remarks, out);
    cut |= write_markdown_layers(comparison, out);
    if (cut)
        im_comment_end_shortened(out);
    return true;
}

static bool write_csv(const void *subject, const struct im_style *style, GString *out,
                      struct im_error *err) {
    g_autoptr(im_table) table = im_comparison_records_new();

    (void)style, (void)err;
    im_comparison_add_records(table, comparison_of(subject));
    im_table_write_csv(table, out);
    return true;
}

static bool write_json(const void *subject, const struct im_style *style, GString *out,
                       struct im_error *err) {
    g_autoptr(json_t) document = im_comparison_to_json(comparison_of(subject));

    (void)style, (void)err;
    im_json_print(document, out);
    return true;
}

const struct im_format im_format_comparison_text = {"table", ".txt", .write = write_text};
const struct im_format im_format_comparison_markdown = {"markdown", ".md", .write = write_markdown};
const struct im_format im_format_comparison_csv = {"csv", ".csv", .write = write_csv};
const struct im_format im_format_comparison_json = {"json", ".json", .write = write_json};
