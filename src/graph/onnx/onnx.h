/* What the parts of the ONNX reader share. */
#ifndef IM_GRAPH_ONNX_ONNX_H
#define IM_GRAPH_ONNX_ONNX_H

#include "graph/builder.h"
#include "graph/expose.h"
#include "graph/pass/table.h"
#include "graph/protobuf.h"
#include "protocol/onnx_types.h"

/* A layer's reader_data. */
struct im_onnx_node {
    int64_t opset;       /* of the default domain, where the node stands */
    bool calls_function; /* whose instance is the graph attribute "body" */
};

extern const struct im_dialect im_onnx_dialect;

bool im_onnx_infer(struct im_graph *graph, struct im_error *err);
bool im_onnx_expose(const struct im_graph *graph, const uint8_t *bytes, size_t size,
                    const struct im_exposure *exposure, struct im_buf *out, struct im_error *err);

#endif
