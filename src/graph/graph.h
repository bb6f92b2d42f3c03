/* A model's layers in one format-neutral form. Weights are only type, shape and size. */
#ifndef IM_GRAPH_GRAPH_H
#define IM_GRAPH_GRAPH_H

#include "graph/classes.h"
#include "graph/decoder.h"
#include "protocol/dtype.h"
#include "protocol/shape.h"
#include "util/arena.h"

struct im_graph;
struct im_layer;
struct im_sequence;
struct im_value;

enum {
    IM_MAX_LAYERS = 1000000, /* in a model, with its subgraphs */
    IM_MAX_EDGES = 8000000,  /* inputs and outputs of all those layers */
    IM_MAX_NESTING = 64,     /* subgraphs within subgraphs */
    IM_MAX_VALUES = 128,     /* elements of a tensor whose values are kept */
};

enum im_container_kind { IM_CONTAINER_SEQUENCE, IM_CONTAINER_MAP, IM_CONTAINER_OPTIONAL };

/* What the file says of an ONNX value that is not a plain tensor. */
struct im_container {
    enum im_container_kind kind;
    enum im_dtype key_type; /* of a map */
    /* The type, shape and dim_names of each element. It may be a container in turn. */
    const struct im_tensor *element;
};

/* A quantized type of ggml's, which packs so many elements and their scales into a block. */
struct im_block_type {
    const char *name;
    int64_t elements, bytes;
};

struct im_tensor {
    const char *name;
    const char **aliases; /* further names, as IR ports have; NULL, or ends with NULL */
    enum im_dtype type;
    const struct im_block_type *block_type; /* NULL, or what stands in for an unknown `type` */
    struct im_shape shape;
    const char **dim_names; /* NULL, or one per dimension, each may be NULL */
    /* NULL for a plain tensor. A container has an unknown type and shape of its own. */
    const struct im_container *container;
    bool constant; /* a weight, or computed from weights alone */
    /* The elements of a small tensor, where the file or shape inference gives them all; else NULL.
     * Integers and booleans are in `integers`, floating-point values in `reals`. */
    const int64_t *integers;
    const double *reals;
    double scale; /* per-tensor quantization; 0 if none */
    int64_t zero_point;
    struct im_layer *producer;   /* NULL for model inputs and stored weights without a layer */
    struct im_layer **consumers; /* those in subgraphs too */
    size_t consumer_count;
    struct im_graph *graph; /* the one that defines it */
    /* A weight as the model holds it: read from the file, or filled by ConstantOfShape. */
    bool stored;
    uint64_t storage_key; /* stored tensors with the same key, unless 0, are one weight */
    /* The rest serves im_graph_infer(). */
    const struct im_value *partial_values; /* if only some elements are known */
    const struct im_sequence *sequence;    /* what is known of a sequence's elements */
    const struct im_shape *stated_shape;   /* as in the file; NULL if its rank is not there */
    enum im_dtype stated_type;
    int64_t packed_count; /* unless 0, how many weights are packed into this tensor's elements */
    bool carries_data, counted;
};

enum im_attribute_kind {
    IM_ATTRIBUTE_INTEGER,
    IM_ATTRIBUTE_REAL,
    IM_ATTRIBUTE_TEXT,
    IM_ATTRIBUTE_BOOL, /* in `integers` */
    IM_ATTRIBUTE_TENSOR,
    IM_ATTRIBUTE_GRAPH,
};

struct im_attribute {
    const char *name;
    enum im_attribute_kind kind;
    bool is_list;
    size_t count;
    union {
        const int64_t *integers;
        const double *reals;
        const char *const *texts;
        struct im_tensor *tensor;
        struct im_graph *graph;
    };
};

enum im_operation_kind {
    IM_OPERATION_OTHER,
    IM_OPERATION_INPUT,    /* IR's Parameter */
    IM_OPERATION_OUTPUT,   /* IR's Result */
    IM_OPERATION_CONSTANT, /* holds or makes a weight */
    IM_OPERATION_IDENTITY, /* does nothing at inference time, like Dropout */
    IM_OPERATION_RESHAPE,  /* also Flatten, Squeeze and Unsqueeze */
    IM_OPERATION_CONVOLUTION,
    IM_OPERATION_DECONVOLUTION,
    IM_OPERATION_FULLY_CONNECTED, /* a matrix product with constant weights */
    IM_OPERATION_POOLING,
    IM_OPERATION_ACTIVATION,
    IM_OPERATION_LRN,
    IM_OPERATION_SOFTMAX,
};

enum { IM_MAX_SPATIAL_RANK = 3 };

/* What a layer does, in words that every format shares. Spatial axes run outermost first (height,
 * then width); automatic padding is resolved. Unknown numbers are IM_UNKNOWN. */
