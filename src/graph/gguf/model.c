/* What a GGUF file's tensors do for one token, told from their standard names and shapes.
 * docs/counting.md has the rules. */
#include <string.h>

#include "graph/bytes.h"
#include "graph/gguf/gguf.h"
#include "graph/shapes.h"

enum { CACHE_ELEMENT_BYTES = 2 }; /* llama.cpp's default is f16 */

struct model {
    struct im_builder *builder;
    struct im_arena *arena;
    const struct im_gguf *file;
    const char *architecture;
    int64_t blocks; /* that run for each token */
};

static int64_t parameter(const struct model *model, const char *name, int64_t block) {
    g_autofree char *key = g_strdup_printf("%s.%s", model->architecture, name);

    return im_gguf_count(model->file, key, block);
}

static int64_t parameter_or(const struct model *model, const char *name, int64_t block,
                            int64_t fallback) {
    int64_t value = parameter(model, name, block);

    return value == IM_UNKNOWN ? fallback : value;
}

static bool is_table(const char *name) {
    static const char *const ends[] = {"token_embd.weight", "position_embd.weight",
                                       "token_types.weight", "embed_tokens.weight",
                                       "attn_rel_b.weight"};

    for (size_t i = 0; i < G_N_ELEMENTS(ends); i++) {
        if (g_str_has_suffix(name, ends[i]))
            return true;
    }
    return false;
}

static bool is_matrix(const struct im_tensor *tensor) {
    int long_axes = 0;

    for (int axis = 0; axis < tensor->shape.rank; axis++)
        long_axes += tensor->shape.dims[axis] > 1;
    return g_str_has_suffix(tensor->name, ".weight") && !strstr(tensor->name, "norm") &&
           !strstr(tensor->name, "lerp") && long_axes > 1;
}

/* Blocks that predict further tokens are in the file, but plain generating skips them. */
static bool is_skipped(const struct model *model, const char *name) {
    return model->blocks > 0 && g_str_has_prefix(name, "blk.") &&
           g_ascii_strtoll(name + strlen("blk."), NULL, 10) >= model->blocks;
}

struct use {
    const char *op; /* ggml's */
    enum im_op_class op_class;
    int64_t elements; /* that one token reads */
};

static struct use use_of(const struct model *model, const struct im_tensor *tensor) {
    int64_t elements = im_shape_elements(&tensor->shape);
    int64_t row = im_shape_dim(&tensor->shape, -1);
    bool is_bias = g_str_has_suffix(tensor->name, ".bias");

    if (is_table(tensor->name))
        return (struct use){"GET_ROWS", IM_CLASS_EMBEDDING, row};
    if (!is_matrix(tensor))
        return (struct use){is_bias ? "ADD" : "MUL", IM_CLASS_ELEMENTWISE, elements};
    if (!strstr(tensor->name, "_exps.") || tensor->shape.rank != 3)
        return (struct use){"MUL_MAT", IM_CLASS_MATMUL, elements};
    int64_t of_expert = im_dim_divide(elements, tensor->shape.dims[0]);

    return (struct use){"MUL_MAT_ID", IM_CLASS_MATMUL,
                        im_dim_multiply(of_expert, parameter(model, "expert_used_count", 0))};
}

static bool add_layer(const struct model *model, const char *name, struct im_tensor *tensor,
                      struct use use, struct im_error *err) {
    struct im_layer *layer = im_builder_add_layer(model->builder, name, use.op, 1, 0, err);
    int64_t elements = is_skipped(model, name) ? 0 : use.elements;

    if (!layer)
        return false;
    layer->inputs[0] = tensor;
    layer->op_class = use.op_class;
    layer->macs = use.op_class == IM_CLASS_MATMUL ? elements : 0;
    layer->bytes = im_tensor_bytes(tensor, elements);
    return true;
}

static bool has_tensor(const struct model *model, int64_t block, const char *stem) {
    g_autofree char *name = g_strdup_printf("blk.%jd.%s.weight", (intmax_t)block, stem);

    return im_builder_find(model->builder, name) != NULL;
}

/* The recurrent blocks of some hybrids call their first product attn_qkv too. */
static bool has_cache(const struct model *model, int64_t block) {
    return block < model->blocks - parameter_or(model, "attention.shared_kv_layers", 0, 0) &&
           (has_tensor(model, block, "attn_k") || has_tensor(model, block, "attn_kv_a_mqa") ||
            (has_tensor(model, block, "attn_qkv") && !has_tensor(model, block, "ssm_conv1d")));
}

/* The elements of keys, or of values, that one token adds to the cache. */
static int64_t cache_elements(const struct model *model, const char *length_key) {
    g_autofree char *windowed_key = g_strconcat(length_key, "_swa", NULL);
    int64_t sum = 0;

    for (int64_t block = 0; block < model->blocks; block++) {
        int64_t heads = parameter(model, "attention.head_count", block);
        int64_t length = parameter_or(
            model, length_key, 0, im_dim_divide(parameter(model, "embedding_length", 0), heads));

        if (parameter(model, "attention.sliding_window_pattern", block) == 1)
            length = parameter_or(model, windowed_key, 0, length);
        heads = parameter_or(model, "attention.head_count_kv", block, heads);
        if (heads != 0 && has_cache(model, block))
            sum = im_dim_add(sum, im_dim_multiply(heads, length));
    }
    return sum;
}

