/* The cases of an experiment, in the order of its report. */
#ifndef IM_EXPERIMENT_PLAN_H
#define IM_EXPERIMENT_PLAN_H

#include "experiment/experiment.h"
#include "result/result.h"
#include "util/hash.h"

struct im_plan_target {
    const struct im_device_entry *entry;
    const char *name;       /* device_serial */
    const char *class_name; /* its own name, unless the file gives a class */
    const char *on;         /* as --on; NULL stands for every attached Android device */
    bool unplugged;         /* it was attached only when the resumed attempt ran */
};

struct im_plan_case {
    uint32_t target, model, combination;
};

enum im_plan_mode {
    IM_PLAN_AS_WRITTEN, /* asks no device */
    IM_PLAN_ATTACHED,   /* asks adb for the devices of a section without serials */
    IM_PLAN_CLASSES,    /* for shards; asks no device */
};

struct im_plan {
    struct im_arena *arena;
    const struct im_experiment *experiment;
    enum im_plan_mode mode;
    GArray *machines; /* struct im_plan_target: each that the file names */
    GArray *targets;  /* the same, or with IM_PLAN_CLASSES the first of each class */
    GArray *models;   /* struct im_model_entry, each with a name of its own */
    GArray *cases;    /* struct im_plan_case */
    json_t *phones;   /* the serials that stand for a section without any */
    json_t *owned;
    /* Set by whoever knows them, before asking for settings. NaN: the file's. */
    double timeout_s, cooldown_s;
};

/* Scans the model folders. NULL if `problems` got an error, or with `err` set if adb fails.
 * `earlier_phones`, which may be NULL, stay in the plan even if they are no longer attached. */
struct im_plan *im_plan_new(const struct im_experiment *experiment, enum im_plan_mode mode,
                            const json_t *earlier_phones, struct im_problems *problems,
                            struct im_error *err);
void im_plan_free(struct im_plan *plan);
IM_DEFINE_AUTOPTR(im_plan, im_plan_free)

const struct im_plan_target *im_plan_target(const struct im_plan *plan, size_t index);
const struct im_model_entry *im_plan_model(const struct im_plan *plan, size_t index);
const struct im_plan_case *im_plan_case(const struct im_plan *plan, size_t index);
/* The index of the model that this one's outputs are held against; past the last if none has that
 * name, which a plan never does. */
uint32_t im_plan_reference(const struct im_plan *plan, const struct im_model_entry *model);

/* Adds the machines that adb lists now to `targets`, as copies of `placeholder`. */
bool im_plan_attached(struct im_arena *arena, const struct im_plan_target *placeholder,
                      GArray *targets, struct im_error *err);
/* For plan.c: `machines`, and then `targets` by its mode. */
void im_plan_find_machines(struct im_plan *plan, struct im_problems *problems);
bool im_plan_choose_targets(struct im_plan *plan, const json_t *earlier_phones,
                            struct im_error *err);
/* For plan.c: the listed models, then those found in the folders. */
void im_plan_find_models(struct im_plan *plan, struct im_problems *problems);

bool im_plan_target_is_local(const struct im_plan_target *target);
/* What opens a machine. NULL for a kind that cannot run. */
struct im_settings *im_plan_target_settings(const struct im_plan_target *target,
                                            struct im_error *err);

/* A case's options on `target`, of which the last of each name wins. Free it with
 * g_ptr_array_unref(); it borrows its struct im_choice. */
GPtrArray *im_plan_choices(const struct im_plan *plan, const struct im_plan_case *subject,
                           const struct im_plan_target *target);
/* The last choice of this option, or NULL. */
const struct im_choice *im_choices_find(const GPtrArray *choices, const char *option);
/* Whether the case runs on the OpenVINO of the file's own section. */
bool im_plan_uses_own_runtime(const struct im_plan *plan, const GPtrArray *choices);
/* Adds the case's options to `settings`. */
bool im_plan_apply(const struct im_plan *plan, const GPtrArray *choices,
                   struct im_settings *settings, struct im_error *err);
/* "resnet50 threads=4": the model and the axes that are swept. Free it with g_free(). */
char *im_plan_label(const struct im_plan *plan, const struct im_plan_case *subject);

/* One model on one class of target: a stretch of the cases of a plan of IM_PLAN_CLASSES. */
struct im_shard {
    const char *id, *model, *class_name;
    size_t first_case, case_count;
};

/* Of struct im_shard. */
GArray *im_plan_shards(const struct im_plan *plan);
/* The same for the same cases, on any host. `series` may be NULL. */
void im_plan_hash(const struct im_plan *plan, const char *series, char hex[IM_SHA256_TEXT_BYTES]);

#endif
