#include "graph/stated.h"
#include "graph/tflite/tflite.h"

bool im_tflite_infer(struct im_graph *graph, struct im_error *err G_GNUC_UNUSED) {
    return im_stated_infer(graph);
}
