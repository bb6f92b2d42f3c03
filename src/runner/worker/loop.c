#include "runner/worker/loop.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include "protocol/clock.h"
#include "protocol/worker_protocol.h"
#include "runner/backend/process.h"
#include "runner/backend/support.h"
#include "runner/worker/waits.h"

enum {
    SAMPLE_BLOCK = 4096,
    THREAD_STACK_BYTES = 8 << 20, /* as the main thread's; musl, Android and macOS give far less */
};

/* A run of inferences: the warm-up, or the timed part. */
struct burst {
    int64_t iterations, time_ns, limit, period_ns;
    int64_t first_number; /* of its first inference, which picks the input set */
    int64_t pass;         /* it ends only after a multiple of this many; 0 for any */
    int64_t dealt;        /* to the slots' threads before they start */
    int64_t origin_ns, count, missed;
    int64_t behind_ns;  /* how late its first paced start is already */
    int64_t untimed_ns; /* spent on our own work between synchronous inferences */
    /* The part of that which is not taken from `time_ns`. Changing the inputs or filling a cache
     * is, as it can take any multiple of an inference, and the run must end when it was asked to.
     */
    int64_t spared_ns;
    int64_t untimed_cpu_ns, fill_ns;
    bool timed, failed;
    struct im_error *err;
};

struct slot {
    struct im_loop *loop;
    size_t index;
    struct im_loop_sample *sample; /* of the runtime's own asynchronous inference */
    bool running, unchecked;
};

/* What an inference is, when they run one at a time. In flight, each is a plain call. */
struct workload {
    const char *name; /* as --workload takes it */
    /* Not timed. */
    bool (*prepare)(struct im_loop *loop, struct burst *burst);
    bool (*time)(struct im_loop *loop, struct im_loop_sample *sample, struct im_error *err);
};

struct im_loop {
    const struct workload *workload;
    const struct im_backend *backend;
    struct im_model *model;
    struct im_feed *feed;
    struct im_generator *generator; /* or NULL */
    struct im_waits *waits;
    int64_t inferences, last_start_ns;
    int64_t behind_ns; /* its schedule, when the latest paced round ended */

    /* Address space for a whole round, of which `touched` samples are resident. */
    struct im_loop_sample *samples;
    int64_t touched, peak_rss_bytes;

    pthread_mutex_t lock;
    pthread_cond_t begun, ended;
    struct slot *slots;
    struct burst *burst;
    uint64_t burst_serial;
    size_t thread_count, busy_threads;
};

int64_t im_loop_peak_rss_bytes(struct im_loop *loop) {
    /* What is ours only grows, and this is called before each round lets it. */
    int64_t peak = im_process_peak_rss_bytes() - loop->touched * IM_SAMPLE_BYTES -
                   im_feed_resident_bytes(loop->feed) -
                   (loop->generator ? im_generator_resident_bytes(loop->generator) : 0);

    if (peak > 0 && peak > loop->peak_rss_bytes)
        loop->peak_rss_bytes = peak;
    return loop->peak_rss_bytes;
}

/* Takes the page faults of the first `count` samples in blocks, never one beside each sample. */
static void reserve(struct im_loop *loop, int64_t count) {
    while (loop->touched < count) {
        memset(loop->samples + loop->touched, 0, SAMPLE_BLOCK * sizeof *loop->samples);
        loop->touched += SAMPLE_BLOCK;
    }
}

static int64_t sleep_until(int64_t due_ns) {
    int64_t now_ns;

    while ((now_ns = im_clock_ns()) < due_ns) {
        struct timespec pause = {.tv_sec = (time_t)((due_ns - now_ns) / IM_NS_PER_S),
                                 .tv_nsec = (long)((due_ns - now_ns) % IM_NS_PER_S)};

        nanosleep(&pause, NULL);
    }
    return now_ns;
}

/* Waits for the turn of inference `index`; true if that is more than a period past. */
static bool await_turn(const struct burst *burst, int64_t index) {
    int64_t due_ns = burst->origin_ns - burst->behind_ns + index * burst->period_ns;

    return burst->period_ns && sleep_until(due_ns) - due_ns > burst->period_ns;
}

static bool wants_more(const struct burst *burst, int64_t now_ns) {
    if (burst->failed || burst->count >= burst->limit)
        return false;
    int64_t used_ns = now_ns - burst->origin_ns - (burst->period_ns ? 0 : burst->spared_ns);

    return burst->count < burst->iterations ||
           (used_ns < burst->time_ns && burst->count * burst->period_ns < burst->time_ns) ||
           (burst->pass > 1 && burst->count % burst->pass != 0);
}

