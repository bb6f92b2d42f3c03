/* All that experiments know of OVMobileBench. file.c turns its keys and defaults into ours, and
 * records.c writes its keys. A file is in its dialect if it has an `openvino` or `build` section
 * and no `runtimes`; only such a file gets its defaults. */
#ifndef IM_EXPERIMENT_DIALECT_DIALECT_H
#define IM_EXPERIMENT_DIALECT_DIALECT_H

#include "experiment/plan.h"

struct im_dialect_axis {
    const char *key, *option; /* its name, and ours */
    const char *fallback;
    bool is_integer;
};

/* Outermost first; ends with a NULL key. Plans and records of any file have these columns. */
extern const struct im_dialect_axis im_dialect_axes[];
const struct im_dialect_axis *im_dialect_axis_of(const char *option);

/* file.c */

/* Call it once the keys are read. */
void im_dialect_translate(struct im_experiment *experiment);
/* Adds the defaults that a case's choices leave open. */
void im_dialect_add_defaults(const struct im_experiment *experiment, GPtrArray *choices);
/* Whether the choice only labels the case, and is not passed to the runtime. */
bool im_dialect_withholds(const struct im_experiment *experiment, const GPtrArray *choices,
                          const struct im_choice *choice);
void im_dialect_warn_of_withheld(const struct im_experiment *experiment, const GPtrArray *choices,
                                 struct im_result *result);
/* Gives a case's finished settings the length of run that they had there. */
bool im_dialect_adjust(const struct im_experiment *experiment, struct im_settings *settings,
                       struct im_error *err);

/* records.c */

/* The runs that one record stands for. */
struct im_record_runs {
    struct im_result *const *items;
    size_t count;
    const struct im_result *sample; /* the first that succeeded, else the first */
    const struct im_repeats *repeats;
    struct im_figures joined;
};

/* A record with its keys, in its order. */
json_t *im_dialect_record(const struct im_experiment *experiment,
                          const struct im_record_runs *runs);
/* Adds what report.aggregation asks for. */
void im_dialect_add_statistics(const struct im_experiment *experiment,
                               const struct im_record_runs *runs, json_t *record);
/* Whether report.aggregation.metrics may name it: a figure or a statistic. */
bool im_dialect_can_aggregate(const char *name);
/* A target's facts under its names. */
json_t *im_dialect_device_info(const struct im_plan_target *target, const json_t *facts);

#endif
