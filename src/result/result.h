/* What one case gave. A failure is a result too. */
#ifndef IM_RESULT_RESULT_H
#define IM_RESULT_RESULT_H

#include "result/metrics.h"
#include "result/profile.h"

/* On the target's monotonic clock. */
struct im_sample {
    int64_t start_ns, duration_ns;
};

/* What the kernel said of a round: see RUN in protocol/worker_protocol.h. */
struct im_waiting {
    bool known, cores_known; /* wait_ns; and busy_ns, own_ns and stolen_ns */
    int64_t wait_ns, busy_ns, own_ns, stolen_ns, asleep_ns;
};

/* What other work did during a sample. */
struct im_other_work {
    float wait_share; /* of the sample's time */
    bool beside;      /* it ran on another core */
};

/* Inferences that were timed in a row. */
struct im_round {
    struct im_sample *samples; /* in time order; from g_malloc(); NULL if they were not loaded */
    size_t count;
    int64_t wall_ns; /* first submit to last completion */
    int64_t cpu_ns;  /* or IM_UNKNOWN */
    int64_t missed;  /* paced starts that came late */
    int64_t process; /* rounds with the same number shared a worker */
    int64_t load_ns; /* of that worker; not above 0 if it is unknown */
    struct im_waiting waiting;
    struct im_other_work *other_work; /* NULL, or for each sample. From g_malloc(); not saved */
    /* NULL, or for each sample its index in the result's `shapes`. From g_malloc(); not saved. */
    uint16_t *shapes;
    /* NULL, or for each sample the times of its `tokens_each` tokens. From g_malloc(). */
    int64_t *token_ns;
    size_t tokens_each;
    /* NULL, or {temperature_c, clocks_mhz: [one per cluster], ...}; see im_target_sense(). */
    json_t *before, *after;
};

void im_round_clear(struct im_round *round);
/* An empty array that clears its rounds. */
GArray *im_rounds_new(void);
/* Appends the samples of `more`, and adds its times. */
void im_round_extend(struct im_round *round, const struct im_round *more);

struct im_warning {
    const char *code, *message;
};

struct im_warnings {
    struct im_warning *items;
    size_t count;
};

/* The same code and text are kept once. */
void im_warnings_add(struct im_warnings *warnings, struct im_arena *arena, const char *code,
                     const char *format, ...) IM_PRINTF(4, 5);
extern const struct im_mapping im_warning_mapping;

/* An input or output, as the runtime had it. */
struct im_tensor_info {
    const char *name, *type;
    struct im_shape shape;
    const char *source; /* where an input's values came from */
};

struct im_tensor_infos {
    struct im_tensor_info *items;
    size_t count;
};

/* The inferences of one combination of input shapes. */
struct im_shape_figures {
    struct im_tensor_infos inputs, outputs;
    int64_t sets; /* the input sets that have these shapes, which is their weight in the whole */
    int64_t batch;
    struct im_figures figures;
};

/* The figures of one fresh process: those of the metrics that are `per_process`. */
struct im_process_figures {
    int64_t repeat; /* above 0 only in a record that stands for several runs */
    struct im_figures figures;
};

struct im_processes {
    struct im_process_figures *items;
    size_t count;
    bool inferred; /* from a summary, for an interval's sake; they were not measured as such */
};

/* Strings and lists are in `arena`; JSON values, which hold open sets of names, are owned. What is
 * unknown is NULL, NaN or IM_UNKNOWN, which is how im_result_new() leaves it. */
struct im_result {
    struct im_arena *arena;
    const char *id;      /* a UUID */
    const char *case_id; /* see result/identity.h */
    const char *origin;  /* "measured", or "imported" for figures without samples */
    const char *command; /* measures it again */
    double started_unix_s, duration_s;

    const char *error; /* NULL when the status is "ok" */
    enum im_error_kind error_kind;
    bool cut_short; /* it failed or was interrupted, and has what was measured until then */
    /* Other work moved its mean, tail and throughput; and it set even its headline figure. */
    bool contended, disturbed;
    struct im_warnings warnings;
    struct im_strings notes;
    const char *log; /* what the runtime printed */

    struct {
        const char *name, *path, *format;
        const char *sha256;    /* covers weights in other files too */
        const char *signature; /* the one that ran */
        struct im_strings signatures;
    } model;
    struct {
        const char *name, *version, *library, *sha256;
    } runtime;
    json_t *target;                /* {name, arch, cpu, os, ...} */
    json_t *requested, *effective; /* objects */
    struct im_pairs content;       /* for each option that names files, a hash of them */
    /* NULL, or the only settings that the file which it came from can state; ends with NULL. */
    const char *const *statable;
    json_t *properties; /* [{name, value, device}] */
    struct im_tensor_infos inputs, outputs;
    const char *preprocessing;      /* of images and sounds, in words */
    const char *output_fingerprint; /* see judge/fingerprint.h */

