#include "report/peak.h"

#include <math.h>
#include <string.h>

#include "report/results.h"
#include "table/table.h"
#include "util/text.h"

static void add_threads(struct im_table *table, const struct im_peak_rate *rate) {
    im_table_count(table, rate->threads);
    im_table_text(table, rate->cpus);
}

static struct im_table *compute_table(const struct im_peak_rates *rates) {
    static const struct im_column columns[] = {
        {.title = "Threads", .type = IM_COLUMN_COUNT}, {.title = "CPUs"},         {.title = "Type"},
        {.title = "GMAC/s", .type = IM_COLUMN_NUMBER}, {.title = "Instructions"},
    };
    struct im_table *table = im_table_new(columns, G_N_ELEMENTS(columns));

    for (size_t i = 0; i < rates->count; i++) {
        const struct im_peak_rate *rate = &rates->items[i];
        g_autofree char *instructions =
            g_strconcat(rate->instructions, rate->lower_bound ? " (lower bound)" : "", NULL);

        add_threads(table, rate);
        im_table_text(table, rate->type);
        im_table_number(table, rate->gmacs_per_s);
        im_table_text(table, instructions);
    }
    return table;
}

static struct im_table *bandwidth_table(const struct im_peak_rates *rates) {
    static const struct im_column columns[] = {
        {.title = "Threads", .type = IM_COLUMN_COUNT},
        {.title = "CPUs"},
        {.title = "Read from"},
        {.title = "GB/s", .type = IM_COLUMN_NUMBER},
        {.title = "Holds", .type = IM_COLUMN_BYTES},
    };
    struct im_table *table = im_table_new(columns, G_N_ELEMENTS(columns));

    for (size_t i = 0; i < rates->count; i++) {
        const struct im_peak_rate *rate = &rates->items[i];
        g_autofree char *level =
            g_strconcat(rate->level, rate->lower_bound ? " (lower bound)" : "", NULL);

        add_threads(table, rate);
        im_table_text(table, level);
        im_table_number(table, rate->gb_per_s);
        im_table_count(table, rate->capacity_bytes);
    }
    return table;
}

static char *heading_of(const struct im_peak_view *view) {
    const char *name = im_json_get_text(view->target, "name");
    const char *cpu = im_json_get_text(view->target, "cpu");
    g_autofree char *heading = g_strconcat("Limits of ", name, cpu ? ": " : NULL, cpu, NULL);

    return im_text_printable(heading);
}

static void write_remarks(const struct im_peak *peak, const struct im_style *style, GString *out) {
    im_result_write_remarks(&(struct im_result){.notes = peak->notes, .warnings = peak->warnings},
                            style, out);
}

static bool write_text(const void *subject, const struct im_style *style, GString *out,
                       struct im_error *err) {
    const struct im_peak *peak = &((const struct im_peak_view *)subject)->peak;
    g_autoptr(im_table) compute = compute_table(&peak->compute);
    g_autoptr(im_table) bandwidth = bandwidth_table(&peak->bandwidth);
    g_autofree char *heading = heading_of(subject);

    (void)err;
    im_style_print(style, out, IM_INK_BOLD, "%s", heading);
    im_table_write_text(compute, style, g_string_append(out, "\n\n"));
    im_table_write_text(bandwidth, style, g_string_append_c(out, '\n'));
    write_remarks(peak, style, out);
    return true;
}

static bool write_markdown(const void *subject, const struct im_style *style, GString *out,
                           struct im_error *err) {
    const struct im_peak *peak = &((const struct im_peak_view *)subject)->peak;
    g_autoptr(im_table) compute = compute_table(&peak->compute);
    g_autoptr(im_table) bandwidth = bandwidth_table(&peak->bandwidth);
    g_autofree char *heading = heading_of(subject);

    (void)style, (void)err;
    im_markdown_append_text(g_string_append(out, "### "), heading);
    im_table_write_markdown(compute, g_string_append(out, "\n\n"));
    im_table_write_markdown(bandwidth, g_string_append_c(out, '\n'));
    write_remarks(peak, NULL, out);
    return true;
}

static bool write_json(const void *subject, const struct im_style *style, GString *out,
                       struct im_error *err) {
    const struct im_peak_view *view = subject;
    g_autoptr(json_t) document = im_json_document();

    (void)style, (void)err;
    im_json_set(document, "target", json_incref(view->target));
    im_json_print(im_mapping_write(&im_peak_mapping, &view->peak, document), out);
    return true;
}

/* Both lists in one table, under their JSON keys. */
static bool write_csv(const void *subject, const struct im_style *style, GString *out,
                      struct im_error *err) {
    const struct im_peak_view *view = subject;
    g_autoptr(json_t) document = im_mapping_write(&im_peak_mapping, &view->peak, json_object());
    g_autoptr(im_table) table = im_table_new(&(struct im_column){.key = "target"}, 1);
    json_t *records = json_object_get(document, "compute");

    (void)style, (void)err;
    json_array_extend(records, json_object_get(document, "bandwidth"));
    for (size_t i = 0; i < json_array_size(records); i++) {
        im_table_text(table, im_json_get_text(view->target, "name"));
        im_json_set(json_array_get(records, i), "disturbed", json_boolean(view->peak.disturbed));
    }
    im_table_extend(table, records);
    im_table_write_csv(table, out);
    return true;
}

const struct im_format *const im_peak_formats[] = {
    &(const struct im_format){"table", ".txt", .write = write_text},
    &(const struct im_format){"json", ".json", .write = write_json},
    &(const struct im_format){"csv", ".csv", .write = write_csv},
    &(const struct im_format){"markdown", ".md", .write = write_markdown},
    NULL,
};
