/* Live progress of im_session_bench() on a terminal. */
#ifndef IM_CLI_BENCH_PROGRESS_H
#define IM_CLI_BENCH_PROGRESS_H

#include "measure/bench.h"

/* NULL when stderr is no terminal. */
struct im_bench_observer *im_bench_progress_new(void);
/* Clears the display. Accepts NULL. */
void im_bench_progress_free(struct im_bench_observer *observer);
IM_DEFINE_AUTOPTR(im_bench_observer, im_bench_progress_free)

#endif
