/* Recognises the usual forms of a detector's outputs. */
#include <math.h>

#include "evaluate/boxes.h"

/* YOLO has a cell for each 8, 16 and 32 pixels of either side: 21 for each square of 32. */
enum { YOLO_CELLS = 21, YOLO_SQUARE_PIXELS = 32 * 32, YOLO_ANCHORS = 3 };

struct search {
    const struct im_outputs *outputs;
    int64_t pixels; /* of the model's image; 0 if it takes none */
    bool wanted;
};

/* Rows that hold a whole detection. */
static const struct list_form {
    size_t width, corners, score;
    int label, image; /* -1: none */
} list_forms[] = {
    {.width = 7, .corners = 3, .score = 2, .label = 1, .image = 0},   /* DetectionOutput */
    {.width = 7, .corners = 1, .score = 6, .label = 5, .image = 0},   /* YOLOv7 */
    {.width = 6, .corners = 0, .score = 4, .label = 5, .image = -1},  /* YOLO with NMS */
    {.width = 6, .corners = 2, .score = 1, .label = 0, .image = -1},  /* PaddleDetection */
    {.width = 5, .corners = 0, .score = 4, .label = -1, .image = -1}, /* MMDetection */
};

static const struct im_output *output_at(const struct search *search, size_t index) {
    return &search->outputs->tensors.items[index];
}

/* The length of its last axis, or 0 if it is no table of numbers. */
static size_t width_of(const struct im_output *output) {
    return output->shape.rank >= 2 && im_output_count(output) >= 0
               ? (size_t)output->shape.dims[output->shape.rank - 1]
               : 0;
}

static bool is_share(double value) {
    return value >= 0 && value <= 1;
}

static bool is_whole(double value) {
    return value == floor(value);
}

static bool are_corners(const double *four) {
    return four[2] >= four[0] && four[3] >= four[1];
}

static bool all_are(const struct im_output *output, bool (*test)(double)) {
    g_autofree double *values = im_output_reals(output);

    for (int64_t i = 0, count = im_output_count(output); i < count; i++) {
        if (!test(values[i]))
            return false;
    }
    return true;
}

/* Detectors leave any values in the rows that they do not fill, but give those no score. */
static bool fits_list(const struct im_output *output, const struct list_form *form) {
    g_autofree double *values = im_output_reals(output);
    const double *end = values + im_output_count(output);

    for (const double *row = values; row < end; row += form->width) {
        if (form->image >= 0 && row[form->image] == -1)
            break;
        if (!is_share(row[form->score]) || (form->label >= 0 && !is_whole(row[form->label])) ||
            (form->image >= 0 && !is_whole(row[form->image])) ||
            (row[form->score] > 0 && !are_corners(row + form->corners)))
            return false;
    }
    return true;
}

/* Another output with one value for each row: by its name, else by its values. */
static struct im_box_column find_column(const struct search *search,
                                        const struct im_box_layout *layout, size_t rows,
                                        const char *names, bool (*test)(const struct im_output *)) {
    struct im_box_column found = {0};

    for (size_t i = 0; i < search->outputs->tensors.count; i++) {
        const struct im_output *output = output_at(search, i);

        if (im_box_layout_uses(layout, i) || im_output_count(output) != (int64_t)rows)
            continue;
        if (im_name_has(output->name, names))
            return (struct im_box_column){.width = 1, .output = i};
        if (!found.width && test(output))
            found = (struct im_box_column){.width = 1, .output = i};
    }
    return found;
}

static bool holds_whole_numbers(const struct im_output *output) {
    return all_are(output, is_whole);
}

static bool holds_scores(const struct im_output *output) {
    return all_are(output, is_share) && !all_are(output, is_whole);
}

static bool find_list(const struct search *search, size_t index, struct im_box_layout *layout) {
    const struct im_output *output = output_at(search, index);
    size_t width = width_of(output);

    for (const struct list_form *form = list_forms; form < list_forms + G_N_ELEMENTS(list_forms);
         form++) {
        if (!width || form->width != width || !fits_list(output, form))
            continue;
        size_t rows = (size_t)im_output_count(output) / width;

        /* A classifier's few scores are one row too. */
        if (rows == 1 && !search->wanted && !im_name_has(output->name, "box|det"))
            continue;
        layout->corners = (struct im_box_column){width, index, form->corners};
        layout->score = (struct im_box_column){width, index, form->score};
        if (form->image >= 0)
            layout->image = (struct im_box_column){width, index, (size_t)form->image};
        layout->label = form->label >= 0
                            ? (struct im_box_column){width, index, (size_t)form->label}
                            : find_column(search, layout, rows, "class|label", holds_whole_numbers);
        return true;
    }
    return false;
}

