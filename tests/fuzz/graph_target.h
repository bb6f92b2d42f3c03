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

/* Exposes every other layer's result, cuts the network there, and reads that copy. */
static inline void expose(const struct im_reader *reader, const struct im_graph *graph,
                          const uint8_t *bytes, size_t size) {
    struct im_graph copied = {.arena = graph->arena, .format = reader->format, .name = ""};
    struct im_exposure exposure = {0};
    struct im_error err = {0};
    IM_AUTO_BUF copy = {0};

    for (size_t i = 0; i < graph->layer_count; i += 2) {
        const struct im_tensor *tensor = im_layer_output(graph->layers[i], 0);

        if (!tensor || tensor->shape.rank < 0)
            continue;
        *IM_LIST_ADD(&exposure.outputs, graph->arena) = tensor;
        *IM_LIST_ADD(&exposure.cuts, graph->arena) = (struct im_cut){
            tensor, im_arena_printf(graph->arena, "cut_%zu", i), tensor->type, tensor->shape};
    }
    if (reader->expose(graph, bytes, size, &exposure, &copy, &err) && copy.size)
        reader->parse(&copied, (const uint8_t *)copy.data, copy.size, NULL, &err);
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
    if (reader->expose)
        expose(reader, &graph, bytes, size);
    for (size_t i = 0; i < graph.input_count; i++)
        graph.inputs[i]->shape.dims[0] = 2;
    im_graph_infer(&graph, &err);
    return 0;
}

#endif
