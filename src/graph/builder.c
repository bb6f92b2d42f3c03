#include "graph/builder.h"

#include <string.h>

#include "graph/link.h"

struct im_builder {
    struct im_graph *graph;
    struct im_builder *top;
    const struct im_builder *outer; /* whose names this one sees */
    int depth;
    GHashTable *names;
    GPtrArray *layers, *tensors, *inputs, *outputs;
    /* The top builder's serve the whole model. */
    GPtrArray *graphs, *external_files;
    GHashTable *external_paths;
    size_t model_layer_count, model_edge_count;
};

struct im_builder *im_builder_new(struct im_graph *graph) {
    struct im_builder *builder = g_new(struct im_builder, 1);

    *builder = (struct im_builder){
        .graph = graph,
        .top = builder,
        .names = g_hash_table_new(g_str_hash, g_str_equal),
        .layers = g_ptr_array_new(),
        .tensors = g_ptr_array_new(),
        .inputs = g_ptr_array_new(),
        .outputs = g_ptr_array_new(),
        .graphs = g_ptr_array_new(),
        .external_files = g_ptr_array_new(),
        .external_paths = g_hash_table_new(g_str_hash, g_str_equal),
    };
    return builder;
}

struct im_builder *im_builder_nest_closed(struct im_builder *parent, struct im_error *err) {
    if (parent->depth == IM_MAX_NESTING) {
        im_error_set(err, IM_ERR_FILE,
                     "subgraphs or functions are nested deeper than the limit of %d, or one "
                     "contains itself",
                     IM_MAX_NESTING);
        return NULL;
    }
    if (parent->top->graphs->len == IM_MAX_LAYERS) {
        im_error_set(err, IM_ERR_FILE, "the model has more than the limit of %d subgraphs",
                     IM_MAX_LAYERS);
        return NULL;
    }
    struct im_arena *arena = parent->graph->arena;
    struct im_graph *graph = im_arena_alloc(arena, sizeof *graph);
    struct im_builder *builder = im_builder_new(graph);

    *graph = (struct im_graph){.arena = arena, .format = parent->graph->format, .name = ""};
    builder->top = parent->top;
    builder->depth = parent->depth + 1;
    return builder;
}

struct im_builder *im_builder_nest(struct im_builder *parent, struct im_error *err) {
    struct im_builder *builder = im_builder_nest_closed(parent, err);

    if (builder)
        builder->outer = parent;
    return builder;
}

void im_builder_free(struct im_builder *builder) {
    if (!builder)
        return;
    g_hash_table_unref(builder->names);
    g_ptr_array_unref(builder->layers);
    g_ptr_array_unref(builder->tensors);
    g_ptr_array_unref(builder->inputs);
    g_ptr_array_unref(builder->outputs);
    g_ptr_array_unref(builder->graphs);
    g_ptr_array_unref(builder->external_files);
    g_hash_table_unref(builder->external_paths);
    g_free(builder);
}

struct im_graph *im_builder_graph(const struct im_builder *builder) {
    return builder->graph;
}

struct im_tensor *im_builder_new_tensor(struct im_builder *builder, const char *name) {
    struct im_tensor *tensor = im_arena_alloc(builder->graph->arena, sizeof *tensor);

    tensor->name = im_arena_strdup(builder->graph->arena, name ? name : "");
    tensor->shape.rank = IM_UNKNOWN;
    tensor->graph = builder->graph;
    g_ptr_array_add(builder->tensors, tensor);
    return tensor;
}

struct im_tensor *im_builder_define(struct im_builder *builder, const char *name) {
    struct im_tensor *tensor = g_hash_table_lookup(builder->names, name);

    if (!tensor) {
        tensor = im_builder_new_tensor(builder, name);
        g_hash_table_insert(builder->names, (char *)tensor->name, tensor);
    }
    return tensor;
}

struct im_tensor *im_builder_find(const struct im_builder *builder, const char *name) {
    struct im_tensor *tensor = NULL;

    for (; builder && !tensor; builder = builder->outer)
        tensor = g_hash_table_lookup(builder->names, name);
    return tensor;
}

struct im_tensor *im_builder_use(struct im_builder *builder, const char *name) {
    struct im_tensor *tensor = im_builder_find(builder, name);

    return tensor ? tensor : im_builder_define(builder, name);
}

void im_builder_add_input(struct im_builder *builder, struct im_tensor *tensor) {
    g_ptr_array_add(builder->inputs, tensor);
}

void im_builder_add_output(struct im_builder *builder, struct im_tensor *tensor) {
    g_ptr_array_add(builder->outputs, tensor);
}

/* Both separators count, as the file may come from Windows. */
static bool stays_in_folder(const char *path) {
    g_auto(GStrv) parts = g_strsplit_set(path, "/\\", -1);

    return path[0] != '/' && path[0] != '\\' && !(g_ascii_isalpha(path[0]) && path[1] == ':') &&
           !g_strv_contains((const char *const *)parts, "..");
}

bool im_builder_add_external_file(struct im_builder *builder, const char *path,
                                  struct im_error *err) {
    struct im_builder *top = builder->top;

    while (g_str_has_prefix(path, "./"))
        path += 1 + strspn(path + 1, "/");
    if (!*path)
        return im_fail(err, IM_ERR_FILE, "its external data names no file");
    if (!stays_in_folder(path))
        return im_fail(err, IM_ERR_FILE,
                       "the external data path '%s' leaves the model's folder; save the model "
                       "with its data beside it",
                       path);
    if (!g_hash_table_contains(top->external_paths, path)) {
        char *copy = im_arena_strdup(top->graph->arena, path);

        g_hash_table_add(top->external_paths, copy);
        g_ptr_array_add(top->external_files, copy);
    }
    return true;
}

