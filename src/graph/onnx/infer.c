/* Shapes are those that the file states, and MACs stay unknown. */
#include "graph/onnx/onnx.h"

bool im_onnx_infer(struct im_graph *graph, struct im_error *err) {
    (void)graph, (void)err;
    return true;
}
