/* The input sets, and which of them each slot holds. */
#ifndef IM_RUNNER_WORKER_FEED_H
#define IM_RUNNER_WORKER_FEED_H

#include "runner/backend/backend.h"

struct im_feed;

struct im_feed *im_feed_new(const struct im_backend *backend, struct im_model *model);
/* Sets come in order; one that exists is replaced. */
bool im_feed_add(struct im_feed *feed, int64_t index, int64_t set, const char *path,
                 struct im_error *err);
/* Gives each slot its first data, after any im_feed_add(). An input without a set gets zeros. */
bool im_feed_prime(struct im_feed *feed, struct im_error *err);
/* Whether some input has several sets. If not, im_feed_select() has nothing to do. */
bool im_feed_cycles(const struct im_feed *feed);
/* Puts the sets of inference `number` into the slot. Different slots may be filled at once. */
bool im_feed_select(struct im_feed *feed, size_t slot, int64_t number, struct im_error *err);
/* The memory that the sets keep resident, which is ours and not the runtime's. */
int64_t im_feed_resident_bytes(const struct im_feed *feed);

#endif
