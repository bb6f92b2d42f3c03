#include "evaluate/layers/flow.h"

#include <math.h>
#include <string.h>

static bool clips(const struct im_layer *layer) {
    const struct im_operation *operation = layer->operation;

    return strcmp(layer->op, "Clip") == 0 || strcmp(layer->op, "Clamp") == 0 ||
           (operation && operation->kind == IM_OPERATION_ACTIVATION && operation->variant &&
            g_str_has_prefix(operation->variant, "RELU"));
}

/* A quantizer before a ReLU may have only the ReLU's range. The values that it cuts off look like a
 * great error, and make none. */
static bool is_clipped_next(const struct im_tap_pair *pair) {
    const struct im_layer *next = im_tensor_sole_reader(pair->reference->tensor);

    return next && clips(next) &&
           (im_tap_is_quantized(pair->reference) || im_tap_is_quantized(pair->candidate));
}

static bool keeps_units(const struct im_layer *layer) {
    switch (layer->op_class) {
    case IM_CLASS_ELEMENTWISE:
        return layer->arithmetic == IM_ADD || layer->arithmetic == IM_SUBTRACT || clips(layer) ||
               strcmp(layer->op, "Sum") == 0 || g_str_has_suffix(layer->op, "QLinearAdd");
    case IM_CLASS_CONCAT:
    case IM_CLASS_SELECT:
    case IM_CLASS_QUANTIZE:
    case IM_CLASS_CAST:
    case IM_CLASS_IDENTITY:
    case IM_CLASS_RESHAPE:
    case IM_CLASS_TRANSPOSE:
        return true;
    default:
        return false;
    }
}

void im_flow_link(struct im_tap_pairs *pairs, struct im_arena *arena) {
    g_autoptr(GHashTable) cuts = g_hash_table_new(NULL, NULL);

    for (struct im_tap_pair *pair = pairs->items; pair < pairs->items + pairs->count; pair++) {
        g_autoptr(GPtrArray) sources = g_ptr_array_new();
        g_autoptr(GPtrArray) passed = g_ptr_array_new();

        im_layer_walk_back(pair->reference->layer, cuts, sources, passed);
        for (guint i = 0; i < sources->len; i++)
            *IM_LIST_ADD(&pair->sources, arena) = sources->pdata[i];
        pair->adds_sources = keeps_units(pair->reference->layer);
        for (guint i = 0; i < passed->len; i++)
            pair->adds_sources &= keeps_units(passed->pdata[i]);
        pair->cut = !is_clipped_next(pair);
        if (pair->cut)
            g_hash_table_insert(cuts, (void *)pair->reference->written, pair);
    }
}

/* How much of the error that reaches the pair comes from that source, in any unit. */
static double weight_of(const struct im_tap_pair *pair, const struct im_tap_pair *source) {
    if (!pair->adds_sources)
        return im_sums_noise_ratio(&source->sums);
    if (pair->reference->layer->op_class == IM_CLASS_CONCAT)
        return source->sums.error;
    return source->sums.error / (double)MAX(source->sums.count, 1);
}

/* The part of the pair's error that is its own. It is the projection on the whole, so that a layer
 * which clips a wrong input, and so works against the error, gets none. */
static double own_part(const struct im_tap_pair *pair, bool replayed) {
    const struct im_sums *sums = &pair->sums;
    double before = 0;

    if (sums->error == 0)
        return 0;
    if (replayed)
        return CLAMP((sums->error + sums->own - sums->passed) / (2 * sums->error), 0, 1);
    for (size_t i = 0; i < pair->sources.count; i++)
        before = fmax(before, im_sums_noise_ratio(&pair->sources.items[i]->sums));
    return fmax(1 - before / im_sums_noise_ratio(sums), 0);
}

