#include "evaluate/layers/fusion.h"

#include <string.h>

static size_t working_layers(const struct im_stage *stage, GHashTable *working) {
    size_t count = 0;

    for (size_t i = 0; i < stage->layer_count; i++)
        count += g_hash_table_contains(working, stage->layers[i]) ? 1 : 0;
    return count;
}

static bool same_work(const struct im_stage *a, const struct im_stage *b, GHashTable *working) {
    return strcmp(a->op, b->op) == 0 && working_layers(a, working) == working_layers(b, working) &&
           g_strcmp0(a->precision, b->precision) == 0 && g_strcmp0(a->device, b->device) == 0;
}

/* Of a layer that is split, the first stage stands for all. */
static GHashTable *stages_by_layer(const struct im_stages *stages) {
    GHashTable *by_layer = g_hash_table_new(NULL, NULL);

    for (size_t i = stages->count; i-- > 0;) {
        for (size_t j = 0; j < stages->items[i]->layer_count; j++)
            g_hash_table_insert(by_layer, (void *)stages->items[i]->layers[j], stages->items[i]);
    }
    return by_layer;
}

void im_fusion_compare(const struct im_taps *taps, const struct im_stages *usual,
                       const struct im_stages *exposed, GHashTable *changed) {
    g_autoptr(GHashTable) before = stages_by_layer(usual);
    g_autoptr(GHashTable) after = stages_by_layer(exposed);
    g_autoptr(GHashTable) working = g_hash_table_new(NULL, NULL);

    for (size_t i = 0; i < taps->count; i++)
        g_hash_table_add(working, (void *)taps->items[i].layer);
    for (size_t i = 0; i < taps->count; i++) {
        const struct im_layer *layer = taps->items[i].layer;
        const struct im_stage *a = g_hash_table_lookup(before, layer);
        const struct im_stage *b = g_hash_table_lookup(after, layer);

        if (a && b && !same_work(a, b, working))
            g_hash_table_add(changed, (void *)layer);
    }
}
