#include "evaluate/layers/match.h"

#include <math.h>
#include <string.h>

enum { REFERENCE, CANDIDATE, SIDES };

/* Distances are near 1 - cosine: 0 for equal values, and about 1 for unrelated ones. */
static const double alike = 0.1, beyond_doubt = 0.002, clearly_nearer = 0.25;

struct node {
    const struct im_tap *tap;
    int side;
    struct node *partner;
    enum im_matched_by matched_by;
    double least_distance;       /* to any node of the other side; NaN until it is needed */
    const struct im_layer *head; /* see head_of(); NULL unless its chain ends here */
};

struct matching {
    IM_LIST_OF(struct node) sides[SIDES];
    GHashTable *paired; /* a tensor of either side to the reference's node of its pair */
    struct im_arena *arena;
};

static double sketch_distance(const float *a, const float *b) {
    double between = 0, squares = 0;

    for (size_t i = 0; i < IM_SKETCH_VALUES; i++) {
        double x = a[i], y = b[i];

        between += (x - y) * (x - y);
        squares += x * x + y * y;
    }
    return squares > 0 ? between / squares : 1; /* zeros tell nothing */
}

static bool same_size(const struct node *a, const struct node *b) {
    return im_shape_elements(&a->tap->shape) == im_shape_elements(&b->tap->shape);
}

static const struct im_tap *tap_on(int side, const struct node *a, const struct node *b) {
    return a->side == side ? a->tap : b->tap;
}

static bool fits(const struct node *a, const struct node *b, enum im_layout layout) {
    return im_layout_fits(&tap_on(CANDIDATE, a, b)->shape, layout, &tap_on(REFERENCE, a, b)->shape);
}

static double distance_in(const struct node *a, const struct node *b, enum im_layout layout) {
    if (layout != IM_LAYOUT_SAME && !fits(a, b, layout))
        return INFINITY;
    return sketch_distance(tap_on(REFERENCE, a, b)->sketches[IM_LAYOUT_SAME],
                           tap_on(CANDIDATE, a, b)->sketches[layout]);
}

static double distance(const struct node *a, const struct node *b) {
    double least = INFINITY;

    for (enum im_layout layout = 0; layout < IM_LAYOUT_COUNT && same_size(a, b); layout++)
        least = fmin(least, distance_in(a, b, layout));
    return least;
}

/* Without the values' word for it, only the shapes can show that two tensors line up. */
static bool can_pair(const struct node *a, const struct node *b) {
    return fits(a, b, IM_LAYOUT_SAME) || fits(a, b, IM_LAYOUT_TO_CHANNELS_FIRST) ||
           fits(a, b, IM_LAYOUT_TO_CHANNELS_LAST) || distance(a, b) < alike;
}

static void pair(struct node *a, struct node *b, enum im_matched_by matched_by) {
    a->partner = b;
    b->partner = a;
    a->matched_by = b->matched_by = matched_by;
}

static const char *plain_name(const char *name, struct im_arena *arena) {
    static const char *const suffixes[] = {"_quantized", "_QuantizeLinear_Input", "_quant"};

    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        if (g_str_has_suffix(name, suffixes[i]))
            return im_arena_strndup(arena, name, strlen(name) - strlen(suffixes[i]));
    }
    return name;
}

/* In the order of trust. IR calls a tensor after its layer, and keeps the exporter's name of it as
 * an alias. */
enum name_kind { TENSOR_NAMES, LAYER_NAME, NAME_KINDS };

static GPtrArray *names_of(const struct im_tap *tap, enum name_kind kind, struct im_arena *arena) {
    const struct im_tensor *const tensors[] = {tap->written, tap->tensor};
    GPtrArray *names = g_ptr_array_new();

    if (kind == LAYER_NAME && tap->layer->output_count == 1)
        g_ptr_array_add(names, (char *)plain_name(tap->layer->name, arena));
    for (size_t i = 0; kind == TENSOR_NAMES && i < G_N_ELEMENTS(tensors); i++) {
        for (const char **alias = tensors[i]->aliases; alias && *alias; alias++)
            g_ptr_array_add(names, (char *)*alias);
        g_ptr_array_add(names, (char *)plain_name(tensors[i]->name, arena));
    }
    return names;
}

