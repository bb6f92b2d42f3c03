/* The ways to spread a model over a target's cores that are worth trying. */
#ifndef IM_TUNE_CORES_H
#define IM_TUNE_CORES_H

#include "target/target.h"

struct im_core_choice {
    const char *cpus; /* as for --cpus; NULL leaves that as it is */
    int64_t count;    /* of the cores that are used */
};

struct im_core_choices {
    struct im_core_choice *items;
    size_t count;
};

/* `most`, half of it, and the powers of two below; the largest first. Returns the one after
 * `count`, or 0 after 1. */
int64_t im_cores_next_count(int64_t most, int64_t count);
/* The likeliest to win comes first. What the settings fix of --cpus and --threads stays so. */
struct im_core_choices im_cores_choices(const struct im_target *target,
                                        const struct im_settings *settings, bool threads_fixed,
                                        struct im_arena *arena);

#endif
