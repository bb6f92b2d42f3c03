/* A space of settings: axes of values, of which each combination is one case. --vary and an
 * experiment's matrix are both one. Everything lives in the arena that it was made with. */
#ifndef IM_OPTIONS_SPACE_H
#define IM_OPTIONS_SPACE_H

#include "options/settings.h"

/* A measuring option with a value that has been checked. */
struct im_choice {
    const struct im_option *option;
    const char *standard; /* as im_option_parse() spells it; it may hold a secret */
    const char *text;     /* for labels: as written, without secrets */
};

struct im_choices {
    struct im_choice *items;
    size_t count;
};

struct im_axis {
    const struct im_option *option;
    const char *name; /* in labels */
    struct im_choices values;
};

/* Start from {0}. The outermost axis comes first, so the last one changes fastest. */
struct im_space {
    struct im_axis *items;
    size_t count;
};

bool im_choice_parse(const struct im_option *option, const char *text, struct im_arena *arena,
                     struct im_choice *choice, struct im_error *err);

/* Adds the axis of a --vary, such as "threads=1,2" or "set=KEY=a,b". */
const struct im_axis *im_space_vary(struct im_space *space, const char *text,
                                    struct im_arena *arena, struct im_error *err);
/* How many combinations it has. Hold it to a limit before counting through them. */
double im_space_size(const struct im_space *space);
/* The value that a combination has on an axis. */
const struct im_choice *im_space_value(const struct im_space *space, size_t combination,
                                       size_t axis);
/* Appends " threads=2 batch=8": each axis that has several values. No space begins the label. */
void im_space_label(const struct im_space *space, size_t combination, GString *label);
bool im_space_apply(const struct im_space *space, size_t combination, struct im_settings *settings,
                    struct im_error *err);

#endif
