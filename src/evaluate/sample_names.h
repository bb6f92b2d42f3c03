/* Finds a data set's samples by the names that a file of labels gives them. */
#ifndef IM_EVALUATE_SAMPLE_NAMES_H
#define IM_EVALUATE_SAMPLE_NAMES_H

#include "inputs/dataset.h"

struct im_sample_names;

/* Borrows the data set. */
struct im_sample_names *im_sample_names_new(const struct im_dataset *dataset);
void im_sample_names_free(struct im_sample_names *names);
IM_DEFINE_AUTOPTR(im_sample_names, im_sample_names_free)

/* By a file's name, with or without its ending and any of its folders. Letter case and the kind of
 * slash count only where they tell two files apart. Fails for none, and for several. */
bool im_sample_names_find(const struct im_sample_names *names, const char *name, size_t *sample,
                          struct im_error *err);

#endif
