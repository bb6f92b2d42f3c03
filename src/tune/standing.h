/* Where a candidate stands against the leader of the race. The race only chooses: what is said of
 * the winner comes from processes that took no part in it. */
#ifndef IM_TUNE_STANDING_H
#define IM_TUNE_STANDING_H

#include "judge/gate.h"

/* How far two processes of one candidate differ, until the race shows that. */
#define IM_PROCESS_DEVIATION 0.02

enum { IM_MOST_RACED_PROCESSES = 12 };

struct im_score {
    struct im_mean level;  /* the logarithm of the goal's figure; higher is worse */
    size_t processes;      /* that gave it */
    size_t calm_processes; /* those of them that other work did not disturb throughout */
};

/* Whether it is clearly worse than the leader, by more than the tolerance. */
bool im_score_is_behind(const struct im_score *own, const struct im_score *leader,
                        const struct im_criteria *criteria);
/* Whether more processes could still change the choice between the two by enough to matter. */
bool im_score_is_open(const struct im_score *own, const struct im_score *leader,
                      const struct im_criteria *criteria);
/* Whether it is not behind, and little would be lost by taking it. */
bool im_score_ties(const struct im_score *own, const struct im_score *leader,
                   const struct im_criteria *criteria);

#endif