/* A class that wins nearly everywhere is the background, and comes with a softmax. */
static void study_classes(const struct im_output *output, size_t width,
                          struct im_box_layout *layout) {
    g_autofree double *values = im_output_reals(output);
    size_t rows = (size_t)im_output_count(output) / width;
    size_t ends[] = {0, width - 1};
    bool shares = all_are(output, is_share);

    for (size_t e = 0; width > 1 && e < G_N_ELEMENTS(ends); e++) {
        size_t wins = 0;

        for (const double *row = values; row < values + rows * width; row += width) {
            bool best = row[ends[e]] > (shares ? 0.5 : 0);

            for (size_t i = 0; best && i < width; i++)
                best = row[ends[e]] >= row[i];
            wins += best;
        }
        if (2 * wins > rows)
            layout->background = (int64_t)ends[e];
    }
    if (!shares)
        layout->activation = layout->background >= 0 ? IM_BOX_SOFTMAX : IM_BOX_SIGMOID;
}

static bool find_classes(const struct search *search, size_t rows, struct im_box_layout *layout) {
    for (size_t i = 0; i < search->outputs->tensors.count; i++) {
        const struct im_output *output = output_at(search, i);
        size_t width = width_of(output);

        if (im_box_layout_uses(layout, i) || !width ||
            (size_t)im_output_count(output) != rows * width ||
            !(all_are(output, is_share) || im_name_has(output->name, "score|logit|conf|class")))
            continue;
        layout->classes = (struct im_box_column){.width = width, .output = i};
        study_classes(output, width, layout);
        return true;
    }
    return false;
}

/* Offsets from anchors that the model does not give are as often reversed as not. */
static bool holds_corners(const struct im_output *output) {
    g_autofree double *values = im_output_reals(output);
    size_t rows = (size_t)im_output_count(output) / 4, reversed = 0;

    for (size_t row = 0; row < rows; row++)
        reversed += !are_corners(values + 4 * row);
    return reversed * 50 <= rows;
}

static bool find_separate(const struct search *search, size_t index, struct im_box_layout *layout) {
    const struct im_output *output = output_at(search, index);
    size_t rows = (size_t)MAX(im_output_count(output), 0) / 4;

    layout->centred = im_name_has(output->name, "pred_boxes"); /* DETR and its kin */
    if (width_of(output) != 4 || !(layout->centred || search->wanted || holds_corners(output)) ||
        (rows == 1 && !search->wanted && !im_name_has(output->name, "box")))
        return false;
    layout->corners = (struct im_box_column){.width = 4, .output = index};
    layout->score =
        find_column(search, layout, rows, "score|conf|prob|postprocess:2", holds_scores);
    if (!layout->score.width)
        return find_classes(search, rows, layout);
    layout->label = find_column(search, layout, rows, "class|label", holds_whole_numbers);
    layout->count = find_column(search, layout, 1, "num|count", holds_whole_numbers);
    return true;
}

/* YOLOv5 gives [1, boxes, 5 + classes], and YOLOv8 [1, 4 + classes, boxes]. */
static bool find_grid(const struct search *search, size_t index, struct im_box_layout *layout) {
    const struct im_output *output = output_at(search, index);
    const int64_t *dims = output->shape.dims;
    int64_t cells = search->pixels * YOLO_CELLS / YOLO_SQUARE_PIXELS;

    if (output->shape.rank != 3 || im_output_count(output) <= 0)
        return false;
    layout->transposed = search->wanted ? dims[2] > dims[1] : dims[2] == cells;
    size_t width = (size_t)dims[layout->transposed ? 1 : 2], first = layout->transposed ? 4 : 5;

    if (width <= first || !(search->wanted || layout->transposed || dims[1] == cells ||
                            dims[1] == cells * YOLO_ANCHORS))
        return false;
    layout->centred = true;
    layout->corners = (struct im_box_column){width, index, 0};
    layout->classes = (struct im_box_column){width, index, first};
    if (!layout->transposed)
        layout->score = (struct im_box_column){width, index, 4};
    return true;
}

static int64_t pixels_of(const struct im_inputs *inputs) {
    for (size_t i = 0; i < inputs->count; i++) {
        const struct im_shape *shape = &inputs->items[i].tensor->shape;
        int64_t channels = im_inputs_image_channels(&inputs->items[i]);

        if (channels)
            return im_shape_elements(shape) / channels /
                   (shape->rank > 3 ? MAX(shape->dims[0], 1) : 1);
    }
    return 0;
}

bool im_box_layout_find(struct im_box_layout *layout, const struct im_case *subject,
                        const struct im_outputs *outputs, bool wanted) {
    static bool (*const finders[])(const struct search *, size_t,
                                   struct im_box_layout *) = {find_separate, find_list, find_grid};
    const struct search search = {outputs, pixels_of(subject->inputs), wanted};

    for (size_t f = 0; (wanted || search.pixels > 0) && f < G_N_ELEMENTS(finders); f++) {
        for (size_t i = 0; i < outputs->tensors.count; i++) {
            *layout = (struct im_box_layout){.background = IM_UNKNOWN};
            if (finders[f](&search, i, layout))
                return true;
        }
    }
    *layout = (struct im_box_layout){0};
    return false;
}