/* Takes the first free node of that name, so that a name which repeats pairs in order. */
static void pair_with_name(struct node *node, GPtrArray *bearers) {
    for (guint i = 0; bearers && i < bearers->len && !node->partner; i++) {
        struct node *other = bearers->pdata[i];

        if (!other->partner && can_pair(node, other))
            pair(node, other, IM_MATCHED_BY_NAME);
    }
}

static void pair_by_name(struct matching *matching, enum name_kind kind) {
    g_autoptr(GHashTable) bearers =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);

    for (int side = CANDIDATE; side >= REFERENCE; side--) {
        for (size_t i = 0; i < matching->sides[side].count; i++) {
            struct node *node = &matching->sides[side].items[i];
            g_autoptr(GPtrArray) names = names_of(node->tap, kind, matching->arena);

            for (guint j = 0; j < names->len; j++) {
                if (side == REFERENCE) {
                    pair_with_name(node, g_hash_table_lookup(bearers, names->pdata[j]));
                    continue;
                }
                if (!g_hash_table_contains(bearers, names->pdata[j]))
                    g_hash_table_insert(bearers, names->pdata[j], g_ptr_array_new());
                g_ptr_array_add(g_hash_table_lookup(bearers, names->pdata[j]), node);
            }
        }
    }
}

static double least_distance(const struct matching *matching, struct node *node) {
    for (size_t i = 0, count = isnan(node->least_distance) ? matching->sides[!node->side].count : 0;
         i < count; i++)
        node->least_distance =
            fmin(node->least_distance, distance(node, &matching->sides[!node->side].items[i]));
    return node->least_distance;
}

static bool would_leave(const struct node *node, double offered) {
    if (!node->partner)
        return true;
    double present = distance(node, node->partner);

    return present > beyond_doubt && offered < clearly_nearer * present;
}

/* Pairs those that are each other's nearest. That overrules a name: an optimizer that folds a
 * normalization into a convolution may keep the convolution's. */
static void pair_by_values(struct matching *matching, struct node *node) {
    enum { FEWEST_VALUES = 2 };
    const double tie = 1 + 1e-9; /* a reshaped tensor has the same values */

    if (im_shape_elements(&node->tap->shape) < FEWEST_VALUES || !would_leave(node, 0))
        return;
    double least = least_distance(matching, node);

    for (size_t i = 0; least < alike && i < matching->sides[CANDIDATE].count; i++) {
        struct node *other = &matching->sides[CANDIDATE].items[i];

        if (distance(node, other) > least * tie || !would_leave(node, least) ||
            !would_leave(other, least) || least > least_distance(matching, other) * tie)
            continue;
        if (node->partner)
            node->partner->partner = NULL;
        if (other->partner)
            other->partner->partner = NULL;
        pair(node, other, IM_MATCHED_BY_VALUES);
        return;
    }
}

/* The one input that varies, if the layer is of a kind that converters fold into the one before. */
static const struct im_tensor *folded_input(const struct im_layer *layer) {
    const struct im_tensor *found = NULL;

    if (layer->op_class != IM_CLASS_ELEMENTWISE && layer->op_class != IM_CLASS_QUANTIZE &&
        layer->op_class != IM_CLASS_IDENTITY && layer->op_class != IM_CLASS_CAST &&
        !g_str_has_prefix(layer->op, "BatchNorm"))
        return NULL;
    for (size_t i = 0; i < layer->input_count; i++) {
        if (!layer->inputs[i] || layer->inputs[i]->constant)
            continue;
        if (found)
            return NULL;
        found = layer->inputs[i];
    }
    return found && found->producer && im_tensor_sole_reader(found) ? found : NULL;
}

/* Formats split a convolution, its bias and its activation in different ways, but agree on the end
 * of that chain. Gives the layer at its start. */
static const struct im_layer *head_of(const struct im_tap *tap) {
    const struct im_layer *reader = im_tensor_sole_reader(tap->tensor), *head = tap->layer;

    if (reader && folded_input(reader))
        return NULL;
    for (const struct im_tensor *input; (input = folded_input(head));)
        head = input->producer;
    return head;
}

