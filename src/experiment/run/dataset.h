/* An experiment's data set: each case is run on it once, against its reference. */
#ifndef IM_EXPERIMENT_RUN_DATASET_H
#define IM_EXPERIMENT_RUN_DATASET_H

#include "experiment/run/run.h"

/* The case that this one is held against: the first of the reference model on the same target and
 * the same data. Its `planned` is NULL, and so is its `subject` unless it is the case itself. */
struct im_queue_case im_queue_case_reference(const struct im_queue_case *view);
/* A hash of the files and keys of the data set, as this case reads it. `hashes` is a table that
 * frees its keys and values, and spares reading a file twice. Free the text with g_free(). */
char *im_queue_case_dataset_hash(const struct im_queue_case *view, GHashTable *hashes);
/* Gives a measured result its figures of quality, or fails it. */
void im_queue_case_evaluate(const struct im_queue_case *view, struct im_target *target,
                            const struct im_settings *settings, struct im_result *result);

#endif
