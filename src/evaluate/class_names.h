/* The names of a model's classes, from a file with one on each line. */
#ifndef IM_EVALUATE_CLASS_NAMES_H
#define IM_EVALUATE_CLASS_NAMES_H

#include "util/arena.h"

struct im_class_names {
    const char *path;
    char **lines;
    size_t count;
    GHashTable *by_key; /* private */
};

struct im_class_names *im_class_names_read(const char *path, struct im_error *err);
void im_class_names_free(struct im_class_names *names);
IM_DEFINE_AUTOPTR(im_class_names, im_class_names_free)

/* By its whole line, in any letter case; or by a part, as "n01440764" or "tench" for "n01440764
 * tench, Tinca tinca". Fails for none, and for several. */
bool im_class_names_find(const struct im_class_names *names, const char *name, size_t *index,
                         struct im_error *err);

#endif