static void note_paired(struct matching *matching, struct node *reference) {
    g_hash_table_insert(matching->paired, (void *)reference->tap->written, reference);
    g_hash_table_insert(matching->paired, (void *)reference->partner->tap->written, reference);
}

static GPtrArray *pairs_before(const struct matching *matching, const struct node *node) {
    GPtrArray *found = g_ptr_array_new();

    im_layer_walk_back(node->head, matching->paired, found, NULL);
    return found;
}

static bool same_members(GPtrArray *a, const GPtrArray *b) {
    for (guint i = 0; i < b->len; i++) {
        if (!g_ptr_array_find(a, b->pdata[i], NULL))
            return false;
    }
    return a->len == b->len;
}

/* Behind a gross error the values have nothing in common. The same kind of layer on the same pairs
 * is then taken, and of several, the first. */
static void pair_by_place(struct matching *matching, struct node *node) {
    g_autoptr(GPtrArray) before = pairs_before(matching, node);

    for (size_t i = 0; i < matching->sides[CANDIDATE].count; i++) {
        struct node *other = &matching->sides[CANDIDATE].items[i];

        if (other->partner || !other->head || other->head->op_class != node->head->op_class ||
            !same_size(node, other) || !can_pair(node, other))
            continue;
        g_autoptr(GPtrArray) before_other = pairs_before(matching, other);

        if (same_members(before, before_other)) {
            pair(node, other, IM_MATCHED_BY_PLACE);
            note_paired(matching, node);
            return;
        }
    }
}

/* Where the shapes allow several and the values tell nothing, it is that of the pair before. */
static enum im_layout choose_layout(const struct node *node, enum im_layout *usual) {
    enum im_layout best = IM_LAYOUT_SAME, fitting = *usual;

    for (enum im_layout layout = 0; layout < IM_LAYOUT_COUNT; layout++) {
        if (distance_in(node, node->partner, layout) < distance_in(node, node->partner, best))
            best = layout;
        if (!fits(node, node->partner, fitting))
            fitting = layout;
    }
    bool shown = distance_in(node, node->partner, best) <
                 clearly_nearer * distance_in(node, node->partner, fitting);

    if (!shown && fits(node, node->partner, fitting))
        best = fitting;
    *usual = node->tap->shape.rank > 3 ? best : *usual;
    return im_layout_moves(&node->partner->tap->shape, best) ? best : IM_LAYOUT_SAME;
}

static void add_nodes(struct matching *matching, int side, const struct im_taps *taps) {
    for (const struct im_tap *tap = taps->items; tap < taps->items + taps->count; tap++) {
        if (tap->type != IM_DTYPE_UNKNOWN)
            *IM_LIST_ADD(&matching->sides[side], matching->arena) = (struct node){
                .tap = tap, .side = side, .least_distance = NAN, .head = head_of(tap)};
    }
}

struct im_tap_pairs im_taps_match(const struct im_taps *reference, const struct im_taps *candidate,
                                  struct im_arena *arena) {
    g_autoptr(GHashTable) paired = g_hash_table_new(NULL, NULL);
    struct matching matching = {.paired = paired, .arena = arena};
    enum im_layout usual = IM_LAYOUT_SAME;
    struct im_tap_pairs pairs = {0};

    add_nodes(&matching, REFERENCE, reference);
    add_nodes(&matching, CANDIDATE, candidate);
    struct node *nodes = matching.sides[REFERENCE].items;
    size_t count = matching.sides[REFERENCE].count;

    for (enum name_kind kind = 0; kind < NAME_KINDS; kind++)
        pair_by_name(&matching, kind);
    for (size_t i = 0; i < count; i++)
        pair_by_values(&matching, &nodes[i]);
    for (size_t i = 0; i < count; i++) {
        if (nodes[i].partner)
            note_paired(&matching, &nodes[i]);
    }
    for (size_t i = 0; i < count; i++) {
        if (!nodes[i].partner && nodes[i].head)
            pair_by_place(&matching, &nodes[i]);
        if (nodes[i].partner)
            *IM_LIST_ADD(&pairs, arena) =
                (struct im_tap_pair){.reference = nodes[i].tap,
                                     .candidate = nodes[i].partner->tap,
                                     .layout = choose_layout(&nodes[i], &usual),
                                     .matched_by = nodes[i].matched_by};
    }
    return pairs;
}
