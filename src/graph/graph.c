#include "graph/graph.h"

#include <string.h>

#include "graph/decoders/decoders.h"
#include "graph/reader.h"
#include "graph/tflite/bundle.h"
#include "graph/totals.h"
#include "graph/zip.h"
#include "protocol/decoder_ports.h"
#include "util/file.h"
#include "util/log.h"

static bool starts_with(const uint8_t *bytes, size_t size, const char *prefix) {
    return size >= strlen(prefix) &&
           g_ascii_strncasecmp((const char *)bytes, prefix, strlen(prefix)) == 0;
}

/* What people pass in place of a model, and what to do about it. */
static const char *describe_mistake(const uint8_t *bytes, size_t size) {
    static const char page[] = "is a web page, not a model; download the raw file instead";
    static const struct {
        const char *prefix, *advice;
    } mistakes[] = {
        {.prefix = "version https://git-lfs",
         .advice = "is a Git LFS pointer, not the model; run 'git lfs pull'"},
        {.prefix = "<!doctype html", .advice = page},
        {.prefix = "<html", .advice = page},
        {.prefix = "\x1f\x8b", .advice = "is compressed with gzip; unpack it first"},
        {.prefix = "\x89HDF", .advice = "is an HDF5 (Keras) file; export it to ONNX or TFLite"},
    };

    for (; size > 0 && g_ascii_isspace(*bytes); size--)
        bytes++;
    for (size_t i = 0; i < G_N_ELEMENTS(mistakes); i++) {
        if (starts_with(bytes, size, mistakes[i].prefix))
            return mistakes[i].advice;
    }
    return NULL;
}

static const struct im_reader *find_reader(const uint8_t *bytes, size_t size, const char *name) {
    g_autofree char *lower = g_ascii_strdown(name, -1);

    for (const struct im_reader *const *reader = im_readers; *reader; reader++) {
        if ((*reader)->recognise && (*reader)->recognise(bytes, size))
            return *reader;
    }
    for (const struct im_reader *const *reader = im_readers; *reader; reader++) {
        if ((*reader)->suffix && g_str_has_suffix(lower, (*reader)->suffix))
            return *reader;
    }
    return NULL;
}

static const struct im_reader *choose_reader(const uint8_t *bytes, size_t size, const char *name,
                                             struct im_error *err) {
    const char *mistake = size ? describe_mistake(bytes, MIN(size, 256))
                               : "is empty; download or export the model again";
    g_autofree char *zip = mistake ? NULL : im_describe_zip(bytes, size);
    const struct im_reader *reader = mistake || zip ? NULL : find_reader(bytes, size, name);

    if (reader)
        return reader;
    g_autoptr(GString) titles = g_string_new("is not a model in a known format (");

    for (size_t i = 0; im_readers[i]; i++)
        g_string_append_printf(titles, "%s%s", im_readers[i]->title,
                               im_readers[i + 1] ? ", " : ")");
    im_error_set(err, IM_ERR_FILE, "%s %s", name, mistake ? mistake : zip ? zip : titles->str);
    return NULL;
}

static struct im_graph *read_graph(const uint8_t *bytes, size_t size, const char *name,
                                   const char *path, const struct im_graph_request *request,
                                   struct im_error *err) {
    const struct im_reader *reader = choose_reader(bytes, size, name, err);

    if (!reader)
        return NULL;
    if (!reader->infer && !request->accept_opaque) {
        im_error_set(err, IM_ERR_FILE,
                     "%s: there is no reader for the layers of this format (%s); name the model "
                     "that it was made from, or convert it to ONNX, OpenVINO IR or TFLite",
                     name, reader->title);
        return NULL;
    }
    g_autoptr(im_arena) arena = im_arena_new();
    struct im_graph *graph = im_arena_alloc(arena, sizeof *graph);

    *graph = (struct im_graph){
        .arena = arena,
        .format = reader->format,
        .name = "",
        .file = im_arena_strdup(arena, path),
        .opaque = !reader->infer,
        .signature = im_arena_strdup(arena, request->signature),
    };
    if (reader->parse && !reader->parse(graph, bytes, size, path, err)) {
        im_error_prepend(err, "%s", name);
        return NULL;
    }
    if (request->signature && graph->signature_count == 0) {
        im_error_set(err, IM_ERR_USAGE, "%s has no signatures to choose '%s' from", name,
                     request->signature);
        return NULL;
    }
    if (graph->opaque)
        graph->parameters = graph->macs = IM_UNKNOWN;
    graph->source = im_arena_strdup(arena, name);
    graph->arena = g_steal_pointer(&arena);
    return graph;
}

