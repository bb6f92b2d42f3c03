/* Which layers a LiteRT delegate took, and which of its kernels runs each. A partition holds every
 * delegated layer whose inputs are ready when it starts, and its kernels keep their order. */
#include <string.h>

#include "graph/op_names.h"
#include "profile/tracer.h"

enum { MOST_CELLS = 1 << 26 };

struct item {
    char *word;
    enum im_kind kind;
    void *owner; /* a stage or a site */
};

static void clear_item(void *item) {
    g_free(((struct item *)item)->word);
}

static GArray *new_items(void) {
    GArray *items = g_array_new(FALSE, FALSE, sizeof(struct item));

    g_array_set_clear_func(items, clear_item);
    return items;
}

/* XNNPACK's word for an operator or a GPU's kernel. */
static char *common_word(const char *op) {
    static const char *const words[][2] = {
        {"conv2d", "convolution"},
        {"depthwiseconv2d", "dwconv"},
        {"transposeconv", "deconvolution"},
        {"batchmatmul", "batchmatrixmultiply"},
        {"mul", "multiply"},
        {"sub", "subtract"},
        {"div", "divide"},
        {"neg", "negate"},
        {"logistic", "sigmoid"},
        {"relu", "clamp"},
        {"relu6", "clamp"},
        {"relun1to1", "clamp"},
        {"sqrt", "squareroot"},
        {"rsqrt", "reciprocalsquareroot"},
        {"pow", "power"},
        {"sin", "sine"},
        {"cos", "cosine"},
        {"ceil", "ceiling"},
        {"maxpool2d", "maxpooling"},
        {"averagepool2d", "averagepooling"},
        {"reshape", "staticreshape"},
        {"concatenation", "copy"},
        {"split", "copy"},
        {"quantize", "convert"},
        {"dequantize", "convert"},
    };
    g_autofree char *word = im_op_word(op);

    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        if (strcmp(word, words[i][0]) == 0)
            return g_strdup(words[i][1]);
    }
    return g_steal_pointer(&word);
}

/* On a GPU, "winograd_4x4_to_36" comes before a convolution, and "winograd_36_to_4x4" after it. */
static bool is_winograd_transform(const struct item *kernel) {
    return g_str_has_prefix(kernel->word, "winograd");
}

static void join_winograd_transforms(const struct item *kernels, size_t count) {
    for (size_t i = 0; i < count; i++) {
        size_t neighbour = g_str_has_prefix(kernels[i].word, "winograd36") ? i - 1 : i + 1;
        const struct im_traced_stage *product = neighbour < count ? kernels[neighbour].owner : NULL;

        if (is_winograd_transform(&kernels[i]) && product && product->sites->len)
            im_traced_claim(kernels[i].owner, product->sites->pdata[0]);
    }
}

/* Convolutions and products weigh most, as it matters most that they are matched. A kernel that we
 * do not know may be a fusion of light layers. */
static int likeness(const struct item *kernel, const struct item *layer) {
    enum {
        UNLIKE,
        POSSIBLE,
        SAME_KIND,
        SAME_WORD = 4,
        SAME_KIND_AND_WORD,
        PRODUCT = 10,
        SAME_PRODUCT = 12
    };
    bool same_word = strcmp(kernel->word, layer->word) == 0;
    bool same_kind = kernel->kind == layer->kind;

    if (is_winograd_transform(kernel))
        return UNLIKE;
    if (same_kind && kernel->kind == IM_KIND_PRODUCT)
        return same_word ? SAME_PRODUCT : PRODUCT;
    if (same_kind && kernel->kind != IM_KIND_OTHER)
        return same_word ? SAME_KIND_AND_WORD : SAME_KIND;
    if (same_word)
        return SAME_WORD;
    return kernel->kind == IM_KIND_OTHER && layer->kind != IM_KIND_PRODUCT &&
                   !im_kind_only_moves(layer->kind)
               ? POSSIBLE
               : UNLIKE;
}