struct im_operation {
    enum im_operation_kind kind;
    /* Upper case. An activation: "RELU"; a pool: "MAX", "AVG", "L2"; LRN: "CROSS_MAP", ... */
    const char *variant;
    const char *fused_activation; /* TFLite's, such as "RELU6"; else NULL */
    int spatial_rank;
    int64_t kernel[IM_MAX_SPATIAL_RANK], strides[IM_MAX_SPATIAL_RANK];
    int64_t dilations[IM_MAX_SPATIAL_RANK];
    int64_t pads_begin[IM_MAX_SPATIAL_RANK], pads_end[IM_MAX_SPATIAL_RANK];
    bool ceil_mode;
    int64_t groups;
    int64_t output_channels;   /* over all groups; of a fully connected layer, its outputs */
    double alpha, beta, kappa; /* LRN, whose window is kernel[0]; softmax has only beta */
    bool is_scaled;            /* LRN: alpha is divided by the window size */
};

struct im_layer {
    const char *name; /* never empty: a layer without one gets a made-up, unique name */
    const char *op;   /* the format's own; "domain::Name" outside ONNX's default domain */
    size_t index;     /* in its graph's `layers` */
    struct im_tensor **inputs, **outputs; /* an optional one that is left out is NULL */
    size_t input_count, output_count;
    struct im_attribute *attributes;
    size_t attribute_count;
    const void *reader_data;
    /* The rest is set by im_graph_infer(). */
    enum im_op_class op_class;
    enum im_arithmetic arithmetic;
    /* Bit i is set if input i is a setting, such as a shape, axes or a quantization scale, rather
     * than data or weights. Bit 31 stands for all later inputs too. */
    uint32_t setting_inputs;
    const struct im_operation *operation; /* NULL means IM_OPERATION_OTHER */
    int64_t parameters, macs;             /* with its subgraphs; or IM_UNKNOWN */
    int64_t bytes;                        /* read and written in one inference; or IM_UNKNOWN */
};

struct im_file_part {
    size_t offset, size;
};

struct im_graph {
    struct im_arena *arena; /* the top graph's; subgraphs share it */
    const char *format;     /* its reader's, such as "onnx", "ir" or "tflite" */
    const char *name;
    struct im_layer **layers; /* in execution order */
    size_t layer_count;
    struct im_tensor **inputs, **outputs; /* weights are never among the inputs */
    size_t input_count, output_count;
    struct im_tensor **tensors; /* all that this graph defines, weights too */
    size_t tensor_count;
    struct im_tensor **captures; /* what a subgraph uses of the graphs around it */
    size_t capture_count;
    void *reader_data;
    /* The rest is the top graph's only. */
    const char *source; /* the file's name, for messages */
    const char *file;   /* the file that was opened, in the folder if a folder was named; or NULL */
    struct im_file_part bundled; /* where the file holds the model, if it is a bundle; else 0 */
    /* True for a format whose layers we cannot read. The graph then has no layers, inputs or
     * outputs, and its counts are IM_UNKNOWN. */
    bool opaque;
    /* True for GGUF, which has no edges: each layer is one weight, with its counts for a token. */
    bool weights_only;
    const char **signatures; /* the names of a TFLite model's entry points */
    size_t signature_count;
    const char *signature; /* the one that this graph is; NULL if it has none */
    /* Files that the model needs beside its own, relative to its folder. */
    const char **external_files;
    size_t external_file_count;
    const struct im_decoder *decoder; /* NULL unless it generates tokens */
    int64_t parameters, macs;         /* sums of what is known */
    bool parameters_complete, macs_complete;
};

/* Recognises the format by content and reads the layers with the shapes that the file states. An
 * external file that is absent is no error here. Keeps no pointer into the file. */
struct im_graph *im_graph_open(const char *path, struct im_error *err);

struct im_graph_request {
    const char *signature; /* NULL for the model's main graph */
    bool accept_opaque;    /* else a format whose layers we cannot read is an error */
};

struct im_graph *im_graph_open_with(const char *path, const struct im_graph_request *request,
                                    struct im_error *err);
/* Like im_graph_open(), for a file's bytes. `name` is for messages. */
struct im_graph *im_graph_parse(const uint8_t *bytes, size_t size, const char *name,
                                struct im_error *err);
/* Works out shapes, operations, parameters and MACs from the inputs' present shapes, which the
 * caller may have changed. It may be called again after another change. Fails only on a shape
 * that contradicts the model, and then names the layer. */
bool im_graph_infer(struct im_graph *graph, struct im_error *err);
void im_graph_free(struct im_graph *graph);
IM_DEFINE_AUTOPTR(im_graph, im_graph_free)

/* "float32" or "q4_0"; NULL if it is unknown. */
const char *im_tensor_type_name(const struct im_tensor *tensor);
/* An operator's name without its domain. */
const char *im_op_bare(const char *op);
const struct im_attribute *im_layer_attribute(const struct im_layer *layer, const char *name);
/* These give `fallback` if the attribute is absent, empty or of another kind. */
int64_t im_layer_integer(const struct im_layer *layer, const char *name, int64_t fallback);
double im_layer_real(const struct im_layer *layer, const char *name, double fallback);
const char *im_layer_text(const struct im_layer *layer, const char *name, const char *fallback);
/* NULL if left out or past the end. */
struct im_tensor *im_layer_input(const struct im_layer *layer, size_t index);
struct im_tensor *im_layer_output(const struct im_layer *layer, size_t index);

#endif
