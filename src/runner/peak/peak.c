#include "runner/peak/peak.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "protocol/clock.h"
#include "protocol/fields.h"
#include "runner/backend/process.h"
#include "runner/backend/support.h"
#include "runner/peak/team.h"
#include "runner/peak/trial.h"

#define LONGEST_NS (60 * IM_NS_PER_S)

enum {
    PAGE_BYTES = 4096,
    HUGE_PAGE_BYTES = 2 << 20,
    SPARE_BYTES = 16 << 20,
    MOST_BYTES = INT32_MAX
};

static bool read_threads(const struct im_buf *request, struct im_team *team, struct im_error *err) {
    size_t caches = 0;
    int64_t value;

    for (struct im_field field = {0}; im_fields_next(request, &field);) {
        bool is_cpu = strcmp(field.key, "cpu") == 0;

        if (!is_cpu && strcmp(field.key, "cache_bytes") != 0)
            continue;
        if (!im_parse_int(field.value, &value) || value > MOST_BYTES ||
            (is_cpu ? value < -1 || team->size == IM_PROCESS_MAX_CPUS
                    : value < PAGE_BYTES || !team->size || caches + 1 == IM_TEAM_MAX_LEVELS))
            return im_fail(err, IM_ERR_TARGET, "PEAK cannot take %s=%s", field.key, field.value);
        if (is_cpu) {
            team->cpus[team->size++] = (int)value;
            caches = 0;
        } else {
            team->read_bytes[team->size - 1][caches++] = (size_t)value;
        }
    }
    team->level_count = caches + 1;
    return team->size > 0 || im_fail(err, IM_ERR_TARGET, "PEAK needs a cpu");
}

/* Only if some room is left, for the threads' stacks. */
static uint8_t *map(size_t bytes) {
    size_t kept_bytes = (bytes / HUGE_PAGE_BYTES + 2) * HUGE_PAGE_BYTES;
    uint8_t *start =
        mmap(NULL, kept_bytes + SPARE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);

    if (start == MAP_FAILED)
        return NULL;
    munmap(start + kept_bytes, SPARE_BYTES);
#ifdef MADV_HUGEPAGE
    /* Huge pages are quicker to fill, and the limit is then the memory's and not the TLB's. */
    madvise(start, kept_bytes, MADV_HUGEPAGE);
    madvise(start, kept_bytes, MADV_DONTFORK);
#endif
    return start + -(uintptr_t)start % HUGE_PAGE_BYTES;
}

/* Takes less where the system refuses so much. */
static bool share_buffer(struct im_peak_state *state, size_t wanted_bytes, struct im_team *team,
                         struct im_error *err) {
    team->fills_buffer = !state->buffer;
    for (size_t bytes = wanted_bytes; !state->buffer && bytes >= PAGE_BYTES; bytes /= 2) {
        state->buffer = map(bytes);
        state->buffer_bytes = bytes;
    }
    team->buffer = state->buffer;
    team->part_bytes = state->buffer_bytes / team->size / PAGE_BYTES * PAGE_BYTES;
    if (!team->buffer || !team->part_bytes)
        return im_fail(err, IM_ERR_RUNTIME, "the target has no memory to spare for a buffer");
    if (team->fills_buffer)
        state->buffer_bytes = team->part_bytes * team->size;
    for (size_t i = 0; i < team->size; i++) {
        for (size_t level = 0; level < team->level_count; level++) {
            size_t *bytes = &team->read_bytes[i][level];

            if (level + 1 == team->level_count || !*bytes || *bytes > team->part_bytes)
                *bytes = team->part_bytes;
        }
    }
    return true;
}

static void add_record(const struct im_kernel *kernel, const char *status, struct im_buf *data) {
    im_fields_add(data, "type", kernel->type);
    im_fields_add(data, "instructions", kernel->instructions);
    im_fields_add(data, "status", status);
}

