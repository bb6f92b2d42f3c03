/* Follows an input through the layers that only move its values, to those that demand something
 * of them. */
#include <string.h>

#include "graph/shapes.h"
#include "inputs/plan.h"

enum { DEFAULT_STEPS = 16 };
/* The ports of GroupQueryAttention, and the axes that count its tokens. */
enum { QUERY = 0, PAST_KEY = 3, LAST_POSITION = 5, TOTAL_LENGTH = 6, PRESENT_KEY = 1 };
enum { QUERY_TOKENS = 1, CACHE_TOKENS = 2 };

struct trail {
    const struct im_tensor *tensor;
    int64_t offset; /* added to the values on the way here */
    bool whole;     /* every value arrives, unchanged */
};

struct walk {
    const struct im_graph *graph;
    struct im_uses *uses;
    GArray *pending; /* struct trail */
    GHashTable *seen;
};

/* One place where a layer reads the tensor. */
struct use {
    const struct im_layer *layer;
    size_t port;
    struct trail trail;
};

static bool is(const struct use *use, enum im_op_class op_class) {
    return use->layer->op_class == op_class;
}

static bool computes(const struct use *use, enum im_arithmetic arithmetic) {
    return is(use, IM_CLASS_ELEMENTWISE) && use->layer->arithmetic == arithmetic;
}

/* For the few operators whose ports differ from those of the rest of their class. */
static bool is_named(const struct use *use, const char *op) {
    return strcmp(im_op_bare(use->layer->op), op) == 0;
}

/* Not a squeeze or an unsqueeze, whose second input has axes and not sizes. */
static bool is_reshape(const struct use *use) {
    return g_ascii_strcasecmp(use->layer->op, "reshape") == 0;
}

static bool scalar_operand(const struct im_layer *layer, size_t port, int64_t *value) {
    const struct im_tensor *tensor = im_layer_input(layer, port);

    if (!tensor || im_shape_elements(&tensor->shape) != 1 || !tensor->integers)
        return false;
    *value = tensor->integers[0];
    return *value > INT32_MIN && *value < INT32_MAX;
}

static int64_t dimension(const struct im_tensor *tensor, int64_t axis) {
    return tensor ? im_shape_dim(&tensor->shape, axis) : IM_UNKNOWN;
}

static void follow(struct walk *walk, const struct im_tensor *tensor, struct trail trail) {
    trail.tensor = tensor;
    if (tensor && g_hash_table_add(walk->seen, (gpointer)tensor))
        g_array_append_val(walk->pending, trail);
}

/* A table of unknown size surely has a first row. */
static void limit_to_rows(struct im_uses *uses, const struct use *use,
                          const struct im_tensor *table, int64_t rows) {
    int64_t low = MAX(-use->trail.offset, 0);
    int64_t high = MIN(MAX(rows, 1), INT32_MAX) - 1 - use->trail.offset;

    if (!uses->indexer || high < uses->index_high) {
        uses->indexer = use->layer;
        uses->table = table && *table->name ? table->name : use->layer->name;
        uses->index_high = high;
    }
    uses->index_low = MAX(uses->index_low, low);
    if (use->trail.whole && rows > 0 && (!uses->checker || rows < uses->checked_rows)) {
        uses->checker = use->layer;
        uses->checked_rows = rows;
    }
}

/* Each index is a tuple over the table's leading axes; the shortest of them bounds all. */
static int64_t shortest_indexed_axis(const struct use *use) {
    const struct im_tensor *table = im_layer_input(use->layer, 0);
    int64_t first = im_layer_integer(use->layer, "batch_dims", 0);
    int64_t depth = CLAMP(dimension(use->trail.tensor, -1), 1, IM_MAX_RANK), rows = INT64_MAX;

    for (int64_t i = 0; i < depth; i++)
        rows = MIN(rows, dimension(table, CLAMP(first, 0, IM_MAX_RANK) + i));
    return rows;
}