/* Keeps the own part of the pair's share, and hands the rest back to its sources. */
static void hand_back(struct im_tap_pair *pair, bool replayed) {
    double passed = pair->share * (1 - own_part(pair, replayed)), weights = 0;

    for (size_t i = 0; i < pair->sources.count; i++)
        weights += weight_of(pair, pair->sources.items[i]);
    if (weights == 0)
        return;
    pair->share -= passed;
    for (size_t i = 0; i < pair->sources.count; i++)
        pair->sources.items[i]->share += passed * weight_of(pair, pair->sources.items[i]) / weights;
}

/* Gives the error to the outputs, and to the last pairs before an output that has none. */
static double seed(struct im_tap_pairs *pairs) {
    g_autoptr(GHashTable) read = g_hash_table_new(NULL, NULL);
    double total = 0;

    for (size_t i = pairs->count; i-- > 0;) {
        struct im_tap_pair *pair = &pairs->items[i];
        bool is_end = im_tensor_output_index(pair->reference->tensor) >= 0 ||
                      (!g_hash_table_contains(read, pair) && (pair->cut || i + 1 == pairs->count));

        total += pair->share = is_end ? im_sums_noise_ratio(&pair->sums) : 0;
        for (size_t j = 0; j < pair->sources.count; j++)
            g_hash_table_add(read, pair->sources.items[j]);
    }
    return total;
}

/* A saturated Softmax hides on a few samples what it will show on others. */
static double seed_absorbed(struct im_tap_pairs *pairs) {
    const double least_noise = 1e-6; /* cancelling can raise rounding to below that */
    double total = 0;

    for (size_t i = pairs->count; i-- > 0;) {
        struct im_tap_pair *pair = &pairs->items[i];
        double noise = im_sums_noise_ratio(&pair->sums);

        total += pair->share = total == 0 && pair->cut && noise > least_noise ? noise : 0;
    }
    return total;
}

/* What enters at a ReLU behind a pair that is not cut comes from that pair's layer. */
static void credit_uncut(struct im_tap_pairs *pairs) {
    g_autoptr(GHashTable) by_layer = g_hash_table_new(NULL, NULL);

    for (size_t i = pairs->count; i-- > 0;) {
        struct im_tap_pair *pair = &pairs->items[i];
        struct im_tap_pair *next =
            pair->cut
                ? NULL
                : g_hash_table_lookup(by_layer, im_tensor_sole_reader(pair->reference->tensor));

        if (next) {
            pair->share += next->share;
            next->share = 0;
        }
        g_hash_table_insert(by_layer, (void *)pair->reference->layer, pair);
    }
}

/* A NaN or an infinity that reaches an output outweighs all else. Gives the pair where it arose. */
static struct im_tap_pair *find_overflow(struct im_tap_pairs *pairs) {
    for (size_t i = 0; i < pairs->count; i++) {
        struct im_tap_pair *pair = &pairs->items[i];

        if (!pair->sums.not_finite || im_tensor_output_index(pair->reference->tensor) < 0)
            continue;
        for (size_t j = 0; j < pair->sources.count;) {
            bool earlier = pair->sources.items[j]->sums.not_finite > 0;

            pair = earlier ? pair->sources.items[j] : pair;
            j = earlier ? 0 : j + 1;
        }
        return pair;
    }
    return NULL;
}

const struct im_tap_pair *im_flow_attribute(struct im_tap_pairs *pairs, bool replayed,
                                            bool *absorbed) {
    struct im_tap_pair *source = find_overflow(pairs), *end = pairs->items + pairs->count;

    *absorbed = false;
    if (source) {
        source->share = 1;
        return source;
    }
    double total = seed(pairs);

    if (total <= IM_ROUNDING_NOISE) {
        total = seed_absorbed(pairs);
        *absorbed = total > 0;
    }
    if (total == 0)
        return NULL;
    for (size_t i = pairs->count; i-- > 0;)
        hand_back(&pairs->items[i], replayed);
    credit_uncut(pairs);
    for (struct im_tap_pair *pair = pairs->items; pair < end; pair++) {
        pair->share /= total;
        source = !source || pair->share > source->share ? pair : source;
    }
    return source;
}
