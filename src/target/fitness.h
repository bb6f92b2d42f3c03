/* Whether a target is fit to measure on. */
#ifndef IM_TARGET_FITNESS_H
#define IM_TARGET_FITNESS_H

#include "target/target.h"

enum im_fitness { IM_FIT_OK, IM_FIT_UNKNOWN, IM_FIT_WARNING, IM_FIT_PROBLEM };

/* Appends {name, status, finding, remedy} to `checks`. `remedy` may be NULL. */
void im_fitness_add(json_t *checks, const char *name, enum im_fitness status, const char *remedy,
                    const char *format, ...) IM_PRINTF(5, 6);
/* Adds the checks of governor, heat, battery, load and space, and of a phone's build. */
bool im_fitness_check(struct im_target *target, json_t *checks, struct im_error *err);
bool im_fitness_has_problem(const json_t *checks);

#endif
