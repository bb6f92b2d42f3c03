/* An experiment file, read and checked. docs/experiments.md describes its keys. */
#ifndef IM_EXPERIMENT_EXPERIMENT_H
#define IM_EXPERIMENT_EXPERIMENT_H

#include "evaluate/evaluate.h"
#include "experiment/file/yaml.h"
#include "judge/gate.h"
#include "options/space.h"

enum { IM_RUN_LIMIT = 1000000, IM_EXCLUSION_LIMIT = 200, IM_TARGET_LIMIT = 256 };

/* An array in the experiment's arena. Each item's first member is its YAML node. */
struct im_items {
    void *items;
    size_t count;
};

/* Leaves out the cases that match every part of it. */
struct im_exclusion {
    struct im_place place;
    struct im_strings models, targets; /* patterns; empty matches all */
    bool **values; /* by axis: NULL matches all, else by the index of the value */
};

struct im_model_entry {
    const struct im_yaml *node;
    const char *name, *path, *precision, *reference;
    const struct im_yaml *tags_node, *input_shape, *layout, *mean_values, *scale_values;
    const struct im_yaml *options_node;
    json_t *tags;
    struct im_choices options;
};

struct im_device_entry {
    const struct im_yaml *node;
    const char *kind, *name, *class_name;
    struct im_strings serials;
    const char *host, *username, *key_filename, *password, *push_dir;
    int64_t port;
    bool use_root;
    struct im_strings setup_commands, cleanup_commands;
    const struct im_yaml *env_vars, *options_node;
    struct im_choices options;
};

struct im_sink_entry {
    const struct im_yaml *node;
    const char *type, *path, *separator, *template_path;
    int64_t indent;
    bool index;
};

struct im_host_entry {
    const struct im_yaml *node;
    const char *host, *key_filename;
    struct im_strings classes;
    int64_t port, jobs;
};

/* Where OpenVINO comes from. */
struct im_runtime_source {
    const char *mode; /* "build", "install" or "link"; NULL if the file has no such section */
    bool enabled;
    const char *repo, *source_dir, *install_dir, *archive_url, *archive_sha256, *index_url;
    const char *commit, *build_type, *android_ndk, *abi, *cmake, *ninja;
    int64_t api_level;
    const struct im_yaml *options_node;
    struct im_strings options; /* "NAME=VALUE" */
};

struct im_experiment {
    struct im_arena *arena;
    const struct im_yaml *root;
    json_t *owned; /* keeps the JSON values below */
    const char *name, *run_id, *description, *version;
    bool of_ovmobilebench;     /* see dialect/dialect.h */
    struct im_strings secrets; /* values of ${NAME} that nothing may show */

    struct im_runtime_source openvino;
    const struct im_yaml *runtimes;

    struct {
        bool include_symbols, strip_binaries;
        struct im_strings extra_files, exclude_patterns;
        const char *compression, *output_dir, *bundle_name;
    } package;

    struct im_items targets; /* struct im_device_entry */
    struct im_items models;  /* struct im_model_entry: the listed ones */
    struct im_strings model_directories, model_extensions;

    struct {
        const struct im_yaml *input, *preprocess; /* without an input, there is no data set */
        const char *reference;                    /* a model's name, or NULL */
        struct im_scoring scoring;
    } dataset;

    struct {
        bool enabled, warmup, profile;
        int64_t repeats, warmup_runs, numa_node;
        double cooldown_s, timeout_s;
        const struct im_yaml *matrix, *exclude, *options_node, *custom_args;
        const struct im_yaml *pin_threads, *cache_dir;
        struct im_choices options;
        struct im_choices warmup_options; /* those of the discarded run, if `warmup` is set */
        struct im_choices defaults;       /* of the file's dialect */
        struct im_space space;
        struct im_space columns; /* of plans and records: the axes, and some without values */
        struct im_exclusion *exclusions;
        size_t exclusion_count;
    } run;

    struct {
        bool enabled, aggregate, include_raw, save_logs, save_stdout, save_profiling;
        struct im_items sinks; /* struct im_sink_entry */
        const struct im_yaml *tags_node;
        json_t *tags;
        struct im_strings metrics, percentiles;
        double min_throughput_fps, max_latency_ms; /* NaN: no filter */
        const char *baseline_path;
        double regression_threshold; /* percent, either sign */
        struct im_criteria criteria;
        struct im_strings group_by;
        const char *metric;
    } report;

    struct im_items hosts; /* struct im_host_entry */
};

/* NULL if `problems` got an error. Reads nothing but the bytes and the environment. */
struct im_experiment *im_experiment_parse(const void *bytes, size_t size,
                                          struct im_problems *problems);
void im_experiment_free(struct im_experiment *experiment);
IM_DEFINE_AUTOPTR(im_experiment, im_experiment_free)

/* artifacts/<run_id>/<relative>. Free it with g_free(). */
char *im_experiment_path(const struct im_experiment *experiment, const char *relative);
/* `text` as one harmless part of a path. Free it with g_free(). */
char *im_experiment_file_name(const char *text);
/* The same, with a number added if `taken`, a set that frees its keys, has it. Adds it there. */
char *im_experiment_unique_name(const char *text, GHashTable *taken);
/* A path with a leading "~/" filled in. Free it with g_free(). */
char *im_experiment_expand_home(const char *path);
/* `text` with a mark in place of each of the file's secrets. Free it with g_free(). */
char *im_experiment_hide(const struct im_experiment *experiment, const char *text);
/* The `project` of a record. */
json_t *im_experiment_project(const struct im_experiment *experiment);
/* A JSON Schema of the file, for editors. */
json_t *im_experiment_schema(void);

#endif
