/* The ways to reach a target. */
#ifndef IM_TARGET_TRANSPORT_H
#define IM_TARGET_TRANSPORT_H

#include "target/session.h"

struct im_transport {
    const char *kind; /* --on, up to its colon */
    /* Starts the runner and takes its greeting. Sets the target's name, platform and link.
     * `address` is what follows the colon, or NULL. */
    bool (*connect)(struct im_target *target, const char *address,
                    const struct im_settings *settings, struct im_error *err);
};

extern const struct im_transport im_transport_local;

#endif
