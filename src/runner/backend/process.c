#include "runner/backend/process.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "protocol/clock.h"

#ifdef __APPLE__
#include <mach/mach.h>
#include <sys/sysctl.h>
#else
#include <sys/syscall.h>
#endif

int64_t im_process_cpu_ns(void) {
    struct timespec used;

    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (int64_t)used.tv_sec * IM_NS_PER_S + used.tv_nsec;
}

bool im_process_is_confined(void) {
    struct im_process_cpus cpus;

    im_process_allowed_cpus(&cpus);
    return cpus.count > 0 && cpus.count < sysconf(_SC_NPROCESSORS_ONLN);
}

#ifdef __APPLE__

bool im_process_pin(const char *list, struct im_error *err) {
    return im_fail(err, IM_ERR_TARGET, "macOS cannot pin a process to CPUs %s; leave --cpus out",
                   list);
}

void im_process_allowed_cpus(struct im_process_cpus *cpus) {
    cpus->count = 0;
}

int64_t im_process_core_count(void) {
    int cores = 1;
    size_t size = sizeof cores;

    return sysctlbyname("hw.physicalcpu", &cores, &size, NULL, 0) == 0 ? cores : 1;
}

int64_t im_process_thread_count(void) {
    return IM_UNKNOWN;
}

static int64_t resident_bytes(bool peak) {
    struct mach_task_basic_info info;
    mach_msg_type_number_t count = MACH_TASK_BASIC_INFO_COUNT;

    if (task_info(mach_task_self(), MACH_TASK_BASIC_INFO, (task_info_t)&info, &count) !=
        KERN_SUCCESS)
        return IM_UNKNOWN;
    return (int64_t)(peak ? info.resident_size_max : info.resident_size);
}

#else

/* The system calls are made directly, as each libc wraps them in another way. */
enum { WORD_BITS = CHAR_BIT * sizeof(unsigned long), MASK_WORDS = IM_PROCESS_MAX_CPUS / WORD_BITS };

static bool parse_cpus(const char *list, unsigned long *mask) {
    for (char *end = NULL;; list = end + 1) {
        long first = strtol(list, &end, 10), last = first;

        if (end != list && *end == '-') {
            list = end + 1;
            last = strtol(list, &end, 10);
        }
        if (end == list || first < 0 || last < first || last >= IM_PROCESS_MAX_CPUS)
            return false;
        for (long cpu = first; cpu <= last; cpu++)
            mask[cpu / WORD_BITS] |= 1UL << (cpu % WORD_BITS);
        if (*end != ',')
            return *end == '\0';
    }
}

bool im_process_pin(const char *list, struct im_error *err) {
    unsigned long mask[MASK_WORDS] = {0}, granted[MASK_WORDS] = {0};

    if (!parse_cpus(list, mask))
        return im_fail(err, IM_ERR_USAGE, "'%s' is not a list of CPUs, such as 0,2 or 4-7", list);
    if (syscall(SYS_sched_setaffinity, 0, sizeof mask, mask) != 0 && errno != EINVAL)
        return im_fail(err, IM_ERR_TARGET, "cannot pin to CPUs %s: %s", list, strerror(errno));
    /* The kernel drops the CPUs that it will not give, and says nothing. */
    syscall(SYS_sched_getaffinity, 0, sizeof granted, granted);
    for (int cpu = 0; cpu < IM_PROCESS_MAX_CPUS; cpu++) {
        if ((mask[cpu / WORD_BITS] & ~granted[cpu / WORD_BITS]) >> (cpu % WORD_BITS) & 1)
            return im_fail(err, IM_ERR_TARGET,
                           "cannot pin to CPUs %s: CPU %d is absent, offline or closed to this "
                           "process\nChoose others with --cpus.",
                           list, cpu);
    }
    return true;
}

void im_process_allowed_cpus(struct im_process_cpus *cpus) {
    unsigned long mask[MASK_WORDS] = {0};

    cpus->count = 0;
    syscall(SYS_sched_getaffinity, 0, sizeof mask, mask);
    for (int cpu = 0; cpu < IM_PROCESS_MAX_CPUS; cpu++) {
        if (mask[cpu / WORD_BITS] >> (cpu % WORD_BITS) & 1)
            cpus->ids[cpus->count++] = cpu;
    }
}

/* The number after `label` on the first line that starts with it. */
static int64_t read_number(const char *path, const char *label) {
    FILE *file = fopen(path, "r");
    int64_t number = IM_UNKNOWN;
    char line[256];

    if (!file)
        return IM_UNKNOWN;
    while (number == IM_UNKNOWN && fgets(line, sizeof line, file)) {
        if (strncmp(line, label, strlen(label)) == 0)
            number = strtoll(line + strlen(label), NULL, 10);
    }
    fclose(file);
    return number;
}

int64_t im_process_core_count(void) {
    bool seen[IM_PROCESS_MAX_CPUS] = {false};
    struct im_process_cpus cpus;
    int64_t cores = 0;

    im_process_allowed_cpus(&cpus);
    for (int i = 0; i < cpus.count; i++) {
        char path[96];

        snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list",
                 cpus.ids[i]);
        int64_t first = read_number(path, "");

        if (first < 0 || first >= IM_PROCESS_MAX_CPUS)
            first = cpus.ids[i];
        cores += !seen[first];
        seen[first] = true;
    }
    return cores ? cores : 1;
}

int64_t im_process_thread_count(void) {
    return read_number("/proc/self/status", "Threads:");
}

/* Not getrusage(): its peak carries over from the process that started this one. */
static int64_t resident_bytes(bool peak) {
    int64_t kib = read_number("/proc/self/status", peak ? "VmHWM:" : "VmRSS:");

    return kib > 0 ? kib * 1024 : IM_UNKNOWN;
}

#endif

int64_t im_process_rss_bytes(void) {
    return resident_bytes(false);
}

int64_t im_process_peak_rss_bytes(void) {
    return resident_bytes(true);
}
