/* One way to run a model, while `tune` works on it. Private to tune/. */
#ifndef IM_TUNE_CANDIDATE_H
#define IM_TUNE_CANDIDATE_H

#include "compare/side.h"
#include "tune/standing.h"

/* A figure that is better by less than this share is no more than chance. */
#define IM_FIGURE_MARGIN 0.03

/* How it fares against some of the requirements. */
struct im_tune_check {
    enum im_gate gate;
    const char *reason; /* unless it passed */
    const char *advice; /* what would decide it */
    size_t misses;      /* the requirements that did not pass */
    double distance;    /* from the limits that it misses, as shares of them */
};

struct im_tune_candidate {
    /* Set by im_tune_space(). */
    struct im_variant variant;
    size_t index;
    bool competes;      /* the defaults do not, if --vary leaves them out */
    size_t priority;    /* the lower is tried first */
    const char *family; /* equal for those that may be expected to compute the same */
    /* One that only adds a runtime's finer settings has the candidate without them. */
    struct im_tune_candidate *plain;
    const char *refinement;

    struct im_side side; /* without a result until it is tried */
    struct im_score score;
    const char *settings_key, *outputs_key;
    struct im_tune_candidate *twin; /* measured in its place */

    struct im_tune_check limits; /* on what is measured */
    bool needs_processes;        /* to decide those */
    struct im_tune_check quality;
    /* NULL until the outputs are checked; then itself, or one that gave the very same. */
    const struct im_tune_candidate *checked_as;
    struct im_figures quality_figures;
    struct im_agreement *outputs;

    struct im_result *fresh; /* of its confirmation */
    bool overtaken;          /* by the defaults, in that */
};

static inline struct im_tune_candidate *im_tune_candidate_at(const GPtrArray *list, size_t index) {
    return list->pdata[index];
}

#endif
