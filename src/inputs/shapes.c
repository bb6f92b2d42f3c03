/* --shape, --layout, --dim and --batch. */
#include <inttypes.h>
#include <string.h>

#include "inputs/plan.h"
#include "protocol/fields.h"

/* "8", or an open dimension: "?", "-1", "1..10", "..10", "1..". */
static bool parse_axis(char *text, int64_t *size, struct im_input_axis *axis) {
    char *dots = strstr(text, "..");

    *size = IM_UNKNOWN;
    if (strcmp(text, "?") == 0)
        return true;
    if (!dots)
        return im_parse_int(text, size) && *size >= IM_UNKNOWN;
    *dots = '\0';
    axis->low = axis->high = 0;
    return (!*text || im_parse_int(text, &axis->low)) &&
           (!dots[2] || im_parse_int(dots + 2, &axis->high)) && axis->low >= 0 &&
           (axis->high <= 0 || axis->high >= axis->low);
}

/* An IR file may bound an open dimension, as in shape="1..8,3,224,224". */
static void take_stated_bounds(struct im_input *input) {
    const struct im_layer *parameter = input->tensor->producer;
    const char *text = parameter ? im_layer_text(parameter, "shape", "") : "";
    g_auto(GStrv) parts = g_strsplit(text, ",", IM_MAX_RANK + 1);
    int64_t size;

    for (int i = 0; i < input->tensor->shape.rank && parts[i]; i++) {
        struct im_input_axis axis = input->plan->axes[i];

        if (parse_axis(g_strstrip(g_strdelimit(parts[i], "[]", ' ')), &size, &axis))
            input->plan->axes[i] = axis;
    }
}

static bool parse_shape(struct im_inputs *inputs, struct im_input *input, const char *body,
                        struct im_shape *shape, struct im_error *err) {
    g_auto(GStrv) parts = g_strsplit(body, ",", -1);
    int rank = (int)g_strv_length(parts);

    if (rank > IM_MAX_RANK)
        return im_fail(err, IM_ERR_USAGE, "--shape: at most %d dimensions", IM_MAX_RANK);
    if (shape->rank >= 0 && rank != shape->rank)
        return im_fail(err, IM_ERR_USAGE, "--shape: [%s] has %d dimensions, but '%s' has %d: %s",
                       body, rank, input->tensor->name, shape->rank,
                       im_inputs_shape_text(inputs, &input->plan->stated));
    for (int i = 0; i < rank; i++) {
        int64_t size;

        if (!parse_axis(g_strstrip(parts[i]), &size, &input->plan->axes[i]))
            return im_fail(err, IM_ERR_USAGE,
                           "--shape: [%s] is no shape; write sizes with commas, as in "
                           "[1,3,224,224], and ? for one to leave open",
                           body);
        input->plan->axes[i].stays_open |= input->plan->axes[i].said_open && size >= 0;
        input->plan->axes[i].said_open |= size < 0;
        if (size >= 0 || shape->rank < 0)
            shape->dims[i] = size;
    }
    shape->rank = rank;
    return true;
}

/* Of "[1,8][1,16]" the tensor takes what all have in common, and each set the rest. */
static bool apply_shape(struct im_inputs *inputs, struct im_input *input, const char *body,
                        struct im_error *err) {
    if (!input && inputs->count != 1)
        return im_inputs_fail_name(inputs, "--shape", "", 0, err);
    input = input ? input : inputs->items;
    g_auto(GStrv) bodies = g_strsplit(body, "][", IM_MAX_LISTED_SHAPES + 1);
    size_t count = g_strv_length(bodies);
    struct im_shape *shape = &input->tensor->shape, before = *shape;

    input->plan->listed_count = count > 1 ? count : 0;
    if (count <= 1)
        return parse_shape(inputs, input, body, shape, err);
    if (count > IM_MAX_LISTED_SHAPES)
        return im_fail(err, IM_ERR_USAGE, "--shape: at most %d shapes for one input",
                       IM_MAX_LISTED_SHAPES);
    struct im_shape *listed = im_arena_array(inputs->arena, count, sizeof *listed);

    for (size_t i = 0; i < count; i++) {
        listed[i] = before;
        if (!parse_shape(inputs, input, bodies[i], &listed[i], err))
            return false;
        if (i == 0)
            *shape = listed[0];
        for (int a = 0; a < shape->rank; a++) {
            shape->dims[a] = listed[i].dims[a] == shape->dims[a] ? shape->dims[a] : IM_UNKNOWN;
            before.dims[a] = a < before.rank ? before.dims[a] : IM_UNKNOWN;
        }
        before.rank = shape->rank;
    }
    input->plan->listed = listed;
    return true;
}

