/* The worker's own process: its CPUs, threads and memory. What a system hides is IM_UNKNOWN. */
#ifndef IM_RUNNER_BACKEND_PROCESS_H
#define IM_RUNNER_BACKEND_PROCESS_H

#include "protocol/shape.h"

enum { IM_PROCESS_MAX_CPUS = 1024 };

struct im_process_cpus {
    int count;
    int ids[IM_PROCESS_MAX_CPUS];
};

/* `list` is "0,2,3" or "4-7". Threads that start later inherit it. */
bool im_process_pin(const char *list, struct im_error *err);
/* The CPUs that this thread may use; none where the system has no affinity. */
void im_process_allowed_cpus(struct im_process_cpus *cpus);
/* Whether some of the machine's CPUs are closed to this process. */
bool im_process_is_confined(void);
/* The physical cores among the allowed CPUs; at least 1. */
int64_t im_process_core_count(void);
int64_t im_process_thread_count(void);

int64_t im_process_rss_bytes(void);
int64_t im_process_peak_rss_bytes(void);
/* User and system time of all threads. */
int64_t im_process_cpu_ns(void);

#endif
