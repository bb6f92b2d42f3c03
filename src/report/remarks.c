#include "report/remarks.h"

#include "util/text.h"

enum { COMMENT_REMARK_CHARS = 600 };

static void free_remark(void *remark) {
    g_free(((struct im_remark *)remark)->text);
    g_free(remark);
}

struct im_remarks im_remarks_start(void) {
    return (struct im_remarks){g_ptr_array_new_with_free_func(free_remark),
                               g_hash_table_new(g_str_hash, g_str_equal)};
}

void im_remarks_add(struct im_remarks *remarks, const char *title, enum im_ink ink,
                    const char *label, char *text) {
    struct im_remark *remark = text ? g_hash_table_lookup(remarks->by_text, text) : NULL;

    if (remark) {
        remark->count += g_strcmp0(remark->last_label, label) != 0;
        remark->last_label = label;
        g_free(text);
    } else if (text) {
        remark = g_new(struct im_remark, 1);
        *remark = (struct im_remark){title, ink, text, label, label, 1};
        g_hash_table_insert(remarks->by_text, text, remark);
        g_ptr_array_add(remarks->list, remark);
    }
}

void im_remarks_add_checks(struct im_remarks *remarks, const struct im_checks *checks,
                           const struct im_criteria *criteria) {
    static const char *const titles[] = {[IM_GATE_UNDECIDED] = "Undecided",
                                         [IM_GATE_FAILED] = "Not checked",
                                         [IM_GATE_TRIPPED] = "Not met"};

    for (size_t i = 0; i < checks->count; i++) {
        const struct im_check *check = &checks->items[i];
        bool allowed = im_check_outcome(check, criteria) != check->gate;
        bool slower = check->gate == IM_GATE_TRIPPED && !g_strcmp0(check->rule, "fail_if_slower");

        if (check->gate > IM_GATE_PASSED)
            im_remarks_add(remarks, slower ? "Regression" : titles[check->gate],
                           allowed ? IM_INK_YELLOW : IM_INK_RED, check->label,
                           g_strdup(check->message));
    }
}

void im_remarks_add_warnings(struct im_remarks *remarks, const struct im_warnings *warnings,
                             const char *label) {
    for (size_t i = 0; i < warnings->count; i++)
        im_remarks_add(remarks, label ? "Warning" : "Note", label ? IM_INK_YELLOW : IM_INK_GREY,
                       label, g_strdup(warnings->items[i].message));
}

static int gravity(const struct im_remark *remark) {
    if (remark->ink == IM_INK_RED || remark->ink == IM_INK_YELLOW)
        return remark->ink == IM_INK_RED ? 3 : 2;
    return !g_str_equal(remark->title, "Note");
}

static int gravest_first(const void *a, const void *b) {
    return gravity(*(struct im_remark *const *)b) - gravity(*(struct im_remark *const *)a);
}

GPtrArray *im_remarks_finish(struct im_remarks *remarks, size_t all) {
    for (size_t i = 0; i < remarks->list->len; i++) {
        struct im_remark *remark = remarks->list->pdata[i];

        if (remark->count == all)
            remark->label = NULL;
    }
    g_ptr_array_sort(remarks->list, gravest_first);
    g_clear_pointer(&remarks->by_text, g_hash_table_unref);
    return g_steal_pointer(&remarks->list);
}

char *im_remark_heading(const struct im_remark *remark) {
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

void im_remark_write_line(const char *heading, enum im_ink ink, const char *text,
                          const struct im_style *style, GString *out) {
    size_t column = 0;

    write_words(heading, ink, &column, style, out);
    if (text)
        write_words(text, IM_INK_PLAIN, &column, style, out);
    g_string_append_c(out, '\n');
}

void im_remarks_write_text(const GPtrArray *remarks, const struct im_style *style, GString *out) {
    g_string_append(out, remarks->len ? "\n" : "");
    for (size_t i = 0; i < remarks->len; i++) {
        const struct im_remark *remark = remarks->pdata[i];
        g_autofree char *heading = im_remark_heading(remark);

        im_remark_write_line(heading, remark->ink, remark->text, style, out);
    }
}

bool im_comment_cut_part(GString *out, size_t start) {
    size_t end = start + IM_COMMENT_PART_BYTES;

    if (out->len <= end)
        return false;
    while (end > start && out->str[end - 1] != '\n')
        end--;
    g_string_truncate(out, end);
    return true;
}

void im_comment_end_shortened(GString *out) {
    g_string_append(out, "\nShortened to fit a comment; the other formats have everything.\n");
}

bool im_remarks_write_markdown(const GPtrArray *remarks, GString *out) {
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
    return im_comment_cut_part(out, start);
}
