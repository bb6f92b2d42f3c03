/* What a model is fed: the shapes first, since loading needs them, then the bytes. */
#ifndef IM_INPUTS_INPUTS_H
#define IM_INPUTS_INPUTS_H

#include "graph/graph.h"
#include "options/settings.h"

struct im_input_plan;

struct im_input {
    struct im_tensor *tensor;   /* the graph's, which now has the chosen shape */
    bool reshaped;              /* the file's shape was open or different */
    bool defaulted;             /* we chose a dimension that the user did not */
    struct im_input_plan *plan; /* private to this folder */
};

struct im_inputs {
    struct im_arena *arena;
    struct im_graph *graph; /* borrowed, like the settings */
    const struct im_settings *settings;
    struct im_input *items;
    size_t count;
    int64_t batch;           /* items per inference */
    struct im_strings dims;  /* "NAME=N" for each named dimension that now has a value */
    struct im_strings notes; /* for the user: each default taken, and the flag that changes it */
    size_t set_count;        /* more than 1 when a folder or list gives several files */
    struct im_strings files; /* every file that is read, once each: by input, then by set */
};

enum im_open_dims { IM_DIMS_KEEP_OPEN, IM_DIMS_FILL };

/* Applies --shape, --dim, --batch and --layout, checks the names in --input and --fill, and runs
 * im_graph_infer(). */
struct im_inputs *im_inputs_plan(struct im_graph *graph, const struct im_settings *settings,
                                 enum im_open_dims open_dims, struct im_error *err);
void im_inputs_free(struct im_inputs *inputs);
IM_DEFINE_AUTOPTR(im_inputs, im_inputs_free)

/* The input that a runtime calls `name`, by any of its names, or NULL. */
const struct im_input *im_inputs_find(const struct im_inputs *inputs, const char *name);
/* The channels of an input that pictures can fill, or 0. */
int64_t im_inputs_image_channels(const struct im_input *input);
/* The same seed, input name and shape give the same values. `type` is the one that the runtime
 * wants, which may differ from the file's. */
GBytes *im_inputs_bytes(const struct im_inputs *inputs, const struct im_input *input, size_t set,
                        enum im_dtype type, struct im_error *err);
/* The file or folder that a set comes from, or "generated". Lives as long as `inputs`. */
const char *im_inputs_set_name(const struct im_inputs *inputs, size_t set);
/* Where the values come from, such as "random 0..30521 (indexes 'embeddings')" or a file's name.
 * Lives as long as `inputs`. */
const char *im_input_describe(const struct im_input *input);
/* After a runtime failed on these inputs: adds to the error the inputs that we had to guess, each
 * with the flag that sets it. */
void im_inputs_advise(const struct im_inputs *inputs, struct im_error *err);

#endif
