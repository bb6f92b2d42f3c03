#include "evaluate/boxes.h"

#include <math.h>
#include <string.h>

enum { MOST_BOXES = 300 };

/* Of two boxes of one class that overlap more, the weaker one is dropped. */
static const double most_overlap = 0.5;

struct table {
    double *values;
    size_t rows, row_step, step; /* from one row to the next, and within one */
    const struct im_box_column *column;
};

static void clear_table(struct table *table) {
    g_free(table->values);
}

#define AUTO_TABLE __attribute__((cleanup(clear_table))) struct table

bool im_box_layout_uses(const struct im_box_layout *layout, size_t output) {
    const struct im_box_column *columns[] = {&layout->corners, &layout->score, &layout->label,
                                             &layout->count, &layout->classes};

    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++) {
        if (columns[i]->width && columns[i]->output == output)
            return true;
    }
    return false;
}

double im_box_overlap(const struct im_box *a, const struct im_box *b) {
    const double *p = a->corners, *q = b->corners;
    double common =
        fmax(fmin(p[2], q[2]) - fmax(p[0], q[0]), 0) * fmax(fmin(p[3], q[3]) - fmax(p[1], q[1]), 0);
    double both = (p[2] - p[0]) * (p[3] - p[1]) + (q[2] - q[0]) * (q[3] - q[1]) - common;

    if (p[0] == q[0] && p[1] == q[1] && p[2] == q[2] && p[3] == q[3])
        return 1; /* also without an area */
    return common > 0 ? common / both : 0;
}

/* Its `values` are NULL if there is no such column, and its `rows` SIZE_MAX if it does not fit. */
static struct table open_table(const struct im_box_layout *layout,
                               const struct im_box_column *column,
                               const struct im_output *const *outputs) {
    const struct im_output *output = column->width ? outputs[column->output] : NULL;
    int64_t count = output ? im_output_count(output) : IM_UNKNOWN;

    if (count < 0 || (size_t)count % column->width != 0)
        return (struct table){.rows = column->width ? SIZE_MAX : 0, .column = column};
    size_t rows = (size_t)count / column->width;

    return (struct table){im_output_reals(output), rows, layout->transposed ? 1 : column->width,
                          layout->transposed ? rows : 1, column};
}

static double cell(const struct table *table, size_t row, size_t offset, double otherwise) {
    return table->values
               ? table
                     ->values[row * table->row_step + (table->column->first + offset) * table->step]
               : otherwise;
}

static bool has_rows(const struct table *table, size_t rows) {
    return table->column->width == 0 || table->rows == rows;
}

static void choose_class(const struct im_box_layout *layout, const struct table *classes,
                         size_t row, struct im_box *box) {
    size_t count = classes->column->width - classes->column->first;
    double best = -INFINITY, total = 0;

    for (size_t i = 0; i < count; i++) {
        double score = cell(classes, row, i, 0);

        if (score > best && (int64_t)i != layout->background) {
            best = score;
            box->label = (double)i;
        }
    }
    for (size_t i = 0; layout->activation == IM_BOX_SOFTMAX && i < count; i++)
        total += exp(cell(classes, row, i, 0) - best);
    box->score *= layout->activation == IM_BOX_SOFTMAX   ? 1 / total
                  : layout->activation == IM_BOX_SIGMOID ? 1 / (1 + exp(-best))
                                                         : best;
}

static void read_corners(const struct im_box_layout *layout, const struct table *corners,
                         size_t row, struct im_box *box) {
    for (size_t i = 0; i < 2; i++) {
        double first = cell(corners, row, i, 0), second = cell(corners, row, i + 2, 0);

        box->corners[i] = layout->centred ? first - second / 2 : first;
        box->corners[i + 2] = layout->centred ? first + second / 2 : second;
    }
}

static int best_first(const void *a, const void *b) {
    double x = ((const struct im_box *)a)->score, y = ((const struct im_box *)b)->score;

    return (x < y) - (x > y);
}

static void suppress(GArray *found) {
    struct im_box *boxes = (void *)found->data;
    guint kept = 0;

    for (guint i = 0; i < found->len && kept < MOST_BOXES; i++) {
        bool hidden = false;

        for (guint j = 0; j < kept && !hidden; j++)
            hidden = boxes[j].label == boxes[i].label &&
                     im_box_overlap(&boxes[j], &boxes[i]) > most_overlap;
        if (!hidden)
            boxes[kept++] = boxes[i];
    }
    g_array_set_size(found, kept);
}

GArray *im_boxes_read(const struct im_box_layout *layout, const struct im_output *const *outputs,
                      double least_score) {
    AUTO_TABLE corners = open_table(layout, &layout->corners, outputs);
    AUTO_TABLE score = open_table(layout, &layout->score, outputs);
    AUTO_TABLE label = open_table(layout, &layout->label, outputs);
    AUTO_TABLE count = open_table(layout, &layout->count, outputs);
    AUTO_TABLE image = open_table(layout, &layout->image, outputs);
    AUTO_TABLE classes = open_table(layout, &layout->classes, outputs);
    size_t rows = corners.rows;

    if (!corners.values || !has_rows(&score, rows) || !has_rows(&label, rows) ||
        !has_rows(&classes, rows) || !has_rows(&count, 1))
        return NULL;
    GArray *found = g_array_new(FALSE, FALSE, sizeof(struct im_box));

    for (size_t row = 0;
         row < rows && (double)row < cell(&count, 0, 0, INFINITY) && cell(&image, row, 0, 0) >= 0;
         row++) {
        struct im_box box = {.score = cell(&score, row, 0, 1), .label = cell(&label, row, 0, 0)};

        if (classes.values)
            choose_class(layout, &classes, row, &box);
        read_corners(layout, &corners, row, &box);
        if (box.score >= least_score)
            g_array_append_val(found, box);
    }
    g_array_sort(found, best_first);
    if (classes.values)
        suppress(found);
    return found;
}