/* The best alignment of the two sequences, by dynamic programming. */
static void align(const struct item *kernels, size_t kernel_count, const struct item *layers,
                  size_t layer_count) {
    enum { SKIP_KERNEL, SKIP_LAYER, MATCH };
    g_autofree uint8_t *moves = g_malloc0_n(kernel_count + 1, layer_count + 1);
    g_autofree int *best = g_new0(int, layer_count + 1);

    for (size_t k = kernel_count; k-- > 0;) {
        int diagonal = 0;

        for (size_t l = layer_count; l-- > 0;) {
            int points = likeness(&kernels[k], &layers[l]), below = best[l];
            bool matches = points && diagonal + points >= MAX(below, best[l + 1]);

            moves[k * layer_count + l] = matches                ? MATCH
                                         : below >= best[l + 1] ? SKIP_KERNEL
                                                                : SKIP_LAYER;
            best[l] = matches ? diagonal + points : MAX(below, best[l + 1]);
            diagonal = below;
        }
    }
    for (size_t k = 0, l = 0; k < kernel_count && l < layer_count;) {
        uint8_t move = moves[k * layer_count + l];

        if (move == MATCH)
            im_traced_claim(kernels[k].owner, layers[l].owner);
        k += move != SKIP_LAYER;
        l += move != SKIP_KERNEL;
    }
}

/* A layer's own activation, and each further output of a split, has a kernel after the first. */
static void join_followers(const struct item *kernels, size_t count) {
    for (size_t i = 1; i < count; i++) {
        struct im_traced_stage *traced = kernels[i].owner;
        const struct im_traced_stage *before = kernels[i - 1].owner;
        bool repeats_copy =
            strcmp(kernels[i].word, "copy") == 0 && strcmp(kernels[i - 1].word, "copy") == 0;

        if (!traced->sites->len && before->sites->len &&
            (traced->kind == IM_KIND_ELEMENTWISE || repeats_copy))
            im_traced_claim(traced, before->sites->pdata[0]);
    }
}

static bool is_ready(const struct im_tracer *tracer, const struct im_layer *layer, size_t start,
                     GHashTable *taken) {
    for (size_t i = 0; i < layer->input_count; i++) {
        struct im_site *producer = im_tracer_producer(tracer, layer->inputs[i]);

        if (producer && !g_hash_table_contains(taken, producer) &&
            !(producer->last ? producer->last->stage.index < start : producer->settled))
            return false;
    }
    return true;
}

static GArray *take_ready_layers(const struct im_tracer *tracer,
                                 const struct im_traced_stage *first, GHashTable *taken) {
    GArray *layers = new_items();

    for (size_t i = 0; first->scope && i < first->scope->layer_count; i++) {
        struct im_site *site = im_tracer_site(tracer, first->scope->layers[i]);

        if (site->last || site->settled || site->kind == IM_KIND_PORT ||
            g_hash_table_contains(taken, site) ||
            !is_ready(tracer, site->layer, first->stage.index, taken))
            continue;
        struct item layer = {common_word(site->layer->op), site->kind, site};

        g_hash_table_add(taken, site);
        g_array_append_val(layers, layer);
    }
    return layers;
}

/* Returns how many stages the partition has. */
static size_t trace_partition(struct im_tracer *tracer, struct im_traced_stage *first,
                              GHashTable *taken) {
    g_autoptr(GArray) layers = take_ready_layers(tracer, first, taken);
    g_autoptr(GArray) kernels = new_items();

    if (first->opaque) {
        for (size_t i = 0; i < layers->len; i++)
            im_traced_claim(first, g_array_index(layers, struct item, i).owner);
        im_tracer_add_caveat(tracer, "The delegate times its layers only together, so each of its "
                                     "partitions is one row.");
        return 1;
    }
    for (size_t i = first->stage.index; i < tracer->traced_stages->len; i++) {
        struct im_traced_stage *traced = tracer->traced_stages->pdata[i];

        if (!traced->in_delegate || traced->scope != first->scope)
            break;
        bool depthwise = strstr(traced->stage.kernel, "DWConv") ||
                         g_str_has_prefix(traced->stage.op, "depthwise");
        struct item kernel = {common_word(depthwise ? "DWConv" : traced->stage.op), traced->kind,
                              traced};

        g_array_append_val(kernels, kernel);
    }
    if ((uint64_t)kernels->len * layers->len <= MOST_CELLS)
        align((void *)kernels->data, kernels->len, (void *)layers->data, layers->len);
    join_winograd_transforms((void *)kernels->data, kernels->len);
    join_followers((void *)kernels->data, kernels->len);
    return kernels->len;
}

void im_tracer_align_partitions(struct im_tracer *tracer) {
    g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);

    for (size_t i = 0; i < tracer->traced_stages->len;) {
        struct im_traced_stage *traced = tracer->traced_stages->pdata[i];

        bool starts = traced->in_delegate || (traced->opaque && !traced->stage.has_body);

        i += starts ? trace_partition(tracer, traced, taken) : 1;
    }
}
