#include <string.h>

#include "cli/command.h"
#include "graph/decoders/decoders.h"
#include "hub/locate.h"
#include "measure/profile.h"
#include "measure/session.h"
#include "report/graph/graph_formats.h"
#include "util/interrupt.h"
#include "util/log.h"

struct graph_options {
    bool finalized, all_layers;
};

static const struct im_option options[] = {
    {
        .name = "finalized",
        .type = IM_OPTION_FLAG,
        .offset = offsetof(struct graph_options, finalized),
        .help = "Load the model as bench would, and show the stages that the runtime really runs.",
    },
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
    g_autofree char *exact = NULL;
    g_autofree char *path = im_model_locate(view->model, &exact, err);
    g_autoptr(im_graph) graph = path ? im_graph_open(path, err) : NULL;
    g_autoptr(im_inputs) inputs =
        graph ? im_inputs_plan(graph, call->settings, IM_DIMS_KEEP_OPEN, err) : NULL;

    if (inputs)
        im_decoder_count_macs(graph);
    view->model = im_arena_strdup(call->arena, exact);
    view->graph = graph;
    if (!inputs || !im_call_write(call, view, err))
        return false;

    if (strcmp(graph->format, "acl") == 0)
        im_log(IM_LOG_NOTICE, "The log names no edges: they are inferred from order and shapes.");

    g_autofree char *sizing = graph->macs_complete ? NULL : im_graph_sizing_options(graph);
    if (sizing)
        im_log(IM_LOG_NOTICE, "For shapes and MACs, size the inputs' open dimensions: %s", sizing);
    return true;
}

static bool show_finalized(const struct im_call *call, struct im_graph_view *view,
                           struct im_error *err) {
    im_interrupt_catch();
    g_autoptr(im_case) subject = im_case_new_alone(view->model, call->settings, err);
    IM_AUTO_SESSION session = {0};
    bool opened = subject && im_session_open(&session, subject->settings, err);
    g_autoptr(im_result) result = opened ? im_case_start_result(subject) : NULL;
    g_autoptr(im_stages) stages =
        opened ? im_profile_finalized(session.target, subject, result, err) : NULL;

    if (!stages)
        return false;
    view->model = im_arena_strdup(call->arena, subject->model);
    view->graph = subject->graph;
    view->stages = stages;
    view->result = result;
    return im_call_write(call, view, err);
}

static int run(struct im_call *call) {
    const struct graph_options *own = call->own;
    struct im_graph_view view = {.model = call->operands.items[0], .all_layers = own->all_layers};
    struct im_error err = {0};

    if (!(own->finalized ? show_finalized : show_as_written)(call, &view, &err))
        return im_cli_fail(&err);
    return IM_EXIT_OK;
}

const struct im_command im_command_graph = {
    .name = "graph",
    .operands = "MODEL",
    .summary = "list a model's layers, shapes, parameters and MACs",
    .details =
        "MODEL is an ONNX, OpenVINO IR, TFLite, GGUF or Core ML model, a built-in one, or a log "
        "of\n"
        "Arm Compute Library's graph API. Without --finalized no runtime is needed, and only the\n"
        "options for shapes apply.\n"
        "\n"
        "  infermeter graph model.onnx --dim batch=1\n"
        "  infermeter graph builtin:alexnet --format acl\n"
        "  infermeter graph model.xml --finalized --precision f32 -o stages.svg\n",
    .section = IM_SECTION_INSPECT,
    .min_operands = 1,
    .max_operands = 1,
    .takes_models = true,
    .groups = IM_OPTIONS_ALL,
    .own_options = options,
    .own_defaults = &(const struct graph_options){0},
    .own_bytes = sizeof(struct graph_options),
    .formats = formats,
    .run = run,
};
