/* A detector's outputs as boxes. */
#ifndef IM_EVALUATE_BOXES_H
#define IM_EVALUATE_BOXES_H

#include "measure/outputs.h"

struct im_box {
    double corners[4]; /* the low two, then the high two; x or y may come first */
    double score, label;
};

/* An output as a table with a row for each box, and a place in those rows. */
struct im_box_column {
    size_t width; /* of a row; 0 if the model gives no such thing */
    size_t output, first;
};

enum im_box_activation { IM_BOX_AS_IS, IM_BOX_SIGMOID, IM_BOX_SOFTMAX };

struct im_box_layout {
    struct im_box_column corners, score, label;
    struct im_box_column count; /* of the rows that are filled */
    struct im_box_column image; /* negative from the first row that is not */
    /* A score for each class, to the end of the row. Such boxes are not yet suppressed. */
    struct im_box_column classes;
    enum im_box_activation activation;
    int64_t background; /* a class that is no object, or IM_UNKNOWN */
    bool centred;       /* the four are a centre and a size */
    bool transposed;    /* rows run along the last axis */
};

/* `wanted`: the user says that it is a detector, so less evidence will do. */
bool im_box_layout_find(struct im_box_layout *layout, const struct im_case *subject,
                        const struct im_outputs *outputs, bool wanted);
bool im_box_layout_uses(const struct im_box_layout *layout, size_t output);

/* The struct im_box from `least_score` up, the best first; NULL if the outputs do not fit the
 * layout. `outputs` has a pointer for each of those that the layout was found in. */
GArray *im_boxes_read(const struct im_box_layout *layout, const struct im_output *const *outputs,
                      double least_score);
/* Intersection over union. */
double im_box_overlap(const struct im_box *a, const struct im_box *b);

#endif
