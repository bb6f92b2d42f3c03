#include "report/comparison/write.h"

#include <string.h>

#include "judge/words.h"
#include "report/comparison/remarks.h"
#include "report/comparison/tables.h"
#include "util/text.h"

/* A comment on a pull request holds 65,536 characters. */
enum {
    LAYER_ROWS = 10,
    COMMENT_ROWS = 100,
    COMMENT_PART_BYTES = 20000,
    COMMENT_REMARK_CHARS = 600
};

static const struct im_comparison *comparison_of(const void *subject) {
    return ((const struct im_collection *)subject)->comparison;
}

/* Breaks lines between words, on a terminal. */
static void write_words(const char *text, enum im_ink ink, size_t *column,
                        const struct im_style *style, GString *out) {
    g_autofree char *printable = im_text_one_line(text);
    g_auto(GStrv) words = g_strsplit(printable, " ", -1);
    g_autoptr(GString) lines = g_string_new(NULL);

    for (char **word = words; *word; word++) {
        size_t width = im_text_width(*word);

        if (*column > 0) {
            bool full = style->width && *column + 1 + width >= style->width;

            g_string_append(lines, full ? "\n  " : " ");
            *column = full ? 2 : *column + 1;
        }
        g_string_append(lines, *word);
        *column += width;
    }
    im_style_print(style, out, ink, "%s", lines->str);
}

static void write_line(const char *heading, enum im_ink ink, const char *text,
                       const struct im_style *style, GString *out) {
    size_t column = 0;

    write_words(heading, ink, &column, style, out);
    if (text)
        write_words(text, IM_INK_PLAIN, &column, style, out);
    g_string_append_c(out, '\n');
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
    write_line(answer, IM_INK_BOLD, NULL, style, out);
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

        write_line(heading, IM_INK_PLAIN, NULL, style, g_string_append_c(out, '\n'));
        im_table_write_text(changes, style, out);
    }
    g_string_append(out, remarks->len ? "\n" : "");
    for (size_t i = 0; i < remarks->len; i++) {
        const struct im_remark *remark = remarks->pdata[i];
        g_autofree char *heading = im_remark_heading(remark);

        write_line(heading, remark->ink, remark->text, style, out);
    }
    return true;
}

/* Ends the part that began at `start` after its last whole line that fits. */
static bool cut_part(GString *out, size_t start) {
    size_t end = start + COMMENT_PART_BYTES;

    if (out->len <= end)
        return false;
    while (end > start && out->str[end - 1] != '\n')
        end--;
    g_string_truncate(out, end);
    return true;
}

static bool write_markdown_remarks(const struct im_comparison *comparison, GString *out) {
    g_autoptr(GPtrArray) remarks = im_comparison_remarks(comparison);
    size_t start = out->len;

    g_string_append(out, remarks->len ? "\n" : "");
    for (size_t i = 0; i < remarks->len; i++) {
        const struct im_remark *remark = remarks->pdata[i];
        g_autofree char *heading = im_remark_heading(remark);
        g_autofree char *text = g_utf8_substring(
            remark->text, 0, MIN(g_utf8_strlen(remark->text, -1), COMMENT_REMARK_CHARS));

        im_markdown_append_text(g_string_append(out, "- **"), heading);
        im_markdown_append_text(g_string_append(out, "** "), text);
        g_string_append_c(out, '\n');
    }
    return cut_part(out, start);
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
        if (out->len > start + COMMENT_PART_BYTES) {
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
    size_t start = out->len;

    (void)style, (void)err;
    im_markdown_append_text(g_string_append(out, "**"), answer);
    g_string_append(out, "**\n");
    if (has_table(comparison))
        im_table_write_markdown(table, g_string_append_c(out, '\n'));
    if (phases)
        im_table_write_markdown(phases, g_string_append_c(out, '\n'));
    bool cut = cut_part(out, start) || comparison->candidates.count > COMMENT_ROWS;

    cut |= write_markdown_remarks(comparison, out);
    cut |= write_markdown_layers(comparison, out);
    if (cut)
        g_string_append(out, "\nShortened to fit a comment; the other formats have everything.\n");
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
