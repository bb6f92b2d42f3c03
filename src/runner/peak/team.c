#include "runner/peak/team.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "protocol/clock.h"
#include "protocol/fields.h"
#include "runner/backend/process.h"
#include "runner/backend/support.h"
#include "runner/peak/trial.h"

/* A rate is that of one slice, which is short enough to fit between other programs' turns. */
#define SLICE_NS (2 * IM_NS_PER_MS)
/* The least that a kernel runs between two readings of the clock. */
#define CALL_NS (25 * IM_NS_PER_US)

/* Each job has a run of slices in each of several passes, as a machine's speed comes and goes. A
 * cache must first fill, and a phone raises its memory's clock only under lasting traffic. */
enum { NEWEST_KERNEL_SLICES = 4, CACHE_SLICES = 3, MEMORY_SLICES = 10 };
enum { MOST_TURNS = 1 << 24, STACK_BYTES = 1 << 20 };

/* A thread that ran for less of a slice than this is charged for that much. */
static const double least_presence = 0.9;

struct run {
    struct im_team *team;
    size_t *job_of_slice, slice_count;
    int64_t start_ns;
    pthread_mutex_t lock;
    pthread_cond_t all_there;
    size_t expected, there, meetings;
    bool abandoned;
};

struct thread {
    struct run *run;
    size_t index;
    pthread_t id;
    double *per_s;                      /* by slice */
    size_t turns[IM_TEAM_MAX_JOBS];     /* of a call, which grow until it takes CALL_NS */
    size_t reached[IM_TEAM_MAX_LEVELS]; /* the step at which reading goes on */
    struct im_error err;
};

/* A barrier for the threads and their starter; macOS has none. */
static void meet(struct run *run) {
    pthread_mutex_lock(&run->lock);
    size_t meeting = run->meetings;

    if (++run->there == run->expected) {
        run->there = 0;
        run->meetings++;
        pthread_cond_broadcast(&run->all_there);
    }
    while (meeting == run->meetings)
        pthread_cond_wait(&run->all_there, &run->lock);
    pthread_mutex_unlock(&run->lock);
}

static uint8_t *part_of(const struct thread *thread) {
    return thread->run->team->buffer + thread->index * thread->run->team->part_bytes;
}

/* Whole passes over a small buffer, or the next piece of a large one. Returns the bytes. */
static double read_some(struct thread *thread, const struct im_team_job *job, size_t turns,
                        void *sums) {
    size_t bytes = thread->run->team->read_bytes[thread->index][job->level];
    /* An odd number keeps the four streams in different sets of a cache. */
    size_t steps = (bytes / IM_WALK_STEP_BYTES - 1) | 1, *reached = &thread->reached[job->level];
    struct im_walk walk = {
        .start = part_of(thread),
        .gap = IM_WALK_LINE_BYTES * (job->spread ? steps : 1),
        .stride = job->spread ? IM_WALK_LINE_BYTES : IM_WALK_STEP_BYTES,
        .steps = steps,
        .passes = turns / steps,
    };

    if (walk.passes == 0) {
        walk.start += *reached * walk.stride;
        walk.steps = turns < steps - *reached ? turns : steps - *reached;
        walk.passes = 1;
        *reached = (*reached + walk.steps) % steps;
    }
    job->kernel->read(&walk, sums);
    return (double)(walk.steps * walk.passes) * (double)IM_WALK_STEP_BYTES;
}

static double run_slice(struct thread *thread, size_t job_index, int64_t end_ns) {
    const struct im_team_job *job = &thread->run->team->jobs[job_index];
    size_t *turns = &thread->turns[job_index];
    struct im_registers registers;
    double work = 0;

    im_registers_fill(&registers, job->kernel->operands);
    int64_t start_ns = im_clock_ns(), now_ns = start_ns;

    while (now_ns < end_ns) {
        int64_t before_ns = now_ns;
        double asked =
            (double)*turns * (job->kernel->read ? IM_WALK_STEP_BYTES : job->kernel->macs_per_turn);
        double done = asked;

        if (job->kernel->read)
            done = read_some(thread, job, *turns, registers.sums);
        else
            job->kernel->multiply(registers.operands, *turns, registers.sums);
        work += done;
        now_ns = im_clock_ns();
        if ((double)(now_ns - before_ns) * asked < CALL_NS * done && *turns < MOST_TURNS)
            *turns *= 2;
    }
    double span_ns = (double)(now_ns - start_ns), least_ns = least_presence * SLICE_NS;

    return work * IM_NS_PER_S / (span_ns > least_ns ? span_ns : least_ns);
}

static void *work(void *context) {
    struct thread *thread = context;
    struct run *run = thread->run;

    im_pin_to_cpu(run->team->cpus[thread->index], &thread->err);
    /* Pages that were never written are all one page of zeros, which any cache holds. */
    if (run->team->fills_buffer)
        memset(part_of(thread), 1, run->team->part_bytes);
    for (size_t i = 0; i < IM_TEAM_MAX_JOBS; i++)
        thread->turns[i] = 1;
    meet(run); /* ready */
    meet(run); /* the start is set */
    for (size_t i = 0; !run->abandoned && i < run->slice_count; i++)
        thread->per_s[i] =
            run_slice(thread, run->job_of_slice[i], run->start_ns + (int64_t)(i + 1) * SLICE_NS);
    meet(run); /* done */
    meet(run); /* its waiting has been read, which only a living thread tells */
    return NULL;
}

