/* What the files that walk a ModelProto share. */
#ifndef IM_GRAPH_ONNX_PARSER_H
#define IM_GRAPH_ONNX_PARSER_H

#include "graph/onnx/onnx.h"

enum {
    NODE_INPUT = 1,
    NODE_OUTPUT = 2,
    NODE_NAME = 3,
    NODE_OP = 4,
    NODE_ATTRIBUTE = 5,
    NODE_DOMAIN = 7,
    NODE_OVERLOAD = 8,
    NODE_FIELD_END,
};
enum { ATTRIBUTE_NAME = 1 };

struct im_onnx_parser {
    struct im_arena *arena;
    struct im_arena *scratch; /* for text that the builder copies */
    struct im_pb_bytes file;
    const char *folder;              /* of the mapped file; NULL if there are only bytes */
    size_t touched_from, touched_to; /* the part of the file that may be in memory */
    GHashTable *functions;           /* by operator and overload */
    GArray *integers, *reals;
    size_t expanded_bytes;
};

/* One call of one of the model's own functions. */
struct im_onnx_call {
    struct im_pb_bytes node, function;
    const struct im_onnx_call *caller;
    GHashTable *absent_inputs; /* tensors of the body that this call leaves out */
};

/* The graph or function body that is being read. */
struct im_onnx_scope {
    struct im_onnx_parser *parser;
    struct im_builder *builder;
    const struct im_onnx_node *plain_node;
    const struct im_onnx_call *call; /* NULL outside functions */
};

/* Valid while parsing. */
const char *im_onnx_text(const struct im_onnx_scope *scope, struct im_pb_bytes bytes);
const char *im_onnx_operator_name(const struct im_onnx_scope *scope, struct im_pb_bytes domain,
                                  struct im_pb_bytes name);
/* The default domain's version among the operator sets in the fields of that number. */
const struct im_onnx_node *im_onnx_read_opset(struct im_arena *arena, struct im_pb_bytes message,
                                              uint32_t number, int64_t fallback);
bool im_onnx_read_graph(const struct im_onnx_scope *scope, struct im_pb_bytes message,
                        struct im_error *err);
void im_onnx_define_outputs(const struct im_onnx_scope *scope, struct im_pb_bytes node);
bool im_onnx_read_node(const struct im_onnx_scope *scope, struct im_pb_bytes message,
                       struct im_error *err);
bool im_onnx_read_attribute(const struct im_onnx_scope *scope, struct im_layer *layer,
                            struct im_pb_bytes message, struct im_error *err);

const char *im_onnx_tensor_name(struct im_arena *arena, struct im_pb_bytes message, bool sparse);
/* A TensorProto: sets the type, the shape and, if it is small, the values. */
bool im_onnx_read_tensor(const struct im_onnx_scope *scope, struct im_pb_bytes message,
                         struct im_tensor *tensor, struct im_error *err);
bool im_onnx_read_sparse_tensor(const struct im_onnx_scope *scope, struct im_pb_bytes message,
                                struct im_tensor *tensor, struct im_error *err);
/* A TypeProto. Sets the type and shape or, for a sequence, map or optional, the container. */
bool im_onnx_read_type(struct im_arena *arena, struct im_pb_bytes message, struct im_tensor *tensor,
                       struct im_error *err);

void im_onnx_index_function(const struct im_onnx_scope *scope, struct im_pb_bytes message);
/* If the layer's operator is one of the model's functions, adds its body as an attribute. */
bool im_onnx_expand_call(const struct im_onnx_scope *scope, struct im_layer *layer,
                         struct im_pb_bytes node, struct im_error *err);
/* An attribute in a function may stand for one of the call's. Empty if that is not given. */
bool im_onnx_follow_reference(const struct im_onnx_scope *scope, struct im_pb_bytes *attribute,
                              struct im_error *err);

#endif
