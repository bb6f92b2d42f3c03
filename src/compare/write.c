#include "compare/write.h"

#include <string.h>

#include "compare/alignment.h"
#include "compare/remarks.h"
#include "compare/tables.h"
#include "compare/verdict.h"
#include "result/result.h"
#include "util/text.h"

/* A comment on a pull request holds 65,536 characters. */
enum {
    LAYER_ROWS = 10,
    COMMENT_ROWS = 100,
    COMMENT_PART_BYTES = 20000,
    COMMENT_REMARK_CHARS = 600
};

static const json_t *document_of(const void *subject) {
    return ((const struct im_collection *)subject)->comparison;
}

static char *heading_of(const struct im_remark *remark) {
    if (remark->count > 1 && remark->label)
        return g_strdup_printf("%s (%s and %zu more):", remark->title, remark->label,
                               remark->count - 1);
    return remark->label ? g_strdup_printf("%s (%s):", remark->title, remark->label)
                         : g_strconcat(remark->title, ":", NULL);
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

static char *layers_heading(const json_t *item) {
    bool any = im_layer_stands_out(json_array_get(json_object_get(item, "layers"), 0));

    return g_strdup_printf("Layers of %s%s", im_json_get_text(item, "label"),
                           any ? "" : ": no change in time stands out from the noise");
}

static bool has_table(const json_t *document) {
    const json_t *baseline = json_object_get(document, "baseline");

    return !baseline || im_json_get_count(baseline, "iterations") > 0;
}

static bool write_text(const void *subject, const struct im_style *style, GString *out,
                       struct im_error *err) {
    const json_t *document = document_of(subject), *items = im_comparison_items(document);
    g_autoptr(im_table) table = im_comparison_table(document, SIZE_MAX);
    g_autoptr(GPtrArray) remarks = im_comparison_remarks(document);

    (void)err;
    write_line(im_json_get_text(document, "summary"), IM_INK_BOLD, NULL, style, out);
    if (has_table(document))
        im_table_write_text(table, style, g_string_append_c(out, '\n'));
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i), *layers = json_object_get(item, "layers");

        if (json_array_size(layers) == 0)
            continue;
        g_autoptr(im_table) changes = im_layer_change_table(layers, LAYER_ROWS);
        g_autofree char *heading = layers_heading(item);

        write_line(heading, IM_INK_PLAIN, NULL, style, g_string_append_c(out, '\n'));
        im_table_write_text(changes, style, out);
    }
    g_string_append(out, remarks->len ? "\n" : "");
    for (size_t i = 0; i < remarks->len; i++) {
        const struct im_remark *remark = remarks->pdata[i];
        g_autofree char *heading = heading_of(remark);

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

static bool write_markdown_remarks(const json_t *document, GString *out) {
    g_autoptr(GPtrArray) remarks = im_comparison_remarks(document);
    size_t start = out->len;

    g_string_append(out, remarks->len ? "\n" : "");
    for (size_t i = 0; i < remarks->len; i++) {
        const struct im_remark *remark = remarks->pdata[i];
        g_autofree char *heading = heading_of(remark);
        g_autofree char *text = g_utf8_substring(
            remark->text, 0, MIN(g_utf8_strlen(remark->text, -1), COMMENT_REMARK_CHARS));

        im_markdown_append_text(g_string_append(out, "- **"), heading);
        im_markdown_append_text(g_string_append(out, "** "), text);
        g_string_append_c(out, '\n');
    }
    return cut_part(out, start);
}

static bool write_markdown_layers(const json_t *items, GString *out) {
    for (size_t i = 0, start = out->len; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i), *layers = json_object_get(item, "layers");
        size_t before = out->len;

        if (json_array_size(layers) == 0)
            continue;
        g_autoptr(im_table) table = im_layer_change_table(layers, LAYER_ROWS);
        g_autofree char *heading = layers_heading(item);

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
    const json_t *document = document_of(subject), *items = im_comparison_items(document);
    g_autoptr(im_table) table = im_comparison_table(document, COMMENT_ROWS);
    size_t start = out->len;

    (void)style, (void)err;
    im_markdown_append_text(g_string_append(out, "**"), im_json_get_text(document, "summary"));
    g_string_append(out, "**\n");
    if (has_table(document))
        im_table_write_markdown(table, g_string_append_c(out, '\n'));
    bool cut = cut_part(out, start) || json_array_size(items) > COMMENT_ROWS;

    cut |= write_markdown_remarks(document, out);
    cut |= write_markdown_layers(items, out);
    if (cut)
        g_string_append(out, "\nShortened to fit a comment; the other formats have everything.\n");
    return true;
}

static bool write_csv(const void *subject, const struct im_style *style, GString *out,
                      struct im_error *err) {
    g_autoptr(im_table) table = im_comparison_records(document_of(subject));

    (void)style, (void)err;
    im_table_write_csv(table, out);
    return true;
}

static bool write_json(const void *subject, const struct im_style *style, GString *out,
                       struct im_error *err) {
    (void)style, (void)err;
    im_json_print(document_of(subject), out);
    return true;
}

const struct im_format im_format_comparison_text = {"table", ".txt", .write = write_text};
const struct im_format im_format_comparison_markdown = {"markdown", ".md", .write = write_markdown};
const struct im_format im_format_comparison_csv = {"csv", ".csv", .write = write_csv};
const struct im_format im_format_comparison_json = {"json", ".json", .write = write_json};