static bool reads_memory(const struct im_team *team, const struct im_team_job *job) {
    return job->kernel->read && job->level + 1 == team->level_count;
}

/* The last kernel of a type is the newest, and nearly always the fastest. */
static size_t slices_of(const struct im_team *team, size_t job) {
    const struct im_kernel *kernel = team->jobs[job].kernel;

    if (kernel->read)
        return reads_memory(team, &team->jobs[job]) ? MEMORY_SLICES : CACHE_SLICES;
    for (size_t later = job + 1; later < team->job_count; later++) {
        if (strcmp(team->jobs[later].kernel->type, kernel->type) == 0)
            return 1;
    }
    return NEWEST_KERNEL_SLICES;
}

static void plan_slices(struct run *run, int64_t time_ns) {
    size_t per_pass = 0;

    for (size_t job = 0; job < run->team->job_count; job++)
        per_pass += slices_of(run->team, job);
    size_t passes = per_pass ? ((size_t)(time_ns / SLICE_NS) + per_pass / 2) / per_pass : 0;

    passes = passes ? passes : 1;
    run->job_of_slice = im_allocate(passes * per_pass, sizeof *run->job_of_slice);
    for (size_t turn = 0; turn < passes * run->team->job_count; turn++) {
        size_t job = turn % run->team->job_count;

        for (size_t i = slices_of(run->team, job); i > 0; i--)
            run->job_of_slice[run->slice_count++] = job;
    }
}

static int highest_first(const void *first, const void *second) {
    double a = *(const double *)first, b = *(const double *)second;

    return (a < b) - (a > b);
}

/* The best slice. For memory it is the upper quartile, since a slice reads only a piece of the
 * buffer, and the best ones found theirs in a cache. */
static void set_rates(const struct run *run, const struct thread *threads) {
    double *rates = im_allocate(run->slice_count, sizeof *rates);

    for (size_t job = 0; job < run->team->job_count; job++) {
        size_t count = 0;

        for (size_t slice = 0; slice < run->slice_count; slice++) {
            if (run->job_of_slice[slice] != job)
                continue;
            rates[count] = 0;
            for (size_t i = 0; i < run->team->size; i++)
                rates[count] += threads[i].per_s[slice];
            count += rates[count] > 0;
        }
        qsort(rates, count, sizeof *rates, highest_first);
        run->team->jobs[job].per_s =
            count ? rates[reads_memory(run->team, &run->team->jobs[job]) ? count / 4 : 0] : 0;
    }
    free(rates);
}

/* Returns how many it could. */
static size_t start_threads(struct run *run, struct thread *threads, struct im_error *err) {
    pthread_attr_t attributes;
    size_t started = 0;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_mutex_lock(&run->lock);
    for (; started < run->team->size; started++) {
        int failure = pthread_create(&threads[started].id, &attributes, work, &threads[started]);

        if (failure) {
            im_error_set(err, IM_ERR_RUNTIME, "cannot start a thread: %s", strerror(failure));
            run->abandoned = true;
            break;
        }
    }
    run->expected = started + 1;
    pthread_mutex_unlock(&run->lock);
    pthread_attr_destroy(&attributes);
    return started;
}

static void lead(struct run *run, const struct thread *threads, struct im_waits *waits,
                 struct im_buf *answer, struct im_error *err) {
    meet(run);
    for (size_t i = 0; i < run->team->size; i++) {
        if (threads[i].err.kind) {
            *err = threads[i].err;
            run->abandoned = true;
        }
    }
    im_waits_prepare(waits);
    im_waits_start(waits);
    int64_t cpu_ns = im_process_cpu_ns();

    run->start_ns = im_clock_ns();
    meet(run);
    meet(run);
    im_fields_add_int(answer, "cpu_ns", im_process_cpu_ns() - cpu_ns);
    im_waits_finish(waits, 0, answer);
    meet(run);
}

bool im_team_run(struct im_team *team, int64_t time_ns, struct im_waits *waits,
                 struct im_buf *answer, struct im_error *err) {
    struct run run = {.team = team};
    struct thread *threads = im_allocate(team->size, sizeof *threads);

    pthread_mutex_init(&run.lock, NULL);
    pthread_cond_init(&run.all_there, NULL);
    plan_slices(&run, time_ns);
    double *rates = im_allocate(team->size * run.slice_count, sizeof *rates);

    for (size_t i = 0; i < team->size; i++)
        threads[i] = (struct thread){.run = &run, .index = i, .per_s = rates + i * run.slice_count};
    size_t started = start_threads(&run, threads, err);

    lead(&run, threads, waits, answer, err);
    for (size_t i = 0; i < started; i++)
        pthread_join(threads[i].id, NULL);
    set_rates(&run, threads);
    pthread_cond_destroy(&run.all_there);
    pthread_mutex_destroy(&run.lock);
    free(rates);
    free(threads);
    free(run.job_of_slice);
    return !run.abandoned;
}
