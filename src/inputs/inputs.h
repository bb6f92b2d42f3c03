/* What a model is fed: the shapes first, since loading needs them, then the bytes. */
#ifndef IM_INPUTS_INPUTS_H
#define IM_INPUTS_INPUTS_H

#include "graph/graph.h"
#include "options/settings.h"

struct im_input_plan;
struct im_recipe;
struct im_size_search;

struct im_input {
    /* The graph's, which now has the first set's shape. For a sequence, a map or an optional input
     * it is a copy with the type and shape of what that holds. */
    struct im_tensor *tensor;
    struct im_shape common_shape; /* to load the model with: open where the sets differ */
    bool reshaped;                /* the file's shape was open or different */
    bool defaulted;               /* we chose a dimension that the user did not */
    bool generated;               /* its values come from neither --input nor --fill */
    /* A layer whose amount of work depends on this input's values, as the graph shows; or NULL. */
    const struct im_layer *decides;
    int64_t sample_rate_hz; /* of a waveform, if its file or the model's own input says; else 0 */
    /* NULL unless it is a sequence or a map. The tensor's first axis then runs over its elements.
     */
    const struct im_container *container;
    struct im_strings keys;     /* of a map, one for each element; integers in decimal */
    struct im_input_plan *plan; /* private to this folder */
};

/* The values of all inputs for one inference. */
struct im_input_set {
    const char *name;              /* its file or folder, or "generated" */
    const struct im_shape *shapes; /* one for each input */
    size_t group;                  /* sets of equal shapes share one, counted from 0 */
    int64_t batch, macs;
    bool macs_complete;
    double sound_seconds;            /* that one inference takes in; NaN if unknown */
    const struct im_recipe *recipes; /* private to this folder */
};

struct im_inputs {
    struct im_arena *arena;
    struct im_graph *graph; /* borrowed, like the settings */
    const struct im_settings *settings;
    struct im_input *items;
    size_t count;
    int64_t batch;           /* items per inference of the first set */
    struct im_strings dims;  /* "NAME=N" for each named dimension that has one value in all sets */
    struct im_strings notes; /* for the user: each guess that can matter, and the flag for it */
    struct im_input_set *sets;
    size_t set_count;   /* more than 1 when files or --shape give several */
    size_t sets_left;   /* that the files make beyond these: see inputs/dataset.h */
    size_t group_count; /* more than 1 when the sets' shapes vary */
    const char
        *unread_sample;      /* in a folder: an image or a sound of a format that we do not read */
    struct im_strings files; /* every file that is read, once each: by input, then by set */
    /* The graph is opaque, and no runtime has told its inputs yet. There is one set of no inputs,
     * and `files` has all that --input names. */
    bool pending;
    bool proven;                   /* a runtime has run these shapes */
    struct im_size_search *search; /* private to this folder */
};

enum im_open_dims {
    IM_DIMS_KEEP_OPEN, /* and plan only the first set's shapes */
    IM_DIMS_FILL,
};

/* An input as a runtime reports it. */
struct im_port {
    const char *name;
    enum im_dtype type;
    struct im_shape shape;  /* may be open */
    const char **dim_names; /* NULL, or one per dimension, each may be NULL */
};

/* Applies --shape, --dim, --batch, --layout, --input and --fill, and runs im_graph_infer(). */
struct im_inputs *im_inputs_plan(struct im_graph *graph, const struct im_settings *settings,
                                 enum im_open_dims open_dims, struct im_error *err);
/* Completes a pending plan with the inputs that a runtime reports. On failure it stays pending. */
bool im_inputs_adopt_ports(struct im_inputs *inputs, const struct im_port *ports, size_t count,
                           struct im_error *err);
/* After a runtime refused the shapes: plans again with other sizes for those that were a guess.
 * When none is left, it gives up and returns false. */
bool im_inputs_try_other_sizes(struct im_inputs *inputs);
/* Goes back to the first plan, and tries no more. */
void im_inputs_give_up_sizes(struct im_inputs *inputs);
/* Takes the guessed sizes that `leader` has come to. */
void im_inputs_follow(struct im_inputs *inputs, const struct im_inputs *leader);
void im_inputs_free(struct im_inputs *inputs);
IM_DEFINE_AUTOPTR(im_inputs, im_inputs_free)

const struct im_shape *im_inputs_shape(const struct im_inputs *inputs, const struct im_input *input,
                                       size_t set);
/* The input that a runtime calls `name`, by any of its names, or NULL. */
const struct im_input *im_inputs_find(const struct im_inputs *inputs, const char *name);
/* Whether we made its values up, and others would do as well. */
bool im_input_is_arbitrary(const struct im_input *input);
/* The channels of an input that pictures can fill, or 0. */
int64_t im_inputs_image_channels(const struct im_input *input);
/* The same seed, input name and shape give the same values. `type` is the one that the runtime
 * wants, which may differ from the file's. Strings each end with a NUL. Not for two threads at
 * once. */
GBytes *im_inputs_bytes(const struct im_inputs *inputs, const struct im_input *input, size_t set,
                        enum im_dtype type, struct im_error *err);
/* The file or folder that a set comes from, or "generated". Lives as long as `inputs`. */
const char *im_inputs_set_name(const struct im_inputs *inputs, size_t set);
/* Where the values come from, such as "random 0..30521 (indexes 'embeddings')" or a file's name.
 * Lives as long as `inputs`. */
const char *im_input_describe(const struct im_input *input);
/* What is done to images and sounds, in words; NULL without any. Free it with g_free(). */
char *im_inputs_preprocessing(const struct im_inputs *inputs);
/* Whether colour images go to a float input as 0 to 255, which few models were trained on. */
bool im_inputs_take_raw_pixels(const struct im_inputs *inputs);
/* Whether `name` holds one of the '|'-separated words, in any case. "^w$" anchors at the ends. */
bool im_name_has(const char *name, const char *words);
/* After a runtime failed on these inputs: adds to the error the inputs that we had to guess, each
 * with the flag that sets it. */
void im_inputs_advise(const struct im_inputs *inputs, struct im_error *err);

#endif
