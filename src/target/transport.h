/* The ways to reach a target. `address` is what follows the colon of --on, or NULL. */
#ifndef IM_TARGET_TRANSPORT_H
#define IM_TARGET_TRANSPORT_H

#include "target/state.h"

struct im_transport {
    const char *kind; /* --on, up to its colon */
    /* Starts the runner and takes its greeting. Sets the target's name, platform and link. */
    bool (*connect)(struct im_target *target, const char *address,
                    const struct im_settings *settings, struct im_error *err);
    /* Adds a struct im_target_entry for each target that is known without contacting it. */
    bool (*list)(GPtrArray *entries, struct im_error *err);
    struct im_target_entry *(*check)(const char *address, const struct im_settings *settings);
};

extern const struct im_transport im_transport_local, im_transport_adb, im_transport_ssh;

/* `on` is the value of --on, or NULL. `address` then points into it. */
const struct im_transport *im_transport_find(const char *on, const char **address,
                                             struct im_error *err);
struct im_target_entry *im_target_entry_new(const char *kind, const char *address,
                                            const char *state, const char *details, bool ready);
GPtrArray *im_target_entries_new(void);

#endif