/* A model with LiteRT's prefill and decode signatures stands for its decoding step. */
static struct im_graph *read_main_graph(const uint8_t *bytes, size_t size, const char *name,
                                        const char *path, const struct im_graph_request *request,
                                        struct im_error *err) {
    g_autoptr(im_graph) graph = read_graph(bytes, size, name, path, request, err);

    if (!graph || request->signature)
        return g_steal_pointer(&graph);
    if (im_decoder_has_signatures(graph)) {
        struct im_graph_request decode = {.signature = IM_DECODE_SIGNATURE};
        g_autoptr(im_graph) step = read_graph(bytes, size, name, path, &decode, err);

        if (step)
            im_decoder_recognise(step);
        if (!step || step->decoder)
            return g_steal_pointer(&step);
    } else {
        im_decoder_recognise(graph);
    }
    if (graph->signature_count > 1) {
        g_autofree char *names = g_strjoinv(", ", (char **)graph->signatures);

        im_log(IM_LOG_NOTICE, "the model has the signatures %s; using %s", names,
               graph->signature ? graph->signature : "its first subgraph");
    }
    return g_steal_pointer(&graph);
}

static struct im_graph *parse(const uint8_t *bytes, size_t size, const char *name, const char *path,
                              const struct im_graph_request *request, struct im_error *err) {
    struct im_file_part bundled = {0};

    if (!im_tflite_find_in_bundle(bytes, size, &bundled, err)) {
        im_error_prepend(err, "%s", name);
        return NULL;
    }
    struct im_graph *graph = bundled.size ? read_main_graph(bytes + bundled.offset, bundled.size,
                                                            name, path, request, err)
                                          : read_main_graph(bytes, size, name, path, request, err);

    if (graph)
        graph->bundled = bundled;
    return graph;
}

struct im_graph *im_graph_parse(const uint8_t *bytes, size_t size, const char *name,
                                struct im_error *err) {
    return parse(bytes, size, name, NULL, &(struct im_graph_request){0}, err);
}

static char *find_model_file(const char *path, struct im_error *err) {
    char *file = NULL;

    if (!g_file_test(path, G_FILE_TEST_IS_DIR))
        return g_strdup(path);
    for (size_t i = 0; !file && im_readers[i]; i++) {
        if (im_readers[i]->find_in_folder)
            file = im_readers[i]->find_in_folder(path);
    }
    return file ? file : im_decoder_find_in_folder(path, err);
}

struct im_graph *im_graph_open_with(const char *path, const struct im_graph_request *request,
                                    struct im_error *err) {
    g_autofree char *file = find_model_file(path, err);
    g_autoptr(GBytes) bytes = file ? im_file_map(file, err) : NULL;

    if (!bytes)
        return NULL;
    return parse(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), path, file, request, err);
}

struct im_graph *im_graph_open(const char *path, struct im_error *err) {
    return im_graph_open_with(path, &(struct im_graph_request){0}, err);
}

static const struct im_reader *reader_of(const struct im_graph *graph) {
    const struct im_reader *const *reader = im_readers;

    while (*reader && strcmp((*reader)->format, graph->format) != 0)
        reader++;
    g_assert(*reader);
    return *reader;
}

bool im_graph_can_expose(const struct im_graph *graph) {
    return reader_of(graph)->expose != NULL;
}

bool im_graph_expose(const struct im_graph *graph, const uint8_t *bytes, size_t size,
                     const struct im_exposure *exposure, struct im_buf *out, struct im_error *err) {
    return reader_of(graph)->expose(graph, bytes, size, exposure, out, err) ||
           im_context(err, "%s", graph->source);
}

bool im_graph_infer(struct im_graph *graph, struct im_error *err) {
    if (graph->opaque)
        return true;
    if (!reader_of(graph)->infer(graph, err))
        return graph->source && im_context(err, "%s", graph->source);
    im_graph_add_up(graph);
    return true;
}

void im_graph_free(struct im_graph *graph) {
    if (graph)
        im_arena_free(graph->arena);
}
