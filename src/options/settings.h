/* The options that the measuring commands and experiments share. */
#ifndef IM_OPTIONS_SETTINGS_H
#define IM_OPTIONS_SETTINGS_H

#include "options/option.h"

extern const struct im_option im_options[];

struct im_given {
    const struct im_option *option;
    const char *text;   /* in its standard spelling */
    const char *origin; /* the flag as typed, or "file:line" */
};

/* Read the fields freely; change them only through im_settings_set(). A field that nobody set is
 * NULL, empty, false, IM_UNKNOWN or NaN. */
struct im_settings {
    const char *runtime, *device, *streams, *api, *hint, *precision, *cache_dir, *pin;
    const char *input_type, *output_type;
    int64_t threads, requests;
    const char *cache_type, *flash_attention;
    int64_t prompt_batch, ubatch, gpu_layers;
    struct im_strings set, config, env;

    const char *signature;
    struct im_strings shape, dim, layout;
    int64_t batch;

    const char *workload, *tokens;
    int64_t prompt_tokens, new_tokens, depth;

    struct im_strings input, fill;
    const char *mean_values, *scale_values, *channel_order, *resize, *preprocess;
    double crop;
    int64_t seed, sample_rate_hz;

    const char *method;
    int64_t iterations, rounds, warmup, trim, percentile;
    double time_s, rate_hz, timeout_s;
    bool reload, keep_disturbed, no_warmup, inference_only, pcseq;

    const char *on, *push_dir, *cpus, *ssh_key;
    double cooldown_s, cool_to_c;
    bool stabilize, trace_link;
    /* Set directly: it is no option, so it reaches no result, log or command line. Borrowed. */
    const char *ssh_password;
    /* Likewise: an open batch is 1, so that the rows of an array are samples. */
    bool by_sample;

    struct im_arena *arena;
    GArray *given; /* struct im_given, in order; a later value of a single option replaces it */
};

struct im_settings *im_settings_new(void);
struct im_settings *im_settings_copy(const struct im_settings *settings);
void im_settings_free(struct im_settings *settings);
IM_DEFINE_AUTOPTR(im_settings, im_settings_free)

/* `name` is as for im_option_find(). The error begins with `origin`. */
bool im_settings_set(struct im_settings *settings, const char *name, const char *text,
                     const char *origin, struct im_error *err);
bool im_settings_has(const struct im_settings *settings, const char *name);
/* Refuses values that contradict each other. */
bool im_settings_check(const struct im_settings *settings, struct im_error *err);

/* A result's `settings.requested`: what was set, under names with '_'. */
json_t *im_settings_json(const struct im_settings *settings);
/* The flags that give these settings again, quoted for a shell, each after a space. */
void im_settings_print(const struct im_settings *settings, GString *out);

#endif
