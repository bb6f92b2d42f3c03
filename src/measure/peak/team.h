/* One request for limits: a team is some cores, with a thread on each. */
#ifndef IM_MEASURE_PEAK_TEAM_H
#define IM_MEASURE_PEAK_TEAM_H

#include "result/peak.h"
#include "target/cores.h"

/* Lives in an arena. */
struct im_peak_team {
    const struct im_cores *all;
    IM_LIST_OF(const struct im_core *) cores;
    const char *cpus; /* "0-3" */
    struct im_peak reading;
    bool has_reading;
};

/* The first `most` cores of a cluster, or with IM_UNKNOWN of any. */
struct im_peak_team im_peak_team_new(const struct im_cores *all, int64_t cluster, size_t most,
                                     struct im_arena *arena);
/* The fields of PEAK. */
void im_peak_team_request(const struct im_peak_team *team, int64_t time_ns, struct im_buf *fields);
/* Sets the reading from its answer. */
bool im_peak_team_read(struct im_peak_team *team, const struct im_reply *reply,
                       struct im_arena *arena, struct im_error *err);

#endif
