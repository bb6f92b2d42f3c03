/* What `evaluate --layers` found, as tables. */
#include "report/evaluation/parts.h"
#include "util/text.h"

/* A network of more layers than fit a screen shows only those where the most enters, or if
 * nothing does, a few along its length. */
enum { MOST_IN_FULL = 30, MOST_RANKED = 12 };

struct im_figure im_layer_decibels(double sqnr_db) {
    struct im_figure figure;

    if (isnan(sqnr_db) || sqnr_db >= IM_HIGHEST_SQNR_DB)
        g_strlcpy(figure.text, isnan(sqnr_db) ? "-" : "equal", sizeof figure.text);
    else
        g_snprintf(figure.text, sizeof figure.text, "%.1f dB", sqnr_db);
    return figure;
}

const char *im_layer_error_remark(const struct im_layer_error *row) {
    return row->not_finite                          ? "NaN or infinity"
           : row->clipped_next                      ? "clipped by the next"
           : row->fusion_changed                    ? "fusion changed"
           : row->matched_by == IM_MATCHED_BY_PLACE ? "matched by place"
                                                    : "";
}

static GPtrArray *shown_rows(const struct im_layer_errors *layers) {
    bool all = layers->count <= MOST_IN_FULL;
    GPtrArray *rows = im_layer_errors_ranked(layers, all ? 0 : MOST_RANKED);
    size_t spread = all ? layers->count : rows->len ? 0 : MOST_RANKED;

    for (size_t i = 1; i <= spread; i++)
        g_ptr_array_add(rows, &layers->items[i * layers->count / spread - 1]);
    return rows;
}

struct im_table *im_layer_errors_table(const struct im_layer_errors *layers) {
    g_autoptr(GPtrArray) rows = shown_rows(layers);
    bool remarks = false;

    for (guint i = 0; i < rows->len; i++)
        remarks |= *im_layer_error_remark(rows->pdata[i]) != '\0';
    const struct im_column columns[] = {
        {NULL, "#", IM_COLUMN_COUNT},       {NULL, "Layer", IM_COLUMN_TEXT},
        {NULL, "Operator", IM_COLUMN_TEXT}, {NULL, "Cosine", IM_COLUMN_NUMBER},
        {NULL, "SNR", IM_COLUMN_NUMBER},    {NULL, "Own SNR", IM_COLUMN_NUMBER},
        {NULL, "Enters", IM_COLUMN_SHARE},  {NULL, remarks ? "Note" : NULL, IM_COLUMN_TEXT},
    };
    struct im_table *table = im_table_new(columns, G_N_ELEMENTS(columns));

    for (guint i = 0; i < rows->len; i++) {
        const struct im_layer_error *row = rows->pdata[i];
        g_autofree char *name = im_text_brief_name(row->name);

        im_table_count(table, row - layers->items + 1);
        im_table_text(table, name);
        im_table_text(table, row->op);
        im_table_text(
            table, isnan(row->cosine) ? NULL : im_arena_printf(table->arena, "%.6f", row->cosine));
        im_table_text(table, im_layer_decibels(row->sqnr_db).text);
        im_table_text(table, im_layer_decibels(row->own_sqnr_db).text);
        im_table_number(table, row->error_share);
        im_table_text(table, im_layer_error_remark(row));
    }
    return table;
}

char *im_layer_errors_heading(const struct im_evaluated *model) {
    size_t count = model->layers.count;
    g_autofree char *rest =
        count > MOST_IN_FULL
            ? g_strdup_printf(" All %zu rows are in -o FILE.html, .csv, .xlsx and .json.", count)
            : NULL;

    return g_strconcat("Layers of ", model->label, ". ", model->layer_check->summary, rest, NULL);
}

struct im_table *im_layer_errors_records(const struct im_evaluation *evaluation) {
    struct im_table *table = im_table_new(&(struct im_column){.key = "label"}, 1);
    g_autoptr(json_t) records = json_array();

    for (size_t i = 0; i < evaluation->models.count; i++) {
        const struct im_evaluated *model = &evaluation->models.items[i];

        for (size_t j = 0; j < model->layers.count; j++) {
            json_t *record =
                im_mapping_write(&im_layer_error_mapping, &model->layers.items[j], json_object());

            im_table_text(table, model->label);
            json_object_del(record, "covers");
            json_array_append_new(records, record);
        }
    }
    im_table_extend(table, records);
    return table;
}
