/* Readings of limits that need no measuring: those kept in INFERMETER_HOME, and a saved file. */
#ifndef IM_MEASURE_PEAK_KEPT_H
#define IM_MEASURE_PEAK_KEPT_H

#include "measure/peak/team.h"

/* Gives the team its reading, if one of the last 30 days is kept. */
void im_peak_recall(const struct im_target *target, struct im_peak_team *team,
                    struct im_arena *arena);
/* A home that cannot be written costs only the keeping. */
void im_peak_keep(const struct im_target *target, const struct im_peak_team *team);

/* Reads what `peak -o FILE.json` wrote. */
bool im_peak_open(const char *path, struct im_peak *peak, struct im_arena *arena,
                  struct im_error *err);
/* Its first reading of so many threads, which has no rates if there is none. */
struct im_peak im_peak_of_threads(const struct im_peak *peak, int64_t threads,
                                  struct im_arena *arena);

#endif
