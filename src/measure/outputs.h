/* What a model gives for one set of inputs. */
#ifndef IM_MEASURE_OUTPUTS_H
#define IM_MEASURE_OUTPUTS_H

#include "measure/worker.h"

struct im_output {
    const char *name;
    enum im_dtype type;
    struct im_shape shape;
    const uint8_t *bytes;
    size_t size;
};

struct im_outputs {
    IM_LIST_OF(struct im_output) tensors;
    size_t shape;   /* of its set, as an index of a result's `shapes` */
    double sound_s; /* that the inference took in or gave out; NaN if unknown */
    struct im_arena *arena;
    struct im_reply reply;
};

/* Runs one untimed inference on that set. An IM_ERR_RUNTIME may only mean that the runtime cannot
 * hand its outputs over. */
struct im_outputs *im_outputs_fetch(struct im_worker *worker, size_t set, struct im_error *err);
void im_outputs_free(struct im_outputs *outputs);
IM_DEFINE_AUTOPTR(im_outputs, im_outputs_free)

/* Its values, or IM_UNKNOWN if they are not numbers that can be read. */
int64_t im_output_count(const struct im_output *output);
double im_output_value(const struct im_output *output, size_t index);

/* Gives the result its outputs' names and shapes, their fingerprint, the count of NaN and the
 * seconds of sound. A size that differs between the sets is left open. */
void im_outputs_record(struct im_outputs *const *sets, size_t count, struct im_result *result);
/* The same from a worker, a set at a time. Fails only when the target does, or on Ctrl-C. */
bool im_outputs_fetch_record(struct im_worker *worker, const struct im_case *subject,
                             struct im_result *result, struct im_error *err);

#endif