static inline bool time_one(const struct im_loop *loop, size_t slot, struct im_loop_sample *sample,
                            struct im_error *err) {
    enum im_outcome (*infer)(struct im_model *, size_t, struct im_error *) = loop->backend->infer;
    struct im_model *model = loop->model;
    enum im_outcome outcome;

    do {
        int64_t start_ns = im_clock_ns();

        outcome = infer(model, slot, err);
        int64_t end_ns = im_clock_ns();

        *sample = (struct im_loop_sample){start_ns, end_ns - start_ns};
    } while (outcome == IM_INFER_AGAIN);
    return outcome == IM_INFER_DONE;
}

static bool settle(const struct im_loop *loop, size_t slot, struct im_error *err) {
    return !loop->backend->settle || loop->backend->settle(loop->model, slot, err);
}

/* Of our own work since `before_ns`, on this thread alone. Returns how long that took. */
static int64_t leave_out(struct burst *burst, int64_t before_ns) {
    int64_t spent_ns = burst->count ? im_clock_ns() - before_ns : 0;

    burst->untimed_ns += spent_ns;
    burst->untimed_cpu_ns += burst->period_ns ? 0 : spent_ns;
    return spent_ns;
}

static bool select_inputs(struct im_loop *loop, struct burst *burst) {
    if (!im_feed_has_work(loop->feed))
        return true;
    int64_t before_ns = im_clock_ns();
    bool ok = im_feed_select(loop->feed, 0, burst->first_number + burst->count, burst->err);

    leave_out(burst, before_ns);
    return ok;
}

static bool time_call(struct im_loop *loop, struct im_loop_sample *sample, struct im_error *err) {
    return time_one(loop, 0, sample, err) && settle(loop, 0, err);
}

/* This can take far longer than the request, and on all of the runtime's threads. */
static bool fill_cache(struct im_loop *loop, struct burst *burst) {
    int64_t before_ns = im_clock_ns(), cpu_before_ns = im_process_cpu_ns();

    if (burst->timed)
        im_waits_mark(loop->waits, burst->count);
    bool ok = im_generator_prepare(loop->generator, burst->err);

    if (burst->timed)
        im_waits_skip(loop->waits);
    burst->untimed_cpu_ns += im_process_cpu_ns() - cpu_before_ns;
    int64_t spent_ns = im_clock_ns() - before_ns;

    burst->fill_ns += spent_ns;
    burst->untimed_ns += burst->count ? spent_ns : 0;
    return ok;
}

static bool time_request(struct im_loop *loop, struct im_loop_sample *sample,
                         struct im_error *err) {
    return im_generator_time(loop->generator, &sample->start_ns, &sample->duration_ns, err) &&
           settle(loop, 0, err);
}

/* The first is the plain call. */
static const struct workload workloads[] = {
    {.name = "infer", .prepare = select_inputs, .time = time_call},
    {.name = "generate", .prepare = fill_cache, .time = time_request},
};

static const struct workload *find_workload(const char *name, const struct im_model *model,
                                            bool generates, struct im_error *err) {
    const struct workload *found = workloads, *end = workloads + IM_COUNT(workloads);

    while (name && found < end && strcmp(found->name, name) != 0)
        found++;
    if (found == end || (found->time == time_request) != generates)
        im_error_set(err, IM_ERR_USAGE, "this model has no workload '%s'", name);
    else if (found != workloads && model->async)
        im_error_set(err, IM_ERR_USAGE, "--workload %s runs one at a time\nUse --api sync.", name);
    else
        return found;
    return NULL;
}

static void run_in_turn(struct im_loop *loop, struct burst *burst) {
    int64_t slice_end_ns = burst->timed ? im_waits_due_ns(loop->waits) : INT64_MAX;

    for (int64_t now_ns = burst->origin_ns; wants_more(burst, now_ns); burst->count++) {
        struct im_loop_sample *sample = &loop->samples[burst->count];

        reserve(loop, burst->count + 1);
        if (now_ns >= slice_end_ns && burst->count) {
            int64_t before_ns = im_clock_ns();

            im_waits_mark(loop->waits, burst->count);
            slice_end_ns = im_waits_due_ns(loop->waits);
            burst->spared_ns += leave_out(burst, before_ns);
        }
        burst->failed = !loop->workload->prepare(loop, burst);
        burst->missed += await_turn(burst, burst->count);
        burst->failed = burst->failed || !loop->workload->time(loop, sample, burst->err);
        now_ns = sample->start_ns + sample->duration_ns;
        /* The round's wall time begins with its first sample. */
        if (burst->count == 0)
            burst->spared_ns = sample->start_ns - burst->origin_ns - burst->fill_ns;
    }
}

