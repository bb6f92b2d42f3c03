/* The graph as tables: for the terminal, as Markdown and as CSV. */
#include <math.h>
#include <string.h>

#include "graph/totals.h"
#include "report/graph/graph_formats.h"
#include "report/graph/values.h"
#include "table/table.h"
#include "util/text.h"

enum { MAX_NAMED_OPERATORS = 5, MAX_FOLDED = 20 };

/* Where a report goes. Markdown has no style. */
struct page {
    const struct im_style *style;
    GString *out;
};

static void put_heading(const struct page *page, const char *text) {
    g_autofree char *printable = im_text_printable(text);

    if (page->style) {
        im_style_print(page->style, page->out, IM_INK_BOLD, "%s", printable);
    } else {
        g_string_append(page->out, "## ");
        im_markdown_append_text(page->out, printable);
        g_string_append_c(page->out, '\n');
    }
    g_string_append_c(page->out, '\n');
}

static void put_fact(const struct page *page, const char *label, const char *text) {
    g_autofree char *printable = im_text_printable(text);

    if (page->style) {
        im_style_print(page->style, page->out, IM_INK_GREY, "%-13s", label);
        g_string_append(page->out, printable);
    } else {
        g_string_append_printf(page->out, "- %s: ", label);
        im_markdown_append_text(page->out, printable);
    }
    g_string_append_c(page->out, '\n');
}

static void put_table(const struct page *page, const struct im_table *table) {
    g_string_append_c(page->out, '\n');
    if (page->style)
        im_table_write_text(table, page->style, page->out);
    else
        im_table_write_markdown(table, page->out);
}

static void put_ports(const struct page *page, const char *label, struct im_tensor *const *tensors,
                      size_t count) {
    for (size_t i = 0; i < count; i++) {
        const struct im_tensor *tensor = tensors[i];
        g_autoptr(GString) text = g_string_new(tensor->name);

        if (tensor->aliases && g_strcmp0(tensor->aliases[0], tensor->name) != 0)
            g_string_append_printf(text, " (%s)", tensor->aliases[0]);
        g_string_append_c(text, ' ');
        for (; tensor->container && tensor->container->element; tensor = tensor->container->element)
            g_string_append_printf(text, "%s of ", im_container_name(tensor->container));
        const char *type = im_dtype_name(tensor->type);

        g_string_append_printf(text, "%s ", type ? type : "?");
        im_named_shape_append(tensor, text);
        put_fact(page, label, text->str);
    }
}

static const struct im_column layer_columns[] = {
    {"index", "#", IM_COLUMN_TEXT},
    {"name", "Layer", IM_COLUMN_TEXT},
    {"op", "Operator", IM_COLUMN_TEXT},
    {"details", "Details", IM_COLUMN_TEXT},
    {"output_shapes", "Output", IM_COLUMN_TEXT},
    {"output_type", "Type", IM_COLUMN_TEXT},
    {"parameters", "Parameters", IM_COLUMN_COUNT},
    {"macs", "MACs", IM_COLUMN_COUNT},
    {"bytes", NULL, IM_COLUMN_COUNT},
};

static bool is_listed(const struct im_layer *layer, bool all_layers) {
    return all_layers || !im_layer_is_constant(layer) || layer->parameters > 0 || layer->macs > 0;
}

static void add_layer(struct im_table *table, const struct im_layer *layer, const char *index) {
    g_autoptr(GString) text = g_string_new(NULL);
    const struct im_tensor *first = im_layer_output(layer, 0);

    im_table_text(table, index);
    im_table_text(table, layer->name);
    im_table_text(table, layer->op);
    im_layer_details_append(layer, text);
    im_table_text(table, text->str);
    g_string_truncate(text, 0);
    im_output_shapes_append(layer->outputs, layer->output_count, text);
    im_table_text(table, text->str);
    im_table_text(table, first ? im_dtype_name(first->type) : "");
    im_table_count(table, layer->parameters);
    im_table_count(table, layer->macs);
    im_table_count(table, layer->bytes);
}

