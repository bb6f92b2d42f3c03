/* What `evaluate --layers` found of one model. docs/layers.md has the JSON keys. Unknown is
 * NULL or NaN. */
#ifndef IM_JUDGE_LAYER_ERRORS_H
#define IM_JUDGE_LAYER_ERRORS_H

#include "options/option.h"
#include "result/mapping.h"

enum im_matched_by { IM_MATCHED_BY_NAME, IM_MATCHED_BY_VALUES, IM_MATCHED_BY_PLACE };

extern const char *const im_matched_by_names[3];

/* A tensor that both models have. Names are the reference's. */
struct im_layer_error {
    const char *name, *op; /* of the layer among `covers` that does most of the work */
    const char *tensor, *candidate_name, *candidate_tensor;
    struct im_strings covers; /* the layers since the rows before */
    enum im_matched_by matched_by;
    bool transposed, fusion_changed;
    bool clipped_next; /* it is quantized to the range of the ReLU that follows */
    double cosine, worst_cosine, sqnr_db, max_abs_diff;
    double own_sqnr_db; /* against the reference's layer on the same inputs */
    double error_share; /* of the error at the outputs, the part that enters here */
    int64_t not_finite;
};

struct im_layer_errors {
    struct im_layer_error *items; /* in the reference's order; NULL if they were not compared */
    size_t count;
};

/* How the rows came about. */
struct im_layer_check {
    const char *summary;
    int64_t samples;
    bool replayed;
    bool fusion_changed;
    double output_sqnr_db, exposed_output_sqnr_db;
    struct im_strings notes;
};

extern const struct im_mapping im_layer_error_mapping, im_layer_check_mapping;

/* Up to `most` rows where error enters, as struct im_layer_error, the largest share first. */
GPtrArray *im_layer_errors_ranked(const struct im_layer_errors *layers, size_t most);

#endif
