/* A queue's connection to its target, with what the file asks for before and after the cases. */
#ifndef IM_EXPERIMENT_RUN_CONNECTION_H
#define IM_EXPERIMENT_RUN_CONNECTION_H

#include "experiment/run/run.h"
#include "measure/session.h"

/* Start from {queue}. */
struct im_connection {
    const struct im_queue *queue;
    struct im_session session;
    bool stabilized, set_up;
    char *numa_cpus;
};

/* Connects, or connects again after a lost link, and adds to a case's settings what only the open
 * target can tell. */
bool im_connection_ready(struct im_connection *connection, struct im_settings *settings,
                         struct im_error *err);
/* Runs the clean-up commands and disconnects. */
void im_connection_release(struct im_connection *connection);

#endif
