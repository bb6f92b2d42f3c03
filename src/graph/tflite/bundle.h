/* A language model for LiteRT comes in a bundle with its tokenizer: .litertlm, or MediaPipe's
 * .task. The TFLite model lies in it as it is. */
#ifndef IM_GRAPH_TFLITE_BUNDLE_H
#define IM_GRAPH_TFLITE_BUNDLE_H

#include "graph/graph.h"

/* Leaves `model` as it is if the bytes are no such bundle. Fails on one that is damaged. */
bool im_tflite_find_in_bundle(const uint8_t *bytes, size_t size, struct im_file_part *model,
                              struct im_error *err);

#endif
