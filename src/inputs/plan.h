/* What the files of this folder share: how one input is shaped and filled. */
#ifndef IM_INPUTS_PLAN_H
#define IM_INPUTS_PLAN_H

#include "inputs/inputs.h"
#include "inputs/source.h"

enum { IM_MAX_LISTED_SHAPES = 64 };

enum im_axis_role {
    IM_AXIS_OTHER,
    IM_AXIS_BATCH,
    IM_AXIS_CHANNELS,
    IM_AXIS_DEPTH,
    IM_AXIS_HEIGHT,
    IM_AXIS_WIDTH,
    IM_AXIS_SEQUENCE,
    IM_AXIS_ENCODER,  /* the encoder's sequence, as a decoder sees it */
    IM_AXIS_CACHE,    /* tokens that a key-value cache holds */
    IM_AXIS_TOTAL,    /* cache plus sequence */
    IM_AXIS_SAMPLES,  /* of sound */
    IM_AXIS_ELEMENTS, /* of a sequence or a map */
    IM_AXIS_ROLE_COUNT,
};

struct im_input_axis {
    enum im_axis_role role;
    const char *name;  /* or NULL */
    int64_t low, high; /* from a range in --shape or in the file; 0 if there is none */
    bool defaulted;
    /* One --shape left it open; and a later one sized it, as benchmark_app's -data_shape does. */
    bool said_open, stays_open;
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
    bool generic;  /* any value of the type would do */
    bool guessed;  /* the model may well need other values */
    bool required; /* the shapes allow no other values */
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
    struct im_shape stated;        /* as the file has it */
    struct im_shape given;         /* with what the options say of all sets */
    const struct im_shape *listed; /* from a --shape that gives several, one for each set */
    size_t listed_count;
    struct im_input_axis axes[IM_MAX_RANK];
    const char *layout; /* the user's, or NULL */
    bool filled;        /* by --fill */
    GArray *sources;    /* struct im_source */
    size_t sample_count,
        samples_per_set; /* in all sources; only pictures fill a batch one by one */
    const struct im_source *latest_source; /* kept, since an array may serve many sets */
    struct im_array latest;
    bool pictures; /* the files are images */
    bool sized_by_picture;
    double mean[4], scale[4];
    bool normalized; /* a mean or scale was given */
    struct im_uses uses;
    struct im_recipe recipe;
    const char *description;
};

struct im_size_search {
    enum im_open_dims open_dims;
    size_t first;            /* the candidate to begin with */
    size_t chosen;           /* the one that the first set took */
    size_t notes_before;     /* how many notes hold whatever the sizes */
    int64_t given_batch;     /* before any default; or IM_UNKNOWN */
    bool silent;             /* make no notes of guesses */
    struct im_strings tried; /* shapes that a runtime refused */
};

/* Where one input's values for one set go. */
struct im_destination {
    const struct im_inputs *inputs;
    const struct im_input *input;
    const struct im_shape *shape;
    enum im_dtype type;
    size_t count;
    uint8_t *bytes;
};

/* inputs.c */
bool im_inputs_infer(struct im_inputs *inputs, struct im_error *err);

/* sets.c */
bool im_inputs_count_samples(struct im_inputs *inputs, struct im_error *err);
bool im_inputs_plan_sets(struct im_inputs *inputs, struct im_error *err);
/* The shapes and recipes of a set past the plan's own. `planned` is a table that frees its keys, in
 * which sets alike find one plan. The graph is left at that set's shapes until im_inputs_rewind().
 */
const struct im_input_set *im_inputs_plan_further_set(struct im_inputs *inputs, size_t set,
                                                      GHashTable *planned, struct im_error *err);
bool im_inputs_rewind(struct im_inputs *inputs, struct im_error *err);

/* containers.c */
void im_input_open_container(struct im_inputs *inputs, struct im_input *input);

/* deciders.c */
void im_inputs_find_deciders(struct im_inputs *inputs);

