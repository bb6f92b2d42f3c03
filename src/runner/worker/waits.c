#include "runner/worker/waits.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "protocol/clock.h"
#include "protocol/fields.h"
#include "runner/backend/process.h"
#include "runner/backend/support.h"

/* Shorter than the scheduler's time slices, so that some pass without a pause. */
#define SHORTEST_SLICE_NS (IM_NS_PER_MS / 2)
#define TICK_NS (10 * IM_NS_PER_MS) /* of /proc/stat, on every Linux */

enum { MOST_THREADS = 512, MOST_SLICES = 16384, SLICE_PER_READING = 100, LINE_BYTES = 256 };
/* The columns of a cpu line in /proc/stat. */
enum { USER, NICE, SYSTEM, IDLE, IOWAIT, IRQ, SOFTIRQ, STEAL, COLUMNS };

struct thread {
    long id;
    int descriptor; /* of its schedstat */
    int64_t run_ns, wait_ns;
    bool active; /* it has run in this round */
};

/* Running totals. The first two are of the cores that this process may use. */
struct machine {
    int64_t busy_ns, stolen_ns, own_ns, asleep_ns;
};

struct im_waits {
    struct thread threads[MOST_THREADS];
    size_t thread_count;
    struct rusage usage; /* where there is no schedstat */
    struct machine before;
    int load;    /* the descriptor of /proc/loadavg, or -1 */
    bool beside; /* other programs ran at the latest reading */
    int64_t slice_start_ns, slice_first, reading_ns, total_ns, slices;
    struct im_buf hit; /* fields, of the slices that other work touched */
};

struct im_waits *im_waits_new(void) {
    struct im_waits *waits = im_allocate(1, sizeof *waits);

    waits->load = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
    return waits;
}

static void watch_thread(struct im_waits *waits, long id) {
    char path[LINE_BYTES];

    for (size_t i = 0; i < waits->thread_count; i++) {
        if (waits->threads[i].id == id)
            return;
    }
    snprintf(path, sizeof path, "/proc/self/task/%ld/schedstat", id);
    int descriptor = waits->thread_count < MOST_THREADS ? open(path, O_RDONLY | O_CLOEXEC) : -1;

    if (descriptor >= 0)
        waits->threads[waits->thread_count++] = (struct thread){.id = id, .descriptor = descriptor};
}

/* A runtime may start threads at any time. */
static void find_threads(struct im_waits *waits) {
    DIR *folder = opendir("/proc/self/task");

    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (entry->d_name[0] != '.')
            watch_thread(waits, strtol(entry->d_name, NULL, 10));
    }
    if (folder)
        closedir(folder);
}

/* The second figure of schedstat, or IM_UNKNOWN for a thread that has ended. A kernel that does not
 * count gives "0 0 0". */
static int64_t read_wait_ns(struct thread *thread) {
    char text[LINE_BYTES], *rest;
    ssize_t size = pread(thread->descriptor, text, sizeof text - 1, 0);

    if (size <= 0)
        return IM_UNKNOWN;
    text[size] = '\0';
    int64_t run_ns = strtoll(text, &rest, 10);

    thread->active |= run_ns != thread->run_ns;
    thread->run_ns = run_ns;
    return run_ns > 0 ? strtoll(rest, NULL, 10) : 0;
}

/* Whether more threads are running on the machine than this process has at work. /proc/loadavg
 * gives their number before a slash. */
static bool others_run(const struct im_waits *waits) {
    char text[LINE_BYTES] = "";
    char *slash = pread(waits->load, text, sizeof text - 1, 0) > 0 ? strchr(text, '/') : NULL;
    long own = 0;

    if (!slash)
        return false;
    *slash = '\0';
    const char *running = strrchr(text, ' ');

    for (size_t i = 0; i < waits->thread_count; i++)
        own += waits->threads[i].active;
    return running && strtol(running, NULL, 10) > (own > 1 ? own : 1);
}

static int64_t threads_waited_ns(struct im_waits *waits) {
    int64_t waited_ns = 0;

    for (size_t i = waits->thread_count; i-- > 0;) {
        struct thread *thread = &waits->threads[i];
        int64_t wait_ns = read_wait_ns(thread);

        if (wait_ns < 0) {
            close(thread->descriptor);
            *thread = waits->threads[--waits->thread_count];
        } else {
            waited_ns += wait_ns - thread->wait_ns;
            thread->wait_ns = wait_ns;
        }
    }
    return waited_ns;
}