/* With a thread for each slot. Entered and left with the lock held. The first inferences are dealt
 * out beforehand, so that a warm-up reaches each slot. */
static void run_slot(struct im_loop *loop, struct burst *burst, size_t slot) {
    int64_t index = (int64_t)slot;
    struct im_error err = {0};

    if (index >= burst->dealt)
        return;
    for (;;) {
        pthread_mutex_unlock(&loop->lock);
        struct im_loop_sample *sample = &loop->samples[index];
        bool ok = im_feed_select(loop->feed, slot, burst->first_number + index, &err);
        bool missed = await_turn(burst, index);

        ok = ok && time_one(loop, slot, sample, &err) && settle(loop, slot, &err);
        pthread_mutex_lock(&loop->lock);
        burst->missed += missed;
        if (!ok && !burst->failed) {
            burst->failed = true;
            *burst->err = err;
        }
        if (!wants_more(burst, sample->start_ns + sample->duration_ns))
            return;
        index = burst->count++;
        reserve(loop, burst->count);
    }
}

static void *serve_slot(void *argument) {
    struct slot *slot = argument;
    struct im_loop *loop = slot->loop;

    pthread_mutex_lock(&loop->lock);
    for (uint64_t served = 0;; served++) {
        while (loop->burst_serial == served)
            pthread_cond_wait(&loop->begun, &loop->lock);
        run_slot(loop, loop->burst, slot->index);
        if (--loop->busy_threads == 0)
            pthread_cond_signal(&loop->ended);
    }
    return NULL;
}

static void run_on_threads(struct im_loop *loop, struct burst *burst) {
    pthread_mutex_lock(&loop->lock);
    while (burst->count < (int64_t)loop->thread_count && wants_more(burst, burst->origin_ns))
        burst->count++;
    burst->dealt = burst->count;
    reserve(loop, burst->count);
    loop->burst = burst;
    loop->burst_serial++;
    loop->busy_threads = loop->thread_count;
    pthread_cond_broadcast(&loop->begun);
    while (loop->busy_threads)
        pthread_cond_wait(&loop->ended, &loop->lock);
    loop->burst = NULL;
    pthread_mutex_unlock(&loop->lock);
}

static bool start_threads(struct im_loop *loop, struct im_error *err) {
    pthread_attr_t attributes;
    int failure = 0;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    while (!failure && loop->thread_count < loop->model->slot_count) {
        pthread_t thread;

        failure =
            pthread_create(&thread, &attributes, serve_slot, &loop->slots[loop->thread_count]);
        loop->thread_count += !failure;
    }
    pthread_attr_destroy(&attributes);
    return !failure || im_fail(err, IM_ERR_RUNTIME,
                               "cannot start a thread for each request: %s\nLower --requests.",
                               strerror(failure));
}

static void on_done(void *listener, size_t index) {
    int64_t end_ns = im_clock_ns();
    struct im_loop *loop = listener;
    struct slot *slot = &loop->slots[index];

    pthread_mutex_lock(&loop->lock);
    slot->sample->duration_ns = end_ns - slot->sample->start_ns;
    slot->running = false;
    pthread_mutex_unlock(&loop->lock);
    pthread_cond_signal(&loop->ended);
}

/* A lane is a group of slots. This and the next two are for the runtime's own asynchronous calls.
 */
static bool is_idle(const struct im_loop *loop, size_t lane) {
    for (size_t i = 0; i < loop->model->group; i++) {
        if (loop->slots[lane * loop->model->group + i].running)
            return false;
    }
    return true;
}

/* Waits for any of `count` lanes from `first` on, and checks what it last ran. */
static size_t await_lane(struct im_loop *loop, struct burst *burst, size_t first, size_t count) {
    size_t group = loop->model->group, lanes = loop->model->slot_count / group, step = 0;

    pthread_mutex_lock(&loop->lock);
    while (!is_idle(loop, (first + step) % lanes)) {
        if (++step == count) {
            step = 0;
            pthread_cond_wait(&loop->ended, &loop->lock);
        }
    }
    pthread_mutex_unlock(&loop->lock);
    size_t lane = (first + step) % lanes;

    for (size_t i = lane * group; i < (lane + 1) * group; i++) {
        if (loop->slots[i].unchecked && !loop->backend->finish(loop->model, i, burst->err))
            burst->failed = true;
        loop->slots[i].unchecked = false;
    }
    return lane;
}