/* names.c */
/* The input whose name starts `text` and is followed by one of `separators`; the longest name wins.
 * `rest` then points at that separator. */
struct im_input *im_inputs_match(const struct im_inputs *inputs, const char *text,
                                 const char *separators, const char **rest);
bool im_inputs_fail_name(const struct im_inputs *inputs, const char *flag, const char *name,
                         size_t length, struct im_error *err);
/* Calls `apply` for each NAME[BODY] of a list; `input` is NULL for a bare [BODY]. The body of
 * NAME[A][B] is "A][B". */
bool im_inputs_each_bracket(struct im_inputs *inputs, const char *flag, const char *text,
                            bool (*apply)(struct im_inputs *inputs, struct im_input *input,
                                          const char *body, struct im_error *err),
                            struct im_error *err);
const char *im_inputs_shape_text(const struct im_inputs *inputs, const struct im_shape *shape);
/* A note that was made before is not repeated. */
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
bool im_input_apply_listed_shape(const struct im_inputs *inputs, struct im_input *input, size_t set,
                                 struct im_error *err);
bool im_inputs_settle_shapes(struct im_inputs *inputs, size_t set, struct im_error *err);
void im_inputs_list_named(struct im_inputs *inputs);
size_t im_inputs_candidate_count(void);

/* uses.c */
void im_input_find_uses(const struct im_graph *graph, struct im_input *input);

/* recipes.c */
bool im_inputs_apply_fills(struct im_inputs *inputs, struct im_error *err);
bool im_inputs_choose_recipes(struct im_inputs *inputs, struct im_error *err);
bool im_input_check_index(const struct im_input *input, double value, struct im_error *err);

/* generate.c */
GBytes *im_input_generate(const struct im_inputs *inputs, const struct im_input *input,
                          const struct im_input_set *set, enum im_dtype type, struct im_error *err);

/* files.c */
bool im_inputs_assign_files(struct im_inputs *inputs, struct im_error *err);
/* Without knowing the inputs: lists every file that --input may come to read. */
void im_inputs_list_named_files(struct im_inputs *inputs);

/* fit.c */
/* Reads files until it has `needed` samples; each later file counts as one. */
bool im_input_count_samples(struct im_inputs *inputs, struct im_input *input, size_t needed,
                            struct im_error *err);
/* Whether its first axis has a given size above 1, and runs over items that the outputs keep apart.
 */
bool im_input_has_batch(const struct im_input *input);
/* Settles the tensor's open dimensions by the set's file. */
bool im_input_fit_set(struct im_inputs *inputs, struct im_input *input, size_t set,
                      struct im_error *err);
/* Samples are used over and over, so `sample` may lie past the last. The first gives its place. */
size_t im_input_sample(const struct im_input *input, size_t sample);
const struct im_source *im_input_source(const struct im_input *input, size_t sample);
/* The array lives until the input's next file is read. */
const struct im_array *im_input_read(const struct im_input *input, const struct im_source *source,
                                     struct im_error *err);
/* The axis along which a waveform would run, or -1 if the input does not look like one. */
int im_input_time_axis(const struct im_input *input);
/* The axis that takes a sound's channels apart, or -1. */
int im_input_channel_axis(const struct im_input *input, const struct im_shape *shape,
                          int64_t channels);

/* load.c */
GBytes *im_input_load(const struct im_inputs *inputs, const struct im_input *input, size_t set,
                      const struct im_shape *shape, enum im_dtype type, struct im_error *err);
int64_t im_shape_stride(const struct im_shape *shape, int axis);
/* `real` itself, unless the input is quantized. */
double im_destination_quantize(const struct im_destination *to, double real);

/* pictures.c */
bool im_pictures_apply_options(struct im_inputs *inputs, struct im_error *err);
bool im_pictures_load(const struct im_destination *to, size_t set, struct im_error *err);

#endif
