/* What each output of a model holds: as the user says, else by its name, its shape, the layer that
 * makes it and its values in the first sample. */
#ifndef IM_EVALUATE_KINDS_H
#define IM_EVALUATE_KINDS_H

#include "evaluate/boxes.h"
#include "inputs/dataset.h"
#include "judge/agreement.h"

/* Start from {0}. */
struct im_output_choice {
    struct im_strings kinds; /* "KIND" or "OUTPUT=KIND" */
    double box_score;        /* 0: the default */
    bool wants_scores;       /* a plain vector is then scores, whatever its size suggests */
};

/* An option's check for those. */
char *im_output_kind_check(const char *text, struct im_error *err);
/* The same choice, which wants scores if a requirement does. */
struct im_output_choice im_output_choice_for(const struct im_output_choice *choice,
                                             const struct im_criteria *criteria);

struct im_output_role {
    enum im_output_kind kind;
    int class_axis;                /* along which its classes or features run; or -1 */
    unsigned fixed_axes;           /* a bit for each axis that cannot be one of tokens */
    const struct im_layer *random; /* a random layer that it depends on, or NULL */
};

struct im_output_roles {
    struct im_output_role *items; /* one for each output */
    size_t count;
    struct im_box_layout boxes; /* of those that are IM_OUTPUT_BOXES */
};

/* The list is in `arena`. Fails if the choice does not suit the outputs. */
bool im_output_roles_find(struct im_output_roles *roles, const struct im_case *subject,
                          const struct im_outputs *outputs, struct im_mask mask,
                          const struct im_output_choice *choice, struct im_arena *arena,
                          struct im_error *err);
/* A bit for each axis of `shape` that runs over the mask's tokens. */
unsigned im_output_token_axes(const struct im_output_role *role, const struct im_shape *shape,
                              struct im_mask mask);

#endif
