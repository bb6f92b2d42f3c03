/* The work of each inference: a table with a row for each input set, which holds the shape and the
 * bytes of every input. All that goes before an inference is done here, and is never timed. */
#ifndef IM_RUNNER_WORKER_FEED_H
#define IM_RUNNER_WORKER_FEED_H

#include "runner/backend/backend.h"

struct im_feed;

struct im_feed *im_feed_new(const struct im_backend *backend, struct im_model *model);
/* Sets come in order; what exists is replaced. A NULL shape is the one that the model was loaded
 * with. */
bool im_feed_add(struct im_feed *feed, int64_t index, int64_t set, const struct im_shape *shape,
                 const char *path, struct im_error *err);
/* Makes the first set the only one, and gives it an input. The bytes are borrowed until the next
 * inference has ended. */
bool im_feed_lend(struct im_feed *feed, size_t index, const struct im_shape *shape, void *bytes,
                  size_t size, struct im_error *err);
/* Forgets what was lent. */
void im_feed_take_back(struct im_feed *feed);
/* Gives each slot its first data, after any im_feed_add(). An input that a set leaves out is as in
 * the first set, and else gets zeros. */
bool im_feed_prime(struct im_feed *feed, struct im_error *err);
/* Whether im_feed_select() has anything to do. */
bool im_feed_has_work(const struct im_feed *feed);
/* The inferences that hold each shape in its proportion: all sets if their shapes vary, else 1. */
int64_t im_feed_pass(const struct im_feed *feed);
/* Makes the slot ready for inference `number`. Different slots may be made ready at once. */
bool im_feed_select(struct im_feed *feed, size_t slot, int64_t number, struct im_error *err);
/* The memory that the sets keep resident, which is ours and not the runtime's. */
int64_t im_feed_resident_bytes(const struct im_feed *feed);

#endif
