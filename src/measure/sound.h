/* How much sound an inference takes in or gives out, for the real-time factor. */
#ifndef IM_MEASURE_SOUND_H
#define IM_MEASURE_SOUND_H

#include "measure/outputs.h"

/* From --sample-rate, an ONNX model's metadata or the MODEL.json beside it; else IM_UNKNOWN. */
int64_t im_sound_rate(const struct im_case *subject);
/* Of the longest waveform among a set's inputs and outputs, at the case's rate; else NaN. */
double im_sound_seconds(const struct im_case *subject, size_t set,
                        const struct im_outputs *outputs);

#endif
