/* What a model gives for one set of inputs. */
#ifndef IM_MEASURE_OUTPUTS_H
#define IM_MEASURE_OUTPUTS_H

#include "measure/worker.h"
#include "protocol/fields.h"

struct im_output {
    const char *name;
    enum im_dtype type;
    struct im_shape shape;
    const uint8_t *bytes;
    size_t size;
    double scale; /* of quantized values; else 0 */
    int64_t zero_point;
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

/* A place in a worker's answer. Start from {.reply = ...}. */
struct im_outputs_cursor {
    const struct im_reply *reply;
    struct im_field field;
    size_t offset;
};

/* Adds the tensors of the answer's next set to `outputs`. They point into the answer. */
bool im_outputs_read(struct im_outputs_cursor *cursor, const struct im_graph *graph,
                     struct im_outputs *outputs, struct im_error *err);

/* Its values, or IM_UNKNOWN if they are not numbers that can be read. */
int64_t im_output_count(const struct im_output *output);
/* As it is stored. */
double im_output_value(const struct im_output *output, size_t index);
/* All of them, and for quantized ones what they stand for. Free the array with g_free(). */
double *im_output_reals(const struct im_output *output);

/* Gives the result its outputs' names and shapes, their fingerprint, the count of NaN and the
 * seconds of sound. A size that differs between the sets is left open. */
void im_outputs_record(struct im_outputs *const *sets, size_t count, struct im_result *result);
/* The same from a worker, a set at a time. Fails only when the target does, or on Ctrl-C. */
bool im_outputs_fetch_record(struct im_worker *worker, const struct im_case *subject,
                             struct im_result *result, struct im_error *err);

#endif
