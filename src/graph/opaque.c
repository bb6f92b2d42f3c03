/* Formats that runtimes run, but whose layers we cannot read. */
#include <string.h>

#include "graph/builder.h"
#include "graph/protobuf.h"
#include "graph/reader.h"
#include "util/file.h"

static bool is_ort(const uint8_t *bytes, size_t size) {
    return size >= 8 && memcmp(bytes + 4, "ORTM", 4) == 0;
}

/* TensorFlow's GraphDef begins with a node, which has a name and an operator. */
static bool is_graph_def(struct im_pb_bytes message) {
    enum { GRAPH_NODE = 1, NODE_NAME = 1, NODE_OP = 2 };
    struct im_pb_reader reader = im_pb_open(message);
    struct im_pb_field node;

    if (!im_pb_next(&reader, &node) || node.number != GRAPH_NODE)
        return false;
    struct im_pb_bytes op = im_pb_find(node.bytes, NODE_OP).bytes;

    return im_pb_find(node.bytes, NODE_NAME).bytes.size > 0 && op.size > 0 &&
           (g_ascii_isupper(op.data[0]) || op.data[0] == '_');
}

static bool is_frozen_graph(const uint8_t *bytes, size_t size) {
    return is_graph_def((struct im_pb_bytes){bytes, size});
}

/* Like ONNX and Core ML it begins with a version, but a GraphDef lies in its second field. */
static bool is_saved_model(const uint8_t *bytes, size_t size) {
    enum { SAVED_VERSION = 1, SAVED_META_GRAPH = 2, META_GRAPH_DEF = 2 };
    struct im_pb_reader reader = im_pb_open((struct im_pb_bytes){bytes, size});
    struct im_pb_field version, graph;

    return im_pb_next(&reader, &version) && version.number == SAVED_VERSION &&
           im_pb_next(&reader, &graph) && graph.number == SAVED_META_GRAPH &&
           is_graph_def(im_pb_find(graph.bytes, META_GRAPH_DEF).bytes);
}

static char *find_saved_model(const char *folder) {
    g_autofree char *path = g_build_filename(folder, "saved_model.pb", NULL);

    return g_file_test(path, G_FILE_TEST_EXISTS) ? g_steal_pointer(&path) : NULL;
}

static bool list_variables(struct im_graph *graph, const uint8_t *bytes G_GNUC_UNUSED,
                           size_t size G_GNUC_UNUSED, const char *path, struct im_error *err) {
    g_autoptr(im_builder) builder = im_builder_new(graph);
    g_autofree char *folder = path ? g_path_get_dirname(path) : NULL;
    g_autofree char *variables = folder ? g_build_filename(folder, "variables", NULL) : NULL;
    struct im_error ignored = {0}; /* A model without variables needs no such folder. */
    g_auto(GStrv) names = variables ? im_folder_list(variables, &ignored) : NULL;

    for (size_t i = 0; names && names[i]; i++) {
        g_autofree char *relative = g_build_filename("variables", names[i], NULL);

        if (!im_builder_add_external_file(builder, relative, err))
            return false;
    }
    return im_builder_finish(builder, err);
}

/* The weights of NAME.pdmodel are in NAME.pdiparams. */
static bool list_paddle_weights(struct im_graph *graph, const uint8_t *bytes G_GNUC_UNUSED,
                                size_t size G_GNUC_UNUSED, const char *path, struct im_error *err) {
    g_autoptr(im_builder) builder = im_builder_new(graph);
    const char *dot = path ? strrchr(path, '.') : NULL;
    g_autofree char *weights =
        dot ? g_strdup_printf("%.*s.pdiparams", (int)(dot - path), path) : NULL;
    g_autofree char *name =
        weights && g_file_test(weights, G_FILE_TEST_EXISTS) ? g_path_get_basename(weights) : NULL;

    return (!name || im_builder_add_external_file(builder, name, err)) &&
           im_builder_finish(builder, err);
}

const struct im_reader im_reader_ort = {
    .format = "ort",
    .title = "ORT",
    .recognise = is_ort,
};

const struct im_reader im_reader_tensorflow = {
    .format = "tensorflow",
    .title = "TensorFlow frozen graph",
    .recognise = is_frozen_graph,
};

const struct im_reader im_reader_saved_model = {
    .format = "savedmodel",
    .title = "TensorFlow SavedModel",
    .recognise = is_saved_model,
    .parse = list_variables,
    .find_in_folder = find_saved_model,
};

const struct im_reader im_reader_paddle = {
    .format = "paddle",
    .title = "Paddle",
    .suffix = ".pdmodel",
    .parse = list_paddle_weights,
};

/* Each of OpenVINO's devices writes its own kind, so benchmark_app too goes by the name. */
const struct im_reader im_reader_blob = {
    .format = "blob",
    .title = "compiled OpenVINO blob",
    .suffix = ".blob",
};
