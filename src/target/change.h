/* A change to one of a target's settings. It goes to the runner with the command that undoes it,
 * which the runner writes down first and runs whenever the session ends. */
#ifndef IM_TARGET_CHANGE_H
#define IM_TARGET_CHANGE_H

#include "target/state.h"

/* Text that lasts as long as `target`. */
#define IM_TEXT(target, ...) im_arena_printf((target)->arena, __VA_ARGS__)

struct im_device_change {
    const char *label;     /* "the governor of cores 0-3" */
    const char *old, *new; /* for people; if they are equal, nothing is done */
    const char *command, *undo;
    const char *is_new, *is_old; /* commands that read it back; NULL if nothing can */
};

/* Returns NULL if the new value holds, and otherwise why not. */
const char *im_change_try(struct im_target *target, const struct im_device_change *change);
/* The same, and notes the outcome for the result. */
bool im_change_make(struct im_target *target, const struct im_device_change *change);
/* Runs a command that needs no undoing and should print nothing. Returns NULL if so it went, and
 * otherwise what the target said. */
const char *im_change_refusal(struct im_target *target, const char *command);
/* `what` continues "could not". */
void im_change_note_failure(struct im_target *target, const char *what);

/* As a shell word. */
const char *im_change_quote(struct im_target *target, const char *text);
/* What to put before a quoted command so that it may write `path`, or NULL. su and sudo are tried
 * only with --stabilize. */
const char *im_change_find_privilege(struct im_target *target, const char *path);

#endif
