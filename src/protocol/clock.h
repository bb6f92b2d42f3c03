#ifndef IM_PROTOCOL_CLOCK_H
#define IM_PROTOCOL_CLOCK_H

#include <stdint.h>
#include <time.h>

#define IM_NS_PER_US INT64_C(1000)
#define IM_NS_PER_MS INT64_C(1000000)
#define IM_NS_PER_S INT64_C(1000000000)

#ifdef __APPLE__
/* macOS's CLOCK_MONOTONIC has whole microseconds only. */
#define IM_CLOCK CLOCK_UPTIME_RAW
#else
#define IM_CLOCK CLOCK_MONOTONIC
#endif

/* Monotonic. Inline because it stands on both sides of every timed call. */
static inline int64_t im_clock_ns(void) {
    struct timespec now;

    clock_gettime(IM_CLOCK, &now);
    return (int64_t)now.tv_sec * IM_NS_PER_S + now.tv_nsec;
}

#endif
