/* The options of a custom operator, which by custom are a FlexBuffers map. */
#ifndef IM_GRAPH_TFLITE_FLEXBUFFER_H
#define IM_GRAPH_TFLITE_FLEXBUFFER_H

#include "graph/builder.h"

/* Adds the map's numbers and flags as attributes, and returns how many. Other bytes add none. */
size_t im_flex_add_attributes(struct im_builder *builder, struct im_layer *layer,
                              const uint8_t *bytes, size_t size);

#endif