static struct im_team_job *job_of_type(struct im_team *team, const char *type) {
    for (size_t i = 0; i < team->job_count; i++) {
        if (strcmp(team->jobs[i].kernel->type, type) == 0)
            return &team->jobs[i];
    }
    return NULL;
}

/* Every kernel that multiplies is timed, as the widest is not always the fastest. Of those that
 * read, the widest is. */
static bool add_kernel(struct im_team *team, const struct im_kernel *kernel, struct im_buf *data,
                       struct im_error *err) {
    struct im_team_job *narrower = kernel->read ? job_of_type(team, kernel->type) : NULL;
    enum im_trial outcome;

    if (!im_kernel_try(kernel, team->cpus, team->size, &outcome, err))
        return false;
    if (outcome != IM_TRIAL_PASSED)
        add_record(kernel, outcome == IM_TRIAL_WRONG ? "wrong" : "trapped", data);
    else
        *(narrower ? narrower : &team->jobs[team->job_count++]) =
            (struct im_team_job){.kernel = kernel};
    return true;
}

static bool choose_jobs(struct im_team *team, const struct im_kernel *tuned, unsigned features,
                        struct im_buf *data, struct im_error *err) {
    for (const struct im_kernel *kernel = tuned; kernel->instructions; kernel++) {
        if (!(kernel->needs & ~features) && !add_kernel(team, kernel, data, err))
            return false;
    }
    for (const struct im_kernel *kernel = im_plain_kernels; kernel->instructions; kernel++) {
        if (!job_of_type(team, kernel->type) && !add_kernel(team, kernel, data, err))
            return false;
    }
    const struct im_team_job *reading = job_of_type(team, "read");

    for (size_t i = 1; reading && i < 2 * team->level_count; i++)
        team->jobs[team->job_count++] =
            (struct im_team_job){.kernel = reading->kernel, .level = i / 2, .spread = i % 2};
    return true;
}

static void add_rates(const struct im_team *team, unsigned features, struct im_buf *data) {
    for (const struct im_team_job *job = team->jobs; job < team->jobs + team->job_count; job++) {
        add_record(job->kernel, "ok", data);
        im_fields_add_int(data, "per_s", (int64_t)job->per_s);
        if (job->kernel->read)
            im_fields_add_int(data, "level", (int64_t)job->level);
        if (job->kernel->lower_bound || (job->kernel->multiply && features & IM_FEATURE_UNMEASURED))
            im_fields_add(data, "lower_bound", "1");
    }
}

bool im_peak_answer(struct im_peak_state *state, const struct im_kernel *tuned,
                    const struct im_buf *request, struct im_buf *answer, struct im_buf *data,
                    struct im_error *err) {
    int64_t time_ns = im_fields_get_int(request, "time_ns", 0);
    int64_t memory_bytes = im_fields_get_int(request, "memory_bytes", 0);
    unsigned features = im_features_find();

    if (time_ns <= 0 || time_ns > LONGEST_NS || memory_bytes <= 0 || memory_bytes > MOST_BYTES)
        return im_fail(err, IM_ERR_TARGET, "PEAK's time_ns or memory_bytes is out of range");
    struct im_team team = {.cpus = im_allocate(IM_PROCESS_MAX_CPUS, sizeof *team.cpus),
                           .read_bytes = im_allocate(IM_PROCESS_MAX_CPUS, sizeof *team.read_bytes)};

    state->waits = state->waits ? state->waits : im_waits_new();
    bool ok = read_threads(request, &team, err) && choose_jobs(&team, tuned, features, data, err) &&
              share_buffer(state, (size_t)memory_bytes, &team, err) &&
              im_team_run(&team, time_ns, state->waits, answer, err);

    if (ok) {
        add_rates(&team, features, data);
        im_fields_add_int(answer, "memory_bytes", (int64_t)(team.part_bytes * team.size));
    }
    free(team.cpus);
    free(team.read_bytes);
    return ok;
}
