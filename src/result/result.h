/* What one case gave. A failure is a result too. */
#ifndef IM_RESULT_RESULT_H
#define IM_RESULT_RESULT_H

#include "util/arena.h"
#include "util/json.h"

/* On the target's monotonic clock. */
struct im_sample {
    int64_t start_ns, duration_ns;
};

/* One uninterrupted burst of inferences. */
struct im_round {
    struct im_sample *samples; /* in time order; from g_malloc(); NULL if they were not loaded */
    size_t count;
    int64_t wall_ns; /* first submit to last completion */
    int64_t cpu_ns;  /* or IM_UNKNOWN */
    int64_t missed;  /* paced starts that came late */
    int64_t process; /* rounds with the same number shared a worker */
    /* NULL, or {temperature_c, clocks_mhz: [one per cluster], ...}; see im_target_sense(). */
    json_t *before, *after;
};

void im_round_clear(struct im_round *round);

struct im_latency {
    double min_ms, median_ms, mean_ms, p90_ms, p99_ms, max_ms, stddev_ms;
};

struct im_trimmed {
    double low_ms, high_ms, average_all_ms, average_last_ms;
};

/* Strings are in `arena` and may be NULL; JSON values are owned. What is unknown is NULL, NaN or
 * IM_UNKNOWN, which is how im_result_new() leaves it. */
struct im_result {
    struct im_arena *arena;
    const char *id;      /* a UUID */
    const char *case_id; /* the same for the same model, runtime, target and settings */
    const char *origin;  /* "measured", or "imported" for figures without samples */
    const char *command; /* measures it again */
    double started_unix_s, duration_s;

    const char *error; /* NULL when the status is "ok" */
    enum im_error_kind error_kind;
    json_t *warnings; /* [{code, message}] */
    const char *log;  /* what the runtime printed */

    struct {
        const char *name, *path, *sha256, *format;
        int64_t parameters, macs; /* MACs per inference; unknown unless the count is complete */
    } model;
    struct {
        const char *name, *version, *library;
    } runtime;
    json_t *target;                /* {name, arch, cpu, os, ...} */
    json_t *requested, *effective; /* objects */
    json_t *inputs;                /* [{name, type, shape, source}] */
    json_t *properties;            /* [{name, value, device}] */
    /* NULL, or an object whose keys the JSON form has beside its own: what `profile` adds
     * (total_ms, stages, layers, ...) and `experiment` (run_id, repeat, tags, ...). Any key that
     * im_result_from_json() does not know ends up here. */
    json_t *extra;

    double load_ms, first_inference_ms;
    double cached_load_ms; /* with --cache-dir: a load that found the cache filled */
    int64_t baseline_rss_bytes, loaded_rss_bytes, peak_rss_bytes;
    double energy_mj; /* per inference */
    int64_t batch;    /* items per inference */
    int64_t trim;     /* samples dropped at each end of a round for `trimmed` */
    GArray *rounds;   /* struct im_round */

    /* Derived from the rounds by im_result_summarize(); an importer sets them itself. */
    int64_t iterations;
    struct im_latency latency;
    struct im_trimmed trimmed;
    double throughput_fps;  /* items per second */
    double cpu_utilization; /* 1 is one core kept busy */
};

struct im_result *im_result_new(void);
void im_result_free(struct im_result *result);
IM_DEFINE_AUTOPTR(im_result, im_result_free)

/* Takes the round's samples and readings, and zeroes it. */
void im_result_add_round(struct im_result *result, struct im_round *round);
/* The same code and text are kept once. */
void im_result_warn(struct im_result *result, const char *code, const char *format, ...)
    IM_PRINTF(3, 4);
void im_result_fail(struct im_result *result, const struct im_error *err);
/* Takes `value` into `extra`. */
void im_result_set_extra(struct im_result *result, const char *key, json_t *value);
void im_result_summarize(struct im_result *result);
/* Whether it is from the experiment with this `run_id`. */
bool im_result_is_of_run(const struct im_result *result, const char *run_id);
/* How many are dropped at each end of a round of `count`: at least one sample stays. */
size_t im_result_round_trim(const struct im_result *result, size_t count);
double im_result_inferences_per_s(const struct im_result *result);
/* From the median latency, or from the throughput when several requests are in flight. */
double im_result_gmacs_per_s(const struct im_result *result);
/* Every sample's duration, in time order. Free the array with g_free(). */
double *im_result_samples_ms(const struct im_result *result, size_t *count);

enum im_samples { IM_WITHOUT_SAMPLES, IM_WITH_SAMPLES };

json_t *im_result_to_json(const struct im_result *result, enum im_samples samples);
/* Reads either form. Without samples, each round keeps its count. */
struct im_result *im_result_from_json(const json_t *document, struct im_error *err);

/* What the writers of bench, profile, compare, diff and report are given. Borrows everything. */
struct im_collection {
    const char *title;
    GPtrArray *results; /* struct im_result */
    json_t *comparison; /* NULL, or the JSON document of compare or diff */
};

#endif
