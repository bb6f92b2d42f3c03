/* What the kernel says of the time that this process's threads were ready to run and did not, and
 * of other programs that ran meanwhile. All of it is read between inferences, never within a timed
 * call. */
#ifndef IM_RUNNER_WORKER_WAITS_H
#define IM_RUNNER_WORKER_WAITS_H

#include "protocol/buf.h"

struct im_waits;

struct im_waits *im_waits_new(void);
/* The slower readings, of the whole machine. Before a round's untimed inferences. */
void im_waits_prepare(struct im_waits *waits);
/* Just before its first timed one. */
void im_waits_start(struct im_waits *waits);
/* Ends a slice of the round, which has `count` samples so far. A slice lasts until the time that
 * im_waits_due_ns() gives, so that reading costs little beside it. */
void im_waits_mark(struct im_waits *waits, int64_t count);
int64_t im_waits_due_ns(const struct im_waits *waits);
/* After im_waits_mark() and untimed work: leaves the waiting since then out of the round. */
void im_waits_skip(struct im_waits *waits);
/* Ends the round, and adds RUN's fields on waiting. */
void im_waits_finish(struct im_waits *waits, int64_t count, struct im_buf *answer);

#endif
