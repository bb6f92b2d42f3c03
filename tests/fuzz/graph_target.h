/* What the fuzz targets of the model readers share. */
#ifndef IM_TESTS_FUZZ_GRAPH_TARGET_H
#define IM_TESTS_FUZZ_GRAPH_TARGET_H

#include "graph/decoders/decoders.h"
#include "graph/reader.h"
#include "report/graph/graph_formats.h"

static inline void infer_and_write(struct im_graph *graph) {
    const struct im_format *const formats[] = {&im_graph_format_table, &im_graph_format_json,
                                               &im_graph_format_acl, &im_graph_format_dot};
    struct im_error err = {0};

    if (!im_graph_infer(graph, &err))
        return;
    /* One format a run keeps the runs quick. */
    g_autoptr(GString) out = g_string_new(NULL);
    formats[graph->tensor_count % G_N_ELEMENTS(formats)]->write(
        &(struct im_graph_view){.model = "", .graph = graph}, &(struct im_style){0}, out, &err);
}

/* Parses with one reader, recognised or not, then infers with the file's shapes and with others. */
static inline int fuzz_reader(const struct im_reader *reader, const uint8_t *bytes, size_t size) {
    g_autoptr(im_arena) arena = im_arena_new();
    struct im_graph graph = {.arena = arena, .format = reader->format, .name = ""};
    struct im_error err = {0};

    if (size == 0)
        return 0;
    reader->recognise(bytes, size);
    if (!reader->parse(&graph, bytes, size, NULL, &err))
        return 0;
    im_decoder_recognise(&graph);
    infer_and_write(&graph);
    for (size_t i = 0; i < graph.input_count; i++)
        graph.inputs[i]->shape.dims[0] = 2;
    im_graph_infer(&graph, &err);
    return 0;
}

#endif