struct im_layer *im_builder_add_layer(struct im_builder *builder, const char *name, const char *op,
                                      size_t input_count, size_t output_count,
                                      struct im_error *err) {
    struct im_arena *arena = builder->graph->arena;

    if (++builder->top->model_layer_count > IM_MAX_LAYERS) {
        im_error_set(err, IM_ERR_FILE, "the model has more than the limit of %d layers",
                     IM_MAX_LAYERS);
        return NULL;
    }
    builder->top->model_edge_count += input_count + output_count;
    if (builder->top->model_edge_count > IM_MAX_EDGES) {
        im_error_set(err, IM_ERR_FILE,
                     "its layers have more than the limit of %d inputs and outputs", IM_MAX_EDGES);
        return NULL;
    }
    struct im_layer *layer = im_arena_alloc(arena, sizeof *layer);

    *layer = (struct im_layer){
        .name = im_arena_strdup(arena, name ? name : ""),
        .op = im_arena_strdup(arena, op),
        .index = builder->layers->len,
        .inputs = im_arena_array(arena, input_count, sizeof *layer->inputs),
        .outputs = im_arena_array(arena, output_count, sizeof *layer->outputs),
        .input_count = input_count,
        .output_count = output_count,
        .parameters = IM_UNKNOWN,
        .macs = IM_UNKNOWN,
        .bytes = IM_UNKNOWN,
    };
    g_ptr_array_add(builder->layers, layer);
    return layer;
}

struct im_attribute *im_builder_add_attribute(struct im_builder *builder, struct im_layer *layer,
                                              const char *name, enum im_attribute_kind kind) {
    struct im_arena *arena = builder->graph->arena;
    size_t count = layer->attribute_count++;

    /* The array is full whenever its length is a power of two. */
    if ((count & (count - 1)) == 0) {
        struct im_attribute *grown = im_arena_array(arena, MAX(count * 2, 1), sizeof *grown);

        if (count)
            memcpy(grown, layer->attributes, count * sizeof *grown);
        layer->attributes = grown;
    }
    layer->attributes[count] =
        (struct im_attribute){.name = im_arena_strdup(arena, name), .kind = kind, .count = 1};
    return &layer->attributes[count];
}

static struct im_attribute *add_numbers(struct im_builder *builder, struct im_layer *layer,
                                        const char *name, enum im_attribute_kind kind,
                                        const void *values, size_t count) {
    struct im_attribute *attribute = im_builder_add_attribute(builder, layer, name, kind);

    attribute->count = count;
    if (kind == IM_ATTRIBUTE_REAL)
        attribute->reals = im_arena_copy(builder->graph->arena, values, count * sizeof(double));
    else
        attribute->integers = im_arena_copy(builder->graph->arena, values, count * sizeof(int64_t));
    return attribute;
}

void im_builder_add_integer(struct im_builder *builder, struct im_layer *layer, const char *name,
                            int64_t value) {
    add_numbers(builder, layer, name, IM_ATTRIBUTE_INTEGER, &value, 1);
}

void im_builder_add_integers(struct im_builder *builder, struct im_layer *layer, const char *name,
                             const int64_t *values, size_t count) {
    add_numbers(builder, layer, name, IM_ATTRIBUTE_INTEGER, values, count)->is_list = true;
}

void im_builder_add_real(struct im_builder *builder, struct im_layer *layer, const char *name,
                         double value) {
    add_numbers(builder, layer, name, IM_ATTRIBUTE_REAL, &value, 1);
}

void im_builder_add_reals(struct im_builder *builder, struct im_layer *layer, const char *name,
                          const double *values, size_t count) {
    add_numbers(builder, layer, name, IM_ATTRIBUTE_REAL, values, count)->is_list = true;
}

void im_builder_add_bool(struct im_builder *builder, struct im_layer *layer, const char *name,
                         bool value) {
    add_numbers(builder, layer, name, IM_ATTRIBUTE_BOOL, &(int64_t){value}, 1);
}

void im_builder_add_text(struct im_builder *builder, struct im_layer *layer, const char *name,
                         const char *value) {
    const char *copy = im_arena_strdup(builder->graph->arena, value);

    im_builder_add_attribute(builder, layer, name, IM_ATTRIBUTE_TEXT)->texts =
        im_arena_copy(builder->graph->arena, &copy, sizeof copy);
}

static void *keep_array(struct im_arena *arena, const GPtrArray *array, size_t *count) {
    *count = array->len;
    return im_arena_copy(arena, array->pdata, array->len * sizeof *array->pdata);
}

bool im_builder_finish(struct im_builder *builder, struct im_error *err) {
    struct im_graph *graph = builder->graph;
    struct im_arena *arena = graph->arena;

    graph->layers = keep_array(arena, builder->layers, &graph->layer_count);
    graph->tensors = keep_array(arena, builder->tensors, &graph->tensor_count);
    graph->inputs = keep_array(arena, builder->inputs, &graph->input_count);
    graph->outputs = keep_array(arena, builder->outputs, &graph->output_count);
    graph->external_files = keep_array(arena, builder->external_files, &graph->external_file_count);
    if (builder != builder->top) {
        g_ptr_array_add(builder->top->graphs, graph);
        return true;
    }
    g_ptr_array_add(builder->graphs, graph);
    return im_link_graphs((struct im_graph **)builder->graphs->pdata, builder->graphs->len, err);
}
