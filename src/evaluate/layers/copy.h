/* A case's model with inner tensors exposed, in a worker of its own. */
#ifndef IM_EVALUATE_LAYERS_COPY_H
#define IM_EVALUATE_LAYERS_COPY_H

#include "evaluate/layers/taps.h"
#include "inputs/dataset.h"
#include "measure/outputs.h"
#include "profile/stages.h"

struct im_model_copy;

/* The case must outlive it. */
struct im_model_copy *im_model_copy_new(const struct im_case *original);
/* Ends its worker and removes its files. */
void im_model_copy_free(struct im_model_copy *copy);
IM_DEFINE_AUTOPTR(im_model_copy, im_model_copy_free)

/* These come before the start. A tap may be named again. */
void im_model_copy_expose(struct im_model_copy *copy, const struct im_tap *tap);
/* The layers that read the tap will read what im_model_copy_feed() gives. */
void im_model_copy_cut(struct im_model_copy *copy, const struct im_tap *tap);

/* Writes the file, unless nothing was changed, and loads it. A copy with cuts needs the `result` of
 * one without that has started. */
bool im_model_copy_start(struct im_model_copy *copy, struct im_target *target,
                         struct im_result *result, struct im_error *err);
/* Ends the worker, and returns the graph that the runtime makes of the copy. */
struct im_stages *im_model_copy_stages(struct im_model_copy *copy, struct im_target *target,
                                       struct im_error *err);

/* Gives a cut its real values for the next run, and takes them. */
void im_model_copy_feed(struct im_model_copy *copy, const struct im_tap *tap,
                        const struct im_shape *shape, double *values);
bool im_model_copy_has_cut(const struct im_model_copy *copy, const struct im_tap *tap);
/* `dataset` is that of the plan which the case is fed from. */
bool im_model_copy_run(struct im_model_copy *copy, struct im_dataset *dataset, size_t set,
                       struct im_error *err);
/* What the latest run gave for an exposed tap or an output. False unless it has real values. */
bool im_model_copy_read(const struct im_model_copy *copy, const struct im_tap *tap,
                        struct im_output *output);

#endif
