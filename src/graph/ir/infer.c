#include "graph/ir/ir.h"
#include "graph/stated.h"

bool im_ir_infer(struct im_graph *graph, struct im_error *err G_GNUC_UNUSED) {
    return im_stated_infer(graph);
}
