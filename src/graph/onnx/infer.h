/* Shape inference for ONNX. An operator is one row in a table, beside the rule that it names. */
#ifndef IM_GRAPH_ONNX_INFER_H
#define IM_GRAPH_ONNX_INFER_H

#include "graph/onnx/onnx.h"
#include "graph/shapes.h"

/* How many layers a pass visits inside loops, which could otherwise take exponential time. After
 * half of them it follows no loop turn by turn, and after all it visits each body once. */
enum { IM_ONNX_LOOP_VISITS = 600000 };

/* One run of inference over a model. */
struct im_onnx_pass {
    struct im_arena *scratch;
    GHashTable *operators;
    GHashTable *sequences;           /* from tensor to what is known of its elements */
    struct im_tensor unknown, spare; /* stand in for an input and an output that are left out */
    bool inputs_fixed_in_file;
    bool stated_shapes_hold; /* until an input or a layer contradicts one */
    int loop_depth;
    int64_t visits_left;
};

/* A layer as its rule sees it. The rule starts with no MACs, outputs of unknown shape, and a first
 * output of the operator's `type`, or else of the first input's. */
struct im_onnx_step {
    struct im_onnx_pass *pass;
    struct im_graph *graph;
    struct im_layer *layer;
    int64_t opset;
    int detail;                     /* the operator's */
    struct im_operation *operation; /* if the operator has a `kind` */
    const struct im_tensor *in;     /* the first of each; never NULL */
    struct im_tensor *out;
    struct im_error *err;
};

struct im_onnx_operator {
    const char *name;
    /* Fails only on a contradiction. NULL for an operator without MACs whose shapes we lack. */
    bool (*rule)(const struct im_onnx_step *step);
    uint32_t settings; /* the layer's setting_inputs */
    int detail;        /* tells apart the operators that share a rule */
    enum im_dtype type;
    enum im_operation_kind kind;
    const char *variant;
};

#define IM_INPUT(index) (1U << (index))
#define IM_INPUTS_FROM(index) (~0U << (index))

/* Each ends with a row of zeros. */
extern const struct im_onnx_operator im_onnx_attention_operators[], im_onnx_control_operators[],
    im_onnx_elementwise_operators[], im_onnx_index_operators[], im_onnx_layout_operators[],
    im_onnx_loop_operators[], im_onnx_product_operators[], im_onnx_sampling_operators[],
    im_onnx_sequence_operators[], im_onnx_window_operators[];
extern const struct im_onnx_operator im_onnx_function_call;

/* Visits every layer even after a contradiction, and reports the first. Sets the graph's `macs`,
 * to IM_UNKNOWN if any layer's are. */
bool im_onnx_infer_layers(struct im_onnx_pass *pass, struct im_graph *graph, struct im_error *err);

bool im_onnx_has_input(const struct im_onnx_step *step, size_t index);
/* Never NULL. */
const struct im_tensor *im_onnx_input(const struct im_onnx_step *step, size_t index);
struct im_tensor *im_onnx_output(const struct im_onnx_step *step, size_t index);
int64_t im_onnx_input_dim(const struct im_onnx_step *step, size_t index, int64_t axis);
void im_onnx_set_output(const struct im_onnx_step *step, size_t index, enum im_dtype type,
                        struct im_shape shape);
/* An attribute that gives a size; unknown if it is absent or negative. */
int64_t im_onnx_size(const struct im_onnx_step *step, const char *name);
/* Many lists were attributes before a later operator set made them inputs. Empty if neither. */
struct im_list im_onnx_list(const struct im_onnx_step *step, size_t index, const char *name);
/* The index of the "axis" attribute among `rank` axes, as im_shape_axis() gives it. */
bool im_onnx_axis(const struct im_onnx_step *step, int rank, int64_t fallback, int *index);
/* Fails if an input's rank is known and another. */
bool im_onnx_check_rank(const struct im_onnx_step *step, size_t index, int rank);

/* Fails if there is no such attribute. */
struct im_graph *im_onnx_subgraph(const struct im_onnx_step *step, const char *name);
/* One of a subgraph's outputs; never NULL. */
const struct im_tensor *im_onnx_result(const struct im_onnx_step *step, const struct im_graph *body,
                                       size_t index);

/* Makes `to` what `from` is, be it a tensor or a sequence. */
void im_onnx_pass_on(struct im_onnx_pass *pass, struct im_tensor *to, const struct im_tensor *from);
/* The rule of all operators whose output has the shape of their first input. */
bool im_onnx_same_shape(const struct im_onnx_step *step);

#endif
