/* The baseline or one candidate of `compare`, while it is measured. */
#ifndef IM_COMPARE_SIDE_H
#define IM_COMPARE_SIDE_H

#include "compare/tally.h"
#include "compare/variants.h"
#include "judge/comparison.h"
#include "measure/outputs.h"

struct im_side {
    const struct im_variant *variant;
    struct im_case *subject;  /* NULL if the model could not be read */
    struct im_result *result; /* a round for each process; an error takes the side out */
    GPtrArray *outputs;     /* struct im_outputs: of its first process, for each set that it gave */
    const char *no_outputs; /* NULL, or why its outputs cannot be held against the baseline's */

    struct im_worker *worker; /* while it takes turns */
    GArray *turns;            /* struct im_round, of the latest process */
    int64_t pace_ns;          /* per inference, the lowest seen; 0 before the first */
    int64_t requests;
    int64_t paused_ns; /* when its worker was last stopped, or left to load */

    struct im_tally tally;           /* of a candidate */
    struct im_tally prefill, decode; /* see compare/phases.h */
    struct im_agreement *agreement;
    bool decided;
    bool loaded_beside; /* some of its loads ran at the same time as others */
    struct im_layer_changes layers;
};

#define im_side_phase(side, phase)                                                                 \
    ((phase) == IM_PHASE_PREFILL ? &(side)->prefill : &(side)->decode)

void im_side_init(struct im_side *side, const struct im_variant *variant,
                  const struct im_criteria *criteria, size_t candidates);
void im_side_clear(struct im_side *side);

/* Has the candidate fed the baseline's values, if their inputs correspond. */
void im_side_share_inputs(struct im_side *candidate, const struct im_side *baseline);
struct im_turns im_side_turns(const struct im_side *side);
/* Adds the latest process's turns to the result, as one round. Takes the two readings. */
void im_side_keep_turns(struct im_side *side, json_t *before, json_t *after);
/* Summarizes the result. `target` may be NULL. */
void im_side_finish(struct im_side *side, struct im_target *target);

#endif