static void start_lane(struct im_loop *loop, struct burst *burst, size_t lane) {
    size_t group = loop->model->group;
    struct slot *slots = &loop->slots[lane * group];

    reserve(loop, burst->count + (int64_t)group);
    for (size_t i = 0; i < group && !burst->failed; i++)
        burst->failed =
            !im_feed_select(loop->feed, slots[i].index,
                            burst->first_number + burst->count + (int64_t)i, burst->err);
    burst->missed += await_turn(burst, burst->count) ? (int64_t)group : 0;
    for (size_t i = 0; i < group && !burst->failed; i++) {
        struct slot *slot = &slots[i];

        slot->sample = &loop->samples[burst->count++];
        slot->running = slot->unchecked = true;
        slot->sample->start_ns = im_clock_ns();
        if (!loop->backend->start(loop->model, slot->index, burst->err)) {
            slot->running = slot->unchecked = false;
            burst->failed = true;
        }
    }
}

static void run_in_flight(struct im_loop *loop, struct burst *burst) {
    size_t lanes = loop->model->slot_count / loop->model->group;

    for (size_t next = 0;;) {
        size_t lane = await_lane(loop, burst, next, lanes);

        if (!wants_more(burst, burst->count ? im_clock_ns() : burst->origin_ns))
            break;
        start_lane(loop, burst, lane);
        next = lane + 1;
    }
    for (size_t lane = 0; lane < lanes; lane++)
        await_lane(loop, burst, lane, 1);
}

static bool run_burst(struct im_loop *loop, struct burst *burst) {
    if (loop->generator)
        im_generator_start_round(loop->generator);
    burst->origin_ns = im_clock_ns();
    if (loop->thread_count)
        run_on_threads(loop, burst);
    else if (loop->model->async)
        run_in_flight(loop, burst);
    else
        run_in_turn(loop, burst);
    loop->inferences += burst->count;
    if (burst->count)
        loop->last_start_ns = loop->samples[burst->count - 1].start_ns;
    return !burst->failed;
}

struct im_loop *im_loop_new(const struct im_backend *backend, struct im_model *model,
                            struct im_feed *feed, struct im_generator *generator,
                            const char *workload, struct im_error *err) {
    const struct workload *found =
        find_workload(generator ? "generate" : workload, model, generator != NULL, err);

    if (!found)
        return NULL;
    size_t bytes = (size_t)IM_MAX_ROUND_SAMPLES * IM_SAMPLE_BYTES;
    void *samples = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);

    if (samples == MAP_FAILED) {
        im_error_set(err, IM_ERR_RUNTIME, "no memory is left for samples: %s", strerror(errno));
        return NULL;
    }
#ifdef MADV_NOHUGEPAGE
    madvise(samples, bytes, MADV_NOHUGEPAGE); /* so that `touched` is what is resident */
#endif
    struct im_loop *loop = im_allocate(1, sizeof *loop);

    *loop = (struct im_loop){.workload = found,
                             .backend = backend,
                             .model = model,
                             .feed = feed,
                             .generator = generator,
                             .samples = samples};
    loop->peak_rss_bytes = IM_UNKNOWN;
    loop->waits = im_waits_new();
    pthread_mutex_init(&loop->lock, NULL);
    pthread_cond_init(&loop->begun, NULL);
    pthread_cond_init(&loop->ended, NULL);
    loop->slots = im_allocate(model->slot_count, sizeof *loop->slots);
    for (size_t i = 0; i < model->slot_count; i++)
        loop->slots[i] = (struct slot){.loop = loop, .index = i};
    model->on_done = on_done;
    model->listener = loop;
    im_loop_peak_rss_bytes(loop);
    return !model->async || backend->start || start_threads(loop, err) ? loop : NULL;
}

/* Rounds up to a multiple of `unit`, within the room for samples. */
static int64_t round_up(int64_t count, int64_t unit) {
    int64_t most = IM_MAX_ROUND_SAMPLES / unit * unit;

    return count >= most ? most : (count + unit - 1) / unit * unit;
}

