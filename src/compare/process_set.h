/* A fresh process for each side, which take short turns while the others are stopped. */
#ifndef IM_COMPARE_PROCESS_SET_H
#define IM_COMPARE_PROCESS_SET_H

#include "compare/side.h"
#include "measure/length.h"

struct im_process_set {
    struct im_target *target;
    GRand *random;
    struct im_length length;
    int64_t turns;        /* of each side; 0: as many as suit the time */
    int64_t longest_ns;   /* of the turns together, unless two for each side take longer */
    int64_t shortest_ns;  /* likewise, unless the longest is less; 0: what suits two sides */
    int64_t turn_samples; /* the fewest in a turn that is not a request for tokens; or 0 */
    double turn_share;    /* between those, they take this share of the time that the starts took */
    int64_t link_ns;      /* the quickest round trip seen; 0 before the first */
    int64_t last_start_ns; /* after it only two sides start, and the rest get no turns; or 0 */
    double tolerance;      /* the comparison's */
    bool runs_lone_side;   /* a side takes its turns also if no other is left */
    bool times_loads;      /* a requirement goes by them, so each runs alone */
    /* Optional. Sees each side once, when its model is loaded, and may fail it before it runs. */
    bool (*admit)(const struct im_side *side, void *context, struct im_error *err);
    void *context;
};

/* Starts and runs the sides (struct im_side) in this order and fills their `turns`. A side that
 * fails gets the error in its result, and the others go on. Fails only when the target does, or on
 * Ctrl-C. */
bool im_process_set_run(struct im_process_set *set, const GPtrArray *sides, struct im_error *err);

#endif
