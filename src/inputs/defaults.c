/* Sizes for the dimensions that nobody set. Shape inference says whether they suit the model. */
#include <inttypes.h>
#include <string.h>

#include "inputs/image.h"
#include "inputs/plan.h"
#include "util/text.h"

enum { CACHED_TOKENS = 32, SOUND_SAMPLES = 16000, VOLUME_DEPTH = 16, SEQUENCE_ELEMENTS = 4 };
enum { NOTED_INPUTS = 4 };

#define MAX_INPUT_ELEMENTS (INT64_C(1) << 30)

struct sizes {
    int64_t height, width, channels, sequence, other;
    int64_t batch, samples, depth, cache; /* 0 for the usual one */
};

/* Tried in order, until the model's layers and its runtime accept one. */
static const struct sizes candidates[] = {
    {.height = 224, .width = 224, .channels = 3, .sequence = 128, .other = 256},
    {.height = 256, .width = 256, .channels = 3, .sequence = 64, .other = 512},
    {.height = 224, .width = 224, .channels = 1, .sequence = 32, .other = 1024},
    {.height = 512, .width = 512, .channels = 3, .sequence = 16, .other = 16000},
    {.height = 640, .width = 640, .channels = 3, .sequence = 512, .other = 128},
    {.height = 32, .width = 32, .channels = 3, .sequence = 8, .other = 8},
    {.height = 28, .width = 28, .channels = 1, .sequence = 1, .other = 1},
    {.height = 384,
     .width = 384,
     .channels = 3,
     .sequence = 256,
     .other = 64,
     .samples = 512,
     .depth = 32,
     .cache = 1},
    {.height = 1024,
     .width = 1024,
     .channels = 3,
     .sequence = 1024,
     .other = 2048,
     .samples = 48000,
     .depth = 8,
     .cache = 128},
    {.height = 64,
     .width = 64,
     .channels = 4,
     .sequence = 4096,
     .other = 4096,
     .samples = 160000,
     .depth = 64},
    {.height = 224, .width = 224, .channels = 3, .sequence = 16000, .other = 256},
    /* The first axis may be no batch after all. */
    {.height = 224, .width = 224, .channels = 3, .sequence = 128, .other = 256, .batch = 2},
    {.height = 32, .width = 32, .channels = 3, .sequence = 16, .other = 16, .batch = 16},
    {.height = 32, .width = 32, .channels = 3, .sequence = 16, .other = 16, .batch = 512},
};

size_t im_inputs_candidate_count(void) {
    return G_N_ELEMENTS(candidates);
}

static int64_t or_usual(int64_t size, int64_t usual) {
    return size ? size : usual;
}

static int64_t default_size(const struct im_inputs *inputs, const struct sizes *sizes,
                            enum im_axis_role role) {
    int64_t known = role == IM_AXIS_OTHER || role == IM_AXIS_CHANNELS || role == IM_AXIS_ELEMENTS
                        ? IM_UNKNOWN
                        : im_inputs_role_size(inputs, role);
    int64_t cache = im_inputs_role_size(inputs, IM_AXIS_CACHE);
    int64_t total = im_inputs_role_size(inputs, IM_AXIS_TOTAL);
    int64_t sequence = MAX(im_inputs_role_size(inputs, IM_AXIS_SEQUENCE), 1);

    if (known >= 0 && (role != IM_AXIS_BATCH || inputs->batch > 0))
        return role == IM_AXIS_BATCH ? inputs->batch : known;
    switch (role) {
    case IM_AXIS_BATCH:
        return or_usual(sizes->batch, 1);
    case IM_AXIS_CHANNELS:
        return sizes->channels;
    case IM_AXIS_DEPTH:
        return or_usual(sizes->depth, VOLUME_DEPTH);
    case IM_AXIS_HEIGHT:
        return sizes->height;
    case IM_AXIS_WIDTH:
        return sizes->width;
    case IM_AXIS_CACHE:
        return total > sequence ? total - sequence : or_usual(sizes->cache, CACHED_TOKENS);
    case IM_AXIS_SEQUENCE: /* With a cache, the usual job is to decode one token. */
        return cache >= 0 && total > cache ? total - cache : cache > 0 ? 1 : sizes->sequence;
    case IM_AXIS_TOTAL:
        return MAX(cache, 0) + sequence;
    case IM_AXIS_ENCODER:
        return sizes->sequence;
    case IM_AXIS_SAMPLES:
        return or_usual(sizes->samples, SOUND_SAMPLES);
    case IM_AXIS_ELEMENTS:
        return SEQUENCE_ELEMENTS;
    default:
        return sizes->other;
    }
}