static struct im_table *weight_table(const struct im_graph *graph) {
    static const struct im_column columns[] = {
        {"index", "#", IM_COLUMN_TEXT},     {"name", "Tensor", IM_COLUMN_TEXT},
        {"op", "Operator", IM_COLUMN_TEXT}, {"shape", "Shape", IM_COLUMN_TEXT},
        {"type", "Type", IM_COLUMN_TEXT},   {"parameters", "Parameters", IM_COLUMN_COUNT},
        {"macs", "MACs", IM_COLUMN_COUNT},  {"bytes", NULL, IM_COLUMN_COUNT},
    };
    struct im_table *table = im_table_new(columns, G_N_ELEMENTS(columns));
    g_autoptr(GString) text = g_string_new(NULL);

    for (size_t i = 0; i < graph->layer_count; i++) {
        const struct im_layer *layer = graph->layers[i];

        g_string_printf(text, "%zu", i + 1);
        im_table_text(table, text->str);
        im_table_text(table, layer->name);
        im_table_text(table, layer->op);
        im_named_shape_append(layer->inputs[0], g_string_truncate(text, 0));
        im_table_text(table, text->str);
        im_table_text(table, im_tensor_type_name(layer->inputs[0]));
        im_table_count(table, layer->parameters);
        im_table_count(table, layer->macs);
        im_table_count(table, layer->bytes);
    }
    return table;
}

/* Subgraphs are in their layer's row, so that the columns add up. */
static struct im_table *layer_table(const struct im_graph *graph, bool all_layers) {
    if (graph->weights_only)
        return weight_table(graph);
    struct im_table *table = im_table_new(layer_columns, G_N_ELEMENTS(layer_columns));

    for (size_t i = 0; i < graph->layer_count; i++) {
        char index[G_ASCII_DTOSTR_BUF_SIZE];

        g_snprintf(index, sizeof index, "%zu", i + 1);
        if (is_listed(graph->layers[i], all_layers))
            add_layer(table, graph->layers[i], index);
    }
    return table;
}

static void put_operator_totals(const struct page *page, const struct im_graph *graph) {
    static const struct im_column columns[] = {
        {NULL, "Operator", IM_COLUMN_TEXT},    {NULL, "Layers", IM_COLUMN_COUNT},
        {NULL, "Parameters", IM_COLUMN_COUNT}, {NULL, "MACs", IM_COLUMN_COUNT},
        {NULL, "Share", IM_COLUMN_SHARE},
    };
    g_autoptr(im_table) table = im_table_new(columns, G_N_ELEMENTS(columns));
    size_t count;
    g_autofree struct im_operator_total *totals = im_graph_operator_totals(graph, &count);

    for (const struct im_operator_total *total = totals; total < totals + count; total++) {
        bool has_share = graph->macs > 0 && total->macs_complete;

        im_table_text(table, total->op);
        im_table_count(table, (int64_t)total->layer_count);
        im_table_count(table, total->parameters_complete ? total->parameters : IM_UNKNOWN);
        im_table_count(table, total->macs_complete ? total->macs : IM_UNKNOWN);
        im_table_number(table, has_share ? (double)total->macs / (double)graph->macs : NAN);
    }
    put_table(page, table);
}

/* Names the operators that leave a total short. */
static void append_gaps(const struct im_graph *graph, bool of_macs, GString *text) {
    size_t count, named = 0;
    g_autofree struct im_operator_total *totals = im_graph_operator_totals(graph, &count);

    for (size_t i = 0; i < count && named <= MAX_NAMED_OPERATORS; i++) {
        if (of_macs ? totals[i].macs_complete : totals[i].parameters_complete)
            continue;
        g_string_append(text, named++ == 0 ? ": no count for " : ", ");
        g_string_append(text, named > MAX_NAMED_OPERATORS ? "..." : totals[i].op);
    }
}

static bool has_open_input(const struct im_graph *graph) {
    g_autofree char *options = im_graph_sizing_options(graph);

    return options != NULL;
}

static void put_total(const struct page *page, const struct im_graph *graph, bool of_macs) {
    double sum = (double)(of_macs ? graph->macs : graph->parameters);
    bool complete = of_macs ? graph->macs_complete : graph->parameters_complete;
    g_autoptr(GString) text = g_string_new(complete ? "" : sum > 0 ? "at least " : "unknown");

    if (complete || sum > 0)
        g_string_append(text, im_format_count(sum).text);
    if (sum >= 1e6)
        g_string_append_printf(text, " (%s)", im_format_si(sum).text);
    if (of_macs && !complete && has_open_input(graph))
        g_string_append(text, ": the inputs have open dimensions");
    else
        append_gaps(graph, of_macs, text);
    put_fact(page, of_macs ? "MACs" : "Parameters", text->str);
}