static int64_t used_ns(const struct rusage *usage) {
    return (usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * IM_NS_PER_S +
           (usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) * IM_NS_PER_US;
}

/* Without schedstat: if the process was put aside and never slept, it waited for at least the time
 * that it did not run. */
static int64_t switches_waited_ns(struct im_waits *waits, int64_t passed_ns) {
    struct rusage before = waits->usage, *now = &waits->usage;

    getrusage(RUSAGE_SELF, now);
    int64_t idle_ns = passed_ns - (used_ns(now) - used_ns(&before));

    return now->ru_nivcsw > before.ru_nivcsw && now->ru_nvcsw == before.ru_nvcsw && idle_ns > 0
               ? idle_ns
               : 0;
}

static bool is_allowed(const struct im_process_cpus *cpus, long id) {
    for (int i = 0; i < cpus->count; i++) {
        if (cpus->ids[i] == id)
            return true;
    }
    return cpus->count == 0;
}

static void read_cores(struct machine *machine) {
    FILE *file = fopen("/proc/stat", "re");
    struct im_process_cpus cpus;
    char line[LINE_BYTES];

    machine->busy_ns = machine->stolen_ns = file ? 0 : IM_UNKNOWN;
    im_process_allowed_cpus(&cpus);
    while (file && fgets(line, sizeof line, file) && strncmp(line, "cpu", 3) == 0) {
        char *rest = line + 3;

        if (*rest == ' ' || !is_allowed(&cpus, strtol(rest, &rest, 10)))
            continue;
        for (int column = 0; column < COLUMNS; column++) {
            int64_t spent_ns = strtoll(rest, &rest, 10) * TICK_NS;

            if (column != IDLE && column != IOWAIT)
                *(column == STEAL ? &machine->stolen_ns : &machine->busy_ns) += spent_ns;
        }
    }
    if (file)
        fclose(file);
}

static struct machine read_machine(void) {
    struct machine machine = {.own_ns = im_process_cpu_ns()};

    read_cores(&machine);
#ifdef CLOCK_BOOTTIME
    /* Unlike the clock of the samples, this one runs on while a phone is suspended. A pause between
     * the readings must not pass for that, so the closest of a few counts. */
    machine.asleep_ns = INT64_MAX;
    for (int i = 0; i < 3; i++) {
        int64_t monotonic_ns = im_clock_ns();
        struct timespec boot;

        clock_gettime(CLOCK_BOOTTIME, &boot);
        int64_t ahead_ns = boot.tv_sec * IM_NS_PER_S + boot.tv_nsec - monotonic_ns;

        machine.asleep_ns = ahead_ns < machine.asleep_ns ? ahead_ns : machine.asleep_ns;
    }
#endif
    return machine;
}

void im_waits_prepare(struct im_waits *waits) {
    find_threads(waits);
    waits->before = read_machine();
}

/* Since the slice began. The next one begins now. */
static int64_t take_reading(struct im_waits *waits, int64_t now_ns) {
    int64_t waited_ns = waits->thread_count
                            ? threads_waited_ns(waits)
                            : switches_waited_ns(waits, now_ns - waits->slice_start_ns);

    waits->beside = others_run(waits);
    waits->slice_start_ns = im_clock_ns();
    if (!waits->reading_ns || waits->slice_start_ns - now_ns < waits->reading_ns)
        waits->reading_ns = waits->slice_start_ns - now_ns;
    return waited_ns;
}

void im_waits_start(struct im_waits *waits) {
    waits->reading_ns = waits->slice_first = waits->total_ns = waits->slices = 0;
    im_buf_truncate(&waits->hit, 0);
    take_reading(waits, im_clock_ns());
    for (size_t i = 0; i < waits->thread_count; i++)
        waits->threads[i].active = false;
}

int64_t im_waits_due_ns(const struct im_waits *waits) {
    int64_t slice_ns = waits->reading_ns * SLICE_PER_READING;

    if (waits->slices >= MOST_SLICES)
        return INT64_MAX;
    return waits->slice_start_ns + (slice_ns > SHORTEST_SLICE_NS ? slice_ns : SHORTEST_SLICE_NS);
}

void im_waits_mark(struct im_waits *waits, int64_t count) {
    bool beside = waits->beside;
    int64_t waited_ns = take_reading(waits, im_clock_ns());
    char text[LINE_BYTES];

    beside |= waits->beside;
    waits->total_ns += waited_ns;
    if ((waited_ns > 0 || beside) && count > waits->slice_first) {
        snprintf(text, sizeof text, "%lld %lld %lld %d", (long long)waits->slice_first,
                 (long long)(count - waits->slice_first), (long long)waited_ns, beside);
        im_fields_add(&waits->hit, "slice", text);
        waits->slices++;
    }
    waits->slice_first = count;
}

void im_waits_skip(struct im_waits *waits) {
    take_reading(waits, im_clock_ns());
}

void im_waits_finish(struct im_waits *waits, int64_t count, struct im_buf *answer) {
    im_waits_mark(waits, count);
    struct machine before = waits->before, now = read_machine();

    im_fields_add_int(answer, "wait_ns", waits->total_ns);
    if (waits->hit.size)
        im_buf_append(answer, waits->hit.data, waits->hit.size);
    if (before.busy_ns >= 0 && now.busy_ns >= before.busy_ns && now.stolen_ns >= before.stolen_ns) {
        im_fields_add_int(answer, "busy_ns", now.busy_ns - before.busy_ns);
        im_fields_add_int(answer, "stolen_ns", now.stolen_ns - before.stolen_ns);
        im_fields_add_int(answer, "own_ns", now.own_ns - before.own_ns);
    }
    if (now.asleep_ns - before.asleep_ns > TICK_NS)
        im_fields_add_int(answer, "asleep_ns", now.asleep_ns - before.asleep_ns);
}
