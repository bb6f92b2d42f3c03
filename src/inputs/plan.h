/* What the files of this folder share: how one input is shaped and filled. */
#ifndef IM_INPUTS_PLAN_H
#define IM_INPUTS_PLAN_H

#include "inputs/inputs.h"

enum im_axis_role {
    IM_AXIS_OTHER,
    IM_AXIS_BATCH,
    IM_AXIS_CHANNELS,
    IM_AXIS_DEPTH,
    IM_AXIS_HEIGHT,
    IM_AXIS_WIDTH,
    IM_AXIS_SEQUENCE,
    IM_AXIS_ENCODER, /* the encoder's sequence, as a decoder sees it */
    IM_AXIS_CACHE,   /* tokens that a key-value cache holds */
    IM_AXIS_TOTAL,   /* cache plus sequence */
    IM_AXIS_SAMPLES, /* of sound */
    IM_AXIS_ROLE_COUNT,
};

struct im_input_axis {
    enum im_axis_role role;
    const char *name;  /* or NULL */
    int64_t low, high; /* from a range in --shape or in the file; 0 if there is none */
    bool defaulted;
};

enum im_pattern {
    IM_PATTERN_REALS,    /* random, above `low` and up to `high` */
    IM_PATTERN_INTEGERS, /* random, from `low` to `high` */
    IM_PATTERN_RAMP,     /* from `low` up along the last axis, stopping at `high` */
    IM_PATTERN_LIST,     /* `list`, over and over */
    IM_PATTERN_TEXT,     /* `text`, or random words */
};

struct im_recipe {
    enum im_pattern pattern;
    double low, high;
    double list[IM_MAX_RANK];
    size_t list_count;
    const char *text;
    bool generic; /* any value of the type would do */
    bool guessed; /* the model may well need other values */
};

/* What the layers that read an input demand of it. */
struct im_uses {
    /* Set when it indexes a table: generated values stay within [index_low, index_high]. */
    const struct im_layer *indexer;
    const char *table;
    int64_t index_low, index_high;
    /* Set when the values reach a table of known size as they are, so that a user's can be checked.
     */
    const struct im_layer *checker;
    int64_t checked_rows;
    /* Set when it steers a layer, as a length, a bound or a shape does. */
    const struct im_layer *steered;
    struct im_recipe steering;
    bool divides;
};

struct im_input_plan {
    struct im_shape stated; /* as the file has it */
    struct im_input_axis axes[IM_MAX_RANK];
    const char *layout; /* the user's, or NULL */
    bool filled;        /* by --fill */
    struct im_strings files;
    bool pictures; /* the files are images */
    double mean[4], scale[4];
    bool normalized; /* a mean or scale was given */
    struct im_uses uses;
    struct im_recipe recipe;
    const char *description;
};

/* names.c */
/* The input whose name starts `text` and is followed by one of `separators`; the longest name wins.
 * `rest` then points at that separator. */
struct im_input *im_inputs_match(const struct im_inputs *inputs, const char *text,
                                 const char *separators, const char **rest);
bool im_inputs_fail_name(const struct im_inputs *inputs, const char *flag, const char *name,
                         size_t length, struct im_error *err);
/* Calls `apply` for each NAME[BODY] of a list; `input` is NULL for a bare [BODY]. */
bool im_inputs_each_bracket(struct im_inputs *inputs, const char *flag, const char *text,
                            bool (*apply)(struct im_inputs *inputs, struct im_input *input,
                                          const char *body, struct im_error *err),
                            struct im_error *err);
/* Whether `name` holds one of the '|'-separated words, in any case. "^w$" anchors at the ends. */
bool im_name_has(const char *name, const char *words);
const char *im_inputs_shape_text(const struct im_inputs *inputs, const struct im_shape *shape);
void im_inputs_note(struct im_inputs *inputs, const char *format, ...) IM_PRINTF(2, 3);

/* roles.c */
void im_input_assign_roles(const struct im_inputs *inputs, struct im_input *input);
/* The first axis with that role, or -1. */
int im_input_axis(const struct im_input *input, enum im_axis_role role);
/* The size of the first known axis with that role in any input, or IM_UNKNOWN. */
int64_t im_inputs_role_size(const struct im_inputs *inputs, enum im_axis_role role);

/* shapes.c: what the user said. defaults.c: the rest, and shape inference. */
bool im_inputs_apply_shapes(struct im_inputs *inputs, struct im_error *err);
void im_inputs_share_named(struct im_inputs *inputs);
bool im_inputs_settle_shapes(struct im_inputs *inputs, enum im_open_dims open_dims,
                             struct im_error *err);

/* uses.c */
void im_input_find_uses(const struct im_graph *graph, struct im_input *input);

/* recipes.c */
bool im_inputs_apply_fills(struct im_inputs *inputs, struct im_error *err);
bool im_inputs_choose_recipes(struct im_inputs *inputs, struct im_error *err);
bool im_input_check_index(const struct im_input *input, double value, struct im_error *err);

/* generate.c */
GBytes *im_input_generate(const struct im_inputs *inputs, const struct im_input *input,
                          enum im_dtype type, struct im_error *err);

/* files.c: which files feed which input. load.c: their bytes. */
bool im_inputs_assign_files(struct im_inputs *inputs, struct im_error *err);
void im_inputs_count_sets(struct im_inputs *inputs);
bool im_input_shape_from_array(struct im_input *input, struct im_error *err);
GBytes *im_input_load(const struct im_inputs *inputs, const struct im_input *input, size_t set,
                      enum im_dtype type, struct im_error *err);

#endif
