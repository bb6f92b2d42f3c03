#include "report/tuning/formats.h"
#include "report/tuning/parts.h"
#include "report/xlsx.h"
#include "util/text.h"

/* The tables that were measured; of a plan, its space. */
static bool is_shown(const struct im_tuning *tuning, enum im_tuning_part part,
                     const struct im_table *table) {
    return im_table_rows(table) && tuning->planned == (part == IM_TUNING_SKIPPED);
}

/* Indented, which is a block of code in Markdown too, whatever it holds. No line is broken. */
static void write_code(const char *code, GString *out) {
    g_auto(GStrv) lines = g_strsplit(code, "\n", -1);

    for (char **line = lines; *line && (**line || line[1]); line++) {
        g_autofree char *shown = im_text_printable(*line);

        g_string_append_printf(out, "    %s\n", shown);
    }
}

static bool write_text(const void *subject, const struct im_style *style, GString *out,
                       struct im_error *err) {
    const struct im_tuning *tuning = subject;
    g_autoptr(GPtrArray) remarks = im_tuning_remarks(tuning);
    struct im_tuning_recipe recipes[IM_TUNING_RECIPES];

    (void)err;
    im_remark_write_line(tuning->summary, IM_INK_BOLD, NULL, style, out);
    for (enum im_tuning_part part = IM_TUNING_FRONTIER; part <= IM_TUNING_SKIPPED; part++) {
        g_autoptr(im_table) table = im_tuning_table(tuning, part);

        if (!is_shown(tuning, part, table))
            continue;
        g_string_append_c(out, '\n');
        if (!tuning->planned)
            g_string_append_printf(out, "%s\n", im_tuning_heading(tuning, part));
        im_table_write_text(table, style, out);
    }
    im_remarks_write_text(remarks, style, out);
    for (size_t i = 0; i < im_tuning_recipes(tuning, recipes); i++) {
        g_string_append_printf(out, "\n%s\n", recipes[i].title);
        write_code(recipes[i].code, out);
    }
    return true;
}

static bool write_markdown(const void *subject, const struct im_style *style, GString *out,
                           struct im_error *err) {
    const struct im_tuning *tuning = subject;
    g_autoptr(GPtrArray) remarks = im_tuning_remarks(tuning);
    struct im_tuning_recipe recipes[IM_TUNING_RECIPES];
    size_t start = out->len;

    (void)style, (void)err;
    im_markdown_append_text(g_string_append(out, "**"), tuning->summary);
    g_string_append(out, "**\n");
    for (enum im_tuning_part part = IM_TUNING_FRONTIER; part <= IM_TUNING_SKIPPED; part++) {
        g_autoptr(im_table) table = im_tuning_table(tuning, part);

        if (!is_shown(tuning, part, table))
            continue;
        g_string_append_printf(out, "\n%s\n\n", im_tuning_heading(tuning, part));
        im_table_write_markdown(table, out);
    }
    bool cut = im_comment_cut_part(out, start);

    cut |= im_remarks_write_markdown(remarks, out);
    for (size_t i = 0; i < im_tuning_recipes(tuning, recipes); i++) {
        g_string_append_printf(out, "\n%s\n\n", recipes[i].title);
        write_code(recipes[i].code, out);
    }
    if (cut)
        im_comment_end_shortened(out);
    return true;
}

static bool write_csv(const void *tuning, const struct im_style *style, GString *out,
                      struct im_error *err) {
    g_autoptr(im_table) table = im_tuning_records(tuning);

    (void)style, (void)err;
    im_table_write_csv(table, out);
    return true;
}

static bool write_json(const void *tuning, const struct im_style *style, GString *out,
                       struct im_error *err) {
    g_autoptr(json_t) document = im_tuning_to_json(tuning);

    (void)style, (void)err;
    im_json_print(document, out);
    return true;
}

static bool write_xlsx(const void *subject, const struct im_style *style, GString *out,
                       struct im_error *err) {
    const struct im_tuning *tuning = subject;
    g_autoptr(im_table) frontier = im_tuning_table(tuning, IM_TUNING_FRONTIER);
    g_autoptr(im_table) others = im_tuning_table(tuning, IM_TUNING_OTHERS);
    g_autoptr(im_table) skipped = im_tuning_table(tuning, IM_TUNING_SKIPPED);
    g_autoptr(im_table) records = im_tuning_records(tuning);
    const struct im_sheet sheets[] = {{"Trade-off", frontier},
                                      {"Others", others},
                                      {im_tuning_heading(tuning, IM_TUNING_SKIPPED), skipped},
                                      {tuning->planned ? NULL : "Results", records},
                                      {0}};

    (void)style;
    return im_xlsx_write_sheets(sheets, out, err);
}

const struct im_format im_format_tuning_text = {"table", ".txt", .write = write_text};
const struct im_format im_format_tuning_markdown = {"markdown", ".md", .write = write_markdown};
const struct im_format im_format_tuning_csv = {"csv", ".csv", .write = write_csv};
const struct im_format im_format_tuning_json = {"json", ".json", .write = write_json};
const struct im_format im_format_tuning_xlsx = {"xlsx", ".xlsx", true, write_xlsx};
