/* What the files of this folder share while they tie stages to the source layers. A runtime's
 * reader adds the stages and passes on the names that survived; the graphs' form gives the rest. */
#ifndef IM_PROFILE_TRACER_H
#define IM_PROFILE_TRACER_H

#include "profile/capture.h"
#include "profile/kinds.h"

/* A stage while it is traced. */
struct im_traced_stage {
    struct im_stage stage; /* first, so that im_traced_of() can lead back here */
    enum im_kind kind;
    GPtrArray *sites;             /* struct im_site */
    const struct im_graph *scope; /* the source graph where its names are looked up first */
    struct im_calls_seen seen;    /* empty unless the profiler tells shapes */
    bool opaque;                  /* runs many layers as one, so that none is the main one */
    bool in_delegate;
    bool takes_depthwise; /* its kernel also runs the depthwise convolution that follows */
    bool lends_state;     /* it hands a cache to the stage that works on it, and copies nothing */
    bool generated;       /* code that the runtime wrote for a run of layers */
};

/* A source layer while it is traced. */
struct im_site {
    const struct im_layer *layer;
    const struct im_graph *graph;
    struct im_site *enclosing; /* the layer whose subgraph holds it, or NULL */
    size_t order;              /* in the tracer's `sites` */
    enum im_kind kind;
    bool settled; /* depends on weights and shapes alone */
    bool live;    /* some output depends on it */
    bool sealed;  /* its output leaves its stage, so nothing later is fused into that */
    bool opened;  /* layers of its subgraphs have stages */
    struct im_traced_stage *last; /* the latest stage that computes a part of it, or NULL */
    struct im_traced_stage *core; /* the stage that does most of its work, or NULL */
};

struct im_tracer {
    struct im_stages *stages;
    struct im_arena *arena;   /* that of `stages` */
    GPtrArray *traced_stages; /* in execution order */
    GPtrArray *sites;         /* in the model's order, each layer's subgraphs after it */
    GHashTable *site_of_layer;
    GHashTable *layer_names, *tensor_names; /* by graph and name, and by name alone */
};

static inline struct im_traced_stage *im_traced_of(const struct im_stage *stage) {
    return (struct im_traced_stage *)stage;
}

/* tracer.c */
struct im_tracer *im_tracer_new(const struct im_graph *source);
void im_tracer_free(struct im_tracer *tracer);
IM_DEFINE_AUTOPTR(im_tracer, im_tracer_free)
/* Copies the texts. */
struct im_traced_stage *im_tracer_add_stage(struct im_tracer *tracer, const char *name,
                                            const char *op);
void im_tracer_add_caveat(struct im_tracer *tracer, const char *sentence);
/* These three give NULL for NULL, and for what is not there. */
struct im_site *im_tracer_site(const struct im_tracer *tracer, const struct im_layer *layer);
struct im_site *im_tracer_find_layer(const struct im_tracer *tracer, const struct im_graph *scope,
                                     const char *name);
const struct im_tensor *im_tracer_find_tensor(const struct im_tracer *tracer,
                                              const struct im_graph *scope, const char *name);
/* The layer that makes `tensor`; NULL for NULL, a model input and a weight. */
struct im_site *im_tracer_producer(const struct im_tracer *tracer, const struct im_tensor *tensor);
void im_traced_claim(struct im_traced_stage *traced, struct im_site *site);
/* The stage's output is the layer's. A stage that only moves data passes the claim upstream. */
void im_tracer_claim_output(const struct im_tracer *tracer, struct im_traced_stage *traced,
                            struct im_site *site);
/* Whether their first outputs have as many elements, or either count is unknown. */
bool im_traced_fits(const struct im_traced_stage *traced, const struct im_site *site);
/* The stage behind its first input, or NULL. */
struct im_traced_stage *im_traced_feeder(const struct im_traced_stage *traced);
/* The stage behind an input, past those that only convert; NULL for a model input. */
struct im_traced_stage *im_traced_upstream(const struct im_traced_stage *traced, size_t input);
/* Sorts an array of pointers to sites into the model's order. */
int im_site_compare(const void *first, const void *second);

/* edges.c */
/* Gives the stages that have a node their inputs and outputs. */
void im_tracer_connect_nodes(struct im_tracer *tracer);
/* Whether a layer of another stage reads it, or it is an output of its graph. */
bool im_tracer_leaves_stage(const struct im_tracer *tracer, const struct im_traced_stage *traced,
                            const struct im_tensor *tensor);
/* Gives the others those of their layers. */
void im_tracer_connect_layers(struct im_tracer *tracer);

/* anchors.c: finds the main layer of each stage that no name led to. */
void im_tracer_find_cores(struct im_tracer *tracer);
/* fusion.c: gives the layers in between to the stages that took them over. */
void im_tracer_find_fused(struct im_tracer *tracer);
/* partitions.c: gives the stages of LiteRT's delegates their layers. */
void im_tracer_align_partitions(struct im_tracer *tracer);
/* shares.c: gives each stage its share of its layers' MACs, once all have their main layers. */
void im_tracer_share_macs(const struct im_tracer *tracer);
/* sizes.c: then gives each its bytes, and the MACs that only the run tells. */
void im_tracer_count_sizes(const struct im_tracer *tracer);

/* One per runtime. Each adds the stages with their times, and traces them. */
bool im_tracer_read_openvino(struct im_tracer *tracer, const struct im_capture *capture,
                             struct im_error *err);
bool im_tracer_read_onnxruntime(struct im_tracer *tracer, const struct im_capture *capture,
                                struct im_error *err);
bool im_tracer_read_litert(struct im_tracer *tracer, const struct im_capture *capture,
                           struct im_error *err);
/* Its source is the graph that im_llamacpp_graph() made of the same capture. */
bool im_tracer_read_llamacpp(struct im_tracer *tracer, const struct im_capture *capture,
                             struct im_error *err);
struct im_graph *im_llamacpp_graph(const struct im_capture *capture, struct im_error *err);

#endif
