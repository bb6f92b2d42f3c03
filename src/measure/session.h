/* Measuring on one target: opening it, resting it between cases, progress and Ctrl-C. `bench`,
 * `profile`, `compare` and experiments all go through it. */
#ifndef IM_MEASURE_SESSION_H
#define IM_MEASURE_SESSION_H

#include "measure/bench.h"
#include "profile/stages.h"

/* Start from {0}, or with an observer. */
struct im_session {
    const struct im_bench_observer *observer;
    struct im_target *target; /* NULL until it is needed; a caller may also open it itself */
    struct im_error failure;  /* once set, the target is not tried again */
    bool has_run;
};

/* Closes the target. The session may be used again. */
void im_session_close(struct im_session *session);
#define IM_AUTO_SESSION __attribute__((cleanup(im_session_close))) struct im_session

/* Opens the target of `settings`, unless it is open. */
bool im_session_open(struct im_session *session, const struct im_settings *settings,
                     struct im_error *err);
/* The same, and then waits as --cooldown and --cool-to say. Call it before each measurement. */
bool im_session_rest(struct im_session *session, const struct im_settings *settings,
                     struct im_error *err);

/* Rests, and measures the case. Always gives a result; a failed one keeps what was measured. */
struct im_result *im_session_bench(struct im_session *session, const struct im_case *subject);
/* Rests, and adds a profile to the result of an unprofiled pass. The case must outlive the stages.
 */
struct im_stages *im_session_profile(struct im_session *session, const struct im_case *subject,
                                     struct im_result *result, struct im_error *err);

#endif
