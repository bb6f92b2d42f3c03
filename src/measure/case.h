/* One model with one set of settings, checked and ready to be loaded on a target. */
#ifndef IM_MEASURE_CASE_H
#define IM_MEASURE_CASE_H

#include "inputs/inputs.h"
#include "measure/content.h"
#include "measure/generation.h"

/* Another case, whose values a case is fed if their inputs correspond. */
struct im_shared_inputs {
    const struct im_case *owner;
    /* NULL until they are found to correspond: input i then takes the owner's index[i]. */
    const size_t *index;
};

struct im_case {
    char *model;                  /* as the user wrote it */
    char *name;                   /* for tables */
    char *path;                   /* of its main file; absolute */
    const char *sha256;           /* of the model with its weights */
    struct im_settings *settings; /* a copy */
    struct im_graph *graph;       /* with the chosen shapes inferred */
    struct im_inputs *inputs;
    const struct im_generation *generation; /* NULL unless it generates; it then has no inputs */
    enum im_phase profiled_phase;           /* decode, if it generates more than one token */
    struct im_strings properties;           /* "KEY=VALUE" from --config, then --set; one per key */
    struct im_content *files;               /* all that it reads */
    struct im_pairs content;                /* as in a result */
    struct im_strings secrets;       /* optional, borrowed: further values to keep out of its log */
    struct im_shared_inputs *shared; /* or NULL */
    int64_t sample_rate_hz;          /* of the sound that it takes or gives; or IM_UNKNOWN */
};

/* Reads the model, plans its inputs and checks that its files exist. Touches no target, so the plan
 * of a model that we cannot read stays pending until a worker starts. */
struct im_case *im_case_new(const char *model, const struct im_settings *settings,
                            struct im_error *err);
/* The same for settings that do not say where it runs, so a model too large for this machine
 * passes. */
struct im_case *im_case_new_unplaced(const char *model, const struct im_settings *settings,
                                     struct im_error *err);
/* As im_case_new(), but with no --runtime it takes OpenVINO if only that has the device or a
 * property. Not for cases that are set against each other, whose runtimes must not differ unasked.
 */
struct im_case *im_case_new_alone(const char *model, const struct im_settings *settings,
                                  struct im_error *err);
void im_case_free(struct im_case *subject);
IM_DEFINE_AUTOPTR(im_case, im_case_free)

/* Whether the option, or a property that means the same, was given. */
bool im_case_sets(const struct im_case *subject, const char *option);
/* The plan that it is fed from: the one that it shares, or its own. */
struct im_inputs *im_case_fed(const struct im_case *subject);
/* The sets of inputs that it is fed in turn. */
size_t im_case_set_count(const struct im_case *subject);
/* Its own plan of one of those. */
const struct im_input_set *im_case_set(const struct im_case *subject, size_t set);
/* `text` without the case's secrets. Free it with g_free(). */
char *im_case_scrub(const struct im_case *subject, const char *text);
/* "sync" or "async": as set, else what the other settings call for on this runtime. */
const char *im_case_api(const struct im_case *subject, const char *runtime);

/* A result that holds what is known before measuring. */
struct im_result *im_case_start_result(const struct im_case *subject);
/* The failed result of a case that could not be made, or whose target could not be opened. */
struct im_result *im_case_failed_result(const char *model, const struct im_settings *settings,
                                        const struct im_error *err);

#endif
