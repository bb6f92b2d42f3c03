/* The true class of each sample of a data set. */
#ifndef IM_EVALUATE_LABELS_H
#define IM_EVALUATE_LABELS_H

#include "evaluate/class_names.h"
#include "inputs/dataset.h"

struct im_labels {
    const char *source; /* in words, for reports */
    int32_t *classes;   /* by sample; only after im_labels_settle() */
    bool implied;       /* by the folders, without the user's asking */
    struct im_arena *arena;
    struct im_label_notes *notes; /* private */
};

/* `path` is an array, a text file, or a folder with a subfolder for each class; NULL takes the
 * subfolders of --input, and "none" nothing. Sets `labels` to NULL if there are none. Errors name
 * the file and the line. */
bool im_labels_read(struct im_labels **labels, const struct im_dataset *dataset, const char *path,
                    struct im_error *err);
void im_labels_free(struct im_labels *labels);

/* Whether the labels can be numbered for a model with so many classes. */
bool im_labels_can_number(const struct im_labels *labels, const struct im_class_names *names,
                          int64_t offset, int64_t classes);
/* Gives names their numbers, and adds the offset. `names` may be NULL, and `classes` IM_UNKNOWN. */
bool im_labels_settle(struct im_labels *labels, const struct im_class_names *names, int64_t offset,
                      int64_t classes, struct im_error *err);
/* After that: fails if a label is outside so many classes. */
bool im_labels_check(const struct im_labels *labels, int64_t classes, struct im_error *err);

#endif
