#include "judge/words.h"
#include "report/evaluation/formats.h"
#include "report/evaluation/parts.h"
#include "report/xlsx.h"

/* The answer, and the gate's outcome if one was asked for. */
static char *headline(const struct im_evaluation *evaluation) {
    return g_strjoin(" ", evaluation->summary, im_words_gate(evaluation->gate), NULL);
}

static bool write_text(const void *evaluation, const struct im_style *style, GString *out,
                       struct im_error *err) {
    g_autofree char *answer = headline(evaluation);
    g_autoptr(GPtrArray) parts = im_evaluation_parts(evaluation);
    g_autoptr(GPtrArray) remarks = im_evaluation_remarks(evaluation);

    (void)err;
    im_remark_write_line(answer, IM_INK_BOLD, NULL, style, out);
    for (size_t i = 0; i < parts->len; i++) {
        const struct im_evaluation_part *part = parts->pdata[i];

        im_remark_write_line(part->heading, IM_INK_PLAIN, NULL, style,
                             g_string_append_c(out, '\n'));
        im_table_write_text(part->table, style, out);
    }
    im_remarks_write_text(remarks, style, out);
    return true;
}

static bool write_markdown(const void *evaluation, const struct im_style *style, GString *out,
                           struct im_error *err) {
    g_autofree char *answer = headline(evaluation);
    g_autoptr(GPtrArray) parts = im_evaluation_parts(evaluation);
    g_autoptr(GPtrArray) remarks = im_evaluation_remarks(evaluation);
    size_t start = out->len;

    (void)style, (void)err;
    im_markdown_append_text(g_string_append(out, "**"), answer);
    g_string_append(out, "**\n");
    for (size_t i = 0; i < parts->len; i++) {
        const struct im_evaluation_part *part = parts->pdata[i];

        im_markdown_append_text(g_string_append_c(out, '\n'), part->heading);
        im_table_write_markdown(part->table, g_string_append(out, "\n\n"));
    }
    bool cut = im_comment_cut_part(out, start);

    if (im_remarks_write_markdown(remarks, out) || cut)
        im_comment_end_shortened(out);
    return true;
}

static bool write_csv(const void *evaluation, const struct im_style *style, GString *out,
                      struct im_error *err) {
    g_autoptr(im_table) models = im_evaluation_records(evaluation);
    g_autoptr(im_table) layers = im_layer_errors_records(evaluation);

    (void)style, (void)err;
    im_table_write_csv(im_table_rows(layers) ? layers : models, out);
    return true;
}

static bool write_json(const void *evaluation, const struct im_style *style, GString *out,
                       struct im_error *err) {
    g_autoptr(json_t) document = im_evaluation_to_json(evaluation);

    (void)style, (void)err;
    im_json_print(document, out);
    return true;
}

static bool write_xlsx(const void *evaluation, const struct im_style *style, GString *out,
                       struct im_error *err) {
    g_autoptr(im_table) models = im_evaluation_records(evaluation);
    g_autoptr(im_table) inputs = im_evaluation_input_records(evaluation);
    g_autoptr(im_table) classes = im_evaluation_class_records(evaluation);
    g_autoptr(im_table) layers = im_layer_errors_records(evaluation);
    const struct im_sheet sheets[] = {{"Models", models},
                                      {"Worst samples", inputs},
                                      {"Best classes", classes},
                                      {"Layers", layers},
                                      {0}};

    (void)style;
    return im_xlsx_write_sheets(sheets, out, err);
}

const struct im_format im_format_evaluation_text = {"table", ".txt", .write = write_text};
const struct im_format im_format_evaluation_markdown = {"markdown", ".md", .write = write_markdown};
const struct im_format im_format_evaluation_csv = {"csv", ".csv", .write = write_csv};
const struct im_format im_format_evaluation_json = {"json", ".json", .write = write_json};
const struct im_format im_format_evaluation_xlsx = {"xlsx", ".xlsx", true, write_xlsx};
