/* vpu_profile's table, which scripts read by its columns. */
#include <math.h>

#include "report/profile/profile_formats.h"
#include "util/text.h"

enum { INDEX_WIDTH = 7, TIME_WIDTH = 10, PADDING = 5 };

struct row {
    size_t index;
    char *name, *type;
    double time_us;
};

static void clear_row(void *row) {
    g_free(((struct row *)row)->name);
    g_free(((struct row *)row)->type);
}

/* A stage that took no time counts as not executed. */
static GArray *gather_rows(const struct im_stages *stages, bool per_stage) {
    g_autoptr(GHashTable) row_of_layer = g_hash_table_new(NULL, NULL); /* counts from 1 */
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct row));
    size_t executed = 0;

    g_array_set_clear_func(rows, clear_row);
    for (size_t i = 0; i < stages->count; i++) {
        const struct im_stage *stage = stages->items[i];
        double time_us = round(stage->time_ms * 1e3);
        size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(row_of_layer, stage->main_layer));

        if (!(time_us > 0))
            continue;
        executed++;
        if (number) {
            g_array_index(rows, struct row, number - 1).time_us += time_us;
            continue;
        }
        struct row row = {executed,
                          im_text_printable(per_stage ? stage->name : im_stage_label(stage)),
                          im_text_printable(stage->kernel ? stage->kernel : stage->op), time_us};

        g_array_append_val(rows, row);
        if (stage->main_layer && !per_stage)
            g_hash_table_insert(row_of_layer, (void *)stage->main_layer,
                                GSIZE_TO_POINTER(rows->len));
    }
    return rows;
}

static void append_padded(GString *out, const char *text, size_t width) {
    g_string_append_printf(out, "%s%*s", text, (int)(width - im_text_width(text)), "");
}

static void append_rule(GString *out, char stroke, size_t width) {
    g_autofree char *rule = g_strnfill(width, stroke);

    g_string_append_printf(out, "%s\n", rule);
}

void im_vpu_write_table(const struct im_stages *stages, bool per_stage, const char *title,
                        GString *out) {
    g_autoptr(GArray) rows = gather_rows(stages, per_stage);
    g_autofree char *shown_title = im_text_printable(title);
    size_t name_width = PADDING, type_width = PADDING;
    double total_us = 0;

    for (size_t i = 0; i < rows->len; i++) {
        const struct row *row = &g_array_index(rows, struct row, i);

        name_width = MAX(name_width, im_text_width(row->name) + PADDING);
        type_width = MAX(type_width, im_text_width(row->type) + PADDING);
        total_us += row->time_us;
    }
    size_t width = INDEX_WIDTH + name_width + type_width + TIME_WIDTH;

    g_string_append_printf(out, "\nDetailed %s Profile\n", shown_title);
    append_rule(out, '=', width);
    g_string_append_printf(out, "%-*s%-*s%-*s%*s\n", INDEX_WIDTH, "Index", (int)name_width, "Name",
                           (int)type_width, "Type", TIME_WIDTH, "Time (ms)");
    append_rule(out, '-', width);
    for (size_t i = 0; i < rows->len; i++) {
        const struct row *row = &g_array_index(rows, struct row, i);

        g_string_append_printf(out, "%-*zu", INDEX_WIDTH, row->index);
        append_padded(out, row->name, name_width);
        append_padded(out, row->type, type_width);
        g_string_append_printf(out, "%*g\n", TIME_WIDTH, row->time_us / 1e3);
    }
    append_rule(out, '-', width);
    g_string_append_printf(out, "%*s%*g\n", (int)(width / 2),
                           "Total inference time:", (int)(width / 2 + 1), total_us / 1e3);
    append_rule(out, '-', width);
}