static bool check_lists(const struct im_inputs *inputs, struct im_error *err) {
    const struct im_input *first = NULL;

    for (const struct im_input *input = inputs->items; input < inputs->items + inputs->count;
         input++) {
        if (!input->plan->listed_count)
            continue;
        first = first ? first : input;
        if (input->plan->listed_count != first->plan->listed_count)
            return im_fail(
                err, IM_ERR_USAGE,
                "--shape: '%s' has %zu shapes, but '%s' has %zu; give each input as many, or one",
                first->tensor->name, first->plan->listed_count, input->tensor->name,
                input->plan->listed_count);
    }
    return true;
}

bool im_input_apply_listed_shape(const struct im_inputs *inputs, struct im_input *input, size_t set,
                                 struct im_error *err) {
    if (!input->plan->listed_count)
        return true;
    const struct im_shape *listed = &input->plan->listed[set % input->plan->listed_count];
    struct im_shape *shape = &input->tensor->shape;

    for (int a = 0; a < shape->rank; a++) {
        if (shape->dims[a] < 0)
            shape->dims[a] = listed->dims[a];
        else if (listed->dims[a] >= 0 && listed->dims[a] != shape->dims[a])
            return im_fail(err, IM_ERR_USAGE,
                           "--dim or --batch contradicts the shape %s given for '%s'",
                           im_inputs_shape_text(inputs, listed), input->tensor->name);
    }
    return true;
}

/* One letter per axis, with "..." spelled out; NULL if it does not fit the rank. */
static const char *expand_layout(struct im_arena *arena, const char *body, int rank) {
    g_autoptr(GString) letters = g_string_ascii_up(g_string_new(body));

    g_string_replace(letters, ",", "", 0);
    g_string_replace(letters, " ", "", 0);
    int missing = rank - ((int)letters->len - 3);

    if (missing >= 0) {
        g_autofree char *gap = g_strnfill((size_t)missing, '?');

        g_string_replace(letters, "...", gap, 1);
    }
    if ((int)letters->len != rank)
        return NULL;
    for (const char *at = letters->str; *at; at++) {
        if (*at != '?' && (!g_ascii_isalpha(*at) || strchr(at + 1, *at)))
            return NULL;
    }
    return im_arena_strdup(arena, letters->str);
}

static bool apply_layout(struct im_inputs *inputs, struct im_input *only, const char *body,
                         struct im_error *err) {
    bool applied = false;

    for (size_t i = 0; i < inputs->count; i++) {
        struct im_input *input = &inputs->items[i];
        const char *layout = expand_layout(inputs->arena, body, input->tensor->shape.rank);

        if (layout && (!only || only == input)) {
            input->plan->layout = layout;
            applied = true;
        }
    }
    return applied || im_fail(err, IM_ERR_USAGE,
                              "--layout: [%s] does not fit %s; give each dimension a letter of "
                              "its own, as in [NCHW]",
                              body, only ? only->tensor->name : "any input");
}

static bool fail_dim_name(const struct im_inputs *inputs, const char *name, struct im_error *err) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) list = g_string_new(NULL);

    for (size_t i = 0; i < inputs->count; i++) {
        for (int a = 0; a < IM_MAX_RANK; a++) {
            const char *known = inputs->items[i].plan->axes[a].name;

            if (known && g_hash_table_add(seen, (char *)known))
                g_string_append_printf(list, "%s'%s'", list->len ? ", " : "", known);
        }
    }
    im_error_set(err, IM_ERR_USAGE, "--dim: the model has no dimension named '%s'", name);
    return list->len ? im_advise(err, "Its named dimensions: %s", list->str)
                     : im_advise(err, "None of its dimensions has a name; use --shape.");
}

static bool apply_dim(struct im_inputs *inputs, const char *name, int64_t size,
                      struct im_error *err) {
    bool found = false;

    for (size_t i = 0; i < inputs->count; i++) {
        struct im_tensor *tensor = inputs->items[i].tensor;

        for (int a = 0; a < tensor->shape.rank; a++) {
            if (g_strcmp0(inputs->items[i].plan->axes[a].name, name) != 0)
                continue;
            if (tensor->shape.dims[a] >= 0 && tensor->shape.dims[a] != size)
                return im_fail(err, IM_ERR_USAGE,
                               "--dim %s=%" PRId64 " contradicts the shape %s given for '%s'", name,
                               size, im_inputs_shape_text(inputs, &tensor->shape), tensor->name);
            tensor->shape.dims[a] = size;
            found = true;
        }
    }
    return found || fail_dim_name(inputs, name, err);
}

