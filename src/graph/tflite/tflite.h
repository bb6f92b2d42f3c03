/* What the files of the TFLite reader share. */
#ifndef IM_GRAPH_TFLITE_TFLITE_H
#define IM_GRAPH_TFLITE_TFLITE_H

#include "graph/expose.h"
#include "graph/pass/table.h"

extern const struct im_dialect im_tflite_dialect;

bool im_tflite_infer(struct im_graph *graph, struct im_error *err);
bool im_tflite_expose(const struct im_graph *graph, const uint8_t *bytes, size_t size,
                      const struct im_exposure *exposure, struct im_buf *out, struct im_error *err);

#endif
