/* The runs that compare a candidate's layers with the reference's. */
#ifndef IM_EVALUATE_LAYERS_STUDY_H
#define IM_EVALUATE_LAYERS_STUDY_H

#include "evaluate/layers/copy.h"
#include "evaluate/layers/match.h"

enum im_study_role { IM_STUDY_REFERENCE, IM_STUDY_CANDIDATE, IM_STUDY_SIDES };

struct im_study_side {
    struct im_case *subject;
    struct im_dataset *dataset;
    struct im_result *result; /* says what ran */
    struct im_taps taps;
    struct im_stages *stages; /* of the model as it is; NULL if the runtime does not tell */
};

struct im_study {
    struct im_target *target;
    struct im_study_side *sides[IM_STUDY_SIDES];
    struct im_arena *arena;
    size_t set_count;  /* to take, spread evenly over the data set */
    size_t most_bytes; /* of the tensors that one run exposes */

    /* Set by im_study_run(). */
    struct im_tap_pairs pairs;
    int64_t samples;
    bool masked;
    const char *not_replayed; /* NULL, or why */
    GHashTable
        *unfused[IM_STUDY_SIDES]; /* the caller's sets: layers that exposing made run otherwise */
    bool fusion_unknown;
    /* The noise ratio at the outputs, and the one that is farthest from it with tensors exposed. */
    double output_noise, exposed_output_noise;
};

/* Finds the side's taps, and sketches them on the first sample. */
bool im_study_probe(const struct im_study *study, struct im_study_side *side, struct im_error *err);
/* Once both sides are probed: matches them, and fills the sums of each pair. */
bool im_study_run(struct im_study *study, struct im_error *err);

#endif