/* Backwards, so that the last value given for a name is the one that counts. */
static bool apply_dims(struct im_inputs *inputs, struct im_error *err) {
    const struct im_strings *texts = &inputs->settings->dim;
    g_autoptr(GHashTable) done = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (size_t i = texts->count; i-- > 0;) {
        g_auto(GStrv) pairs = g_strsplit(texts->items[i], ",", -1);

        for (size_t p = g_strv_length(pairs); p-- > 0;) {
            char *equals = strrchr(pairs[p], '=');
            int64_t size;

            if (!equals || !im_parse_int(g_strstrip(equals + 1), &size) || size < 0)
                return im_fail(err, IM_ERR_USAGE, "--dim: '%s' is not NAME=SIZE, as in batch=1",
                               texts->items[i]);
            *equals = '\0';
            if (g_hash_table_add(done, g_strdup(g_strstrip(pairs[p]))) &&
                !apply_dim(inputs, pairs[p], size, err))
                return false;
        }
    }
    return true;
}

static bool apply_batch(struct im_inputs *inputs, int64_t batch, struct im_error *err) {
    int64_t fixed_batch = IM_UNKNOWN;
    bool applied = false, any_open = false;

    for (size_t i = 0; i < inputs->count; i++) {
        int axis = im_input_axis(&inputs->items[i], IM_AXIS_BATCH);

        any_open |= axis >= 0 && inputs->items[i].plan->stated.dims[axis] < 0;
    }
    for (size_t i = 0; i < inputs->count; i++) {
        struct im_input *input = &inputs->items[i];
        int axis = im_input_axis(input, IM_AXIS_BATCH);

        if (axis < 0)
            continue;
        int64_t stated = input->plan->stated.dims[axis], *size = &input->tensor->shape.dims[axis];

        /* A fixed first axis is a batch only if it is like the other inputs' batch. */
        if (stated >= 0 && !input->plan->layout) {
            if (any_open || input->tensor->shape.rank < 2 ||
                (fixed_batch >= 0 && stated != fixed_batch))
                continue;
            fixed_batch = stated;
        }
        if (*size != stated && *size != batch)
            return im_fail(
                err, IM_ERR_USAGE, "--batch %" PRId64 " contradicts the shape %s given for '%s'",
                batch, im_inputs_shape_text(inputs, &input->tensor->shape), input->tensor->name);
        *size = batch;
        applied = true;
    }
    return applied || batch == 1 ||
           im_fail(err, IM_ERR_USAGE,
                   "--batch: no input has a batch dimension; mark one with N, as in "
                   "--layout '[NCHW]', or use --shape");
}

void im_inputs_share_named(struct im_inputs *inputs) {
    g_autoptr(GHashTable) sizes = g_hash_table_new(g_str_hash, g_str_equal);

    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < inputs->count; i++) {
            struct im_shape *shape = &inputs->items[i].tensor->shape;

            for (int a = 0; a < shape->rank; a++) {
                const char *name = inputs->items[i].plan->axes[a].name;
                const int64_t *known = name ? g_hash_table_lookup(sizes, name) : NULL;

                if (name && !known && shape->dims[a] >= 0)
                    g_hash_table_insert(sizes, (char *)name, &shape->dims[a]);
                else if (known && shape->dims[a] < 0)
                    shape->dims[a] = *known;
            }
        }
    }
}

bool im_inputs_apply_shapes(struct im_inputs *inputs, struct im_error *err) {
    const struct im_settings *settings = inputs->settings;

    for (size_t i = 0; i < inputs->count; i++)
        take_stated_bounds(&inputs->items[i]);
    for (size_t i = 0; i < settings->shape.count; i++) {
        if (!im_inputs_each_bracket(inputs, "--shape", settings->shape.items[i], apply_shape, err))
            return false;
    }
    for (size_t i = 0; i < settings->layout.count; i++) {
        const char *text = settings->layout.items[i];

        if (!(strchr(text, '[')
                  ? im_inputs_each_bracket(inputs, "--layout", text, apply_layout, err)
                  : apply_layout(inputs, NULL, text, err)))
            return false;
    }
    for (size_t i = 0; i < inputs->count; i++)
        im_input_assign_roles(inputs, &inputs->items[i]);
    return check_lists(inputs, err) && apply_dims(inputs, err) &&
           (settings->batch <= 0 || apply_batch(inputs, settings->batch, err));
}
