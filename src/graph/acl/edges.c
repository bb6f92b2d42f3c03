/* A log names no edges. The library runs its nodes depth first, so a layer mostly reads the latest
 * output of its shape that nothing has read yet. Where several could be meant, none is chosen. */
#include <string.h>

#include "graph/acl/layers.h"

/* How far back a source is looked for, in layers. */
enum { MAX_DISTANCE = 256 };

/* The layers before the one whose sources are wanted. */
struct earlier {
    struct im_acl_layer *first, *end;
};

static bool same_shape(const struct im_acl_shape *a, const struct im_acl_shape *b) {
    return im_acl_shapes_agree(a, b, IM_UNKNOWN);
}

/* The library splits a grouped convolution "conv2" into "conv2_g0", "conv2_g1" and so on. */
static bool is_named_as_group(const struct im_acl_layer *layer) {
    const char *suffix = g_strrstr(layer->node->name, "_g");

    return suffix && suffix[2] && !suffix[2 + strspn(suffix + 2, G_CSET_DIGITS)];
}

static struct im_acl_layer *only_output(struct earlier earlier, const struct im_acl_shape *shape,
                                        bool is_read, const struct im_acl_layer *other_source) {
    struct im_acl_layer *found = NULL;

    for (struct im_acl_layer *layer = earlier.first; layer < earlier.end; layer++) {
        if (layer == other_source || layer->is_replaced || (layer->is_read && !is_read) ||
            !same_shape(&layer->output, shape))
            continue;
        if (found)
            return NULL;
        found = layer;
    }
    return found;
}

static struct im_acl_layer *find_source(struct earlier earlier, const struct im_acl_shape *shape,
                                        const struct im_acl_layer *other_source) {
    struct im_acl_layer *latest = earlier.end - 1;

    if (latest != other_source && !is_named_as_group(latest) && same_shape(&latest->output, shape))
        return latest;
    struct im_acl_layer *unread = only_output(earlier, shape, false, other_source);

    return unread ? unread : only_output(earlier, shape, true, other_source);
}

/* The latest unread outputs that together make `whole` along `axis`. */
static bool find_parts(struct earlier earlier, const struct im_acl_shape *whole, int axis,
                       GPtrArray *sources) {
    int64_t missing = im_acl_shape_dim(whole, axis);

    for (struct im_acl_layer *layer = earlier.end; missing > 0 && layer-- > earlier.first;) {
        if (!layer->is_read && im_acl_shapes_agree(&layer->output, whole, axis)) {
            g_ptr_array_insert(sources, 0, layer);
            missing -= im_acl_shape_dim(&layer->output, axis);
        }
    }
    if (missing != 0)
        g_ptr_array_set_size(sources, 0);
    return missing == 0;
}

/* How many equal convolutions, from `first` on, each read a part of the output before them. */
static size_t count_groups(const struct im_acl_layer *first, size_t remaining) {
    const struct im_acl_shape *whole = &first[-1].output;
    int axis = first->layout ? first->layout->channels : IM_UNKNOWN;

    if (first->class != IM_ACL_CONVOLUTION || axis < 0 ||
        (*first->node->name && !g_str_has_suffix(first->node->name, "_g0")) ||
        !im_acl_shapes_agree(whole, &first->input, axis))
        return 0;
    int64_t all = im_acl_shape_dim(whole, axis), each = im_acl_shape_dim(&first->input, axis);
    size_t count = all % each == 0 ? (size_t)(all / each) : 0;

    if (count < 2 || count > MIN(remaining, MAX_DISTANCE))
        return 0;
    for (size_t i = 1; i < count; i++) {
        if (!same_shape(&first[i].input, &first->input) ||
            !same_shape(&first[i].weights, &first->weights))
            return 0;
    }
    return count;
}

static int concatenation_axis(const struct im_acl_layer *layer) {
    const char *axis = im_acl_node_field(layer->node, "axis");

    if (axis && g_ascii_isdigit(axis[0]) && !axis[1])
        return g_ascii_digit_value(axis[0]);
    return layer->layout ? layer->layout->channels : 0;
}

static void find_sources(struct earlier earlier, const struct im_acl_layer *layer,
                         GPtrArray *sources) {
    if (layer->class == IM_ACL_CONCATENATION) {
        find_parts(earlier, &layer->output, concatenation_axis(layer), sources);
    } else {
        struct im_acl_layer *source = find_source(earlier, &layer->input, NULL);

        /* A concatenation that the library does in place has no line. */
        if (source || !layer->layout || is_named_as_group(layer) ||
            !find_parts(earlier, &layer->input, layer->layout->channels, sources) ||
            sources->len == 1) {
            g_ptr_array_set_size(sources, 0);
            g_ptr_array_add(sources, source);
        }
        if (layer->class == IM_ACL_BINARY)
            g_ptr_array_add(sources, source ? find_source(earlier, &layer->input, source) : NULL);
    }
    if (sources->len == 0)
        g_ptr_array_add(sources, NULL);
}

static bool replaces_source(const struct im_acl_layer *layer) {
    return layer->class == IM_ACL_ACTIVATION || layer->class == IM_ACL_PRELU ||
           layer->class == IM_ACL_BATCH_NORMALIZATION || layer->class == IM_ACL_LRN ||
           layer->class == IM_ACL_BINARY;
}

void im_acl_find_edges(struct im_acl_layer *layers, size_t count, struct im_arena *arena) {
    g_autoptr(GPtrArray) sources = g_ptr_array_new();
    struct im_acl_layer *grouped_source = NULL;
    size_t groups_left = 0;

    for (size_t i = 1; i < count; i++) {
        struct im_acl_layer *layer = &layers[i];

        g_ptr_array_set_size(sources, 0);
        if (groups_left == 0) {
            groups_left = count_groups(layer, count - i);
            grouped_source = layer - 1;
        }
        if (groups_left > 0) {
            g_ptr_array_add(sources, grouped_source);
            groups_left--;
        } else {
            find_sources((struct earlier){layer - MIN(i, MAX_DISTANCE), layer}, layer, sources);
        }
        layer->source_count = sources->len;
        layer->sources = im_arena_copy(arena, sources->pdata, sources->len * sizeof(void *));
        for (size_t j = 0; j < layer->source_count; j++) {
            if (layer->sources[j]) {
                layer->sources[j]->is_read = true;
                layer->sources[j]->is_replaced |= replaces_source(layer);
            }
        }
    }
}
