/* The finalized graph: the steps that a runtime really runs, traced back to the model's layers. */
#ifndef IM_PROFILE_STAGES_H
#define IM_PROFILE_STAGES_H

#include <math.h>

#include "graph/graph.h"
#include "protocol/worker_protocol.h"
#include "result/profile.h"

struct im_stage;

struct im_stage_output {
    const char *name;
    enum im_dtype type;
    struct im_shape shape;
    const struct im_tensor *model_output; /* the source graph's output that this is, or NULL */
};

/* Where a stage's data comes from; weights are left out. One of the two pointers is set. */
struct im_stage_input {
    const struct im_stage *stage;
    size_t output; /* of that stage; may be past its `outputs` when those are unknown */
    const struct im_tensor *model_input;
};

/* A node's inputs and outputs, as the profiler saw them in so many calls. Without names. */
struct im_call_shapes {
    struct im_stage_output *inputs, *outputs;
    size_t input_count, output_count, calls;
};

struct im_calls_seen {
    struct im_call_shapes **items;
    size_t count;
};

/* Means per inference; NaN if unknown. */
struct im_stage_bytes {
    double inputs, weights, outputs;
};

/* See profile/limits.h. */
struct im_stage_limit {
    enum im_bound bound; /* IM_BOUND_UNKNOWN leaves the rest unset */
    double time_ms;      /* the longer of what its MACs and its bytes need */
    double memory_ms;    /* the latter */
    const char *level;   /* the cache, or "memory", that sets that; or NULL */
    const char *excess;  /* NULL, or why the stage took less than its limit */
};

/* What the runtime does not tell is NULL. */
struct im_stage {
    size_t index;          /* in `items` */
    const char *name, *op; /* the runtime's own; never NULL */
    const char *kernel;
    bool untuned; /* the kernel is a reference, where the runtime could have a faster one */
    bool precision_of_weights; /* `precision` tells how they are stored, such as "q4_0" */
    const char *precision;     /* "f32", "bf16", "i8", ... */
    const char *layout;
    const char *device; /* the provider, delegate or plugin that runs it */

    /* The source layers that it computes, in the model's order; none if the runtime inserted it.
     * A layer that was split appears in several stages. They may belong to subgraphs. */
    const struct im_layer **layers;
    size_t layer_count;
    const struct im_layer *main_layer; /* the one that does most of the work, or NULL */
    /* How many stages share the main layer's work, such as the halves of a grouped convolution. 0
     * if this one only prepares or finishes it, as their concatenation does. */
    size_t part_count;
    const char *block;             /* of a language model: see profile/blocks.h */
    bool conversion;               /* inserted, and only changes layout, type or device */
    bool has_body;                 /* other stages run within it */
    const struct im_stage *parent; /* the If or Loop whose body it is in, or NULL */
    /* Its node in the runtime's own graph, with the attributes found there, or NULL. */
    const struct im_layer *node;

    struct im_stage_input *inputs;
    struct im_stage_output *outputs;
    size_t input_count, output_count;

    /* Per inference. The stages of a body are not counted again in their parent. */
    double time_ms;                /* the mean; NaN if not timed */
    double error_ms, paused_share; /* of that mean, as in struct im_steady_time */
    double *samples_ms; /* one per profiled inference; NULL if the runtime gives only means */
    bool self_timed;    /* by a delegate or a device, so that the profiler adds nothing */
    bool sized_by_run;  /* its bytes, and `run_macs`, are from the shapes that the profiler saw */
    double calls;       /* 1, except in a body */
    int64_t macs;       /* its share of its layers'; or IM_UNKNOWN */
    struct im_stage_bytes bytes;
    int64_t run_macs; /* of its node; or IM_UNKNOWN */
    struct im_stage_limit limit;
};

struct im_stages {
    struct im_arena *arena;
    const struct im_graph *source; /* borrowed; for GGUF, which has no graph, `finalized` */
    struct im_graph *own_source;   /* the same, if it is freed with the stages; else NULL */
    enum im_phase phase;           /* of a language model: what an inference is */
    struct im_graph *finalized;    /* the runtime's own graph, or NULL */
    struct im_stage **items;       /* in execution order */
    size_t count;
    /* Layers of the top graph that no stage runs: removed, or computed once at load. Layers that
     * only hold an input, an output or a weight are not listed. */
    const struct im_layer **folded;
    size_t folded_count;
    /* The device that was asked to take layers from the CPU, even if it took none; else NULL. */
    const char *accelerator;
    bool times_only_launch; /* the device works on after a stage's time ends */
    /* One per inference, equal where the same stages ran equally often; NULL if not known. */
    uint64_t *paths;
    size_t inferences;   /* that the times are from */
    int64_t threads;     /* that ran an inference; not above 0 if that is unknown */
    double weight_bytes; /* that an inference reads, each once */
    const char *caveat;  /* NULL, or a sentence on what this runtime could not tell */
};

/* What the user knows it by: its main layer's name, else its own. */
static inline const char *im_stage_label(const struct im_stage *stage) {
    return stage->main_layer ? stage->main_layer->name : stage->name;
}

/* All that it reads and writes in an inference, or IM_UNKNOWN. */
static inline int64_t im_stage_total_bytes(const struct im_stage *stage) {
    double bytes = stage->bytes.inputs + stage->bytes.weights + stage->bytes.outputs;

    return bytes < (double)INT64_MAX ? llround(bytes) : IM_UNKNOWN;
}

/* Adds one call of a stage to an inference's path. Other calls almost never give the same sum. */
static inline void im_path_add(uint64_t *path, size_t stage_number) {
    uint64_t mixed = (stage_number + 1) * UINT64_C(0x9e3779b97f4a7c15);

    *path += mixed * (mixed >> 32);
}

void im_stages_free(struct im_stages *stages);
IM_DEFINE_AUTOPTR(im_stages, im_stages_free)

#endif