static void fill_role(struct im_inputs *inputs, const struct sizes *sizes, enum im_axis_role role) {
    for (size_t i = 0; i < inputs->count; i++) {
        struct im_shape *shape = &inputs->items[i].tensor->shape;

        for (int a = 0; a < shape->rank; a++) {
            const struct im_input_axis *axis = &inputs->items[i].plan->axes[a];

            if (shape->dims[a] >= 0 || axis->role != role)
                continue;
            int64_t size = MAX(default_size(inputs, sizes, role), axis->low);

            shape->dims[a] = axis->high > 0 ? MIN(size, axis->high) : size;
            if (axis->name)
                im_inputs_share_named(inputs);
        }
    }
}

static void fill_open(struct im_inputs *inputs, const struct sizes *sizes) {
    static const enum im_axis_role order[IM_AXIS_ROLE_COUNT] = {
        IM_AXIS_BATCH, IM_AXIS_CHANNELS, IM_AXIS_DEPTH,    IM_AXIS_HEIGHT,
        IM_AXIS_WIDTH, IM_AXIS_CACHE,    IM_AXIS_SEQUENCE, IM_AXIS_ENCODER,
        IM_AXIS_TOTAL, IM_AXIS_SAMPLES,  IM_AXIS_ELEMENTS, IM_AXIS_OTHER,
    };

    for (size_t i = 0; i < inputs->count; i++) {
        for (int a = 0; a < inputs->items[i].tensor->shape.rank; a++) {
            if (inputs->items[i].plan->axes[a].defaulted)
                inputs->items[i].tensor->shape.dims[a] = IM_UNKNOWN;
        }
    }
    for (size_t i = 0; i < G_N_ELEMENTS(order); i++)
        fill_role(inputs, sizes, order[i]);
}

/* The first axis of a fixed vector or matrix is as likely to be rows as items. That of a later
 * input, such as a cache or a list of edges, is a batch only if the first input agrees. */
static int64_t find_batch(const struct im_inputs *inputs) {
    int64_t leading = 0;

    if (inputs->settings->batch > 0)
        return inputs->settings->batch;
    for (size_t i = 0; i < inputs->count; i++) {
        const struct im_input *input = &inputs->items[i];
        const struct im_shape *shape = &input->tensor->shape;
        int axis = im_input_axis(input, IM_AXIS_BATCH);

        if (axis >= 0 && shape->rank >= 2 && !leading)
            leading = shape->dims[axis];
        if (axis < 0 || shape->dims[axis] <= 0)
            continue;
        bool changed = input->plan->stated.dims[axis] != shape->dims[axis];
        bool tokens = shape->rank == 2 && im_dtype_is_integer(input->tensor->type);
        bool likely = (shape->rank >= 4 || tokens) && shape->dims[axis] == leading;

        if (input->plan->layout || likely || (changed && shape->rank >= 2) ||
            im_name_has(input->plan->axes[axis].name, "batch"))
            return shape->dims[axis];
    }
    return IM_UNKNOWN;
}

static bool mark_open(struct im_inputs *inputs) {
    bool any = false;

    for (size_t i = 0; i < inputs->count; i++) {
        struct im_input *input = &inputs->items[i];

        input->defaulted = false;
        for (int a = 0; a < input->tensor->shape.rank; a++) {
            input->plan->axes[a].defaulted = input->tensor->shape.dims[a] < 0;
            input->defaulted |= input->plan->axes[a].defaulted;
        }
        any |= input->defaulted;
    }
    return any;
}

/* ONNX allows a reflection that is longer than its axis, but ONNX Runtime refuses it. */
static bool reflections_fit(const struct im_graph *graph) {
    for (size_t i = 0; i < graph->layer_count; i++) {
        const struct im_layer *layer = graph->layers[i];
        const struct im_tensor *data = im_layer_input(layer, 0), *pads = im_layer_input(layer, 1);

        if (strcmp(layer->op, "Pad") != 0 || !data || !pads || !pads->integers ||
            strcmp(im_layer_text(layer, "mode", ""), "reflect") != 0 ||
            im_shape_elements(&pads->shape) != 2 * (int64_t)data->shape.rank)
            continue;
        for (int p = 0; p < 2 * data->shape.rank; p++) {
            int64_t size = data->shape.dims[p % data->shape.rank];

            if (size > 0 && pads->integers[p] >= size)
                return false;
        }
    }
    return true;
}

static bool try_sizes(struct im_inputs *inputs, const struct sizes *sizes) {
    struct im_error ignored = {0};

    fill_open(inputs, sizes);
    return im_inputs_infer(inputs, &ignored);
}

