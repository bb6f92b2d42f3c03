/* Where a result's time goes. docs/profile.md has its JSON keys. Strings and lists are in the
 * result's arena; what is unknown is NULL, NaN or IM_UNKNOWN. */
#ifndef IM_RESULT_PROFILE_H
#define IM_RESULT_PROFILE_H

#include "options/option.h"
#include "result/mapping.h"

struct im_peak;

/* What keeps a row from being faster, at best. */
enum im_bound {
    IM_BOUND_UNKNOWN,
    IM_BOUND_COMPUTE,
    IM_BOUND_MEMORY,
    IM_BOUND_OVERHEAD,
    IM_BOUND_COUNT
};
extern const char *const im_bound_names[IM_BOUND_COUNT];

/* A stage, a layer, an operator or a block. Times are per inference. */
struct im_profile_row {
    int64_t index; /* of its first stage, from 1 */
    const char *name, *op, *kernel, *precision, *device;
    const char *block; /* that a language model's stage or layer is in */
    bool inserted, conversion;
    double time_ms, share, gmacs_per_s;
    int64_t macs, bytes;
    double limit_ms, efficiency, headroom_ms;
    enum im_bound bound;
    const char *over_limit; /* why its efficiency is over 1, if it is */
    double min_ms, median_ms, p90_ms, max_ms, stddev_ms;

    /* A stage's source layers, or those that were fused into a layer. */
    struct im_strings layers;
    /* Of a stage. */
    const char *layout;
    int64_t parent;
    double calls;
    /* Of a stage in benchmark_app's log. */
    const char *status;
    double cpu_ms;
    /* Of a layer. */
    IM_LIST_OF(int64_t) stages;
    /* Of an operator or a block: its layers. */
    int64_t count;
};

struct im_profile_rows {
    struct im_profile_row *items;
    size_t count;
};

struct im_finding {
    const char *code, *message, *next_step;
    double share;
    struct im_strings layers;
};

struct im_profile {
    /* Of a language model: "prefill", whose inference is the prompt, or "decode", whose is a token.
     */
    const char *phase;
    struct im_profile_rows blocks;
    double total_ms, unattributed_ms, profiler_overhead_ms, profiled_latency_ms;
    double conversion_ms, traced_share;
    double limit_ms, limited_share;
    double bandwidth_share; /* of the memory's, that decoding reaches */
    struct im_peak *limits; /* of the threads that ran; or NULL */
    int64_t profiled_iterations, stalled_iterations;
    struct im_profile_rows stages, layers, operators; /* a log gives only stages */
    struct im_strings folded_layers;
    IM_LIST_OF(struct im_finding) findings;
};

/* With everything unknown. */
struct im_profile *im_profile_new(struct im_arena *arena);
struct im_profile_row im_profile_row_unknown(void);

extern const struct im_mapping im_profile_mapping;
extern const struct im_mapping im_stage_row_mapping, im_layer_row_mapping, im_operator_row_mapping;

#endif
