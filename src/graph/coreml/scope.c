#include "graph/coreml/coreml.h"

struct im_coreml_scope *im_coreml_scope_new(struct im_builder *builder,
                                            const struct im_coreml_scope *outer) {
    struct im_coreml_scope *scope = g_new(struct im_coreml_scope, 1);

    *scope = (struct im_coreml_scope){
        .builder = builder,
        .arena = im_builder_graph(builder)->arena,
        .outer = outer,
        .tensors = g_hash_table_new(g_str_hash, g_str_equal),
        .kind = outer ? outer->kind : NULL,
    };
    return scope;
}

struct im_coreml_scope *im_coreml_scope_nest(const struct im_coreml_scope *outer,
                                             struct im_layer *layer, const char *attribute,
                                             struct im_error *err) {
    struct im_builder *builder = im_builder_nest_closed(outer->builder, err);

    if (!builder)
        return NULL;

    struct im_graph *graph = im_builder_graph(builder);
    graph->name = im_arena_printf(outer->arena, "%.200s/%s", layer->name, attribute);
    im_builder_add_attribute(outer->builder, layer, attribute, IM_ATTRIBUTE_GRAPH)->graph = graph;
    return im_coreml_scope_new(builder, outer);
}

struct im_coreml_scope *im_coreml_scope_enter(const struct im_coreml_scope *outer,
                                              struct im_error *err) {
    if (outer->pipeline_depth == IM_MAX_NESTING) {
        im_error_set(err, IM_ERR_FILE, "pipelines are nested deeper than the limit of %d",
                     IM_MAX_NESTING);
        return NULL;
    }

    struct im_coreml_scope *scope = im_coreml_scope_new(outer->builder, outer);
    scope->pipeline_depth = outer->pipeline_depth + 1;
    return scope;
}

void im_coreml_scope_free(struct im_coreml_scope *scope) {
    if (!scope)
        return;
    g_hash_table_unref(scope->tensors);
    if (scope->pipeline_depth == 0)
        im_builder_free(scope->builder);
    g_free(scope);
}

struct im_tensor *im_coreml_define(struct im_coreml_scope *scope, struct im_pb_bytes name) {
    struct im_tensor *tensor = im_builder_new_tensor(scope->builder, NULL);

    tensor->name = im_pb_text(scope->arena, name);
    g_hash_table_insert(scope->tensors, (char *)tensor->name, tensor);
    return tensor;
}

struct im_tensor *im_coreml_find(const struct im_coreml_scope *scope, struct im_pb_bytes name) {
    const char *text = im_pb_text(scope->arena, name);
    struct im_tensor *tensor = NULL;

    for (; scope && !tensor; scope = scope->outer)
        tensor = g_hash_table_lookup(scope->tensors, text);
    return tensor;
}

struct im_tensor *im_coreml_use(struct im_coreml_scope *scope, struct im_pb_bytes name) {
    struct im_tensor *tensor = im_coreml_find(scope, name);

    return tensor ? tensor : im_coreml_define(scope, name);
}

struct im_tensor **im_coreml_keep(const struct im_coreml_scope *scope, const GPtrArray *tensors,
                                  size_t *count) {
    *count = tensors->len;
    return im_arena_copy(scope->arena, tensors->pdata, tensors->len * sizeof *tensors->pdata);
}

const struct im_coreml_field *im_coreml_field(const struct im_coreml_field *table,
                                              uint32_t number) {
    for (; table && table->number != 0; table++) {
        if (table->number == number)
            return table;
    }
    return NULL;
}