static bool warm_up(struct im_loop *loop, int64_t count, struct im_error *err) {
    if (count > 0 && count < (int64_t)loop->model->slot_count)
        count = (int64_t)loop->model->slot_count;
    while (count > 0) {
        int64_t part =
            round_up(count < SAMPLE_BLOCK ? count : SAMPLE_BLOCK, (int64_t)loop->model->group);
        struct burst burst = {
            .iterations = part, .limit = part, .first_number = loop->inferences, .err = err};

        if (!run_burst(loop, &burst))
            return false;
        count -= part;
    }
    return true;
}

static void sum_up(struct im_loop *loop, const struct burst *burst, struct im_loop_round *round) {
    int64_t start_ns = INT64_MAX, end_ns = 0;

    for (const struct im_loop_sample *sample = loop->samples; sample < loop->samples + burst->count;
         sample++) {
        int64_t sample_end_ns = sample->start_ns + sample->duration_ns;

        start_ns = sample->start_ns < start_ns ? sample->start_ns : start_ns;
        end_ns = sample_end_ns > end_ns ? sample_end_ns : end_ns;
    }
    round->first_number = burst->first_number;
    round->samples = loop->samples;
    round->count = burst->count;
    round->missed = burst->missed;
    round->wall_ns = burst->count ? end_ns - start_ns : 0;
    round->fill_ns = burst->fill_ns;
    round->cpu_ns -= burst->untimed_cpu_ns < round->cpu_ns ? burst->untimed_cpu_ns : 0;
    if (!burst->period_ns)
        round->wall_ns -= burst->untimed_ns;
    else if (round->wall_ns < burst->count * burst->period_ns)
        round->wall_ns = burst->count * burst->period_ns;
}

bool im_loop_run(struct im_loop *loop, const struct im_loop_plan *plan, struct im_loop_round *round,
                 struct im_buf *answer, struct im_error *err) {
    struct burst burst = {
        .iterations = plan->iterations,
        .time_ns = plan->time_ns,
        .period_ns = plan->period_ns,
        .behind_ns = plan->continues ? loop->behind_ns : 0,
        .timed = true,
        .err = err,
    };

    im_waits_prepare(loop->waits);
    if (!im_feed_prime(loop->feed, err) || !warm_up(loop, plan->warmup, err))
        return false;
    burst.pass = im_feed_pass(loop->feed);
    burst.limit = round_up(plan->limit ? plan->limit : IM_MAX_ROUND_SAMPLES,
                           burst.pass * (int64_t)loop->model->group);
    im_loop_peak_rss_bytes(loop);
    reserve(loop, plan->iterations < burst.limit ? plan->iterations : burst.limit);
    burst.first_number = loop->inferences;
    /* A paced round's first inference follows a pause, like the others. */
    if (plan->period_ns && loop->inferences && !plan->continues)
        sleep_until(loop->last_start_ns + plan->period_ns);
    int64_t cpu_before_ns = im_process_cpu_ns();

    im_waits_start(loop->waits);
    if (!run_burst(loop, &burst))
        return false;
    int64_t due_ns = burst.origin_ns - burst.behind_ns + burst.count * burst.period_ns;
    /* Its last period is part of it, or the throughput would exceed the rate. */
    int64_t end_ns = sleep_until(due_ns);

    loop->behind_ns = plan->period_ns ? end_ns - due_ns : 0;
    round->cpu_ns = im_process_cpu_ns() - cpu_before_ns;
    im_waits_finish(loop->waits, burst.count, answer);
    sum_up(loop, &burst, round);
    return true;
}

bool im_loop_outputs(struct im_loop *loop, int64_t set, struct im_buf *answer, struct im_buf *data,
                     struct im_error *err) {
    struct im_loop_sample unused;

    if (loop->generator)
        return im_generator_outputs(loop->generator, answer, data, err);
    /* Outputs must not depend on how many inferences came before. */
    if (!im_feed_prime(loop->feed, err) ||
        (loop->model->state == IM_STATE_FIXED && !loop->backend->reset(loop->model, 0, err)))
        return false;
    if (loop->model->group > 1) {
        struct burst burst = {.iterations = 1, .limit = 1, .first_number = set, .err = err};

        return run_burst(loop, &burst) && loop->backend->outputs(loop->model, answer, data, err);
    }
    loop->inferences++;
    return im_feed_select(loop->feed, 0, set, err) && time_one(loop, 0, &unused, err) &&
           loop->backend->outputs(loop->model, answer, data, err) && settle(loop, 0, err);
}

int64_t im_loop_inferences(const struct im_loop *loop) {
    return loop->inferences;
}
