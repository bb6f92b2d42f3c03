#include "graph/decoders/config.h"

#include <string.h>

#include "util/file.h"
#include "util/json.h"
#include "util/log.h"

enum { CONFIG_LIMIT_BYTES = 4 << 20 };

/* A file that cannot be read is passed over, as a model can mostly generate without it. */
static json_t *read_json(const char *folder, const char *name) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    struct im_error err = {0};

    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return NULL;
    g_autofree char *text = im_file_read_text(path, CONFIG_LIMIT_BYTES, &err);
    json_t *document = text ? im_json_parse(text, strlen(text), path, &err) : NULL;

    if (!document)
        im_log(IM_LOG_WARNING, "%s; going on without that file", err.message);
    return document;
}

/* The first of the keys, which end with NULL, that has a size: 8192, 8192.0 or "8192". */
static int64_t find_size(const json_t *object, const char *const *keys) {
    for (; *keys; keys++) {
        const char *text = im_json_get_text(object, *keys);
        double size = text ? g_ascii_strtod(text, NULL) : im_json_get_number(object, *keys);

        if (size >= 1 && size <= INT32_MAX)
            return (int64_t)size;
    }
    return 0;
}

#define SIZE(object, ...) find_size(object, (const char *[]){__VA_ARGS__, NULL})

struct im_decoder_config im_decoder_read_config(const struct im_graph *graph) {
    if (!graph->file)
        return (struct im_decoder_config){0};
    g_autofree char *file = g_canonicalize_filename(graph->file, NULL);
    g_autofree char *folder = g_path_get_dirname(file);
    g_autofree char *parent = g_path_get_dirname(folder);
    g_autoptr(json_t) genai = read_json(folder, "genai_config.json");
    const json_t *model = json_object_get(genai, "model");
    const json_t *decoder = json_object_get(model, "decoder");

    if (decoder)
        return (struct im_decoder_config){
            .architecture = im_arena_strdup(graph->arena, im_json_get_text(model, "type")),
            .vocabulary = SIZE(model, "vocab_size"),
            .context = SIZE(model, "context_length"),
            .blocks = SIZE(decoder, "num_hidden_layers"),
            .head_size = SIZE(decoder, "head_size"),
        };
    g_autoptr(json_t) config = read_json(folder, "config.json");

    /* Hugging Face's repositories keep their exports in a folder below the configuration. */
    if (!config && g_str_has_suffix(folder, "/onnx"))
        config = read_json(parent, "config.json");
    /* A model that also takes pictures describes its language part apart. */
    const json_t *part = json_object_get(config, "text_config");
    const json_t *text = json_is_object(part) ? part : config;
    int64_t head_size = SIZE(text, "head_dim"), heads = SIZE(text, "num_attention_heads");

    return (struct im_decoder_config){
        .architecture = im_arena_strdup(graph->arena, im_json_get_text(config, "model_type")),
        .vocabulary = SIZE(text, "vocab_size"),
        .context = SIZE(text, "max_position_embeddings", "n_positions", "max_seq_len"),
        .blocks = SIZE(text, "num_hidden_layers", "n_layer"),
        .head_size = head_size || !heads ? head_size : SIZE(text, "hidden_size") / heads,
    };
}
