/* Levels of things that were measured in groups, where each group has an unknown offset. */
#ifndef IM_STATS_LEVELS_H
#define IM_STATS_LEVELS_H

#include "stats/interval.h"

struct im_observation {
    size_t item, group;
    double value;
};

/* Fits value = the item's level + the group's offset, robustly. A group's observations are next to
 * each other, and groups are tied by the items that they share. Only differences between levels
 * mean something. `prior_deviation` stands in for the noise until repeats show it. An item that was
 * never observed gets NaN. */
void im_stats_levels(const struct im_observation *observations, size_t count,
                     double prior_deviation, struct im_mean *levels, size_t item_count);

#endif