static bool note_index(struct im_uses *uses, struct use *use) {
    const struct im_layer *layer = use->layer;
    const struct im_tensor *table = im_layer_input(layer, 0);
    int64_t axis = im_layer_integer(layer, "axis", im_layer_integer(layer, "gather_axis", 0));
    int64_t rows = IM_UNKNOWN;

    if (use->port == 1 && is(use, IM_CLASS_GATHER)) {
        scalar_operand(layer, 2, &axis);
        rows = dimension(table, axis);
    } else if (use->port == 1 && is(use, IM_CLASS_SCATTER)) {
        scalar_operand(layer, 3, &axis);
        rows = dimension(table, axis);
    } else if (use->port == 1 && (is(use, IM_CLASS_GATHER_ND) || is(use, IM_CLASS_SCATTER_ND))) {
        rows = shortest_indexed_axis(use);
        use->trail.whole &= dimension(use->trail.tensor, -1) == 1;
    } else if (use->port == 1 && is(use, IM_CLASS_EMBEDDING) &&
               g_str_has_prefix(layer->op, "Embedding")) {
        rows = dimension(table, 0);
    } else if (use->port == 0 && is_named(use, "EMBEDDING_LOOKUP")) {
        rows = dimension(table = im_layer_input(layer, 1), 0);
    } else if (use->port < 2 && is_named(use, "EmbedLayerNormalization")) {
        rows = dimension(table = im_layer_input(layer, use->port ? 4 : 2), 0);
    } else if (use->port == 0 && is(use, IM_CLASS_ONE_HOT)) {
        scalar_operand(layer, 1, &rows);
        table = NULL;
        use->trail.whole = false; /* Any value is valid; most give only zeros. */
    } else {
        return false;
    }
    limit_to_rows(uses, use, table, rows);
    return true;
}

/* The value that suits a port which steers its layer, or IM_UNKNOWN. */
static int64_t steering_value(const struct use *use) {
    const struct im_layer *layer = use->layer;
    const struct im_tensor *data = im_layer_input(layer, 0);
    size_t port = use->port;
    int64_t other = 0;

    if (is(use, IM_CLASS_RANGE)) {
        scalar_operand(layer, 0, &other);
        return port == 0 ? 0 : port == 1 ? MAX(other, 0) + DEFAULT_STEPS : 1;
    }
    if (port == 0 && is_named(use, "Loop"))
        return DEFAULT_STEPS;
    if (port == 4 && is(use, IM_CLASS_RECURRENT) &&
        strcmp(use->trail.tensor->graph->format, "onnx") == 0)
        return MAX(dimension(data, im_layer_integer(layer, "layout", 0)), 1);
    if ((port == 3 && is_named(use, "LSTMSequence")) ||
        (port == 2 && (is_named(use, "GRUSequence") || is_named(use, "RNNSequence"))))
        return MAX(dimension(data, 1), 1);
    if (port == 1 && is_reshape(use))
        return MAX(data ? im_shape_elements(&data->shape) : 1, 1);
    if (is(use, IM_CLASS_SLICE) && port > 0)
        return port == 1 ? 0 : 1;
    if ((port == 0 && is(use, IM_CLASS_FILL)) ||
        (port == 1 && (is(use, IM_CLASS_EXPAND) || is(use, IM_CLASS_TOP_K) ||
                       is_named(use, "REVERSE_SEQUENCE") || is_named(use, "ReverseSequence"))) ||
        (port > 0 && is(use, IM_CLASS_RESIZE)))
        return 1;
    if (computes(use, IM_EQUAL) && im_shape_elements(&use->trail.tensor->shape) == 1 &&
        scalar_operand(layer, 1 - port, &other) && other >= 0)
        return other;
    return IM_UNKNOWN;
}

/* A cache that comes out as long as it went in is a buffer of fixed size, which we take as full. */
static void note_attention_length(struct im_uses *uses, const struct use *use) {
    if (!is_named(use, "GroupQueryAttention") ||
        (use->port != LAST_POSITION && use->port != TOTAL_LENGTH))
        return;
    const struct im_tensor *past = im_layer_input(use->layer, PAST_KEY);
    const struct im_tensor *present = im_layer_output(use->layer, PRESENT_KEY);
    int64_t fresh = dimension(im_layer_input(use->layer, QUERY), QUERY_TOKENS);
    int64_t cached = past ? dimension(past, CACHE_TOKENS) : 0;
    bool buffer = cached > 0 && present && present->stated_shape &&
                  im_shape_dim(present->stated_shape, CACHE_TOKENS) == cached;

    if (fresh < 0 || cached < 0)
        return;
    int64_t length = (buffer ? cached : cached + fresh) - (use->port == LAST_POSITION);

    uses->steered = use->layer;
    uses->steering = (struct im_recipe){.pattern = IM_PATTERN_LIST,
                                        .list = {(double)(length - use->trail.offset)},
                                        .list_count = 1,
                                        .required = true};
}

static void note_steering(struct im_uses *uses, const struct use *use) {
    int64_t value = steering_value(use), count = im_shape_elements(&use->trail.tensor->shape);
    struct im_recipe *recipe = &uses->steering;

    if (value < 0 || uses->steered)
        return;
    uses->steered = use->layer;
    *recipe = (struct im_recipe){.pattern = IM_PATTERN_LIST, .list_count = 1, .guessed = true};
    recipe->list[0] = (double)(value - use->trail.offset);
    if (is_reshape(use) && count > 1 && count <= IM_MAX_RANK) {
        recipe->list_count = (size_t)count;
        recipe->list[count - 1] = recipe->list[0];
        for (int64_t i = 0; i < count - 1; i++)
            recipe->list[i] = 1;
    }
}

