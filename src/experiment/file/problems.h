/* What is wrong with a file, gathered so that the user sees it all at once. */
#ifndef IM_EXPERIMENT_FILE_PROBLEMS_H
#define IM_EXPERIMENT_FILE_PROBLEMS_H

#include "util/arena.h"

/* From 1; 0 stands for the file as a whole. */
struct im_place {
    size_t line, column;
};

struct im_problem {
    struct im_place place;
    bool is_error;
    const char *text; /* "FILE:LINE:COLUMN: ..." */
};

enum { IM_PROBLEMS_LIMIT = 200 };

struct im_problems {
    struct im_arena *arena;
    const char *file;
    bool strict;    /* an unknown key is an error */
    GArray *listed; /* struct im_problem, by place; each text once, and no more than the limit */
    size_t errors, left_out;
};

struct im_problems *im_problems_new(const char *file, bool strict);
void im_problems_free(struct im_problems *problems);
IM_DEFINE_AUTOPTR(im_problems, im_problems_free)

void im_problems_error(struct im_problems *problems, struct im_place place, const char *format, ...)
    IM_PRINTF(3, 4);
void im_problems_warn(struct im_problems *problems, struct im_place place, const char *format, ...)
    IM_PRINTF(3, 4);
/* "; did you mean 'NEAREST'?" or "". Lives as long as `problems`. `names` ends with NULL. */
const char *im_problems_hint(struct im_problems *problems, const char *name,
                             const char *const *names);
/* An error if it is `grave` or the reading is strict, else a warning. */
void im_problems_unknown_key(struct im_problems *problems, struct im_place place, const char *name,
                             const char *section, const char *const *names, bool grave);

#endif
