/* Every sample that a plan's files hold, read one input set at a time. A plan itself has only the
 * first sets, which are those that are timed. */
#ifndef IM_INPUTS_DATASET_H
#define IM_INPUTS_DATASET_H

#include "inputs/inputs.h"

struct im_dataset {
    const struct im_inputs *inputs;
    size_t set_count, sample_count;    /* a set holds a batch of samples */
    const struct im_input *leader;     /* has the most samples; NULL without files */
    const struct im_input_set **plans; /* by set; NULL if all are like the first */
    /* Private. */
    struct im_arena *arena;
    size_t *first_samples; /* by source of the leader */
    size_t unreleased_bytes;
};

struct im_dataset_set {
    size_t index;
    const struct im_shape *shapes; /* one for each input */
    size_t sample_count;           /* less than `batch` where repeats fill it */
    size_t batch;
};

/* The positions of a sequence that are not padding. */
struct im_mask {
    const bool *kept; /* NULL if there is no mask */
    size_t length;
};

/* Opens every file once, so that one that does not fit is found now. It opens each input's
 * common_shape wherever any set differs, so call it before the model is loaded. The plan must not
 * be pending, and must outlive the data set. */
struct im_dataset *im_dataset_open(struct im_inputs *inputs, struct im_error *err);
void im_dataset_free(struct im_dataset *dataset);
IM_DEFINE_AUTOPTR(im_dataset, im_dataset_free)

/* Fails if a sample would be left out for its format, or used again as another input has more. */
bool im_dataset_check_whole(const struct im_dataset *dataset, struct im_error *err);
/* Fails if the files' numbers give another order than their names, as 2.png and 10.png do. */
bool im_dataset_check_order(const struct im_dataset *dataset, struct im_error *err);
struct im_dataset_set im_dataset_set(const struct im_dataset *dataset, size_t index);
/* As im_inputs_bytes(). One thread may call it while another calls the functions around it. */
GBytes *im_dataset_bytes(struct im_dataset *dataset, const struct im_dataset_set *set,
                         const struct im_input *input, enum im_dtype type, struct im_error *err);
/* "cat.jpg", "digits.npy[17]" or "generated". Free it with g_free(). */
char *im_dataset_sample_name(const struct im_dataset *dataset, size_t sample);
/* The file or folder that holds only this sample; NULL for one of several, or a generated one. */
const char *im_dataset_sample_path(const struct im_dataset *dataset, size_t sample);

/* The input that tells which tokens are padding, or NULL. */
const struct im_input *im_inputs_mask(const struct im_inputs *inputs);
/* Which elements of its bytes are not padding. Free the array with g_free(). */
bool *im_input_read_mask(const struct im_input *input, GBytes *bytes, enum im_dtype type,
                         size_t count);

#endif