static int64_t known_or_zero(int64_t count) {
    return count > 0 && count < INT64_MAX ? count : 0;
}

/* The back end weighs keys and values by their types, which the user chooses. */
static void describe_cache(const struct model *model, struct im_decoder *decoder) {
    bool latent =
        parameter(model, "attention.key_length_mla", 0) > 0; /* its keys hold the values */
    int64_t keys = cache_elements(model, "attention.key_length");
    int64_t values = latent ? 0 : cache_elements(model, "attention.value_length");

    decoder->cache_bytes_per_token =
        known_or_zero(im_dim_multiply(im_dim_add(keys, values), CACHE_ELEMENT_BYTES));
    if (!decoder->cache_bytes_per_token)
        return;
    const struct im_decoder_trait traits[] = {
        {.name = "cache_keys", .value = im_arena_printf(model->arena, "%jd", (intmax_t)keys)},
        {.name = "cache_values", .value = im_arena_printf(model->arena, "%jd", (intmax_t)values)},
    };

    decoder->traits = im_arena_copy(model->arena, traits, sizeof traits);
    decoder->trait_count = G_N_ELEMENTS(traits);
}

static const char *find_obstacle(const struct model *model, const struct im_tensor *embedding) {
    const char *type = im_gguf_text(model->file, "general.type", model->arena);

    if (!*model->architecture)
        return "it names no architecture, so llama.cpp cannot run it\nConvert the model again.";
    if (g_strcmp0(type, "adapter") == 0 || g_strcmp0(type, "mmproj") == 0 || !embedding)
        return im_arena_printf(model->arena,
                               "it is no whole language model (architecture '%.60s', type '%.60s')"
                               "\nName the GGUF file of the model itself.",
                               model->architecture, type ? type : "unknown");
    if (parameter(model, "attention.causal", 0) == 0 ||
        im_builder_find(model->builder, "enc.output_norm.weight"))
        return im_arena_printf(model->arena,
                               "its architecture, '%.60s', is or has an encoder, and only decoders "
                               "can be measured as GGUF\nExport the model to ONNX.",
                               model->architecture);
    return NULL;
}

static struct im_decoder *describe(const struct model *model, const struct im_tensor *embedding) {
    const struct im_graph *graph = im_builder_graph(model->builder);
    struct im_decoder *decoder = im_arena_alloc(model->arena, sizeof *decoder);
    int64_t vocabulary = im_gguf_length(model->file, "tokenizer.ggml.tokens"), macs = 0;

    for (size_t i = 0; i < graph->layer_count; i++)
        macs = im_dim_add(macs, graph->layers[i]->macs);
    if (vocabulary <= 0)
        vocabulary = parameter_or(model, "vocab_size", 0, embedding ? embedding->shape.dims[0] : 0);
    *decoder = (struct im_decoder){
        .architecture = *model->architecture ? model->architecture : NULL,
        .vocabulary = known_or_zero(vocabulary),
        .context = known_or_zero(parameter(model, "context_length", 0)),
        .blocks = model->blocks,
        .macs_per_token = known_or_zero(macs),
        .obstacle = find_obstacle(model, embedding),
    };
    if (!decoder->obstacle)
        describe_cache(model, decoder);
    return decoder;
}

bool im_gguf_build(struct im_builder *builder, const struct im_gguf *first,
                   const GPtrArray *tensors, struct im_error *err) {
    struct im_graph *graph = im_builder_graph(builder);
    const char *architecture = im_gguf_text(first, "general.architecture", graph->arena);
    const char *name = im_gguf_text(first, "general.name", graph->arena);
    struct model model = {builder, graph->arena, first, architecture ? architecture : "", 0};
    struct im_tensor *embedding = im_builder_find(builder, "token_embd.weight");
    int64_t blocks = parameter_or(&model, "block_count", 0, 0);

    if (blocks > IM_GGUF_MAX_BLOCKS)
        return im_fail(err, IM_ERR_FILE, "it claims %jd blocks; the limit is %d", (intmax_t)blocks,
                       IM_GGUF_MAX_BLOCKS);
    model.blocks = MAX(blocks - parameter_or(&model, "nextn_predict_layers", 0, 0), 0);
    for (guint i = 0; i < tensors->len; i++) {
        struct im_tensor *tensor = tensors->pdata[i];

        if (!add_layer(&model, tensor->name, tensor, use_of(&model, tensor), err))
            return false;
    }
    /* With tied weights, the table of embeddings also gives the logits. */
    if (!find_obstacle(&model, embedding) && !im_builder_find(builder, "output.weight") &&
        !add_layer(&model, "output", embedding,
                   (struct use){"MUL_MAT", IM_CLASS_MATMUL, im_shape_elements(&embedding->shape)},
                   err))
        return false;
    if (!im_builder_finish(builder, err))
        return false;
    graph->name = name ? name : "";
    graph->weights_only = true;
    graph->decoder = describe(&model, embedding);
    return true;
}
