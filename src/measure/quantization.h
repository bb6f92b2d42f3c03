/* What the integers of a quantized output stand for, as the model's file says. */
#ifndef IM_MEASURE_QUANTIZATION_H
#define IM_MEASURE_QUANTIZATION_H

#include "measure/outputs.h"

/* The scale is 0 unless the tensor has one for all of its values. */
void im_quantization_find(const struct im_tensor *tensor, double *scale, int64_t *zero_point);
/* The graph's output that the runtime gave as the one at `index`, or NULL. */
const struct im_tensor *im_outputs_source(const struct im_outputs *outputs, size_t index,
                                          const struct im_graph *graph);
/* Sets the scale and the zero point of each output that has them. */
void im_outputs_find_scales(struct im_outputs *outputs, const struct im_graph *graph);

#endif