/* Bodies take the layer's last operands in order. IR maps ports freely, so there any body input
 * of the same type is followed, which at worst narrows the values more than needed. */
static void enter_bodies(struct walk *walk, const struct use *use) {
    const struct im_layer *layer = use->layer;
    bool any_port = strcmp(walk->graph->format, "ir") == 0;
    struct trail trail = {.offset = use->trail.offset};

    for (size_t a = 0; a < layer->attribute_count; a++) {
        if (layer->attributes[a].kind != IM_ATTRIBUTE_GRAPH || !layer->attributes[a].graph)
            continue;
        const struct im_graph *body = layer->attributes[a].graph;

        for (size_t i = 0; i < body->input_count; i++) {
            if (any_port ? body->inputs[i]->type == use->trail.tensor->type
                         : body->input_count - i == layer->input_count - use->port)
                follow(walk, body->inputs[i], trail);
        }
    }
}

/* Whether each value that comes out is one that went in at this port, or lies near one. */
static bool passes_some(const struct use *use) {
    const struct im_layer *layer = use->layer;

    switch (layer->op_class) {
    case IM_CLASS_SLICE:
    case IM_CLASS_GATHER:
    case IM_CLASS_GATHER_ND:
    case IM_CLASS_PAD:
        return use->port == 0;
    case IM_CLASS_SPLIT:
    case IM_CLASS_CONCAT:
        return true;
    case IM_CLASS_SELECT:
        return use->port > 0;
    case IM_CLASS_REDUCE:
        return use->port == 0 &&
               (layer->arithmetic == IM_MINIMUM || layer->arithmetic == IM_MAXIMUM);
    default:
        return computes(use, IM_MINIMUM) || computes(use, IM_MAXIMUM) ||
               (use->port == 0 &&
                (computes(use, IM_ABSOLUTE) || computes(use, IM_FLOOR) || computes(use, IM_ROUND) ||
                 computes(use, IM_REMAINDER) || computes(use, IM_FLOOR_MODULO) ||
                 is_named(use, "Clip") || is_named(use, "Clamp") || is_named(use, "Round")));
    }
}

static void pass_through(struct walk *walk, const struct use *use) {
    struct trail trail = use->trail;
    int64_t constant;

    if (use->port == 0 &&
        (is(use, IM_CLASS_CAST) || is(use, IM_CLASS_IDENTITY) || is(use, IM_CLASS_RESHAPE) ||
         is(use, IM_CLASS_TRANSPOSE) || is(use, IM_CLASS_EXPAND))) {
        trail.whole = use->trail.whole;
    } else if (passes_some(use)) {
        trail.whole = false;
    } else if (computes(use, IM_ADD) || (use->port == 0 && computes(use, IM_SUBTRACT))) {
        if (use->port < 2 && scalar_operand(use->layer, 1 - use->port, &constant))
            trail.offset += computes(use, IM_ADD) ? constant : -constant;
        trail.whole = false;
    } else {
        return;
    }
    for (size_t i = 0; i < use->layer->output_count; i++)
        follow(walk, use->layer->outputs[i], trail);
}

static void visit(struct walk *walk, struct trail trail) {
    for (size_t c = 0; c < trail.tensor->consumer_count; c++) {
        const struct im_layer *layer = trail.tensor->consumers[c];

        for (size_t port = 0; port < layer->input_count; port++) {
            struct use use = {.layer = layer, .port = port, .trail = trail};

            if (layer->inputs[port] != trail.tensor)
                continue;
            if (note_index(walk->uses, &use))
                continue;
            walk->uses->divides |=
                port == 1 && (computes(&use, IM_DIVIDE) || computes(&use, IM_FLOOR_DIVIDE) ||
                              computes(&use, IM_REMAINDER) || computes(&use, IM_FLOOR_MODULO));
            note_attention_length(walk->uses, &use);
            note_steering(walk->uses, &use);
            enter_bodies(walk, &use);
            pass_through(walk, &use);
        }
    }
}

void im_input_find_uses(const struct im_graph *graph, struct im_input *input) {
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(struct trail));
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    struct walk walk = {graph, &input->plan->uses, pending, seen};

    input->plan->uses = (struct im_uses){0};
    follow(&walk, input->tensor, (struct trail){.whole = true});
    for (size_t i = 0; i < pending->len; i++)
        visit(&walk, g_array_index(pending, struct trail, i));
}
