#include "profile/blocks.h"

#include <stdlib.h>
#include <string.h>

#define BLOCK_PREFIX "block "

enum { NO_BLOCK = -1 };

/* "/model/layers.7/attn", "transformer.h.7.mlp", "blk.7.ffn_up" and "LlamaDecoderLayer_7". */
static const char module_pattern[] =
    "(?:(?<![A-Za-z])(?:layers?|blocks?|blk|h)[./_]|[a-z0-9](?:Layer|Block)_)(\\d{1,6})(?!\\d)";
/* llama.cpp's own nodes: "ffn_up-7", "Qcur-7 (reshaped)". */
static const char node_pattern[] = "^\\w+-(\\d{1,6})(?: |$)";

struct place {
    int block;
    bool named, feeds_block;
};

/* A converter may number what follows the last block as one more. */
static int number_in(const GRegex *pattern, const char *name, int64_t blocks) {
    g_autoptr(GMatchInfo) match = NULL;

    if (!g_regex_match(pattern, name, 0, &match))
        return NO_BLOCK;
    g_autofree char *digits = g_match_info_fetch(match, 1);
    int number = (int)g_ascii_strtoll(digits, NULL, 10);

    return blocks > 0 && number >= blocks ? NO_BLOCK : number;
}

/* Returns the last block. */
static int read_names(const struct im_stages *stages, int64_t blocks, struct place *places) {
    g_autoptr(GRegex) module = g_regex_new(module_pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GRegex) node = g_regex_new(node_pattern, G_REGEX_RAW, 0, NULL);
    int last = NO_BLOCK;

    for (size_t i = 0; i < stages->count; i++) {
        const struct im_stage *stage = stages->items[i];
        int block = number_in(module, im_stage_label(stage), blocks);

        if (block == NO_BLOCK)
            block = number_in(node, stage->name, blocks);
        places[i] = (struct place){.block = block, .named = block != NO_BLOCK};
        last = MAX(last, block);
    }
    return last;
}

/* A stage without a telling name is in the latest block that it takes data from. One that could not
 * be traced has no edges, and goes with the stage before it. */
static void follow_edges(const struct im_stages *stages, struct place *places) {
    for (size_t i = 0; i < stages->count; i++) {
        const struct im_stage *stage = stages->items[i];

        if (places[i].named)
            continue;
        if (i > 0 && !stage->node && !stage->layer_count && !stage->input_count)
            places[i].block = places[i - 1].block;
        for (size_t j = 0; j < stage->input_count; j++) {
            if (stage->inputs[j].stage)
                places[i].block = MAX(places[i].block, places[stage->inputs[j].stage->index].block);
        }
    }
    for (size_t i = stages->count; i-- > 0;) {
        const struct im_stage *stage = stages->items[i];

        if (!stage->node && !stage->layer_count && i + 1 < stages->count)
            places[i].feeds_block |= places[i + 1].named || places[i + 1].feeds_block;
        for (size_t j = 0; j < stage->input_count; j++) {
            if (stage->inputs[j].stage)
                places[stage->inputs[j].stage->index].feeds_block |=
                    places[i].named || places[i].feeds_block;
        }
    }
}

void im_stages_find_blocks(struct im_stages *stages, int64_t count) {
    g_autofree struct place *places = g_new0(struct place, stages->count + 1);
    int last = read_names(stages, count, places);

    follow_edges(stages, places);
    for (size_t i = 0; i < stages->count; i++) {
        struct place place = places[i];

        stages->items[i]->block =
            last == NO_BLOCK          ? "model"
            : place.block == NO_BLOCK ? "input"
            : place.block == last && !place.named && !place.feeds_block
                ? "output"
                : im_arena_printf(stages->arena, BLOCK_PREFIX "%d", place.block);
    }
}

static int64_t rank_of(const struct im_profile_row *row) {
    if (g_str_has_prefix(row->name, BLOCK_PREFIX))
        return g_ascii_strtoll(row->name + strlen(BLOCK_PREFIX), NULL, 10);
    return strcmp(row->name, "output") == 0 ? INT64_MAX : NO_BLOCK;
}

static int by_rank(const void *first, const void *second) {
    return (rank_of(first) > rank_of(second)) - (rank_of(first) < rank_of(second));
}

void im_blocks_sort(struct im_profile_rows *blocks) {
    if (blocks->count)
        qsort(blocks->items, blocks->count, sizeof *blocks->items, by_rank);
}