static bool try_picture_size(struct im_inputs *inputs, size_t set) {
    for (const struct im_input *input = inputs->items; input < inputs->items + inputs->count;
         input++) {
        struct im_input_plan *plan = input->plan;
        struct sizes sizes = candidates[0];
        struct im_error ignored = {0};

        if (!plan->pictures || (!plan->axes[im_input_axis(input, IM_AXIS_HEIGHT)].defaulted &&
                                !plan->axes[im_input_axis(input, IM_AXIS_WIDTH)].defaulted))
            continue;
        /* If the model refuses the first picture's size, all pictures take the default. */
        if (set > 0 && !plan->sized_by_picture)
            return false;
        bool fits = inputs->search->first == 0 &&
                    im_image_size(im_input_source(input, set * plan->samples_per_set)->path,
                                  &sizes.width, &sizes.height, &ignored) &&
                    try_sizes(inputs, &sizes);

        if (set == 0)
            plan->sized_by_picture = fits;
        else if (!fits)
            im_inputs_note(inputs,
                           "the model does not take the size of every picture; such a one is "
                           "resized to a default. Set one size for all with --shape");
        return fits;
    }
    return false;
}

static bool fill_and_infer(struct im_inputs *inputs, size_t set, struct im_error *err) {
    struct im_size_search *search = inputs->search;
    size_t count = G_N_ELEMENTS(candidates), accepted = count, i = search->first;

    if (try_picture_size(inputs, set))
        return true;
    for (; i < count; i++) {
        if (!try_sizes(inputs, &candidates[i]))
            continue;
        accepted = MIN(accepted, i);
        if (reflections_fit(inputs->graph))
            break;
    }
    size_t chosen = i < count ? i : accepted < count ? accepted : search->first;

    if (set == 0)
        search->chosen = chosen;
    if (i < count)
        return true;
    fill_open(inputs, &candidates[chosen]);
    return im_inputs_infer(inputs, err);
}

static bool check_size(const struct im_inputs *inputs, const struct im_input *input,
                       struct im_error *err) {
    const struct im_tensor *tensor = input->tensor;
    const char *shape = im_inputs_shape_text(inputs, &tensor->shape);
    int64_t elements = im_shape_elements(&tensor->shape);
    bool changed = !im_shape_equal(&tensor->shape, &input->plan->stated);

    if (tensor->shape.rank < 0 && tensor->type == IM_DTYPE_UNKNOWN)
        return im_fail(err, IM_ERR_FILE,
                       "input '%s' is of a type that infermeter cannot fill, such as a sequence of "
                       "maps\nExport the model with tensors as its inputs.",
                       tensor->name);
    if (tensor->shape.rank < 0)
        return im_fail(err, IM_ERR_USAGE,
                       "the model does not say how many dimensions '%s' has; give them, as in "
                       "--shape '%s[1,3,224,224]'",
                       tensor->name, tensor->name);
    if (elements < 0 || elements > MAX_INPUT_ELEMENTS)
        return im_fail(err, changed ? IM_ERR_USAGE : IM_ERR_FILE,
                       "input '%s' %s is above the limit of 2^30 elements; use a smaller --shape",
                       tensor->name, shape);
    if (elements == 0 && changed && im_input_axis(input, IM_AXIS_CACHE) < 0)
        return im_fail(err, IM_ERR_USAGE, "input '%s' %s is empty; give each dimension at least 1",
                       tensor->name, shape);
    return true;
}

static bool check_sizes(const struct im_inputs *inputs, struct im_error *err) {
    for (size_t i = 0; i < inputs->count; i++) {
        if (!check_size(inputs, &inputs->items[i], err))
            return false;
    }
    return true;
}

/* A name that stands for two sizes is left out: a runtime would force one of them on both. */
void im_inputs_list_named(struct im_inputs *inputs) {
    g_autoptr(GHashTable) sizes = g_hash_table_new(g_str_hash, g_str_equal);

    inputs->dims = (struct im_strings){0};
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < inputs->count; i++) {
            struct im_shape *shape = &inputs->items[i].common_shape;

            for (int a = 0; a < shape->rank; a++) {
                char *name = (char *)inputs->items[i].plan->axes[a].name;
                gpointer size = NULL;

                if (!name)
                    continue;
                bool seen = g_hash_table_lookup_extended(sizes, name, NULL, &size);

                if (pass == 1 && size) {
                    g_autofree char *pair = g_strdup_printf("%s=%" PRId64, name, shape->dims[a]);

                    im_strings_add(&inputs->dims, inputs->arena, pair);
                }
                if (pass == 1 || shape->dims[a] < 0 || (size && *(int64_t *)size != shape->dims[a]))
                    g_hash_table_insert(sizes, name, NULL);
                else if (!seen)
                    g_hash_table_insert(sizes, name, &shape->dims[a]);
            }
        }
    }
}

