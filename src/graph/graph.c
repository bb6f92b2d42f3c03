#include "graph/graph.h"

#include <string.h>

#include "graph/reader.h"
#include "graph/totals.h"
#include "util/file.h"

static bool starts_with(const uint8_t *bytes, size_t size, const char *prefix) {
    return size >= strlen(prefix) &&
           g_ascii_strncasecmp((const char *)bytes, prefix, strlen(prefix)) == 0;
}

/* What people pass in place of a model, and what to do about it. */
static const char *describe_mistake(const uint8_t *bytes, size_t size) {
    static const char page[] = "is a web page, not a model; download the raw file instead";
    static const struct {
        const char *prefix, *description;
    } mistakes[] = {
        {"version https://git-lfs", "is a Git LFS pointer, not the model; run 'git lfs pull'"},
        {"<!doctype html", page},
        {"<html", page},
        {"PK\3\4", "is a zip archive; unpack it or, if it is a PyTorch or Keras checkpoint, "
                   "export it to ONNX or TFLite"},
        {"\x1f\x8b", "is compressed with gzip; unpack it first"},
        {"\x89HDF", "is an HDF5 (Keras) file; export it to ONNX or TFLite"},
        {"GGUF", "is a GGUF file, which holds weights but no graph; export the model to ONNX"},
    };

    for (; size > 0 && g_ascii_isspace(*bytes); size--)
        bytes++;
    for (size_t i = 0; i < G_N_ELEMENTS(mistakes); i++) {
        if (starts_with(bytes, size, mistakes[i].prefix))
            return mistakes[i].description;
    }
    return NULL;
}

static const struct im_reader *choose_reader(const uint8_t *bytes, size_t size, const char *name,
                                             struct im_error *err) {
    const char *mistake = size ? describe_mistake(bytes, MIN(size, 256))
                               : "is empty; download or export the model again";

    for (size_t i = 0; !mistake && im_readers[i]; i++) {
        if (im_readers[i]->recognise(bytes, size))
            return im_readers[i];
    }
    g_autoptr(GString) titles = g_string_new("is not a model in a known format (");

    for (size_t i = 0; im_readers[i]; i++)
        g_string_append_printf(titles, "%s%s", im_readers[i]->title,
                               im_readers[i + 1] ? ", " : ")");
    im_error_set(err, IM_ERR_FILE, "%s %s", name, mistake ? mistake : titles->str);
    return NULL;
}

static struct im_graph *parse(const uint8_t *bytes, size_t size, const char *name, const char *path,
                              struct im_error *err) {
    const struct im_reader *reader = choose_reader(bytes, size, name, err);

    if (!reader)
        return NULL;
    g_autoptr(im_arena) arena = im_arena_new();
    struct im_graph *graph = im_arena_alloc(arena, sizeof *graph);

    *graph = (struct im_graph){.arena = arena, .format = reader->format, .name = ""};
    if (!reader->parse(graph, bytes, size, path, err)) {
        im_error_prepend(err, "%s", name);
        return NULL;
    }
    graph->source = im_arena_strdup(arena, name);
    graph->arena = g_steal_pointer(&arena);
    return graph;
}

struct im_graph *im_graph_parse(const uint8_t *bytes, size_t size, const char *name,
                                struct im_error *err) {
    return parse(bytes, size, name, NULL, err);
}

static char *find_model_file(const char *path, struct im_error *err) {
    char *file = NULL;

    if (!g_file_test(path, G_FILE_TEST_IS_DIR))
        return g_strdup(path);
    for (size_t i = 0; !file && im_readers[i]; i++) {
        if (im_readers[i]->find_in_folder)
            file = im_readers[i]->find_in_folder(path);
    }
    if (!file)
        im_error_set(err, IM_ERR_FILE, "%s is a folder; name the model file in it", path);
    return file;
}

struct im_graph *im_graph_open(const char *path, struct im_error *err) {
    g_autofree char *file = find_model_file(path, err);
    g_autoptr(GBytes) bytes = file ? im_file_map(file, err) : NULL;

    if (!bytes)
        return NULL;
    return parse(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), path, file, err);
}

bool im_graph_infer(struct im_graph *graph, struct im_error *err) {
    const struct im_reader *const *reader = im_readers;

    while (*reader && strcmp((*reader)->format, graph->format) != 0)
        reader++;
    g_assert(*reader);
    if (!(*reader)->infer(graph, err))
        return graph->source && im_context(err, "%s", graph->source);
    im_graph_add_up(graph);
    return true;
}

void im_graph_free(struct im_graph *graph) {
    if (graph)
        im_arena_free(graph->arena);
}
