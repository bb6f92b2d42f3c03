#include "cli/command.h"
#include "inputs/inputs.h"
#include "report/graph/graph_formats.h"
#include "zoo/zoo.h"

struct graph_options {
    bool all_layers;
};

static const struct im_option options[] = {
    {
        .name = "all-layers",
        .type = IM_OPTION_FLAG,
        .offset = offsetof(struct graph_options, all_layers),
        .help = "In tables and pictures, also show the layers that only hold or prepare weights.",
    },
    {0},
};

static const struct im_format *const formats[] = {
    &im_graph_format_table, &im_graph_format_json, &im_graph_format_acl,      &im_graph_format_dot,
    &im_graph_format_svg,   &im_graph_format_csv,  &im_graph_format_markdown, NULL,
};

static bool show_as_written(const struct im_call *call, struct im_graph_view *view,
                            struct im_error *err) {
    g_autofree char *path = im_zoo_resolve(view->model, err);
    g_autoptr(im_graph) graph = path ? im_graph_open(path, err) : NULL;
    g_autoptr(im_inputs) inputs =
        graph ? im_inputs_plan(graph, call->settings, IM_DIMS_KEEP_OPEN, err) : NULL;

    view->graph = graph;
    return inputs && im_call_write(call, view, err);
}

static int run(struct im_call *call) {
    const struct graph_options *own = call->own;
    struct im_graph_view view = {.model = call->operands.items[0], .all_layers = own->all_layers};
    struct im_error err = {0};

    return show_as_written(call, &view, &err) ? IM_EXIT_OK : im_cli_fail(&err);
}

const struct im_command im_command_graph = {
    .name = "graph",
    .operands = "MODEL",
    .summary = "layers, shapes, parameters and MACs; as written or as compiled",
    .section = IM_SECTION_MEASURE,
    .position = 30,
    .min_operands = 1,
    .max_operands = 1,
    .takes_models = true,
    .groups = IM_OPTIONS_RUNTIME | IM_OPTIONS_SHAPE | IM_OPTIONS_INPUT | IM_OPTIONS_TARGET,
    .own_options = options,
    .own_defaults = &(const struct graph_options){0},
    .own_bytes = sizeof(struct graph_options),
    .formats = formats,
    .run = run,
};