    /* Of a language model, each of whose samples is a request: see result/generation.h. */
    struct {
        int64_t prompt_tokens, new_tokens, depth, vocabulary;
        IM_LIST_OF(int64_t) tokens; /* that a request generated */
    } generation;

    int64_t sample_rate_hz; /* of the sound that it takes or gives */
    int64_t batch;          /* items per inference; unknown if that varies by shape */
    int64_t trim;           /* samples dropped at each end of a round for the trimmed figures */
    GArray *rounds;         /* struct im_round */

    /* im_result_summarize() sets those that follow from the rounds; an importer sets them itself.
     */
    struct im_figures figures;
    struct im_processes processes;              /* empty if there was only one */
    IM_LIST_OF(struct im_shape_figures) shapes; /* empty unless the inputs' shapes vary */
    struct im_strings rough_percentiles;
    struct im_profile *profile;
    /* Of a record that stands for several runs. */
    int64_t repeats, failed_repeats;

    /* Its place in an experiment. */
    struct {
        const char *id, *attempt, *shard, *device_serial, *model_precision;
        double attempt_started_unix_s;
        int64_t repeat;
        /* Set by the store, and not saved: the result is history, as its run was measured again, or
         * its model, inputs, runtime or machine have changed, or it is no longer planned. */
        bool superseded;
        const char *left_out; /* NULL, or the cases that filters kept out of its file; not saved */
        json_t *project, *axes, *tags, *model_tags, *device_info;
    } run;
    /* Where an imported result was found. */
    struct {
        const char *tool, *file;
        const char *model; /* the name that it had there, if it was given another */
        int64_t line;
    } source;
    /* NULL, or further keys of its JSON form, which are carried along and never looked into. */
    json_t *extra;
};

struct im_result *im_result_new(void);
void im_result_free(struct im_result *result);
IM_DEFINE_AUTOPTR(im_result, im_result_free)
/* An empty array that frees its results. */
GPtrArray *im_results_new(void);

/* Takes the round's samples and readings, and zeroes it. */
void im_result_add_round(struct im_result *result, struct im_round *round);
#define im_result_warn(result, ...)                                                                \
    im_warnings_add(&(result)->warnings, (result)->arena, __VA_ARGS__)
/* Copies the sentence, unless it is there already. */
void im_result_note(struct im_result *result, const char *sentence);
void im_result_fail(struct im_result *result, const struct im_error *err);
/* Takes `value` into `extra`. */
void im_result_set_extra(struct im_result *result, const char *key, json_t *value);

/* Whether it had several inferences in flight, so that its latency includes queueing. */
bool im_result_is_concurrent(const struct im_result *result);
/* Whether it was measured under load on purpose. */
bool im_result_keeps_disturbed(const struct im_result *result);

/* summary.c */

void im_result_summarize(struct im_result *result);
/* Sets the rates that follow from the other figures. */
void im_result_derive_rates(struct im_result *result);
/* From the samples, if they are loaded and of several processes. */
struct im_processes im_result_processes(const struct im_result *result, struct im_arena *arena);
/* How many are dropped at each end of a round of `count`: at least one sample stays. */
size_t im_result_round_trim(const struct im_result *result, size_t count);
/* Every sample's duration, in time order. Free the array with g_free(). */
double *im_result_samples_ms(const struct im_result *result, size_t *count);

/* shapes.c: for a result whose shapes vary. Its traffic holds each shape as often as its `sets`. */

/* An array of the rounds with only the samples of one shape. */
GArray *im_rounds_of_shape(const struct im_round *rounds, size_t count, size_t shape);
/* An array of the rounds with each sample scaled as if all shapes had the result's median, so that
 * the mix of shapes does not pass for noise. */
GArray *im_result_level_rounds(const struct im_result *result);
/* The mean over the traffic of a figure of its shapes. */
double im_result_traffic_mean(const struct im_result *result, const struct im_metric *metric);

/* result_json.c */

enum im_samples { IM_WITHOUT_SAMPLES, IM_WITH_SAMPLES };

json_t *im_result_to_json(const struct im_result *result, enum im_samples samples);
/* Reads either form. Without samples, each round keeps its count. */
struct im_result *im_result_from_json(const json_t *document, struct im_error *err);

/* What the writers of bench, profile, compare, diff and report are given. Borrows everything. */
struct im_collection {
    const char *title;
    GPtrArray *results;               /* struct im_result */
    struct im_comparison *comparison; /* or NULL */
};

#endif
