/* What `compare` or `diff` found. docs/compare.md has the JSON keys. Strings and lists are in its
 * arena; what is unknown is NULL, NaN or IM_UNKNOWN. */
#ifndef IM_JUDGE_COMPARISON_H
#define IM_JUDGE_COMPARISON_H

#include "judge/agreement.h"
#include "judge/verdict.h"

/* The candidate's time over the baseline's, and the ends of its interval. */
struct im_change {
    double ratio, low, high;
    enum im_verdict verdict;
};

struct im_change im_change_of(struct im_interval logarithm, enum im_verdict verdict);

enum im_layer_status {
    IM_LAYER_MATCHED,
    IM_LAYER_KERNEL_CHANGED,
    IM_LAYER_LAYERS_CHANGED,
    IM_LAYER_ADDED,
    IM_LAYER_REMOVED,
    IM_LAYER_FOLDED,
    IM_LAYER_UNFOLDED,
};

extern const char *const im_layer_status_names[IM_LAYER_UNFOLDED + 1];

/* Layers that either side runs together. */
struct im_layer_change {
    struct im_change change;
    const char *name, *op, *baseline_kernel, *candidate_kernel;
    enum im_layer_status status;
    double baseline_ms, candidate_ms, change_ms;
    struct im_strings layers, added, removed;
};

struct im_layer_changes {
    struct im_layer_change *items; /* NULL if they were not profiled */
    size_t count;
};

/* Whether its change in time is more than noise. */
bool im_layer_change_stands_out(const struct im_layer_change *layer);

/* Which time is the typical one. */
enum im_time_basis { IM_BY_LATENCY, IM_BY_THROUGHPUT, IM_BY_MEAN_LATENCY };

extern const char *const im_time_basis_names[IM_BY_MEAN_LATENCY + 1];

/* A side of `compare` or a case of `diff`, held against its baseline. */
struct im_candidate {
    struct im_change change;
    const char *label, *error;
    enum im_gate gate; /* the gravest of its checks */
    enum im_time_basis basis;
    double baseline_ms, candidate_ms;
    struct im_change *mean, *tail;
    struct im_change *prefill, *decode; /* of a language model */
    struct im_agreement *outputs;
    struct im_warnings warnings;

    /* Of `compare`. */
    struct im_result *result;
    int64_t rank, pairs;
    double time_needed_s;
    struct im_layer_changes layers; /* those that stand out, then the rest, each by size */

    /* Of `diff`. */
    const char *model, *target, *runtime;
    struct im_pairs settings;
    int64_t baseline_processes, current_processes;
};

struct im_candidates {
    struct im_candidate *items;
    size_t count;
};

struct im_comparison {
    struct im_arena *arena;
    bool of_saved; /* by `diff` */
    const char *summary;
    struct im_criteria criteria;
    struct im_candidates candidates;
    struct im_checks checks;
    enum im_gate gate; /* the outcome of the checks */
    struct im_warnings warnings;

    /* Of `compare`. */
    GPtrArray *results; /* owns those of the baseline and the candidates, in that order */
    struct im_result *baseline;
    const char *baseline_label;
    int64_t baseline_rank;
    double duration_s;

    /* Of `diff`: the cases that only one side has. */
    struct im_candidates added, missing;
};

/* Copies the criteria. */
struct im_comparison *im_comparison_new(const struct im_criteria *criteria, bool of_saved);
void im_comparison_free(struct im_comparison *comparison);
IM_DEFINE_AUTOPTR(im_comparison, im_comparison_free)

/* Appends one with nothing known but its label. Adding another may move it. */
struct im_candidate *im_comparison_add(struct im_comparison *comparison, struct im_candidates *list,
                                       const char *label);
/* Sets the candidate's changes and verdict, and holds it to every gate. Its `outputs` must be set
 * by then. `advice` says what would decide --fail-if-slower. */
void im_comparison_judge(struct im_comparison *comparison, struct im_candidate *candidate,
                         const struct im_time_changes *changes, const struct im_repeats *repeats,
                         const char *advice);
/* Sets `gate` and `summary`. */
void im_comparison_finish(struct im_comparison *comparison);

size_t im_comparison_count(const struct im_comparison *comparison, enum im_verdict verdict);
/* Whether the baseline or a candidate failed, which is a failure also without a gate. */
bool im_comparison_failed(const struct im_comparison *comparison);
/* Whether its mean or tail has changed in a way that the ratio does not tell. */
bool im_candidate_hides(const struct im_candidate *candidate, const struct im_change *part);

/* comparison_json.c */

json_t *im_comparison_to_json(const struct im_comparison *comparison);
bool im_comparison_recognize(const json_t *document);
struct im_comparison *im_comparison_from_json(const json_t *document, struct im_error *err);

#endif
