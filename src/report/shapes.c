#include "report/shapes.h"

#include <math.h>
#include <stdlib.h>

/* The inputs whose shapes vary, as in "ids[1,8]". Of several in a row with the same shape, only the
 * first. */
static char *label_of(const struct im_result *result, const struct im_shape_figures *shape) {
    const struct im_shape *previous = NULL;
    IM_AUTO_BUF label = {0};

    for (size_t i = 0; i < shape->inputs.count; i++) {
        const struct im_tensor_info *input = &shape->inputs.items[i];
        bool varies = false;

        for (size_t s = 0; s < result->shapes.count; s++) {
            const struct im_tensor_infos *others = &result->shapes.items[s].inputs;

            varies |= i < others->count && !im_shape_equal(&others->items[i].shape, &input->shape);
        }
        if (!varies || (previous && im_shape_equal(previous, &input->shape)))
            continue;
        im_buf_printf(&label, "%s%s", label.size ? "," : "", input->name ? input->name : "");
        im_shape_print(previous = &input->shape, &label);
    }
    return g_strdup(im_buf_text(&label));
}

static int quickest_first(const void *a, const void *b) {
    double x = ((const struct im_shape_figures *)a)->figures.median_ms;
    double y = ((const struct im_shape_figures *)b)->figures.median_ms;

    return (x > y) - (x < y);
}

struct im_table *im_shapes_table(const struct im_result *result, size_t most) {
    static const struct im_column columns[] = {{.title = "Shape", .type = IM_COLUMN_TEXT},
                                               {.title = "Sets", .type = IM_COLUMN_COUNT}};
    static const struct im_metric *const metrics[] = {
        IM_METRIC(iterations), IM_METRIC(median_ms), IM_METRIC(mean_ms),         IM_METRIC(min_ms),
        IM_METRIC(max_ms),     IM_METRIC(macs),      IM_METRIC(real_time_factor)};
    size_t count = result->shapes.count, shown = MIN(count, most);
    size_t metric_count = G_N_ELEMENTS(metrics) - (isnan(result->figures.real_time_factor) ? 1 : 0);
    g_autofree struct im_shape_figures *sorted =
        g_memdup2(result->shapes.items, count * sizeof *sorted);
    struct im_table *table = im_table_new(columns, G_N_ELEMENTS(columns));

    qsort(sorted, count, sizeof *sorted, quickest_first);
    for (size_t m = 0; m < metric_count; m++)
        im_table_add_column(
            table, &(struct im_column){.title = metrics[m]->title, .type = metrics[m]->unit});
    for (size_t row = 0; row < shown; row++) {
        const struct im_shape_figures *shape = &sorted[row * (count - 1) / MAX(shown - 1, 1)];
        g_autofree char *label = label_of(result, shape);

        im_table_text(table, label);
        im_table_count(table, shape->sets);
        for (size_t m = 0; m < metric_count; m++)
            im_table_number(table, im_figure_get(&shape->figures, metrics[m]));
    }
    return table;
}