static void put_weights(const struct page *page, const struct im_graph *graph) {
    g_autoptr(GString) text = g_string_new(NULL);
    size_t count;
    g_autofree struct im_weight_total *totals = im_graph_weight_totals(graph, &count);

    for (size_t i = 0; i < count; i++) {
        const char *type = totals[i].type;

        g_string_append_printf(
            text, "%s%s%s %s", i > 0 ? ", " : "", totals[i].complete ? "" : "at least ",
            im_format_bytes((double)totals[i].bytes).text, type ? type : "of unknown type");
    }
    if (graph->weights_only && !isnan(im_graph_bits_per_weight(graph)))
        g_string_append_printf(text, "; %.2f bits per weight", im_graph_bits_per_weight(graph));
    if (count > 0)
        put_fact(page, "Weights", text->str);
}

static void append_known(GString *text, const char *before, int64_t count, const char *after) {
    if (count > 0)
        g_string_append_printf(text, ", %s%s%s", before, im_format_count((double)count).text,
                               after);
}

static void put_decoder(const struct page *page, const struct im_decoder *decoder) {
    g_autoptr(GString) text =
        g_string_new(decoder->architecture ? decoder->architecture : "of unknown architecture");

    append_known(text, "", decoder->blocks, " blocks");
    append_known(text, "a vocabulary of ", decoder->vocabulary, "");
    append_known(text, "a context of ", decoder->context, " tokens");
    put_fact(page, "Model", text->str);
    g_string_truncate(text, 0);
    append_known(text, "", decoder->macs_per_token, " MACs with an empty cache");
    append_known(text, "", decoder->cache_bytes_per_token, " bytes of KV cache");
    if (text->len)
        put_fact(page, "Per token", text->str + strlen(", "));
}

static void put_layer_count(const struct page *page, const struct im_graph_view *view) {
    const struct im_graph *graph = view->graph;
    g_autoptr(GString) text = g_string_new(im_format_count((double)graph->layer_count).text);
    size_t hidden = 0;

    for (size_t i = 0; i < graph->layer_count; i++)
        hidden += !is_listed(graph->layers[i], view->all_layers);
    if (hidden > 0)
        g_string_append_printf(text, "; %s constant (--all-layers lists them)",
                               im_format_count((double)hidden).text);
    put_fact(page, "Layers", text->str);
}

static const struct im_column stage_columns[] = {
    {"index", "#", IM_COLUMN_TEXT},
    {"name", NULL, IM_COLUMN_TEXT},
    {"op", "Operator", IM_COLUMN_TEXT},
    {"layers", "Layers", IM_COLUMN_TEXT},
    {"kernel", "Kernel", IM_COLUMN_TEXT},
    {"precision", "Precision", IM_COLUMN_TEXT},
    {"layout", "Layout", IM_COLUMN_TEXT},
    {"device", NULL, IM_COLUMN_TEXT},
    {"output_shapes", "Output", IM_COLUMN_TEXT},
    {"macs", "MACs", IM_COLUMN_COUNT},
};

static void append_names(const struct im_layer *const *layers, size_t count, const char *separator,
                         GString *text) {
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(text, "%s%s", i > 0 ? separator : "", layers[i]->name);
}

static void add_stage(struct im_table *table, const struct im_stage *stage) {
    g_autoptr(GString) text = g_string_new(NULL);

    g_string_printf(text, "%zu", stage->index + 1);
    im_table_text(table, text->str);
    im_table_text(table, stage->name);
    im_table_text(table, stage->op);
    g_string_assign(text, stage->layer_count > 0 ? ""
                          : stage->conversion    ? "(inserted conversion)"
                                                 : "(inserted)");
    append_names(stage->layers, stage->layer_count, " + ", text);
    im_table_text(table, text->str);
    im_table_text(table, stage->kernel);
    im_table_text(table, stage->precision);
    im_table_text(table, stage->layout);
    im_table_text(table, stage->device);
    im_stage_shapes_append(stage, g_string_truncate(text, 0));
    im_table_text(table, text->str);
    im_table_count(table, stage->macs);
}

static struct im_table *stage_table(const struct im_stages *stages) {
    struct im_table *table = im_table_new(stage_columns, G_N_ELEMENTS(stage_columns));