/* Whether the user, a file or the batch of another input gave this role its size. */
static bool follows_another(const struct im_inputs *inputs, const struct im_input *input,
                            enum im_axis_role role) {
    for (const struct im_input *other = inputs->items; other < inputs->items + inputs->count;
         other++) {
        int axis = im_input_axis(other, role);

        if (other == input || axis < 0)
            continue;
        if (role == IM_AXIS_BATCH
                ? other->tensor->shape.rank > 1
                : !other->plan->axes[axis].defaulted && other->plan->stated.dims[axis] < 0)
            return true;
    }
    return false;
}

/* A batch of 1 is what anyone expects, and a size that follows from the user's own is no guess. */
static bool guess_matters(const struct im_inputs *inputs, const struct im_input *input, int a) {
    const struct im_input_axis *axis = &input->plan->axes[a];
    int64_t size = input->tensor->shape.dims[a];

    if (!axis->defaulted || (axis->high > 0 && axis->low == axis->high))
        return false;
    switch (axis->role) {
    case IM_AXIS_BATCH:
        if (size != 1 && size != inputs->search->given_batch)
            return true;
        return input->tensor->shape.rank == 1 && !im_name_has(axis->name, "batch") &&
               !input->plan->sources->len && !follows_another(inputs, input, IM_AXIS_BATCH);
    case IM_AXIS_CHANNELS:
        return !input->plan->pictures;
    case IM_AXIS_OTHER:
        return true;
    default:
        return !input->plan->sized_by_picture && !follows_another(inputs, input, axis->role);
    }
}

static void note_defaults(struct im_inputs *inputs) {
    g_autoptr(GString) shapes = g_string_new(NULL);
    g_autofree char *dim = NULL;
    size_t count = 0;

    for (size_t i = 0; i < inputs->count; i++) {
        const struct im_input *input = &inputs->items[i];
        bool guessed = false;

        for (int a = input->tensor->shape.rank; a-- > 0;) {
            if (!guess_matters(inputs, input, a))
                continue;
            guessed = true;
            if (!dim && input->plan->axes[a].name)
                dim = g_strdup_printf(" or --dim %s=N", input->plan->axes[a].name);
        }
        if (guessed && ++count <= NOTED_INPUTS)
            g_string_append_printf(shapes, "%s%s%s", shapes->len ? "," : "", input->tensor->name,
                                   im_inputs_shape_text(inputs, &input->tensor->shape));
    }
    if (count && !inputs->search->silent)
        im_inputs_note(inputs, "open dimensions take defaults: %s%s; set them with --shape%s",
                       shapes->str, count > NOTED_INPUTS ? ",..." : "", dim ? dim : "");
}

static bool blame_shapes(const struct im_inputs *inputs, struct im_error *err) {
    const struct im_settings *settings = inputs->settings;
    g_autoptr(GString) shapes = g_string_new(NULL);

    for (size_t i = 0, listed = 0; i < inputs->count && listed < NOTED_INPUTS; i++) {
        const struct im_tensor *tensor = inputs->items[i].tensor;

        if (!im_shape_equal(&tensor->shape, &inputs->items[i].plan->stated))
            g_string_append_printf(shapes, "%s%s%s", listed++ ? "," : "", tensor->name,
                                   im_inputs_shape_text(inputs, &tensor->shape));
    }
    if (!shapes->len)
        return false;
    if (settings->shape.count || settings->dim.count || settings->batch > 0)
        err->kind = IM_ERR_USAGE;
    im_error_prepend(err, "the shape %s does not fit the model", shapes->str);
    return im_advise(err, "Give one that it takes with --shape; 'infermeter graph' shows the "
                          "model's own.");
}

bool im_inputs_settle_shapes(struct im_inputs *inputs, size_t set, struct im_error *err) {
    bool fill = inputs->search->open_dims != IM_DIMS_KEEP_OPEN;

    im_inputs_share_named(inputs);
    inputs->batch = inputs->search->given_batch = find_batch(inputs);
    bool open = fill && mark_open(inputs);

    if (open)
        fill_open(inputs, &candidates[0]);
    if (fill && !check_sizes(inputs, err))
        return false;
    if (!(open ? fill_and_infer(inputs, set, err) : im_inputs_infer(inputs, err)))
        return blame_shapes(inputs, err);
    if (open && !check_sizes(inputs, err))
        return false;
    inputs->batch = MAX(find_batch(inputs), 1);
    note_defaults(inputs);
    return true;
}
