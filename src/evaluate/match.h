/* How two outputs of one sample agree, by the figures of their kind. */
#ifndef IM_EVALUATE_MATCH_H
#define IM_EVALUATE_MATCH_H

#include "evaluate/kinds.h"

/* Of one output, or the worst of several. */
struct im_match {
    double max_abs_diff, cosine, sqnr_db; /* NaN where there is none */
    double error, scale_error;            /* as in struct im_agreement */
    int64_t rows, top1_rows, ranked_rows, top5_rows;
    int64_t boxes, matched_boxes;
    int64_t baseline_nan, candidate_nan;
    bool compared, nan_differs, masked;
};

/* Nothing is compared yet. */
struct im_match im_match_none(void);
/* Keeps the worst of each figure, and adds the counts. */
void im_match_add(struct im_match *all, const struct im_match *one);

/* Why they cannot be compared, or NULL. `candidate` may be NULL. */
const char *im_match_obstacle(const struct im_output *baseline, const struct im_output *candidate);
/* Only without an obstacle. */
struct im_match im_match_outputs(const struct im_output *baseline,
                                 const struct im_output *candidate,
                                 const struct im_output_role *role, struct im_mask mask);
/* The arrays are from im_boxes_read(). The figures of values are those of the matched boxes. */
struct im_match im_match_boxes(const GArray *baseline, const GArray *candidate, double least_score);

/* The place of a class among `count` scores that lie `step` apart, from 0. Of equal scores the
 * first wins, as in numpy.argmax(), and NaN comes last. */
size_t im_scores_rank(const double *scores, size_t count, size_t step, size_t index);
size_t im_scores_best(const double *scores, size_t count, size_t step);

#endif
