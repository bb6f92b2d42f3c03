/* Which axes of a model's inner tensors follow those of its inputs. */
#ifndef IM_EVALUATE_LAYERS_AXES_H
#define IM_EVALUATE_LAYERS_AXES_H

#include "evaluate/layers/taps.h"
#include "inputs/inputs.h"

/* Sets each tap's varying_axes and position_axes. It infers the plan's graph with other shapes, and
 * then again with its own. */
bool im_axes_trace(struct im_taps *taps, const struct im_inputs *inputs, struct im_error *err);

/* `mask` has a flag for each of `batch` x `length` tokens. Returns one for each element of the
 * tensor, or NULL if no axis of it runs over the tokens. Free it with g_free(). */
bool *im_axes_spread_mask(const struct im_tap *tap, const struct im_shape *shape, const bool *mask,
                          size_t batch, size_t length);

#endif