    for (size_t i = 0; i < stages->count; i++)
        add_stage(table, stages->items[i]);
    return table;
}

static void put_runtime(const struct page *page, const struct im_result *result) {
    const char *target = im_json_get_text(result->target, "name");
    const char *device = im_json_get_text(result->effective, "device");
    g_autofree char *text =
        g_strdup_printf("%s %s%s%s%s%s", result->runtime.name,
                        result->runtime.version ? result->runtime.version : "", device ? ", " : "",
                        device ? device : "", target ? ", " : "", target ? target : "");

    put_fact(page, "Runtime", text);
}

static void put_stage_facts(const struct page *page, const struct im_graph_view *view) {
    const struct im_stages *stages = view->stages;
    g_autoptr(GString) text = g_string_new(NULL);
    size_t fused = 0, inserted = 0;

    for (size_t i = 0; i < stages->count; i++) {
        fused += stages->items[i]->layer_count > 1;
        inserted += stages->items[i]->layer_count == 0;
    }
    g_string_printf(text, "%zu: %zu fused from several layers, %zu inserted", stages->count, fused,
                    inserted);
    put_fact(page, "Stages", text->str);

    size_t listed = view->all_layers ? stages->folded_count : MIN(stages->folded_count, MAX_FOLDED);
    append_names(stages->folded, listed, ", ", g_string_truncate(text, 0));
    if (listed < stages->folded_count)
        g_string_append_printf(text, " and %zu more (--all-layers lists them)",
                               stages->folded_count - listed);
    put_fact(page, "Folded away", listed > 0 ? text->str : "none");
    if (stages->caveat)
        put_fact(page, "Note", stages->caveat);
    for (size_t i = 0; i < view->result->warnings.count; i++)
        put_fact(page, "Warning", view->result->warnings.items[i].message);
}

static void put_signatures(const struct page *page, const struct im_graph *graph) {
    g_autoptr(GString) text = g_string_new(graph->signature ? graph->signature : "none");

    for (size_t i = 0; i < graph->signature_count; i++)
        g_string_append_printf(text, "%s%s", i ? ", " : "; the model has ", graph->signatures[i]);
    if (graph->signature_count > 1)
        put_fact(page, "Signature", text->str);
}

static void put_report(const struct page *page, const struct im_graph_view *view) {
    const struct im_graph *graph = view->graph;
    g_autoptr(im_table) rows =
        view->stages ? stage_table(view->stages) : layer_table(graph, view->all_layers);

    put_heading(page, view->model);
    if (view->stages)
        put_runtime(page, view->result);
    put_signatures(page, graph);
    put_ports(page, "Input", graph->inputs, graph->input_count);
    put_ports(page, "Output", graph->outputs, graph->output_count);
    put_table(page, rows);
    if (!view->stages)
        put_operator_totals(page, graph);
    g_string_append_c(page->out, '\n');
    if (view->stages)
        put_stage_facts(page, view);
    else if (!graph->weights_only)
        put_layer_count(page, view);
    if (graph->decoder)
        put_decoder(page, graph->decoder);
    put_total(page, graph, false);
    if (!graph->weights_only)
        put_total(page, graph, true);
    if (!view->stages)
        put_weights(page, graph);
}

static bool write_table(const void *subject, const struct im_style *style, GString *out,
                        struct im_error *err G_GNUC_UNUSED) {
    put_report(&(struct page){style, out}, subject);
    return true;
}

static bool write_markdown(const void *subject, const struct im_style *style G_GNUC_UNUSED,
                           GString *out, struct im_error *err G_GNUC_UNUSED) {
    put_report(&(struct page){NULL, out}, subject);
    return true;
}

static bool write_csv(const void *subject, const struct im_style *style G_GNUC_UNUSED, GString *out,
                      struct im_error *err G_GNUC_UNUSED) {
    const struct im_graph_view *view = subject;
    g_autoptr(im_table) table =
        view->stages ? stage_table(view->stages) : layer_table(view->graph, true);

    im_table_write_csv(table, out);
    return true;
}

const struct im_format im_graph_format_table = {
    .name = "table", .extension = ".txt", .write = write_table};
const struct im_format im_graph_format_markdown = {
    .name = "markdown", .extension = ".md", .write = write_markdown};
const struct im_format im_graph_format_csv = {
    .name = "csv", .extension = ".csv", .write = write_csv};
