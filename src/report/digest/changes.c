#include "report/digest/changes.h"

#include <math.h>

static double median_ms(const json_t *result) {
    return im_json_get_number(json_object_get(result, "latency_ms"), "median");
}

static double first_known(double a, double b) {
    return isnan(a) ? b : a;
}

static double interval_end(const json_t *item, size_t index) {
    const json_t *end = json_array_get(json_object_get(item, "interval"), index);

    return json_is_number(end) ? json_number_value(end) : NAN;
}

static const char *model_name(const json_t *result) {
    return im_json_get_text(json_object_get(result, "model"), "name");
}

static struct im_change read_change(const json_t *item, const json_t *baseline) {
    const json_t *result = json_object_get(item, "result");
    const char *label = im_json_get_text(item, "label"), *name = im_json_get_text(item, "name");
    const char *verdict = im_json_get_text(item, "verdict");

    return (struct im_change){
        .label = label  ? label
                 : name ? name
                        : model_name(result),
        .verdict = im_json_get_text(item, "error") ? "failed"
                   : verdict                       ? verdict
                                                   : im_json_get_text(item, "status"),
        .before_ms = first_known(im_json_get_number(item, "baseline_ms"), median_ms(baseline)),
        .after_ms =
            first_known(im_json_get_number(item, "candidate_ms"),
                        first_known(im_json_get_number(item, "current_ms"), median_ms(result))),
        .ratio = im_json_get_number(item, "ratio"),
        .low = interval_end(item, 0),
        .high = interval_end(item, 1),
        .source = item,
    };
}

static GArray *read_changes(const json_t *list, const json_t *baseline) {
    GArray *changes = g_array_new(FALSE, FALSE, sizeof(struct im_change));

    for (size_t i = 0; i < json_array_size(list); i++) {
        struct im_change change = read_change(json_array_get(list, i), baseline);

        g_array_append_val(changes, change);
    }
    return changes;
}

bool im_comparison_has_baseline(const json_t *document) {
    return json_is_array(json_object_get(document, "candidates"));
}

const char *im_comparison_baseline_label(const json_t *document) {
    const char *label = im_json_get_text(document, "baseline_label");

    return label ? label : model_name(json_object_get(document, "baseline"));
}

GArray *im_comparison_changes(const json_t *document) {
    return read_changes(
        json_object_get(document, im_comparison_has_baseline(document) ? "candidates" : "cases"),
        json_object_get(document, "baseline"));
}

static double size_ms(const struct im_change *layer) {
    return fabs(first_known(layer->after_ms, 0) - first_known(layer->before_ms, 0));
}

static int largest_first(const void *a, const void *b) {
    return (size_ms(a) < size_ms(b)) - (size_ms(a) > size_ms(b));
}

GArray *im_change_layers(const struct im_change *change) {
    GArray *layers = read_changes(json_object_get(change->source, "layers"), NULL);

    g_array_sort(layers, largest_first);
    return layers;
}

static void add_change(struct im_table *table, const char *label, const char *layer,
                       const struct im_change *change) {
    im_table_text(table, label);
    im_table_text(table, layer);
    im_table_number(table, change->before_ms);
    im_table_number(table, change->after_ms);
    im_table_number(table, change->ratio);
    im_table_number(table, change->low);
    im_table_number(table, change->high);
    im_table_text(table, change->verdict);
}

struct im_table *im_report_change_table(const struct im_report *report, enum im_breadth breadth) {
    static const struct im_column columns[] = {
        {"case", "Case", IM_COLUMN_TEXT},          {"layer", NULL, IM_COLUMN_TEXT},
        {"baseline_ms", "Baseline", IM_COLUMN_MS}, {"candidate_ms", "Candidate", IM_COLUMN_MS},
        {"ratio", "Ratio", IM_COLUMN_NUMBER},      {"ratio_low", "From", IM_COLUMN_NUMBER},
        {"ratio_high", "To", IM_COLUMN_NUMBER},    {"verdict", "Verdict", IM_COLUMN_TEXT},
    };
    struct im_table *table = im_table_new(columns, G_N_ELEMENTS(columns));

    for (size_t i = 0; i < json_array_size(report->comparisons); i++) {
        g_autoptr(GArray) changes = im_comparison_changes(json_array_get(report->comparisons, i));

        for (size_t j = 0; j < changes->len; j++) {
            const struct im_change *change = &g_array_index(changes, struct im_change, j);
            g_autoptr(GArray) layers = im_change_layers(change);

            add_change(table, change->label, NULL, change);
            for (size_t k = 0; breadth == IM_FOR_SHEET && k < layers->len; k++) {
                const struct im_change *layer = &g_array_index(layers, struct im_change, k);

                add_change(table, change->label, layer->label, layer);
            }
        }
    }
    return table;
}
