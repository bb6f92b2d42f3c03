/* What the parts of target/ share about an open target. */
#ifndef IM_TARGET_STATE_H
#define IM_TARGET_STATE_H

#include "target/machine.h"
#include "target/target.h"

struct im_target {
    struct im_arena *arena;
    const char *name, *kind, *platform;
    const char *folder;        /* on the target: the cache */
    const char *push_folder;   /* which holds it; NULL on this machine */
    const char *no_room;       /* the advice for a full push folder */
    int64_t cache_limit_bytes; /* 0 on this machine */
    struct im_link *link;
    struct im_buf probe;
    struct im_topology topology;
    json_t *facts;
    bool remote, android, chose_push_folder;
    bool lacks_cxx_library;

    struct im_buf sensor_paths; /* fields for SENSE */
    char *thermal_report;       /* Android's last, or NULL */
    int64_t thermal_report_due_ns;
    bool sensors_found, warned_of_no_thermometer;

    bool stabilizing, tuned, quieted, holds_wake_lock, clocks_fixed;
    struct im_strings stabilized, not_stabilized;
};

/* Appends the files that match `paths` (ending with NULL), as in target/machine.h. */
bool im_target_read(struct im_target *target, const char *const *paths, struct im_buf *files,
                    struct im_error *err);
/* The trimmed output of one of our own short commands, or NULL if it failed. */
char *im_target_query(struct im_target *target, const char *command);
/* Notes on this machine that the target has a cache in a push folder of the user's choice. */
void im_target_note_push_folder(const struct im_target *target);
/* For a target that has no libstdc++: places this machine's for its platform, and returns the
 * folder. Otherwise NULL. Free it with g_free(). */
char *im_target_lend_cxx_library(struct im_target *target);

#endif
