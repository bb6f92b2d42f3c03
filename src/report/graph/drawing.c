#include "report/graph/drawing.h"

#include <string.h>

#include "util/process.h"
#include "util/text.h"

enum { LABEL_CHARACTERS = 44, TOOLTIP_CHARACTERS = 400, LAYOUT_TIMEOUT_S = 120 };

/* Past this many nodes, Graphviz is told to settle for a rougher layout. */
enum { CAREFUL_LAYOUT_NODES = 1000 };

/* Fit for a quoted string and for an HTML-like label, both of which expand entities and "\N". */
static void append_escaped(GString *dot, const char *start, const char *end) {
    for (const char *at = start; at < end; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);

        if (character == '\\')
            g_string_append(dot, "\\\\");
        else if (character < 0x80 && strchr("&<>\"[]", (int)character))
            g_string_append_printf(dot, "&#%u;", character);
        else
            g_string_append_unichar(dot, g_unichar_isprint(character) ? character : 0xfffd);
    }
}

/* A long name loses its middle, as its end is what tells it from its neighbours. */
static void append_text(GString *dot, const char *text, glong limit) {
    g_autofree char *printable = im_text_printable(text);
    const char *end = printable + strlen(printable);
    glong length = g_utf8_strlen(printable, -1);

    if (length <= limit) {
        append_escaped(dot, printable, end);
        return;
    }
    append_escaped(dot, printable, g_utf8_offset_to_pointer(printable, limit / 3));
    g_string_append(dot, "…");
    append_escaped(dot, g_utf8_offset_to_pointer(printable, length - limit * 2 / 3), end);
}

static void append_small_line(GString *dot, const char *text, const char *colour) {
    if (!text || !*text)
        return;
    g_string_append_printf(dot, "<br/><font point-size=\"9\" color=\"%s\">", colour);
    append_text(dot, text, LABEL_CHARACTERS);
    g_string_append(dot, "</font>");
}

static void append_label(GString *dot, const struct im_node *node) {
    g_string_append(dot, "label=<<b>");
    append_text(dot, *node->title ? node->title : "?", LABEL_CHARACTERS);
    g_string_append(dot, "</b>");
    append_small_line(dot, node->name, "#2f3740");
    append_small_line(dot, node->details, "#1b1f24");
    append_small_line(dot, node->more, "#1b1f24");
    g_string_append(dot, "> tooltip=\"");
    append_text(dot, node->name && *node->name ? node->name : node->title, TOOLTIP_CHARACTERS);
    g_string_append_printf(dot, "\" fillcolor=\"%s\"", node->fill);
}

void im_drawing_open(struct im_drawing *drawing, const char *title) {
    g_string_append(drawing->dot, "digraph model {\n  graph [label=\"");
    append_text(drawing->dot, title, TOOLTIP_CHARACTERS);
    g_string_append(drawing->dot,
                    "\" labelloc=t fontname=Helvetica fontsize=12 ranksep=0.28 nodesep=0.3 "
                    "pad=0.2 compound=true];\n"
                    "  node [shape=box style=\"rounded,filled\" color=\"#8b949e\" "
                    "fontname=Helvetica fontsize=11 height=0.3 margin=\"0.14,0.05\"];\n"
                    "  edge [color=\"#6e7781\" arrowsize=0.6];\n");
}

void im_drawing_add_node(struct im_drawing *drawing, const struct im_node *node) {
    drawing->node_count++;
    g_string_append_printf(drawing->dot, "  %c%zu [", node->id.kind, node->id.number);
    append_label(drawing->dot, node);
    if (node->is_port)
        g_string_append(drawing->dot, " style=filled color=\"#1b1f24\"");
    else if (node->is_dashed)
        g_string_append(drawing->dot, " style=\"rounded,filled,dashed\" color=\"#57606a\"");
    g_string_append(drawing->dot, "];\n");
}

static void append_group(GString *dot, const char *end, struct im_node_id group) {
    if (group.kind)
        g_string_append_printf(dot, " [%s=cluster_%c%zu]", end, group.kind, group.number);
}

void im_drawing_add_edge(const struct im_drawing *drawing, const struct im_edge *edge) {
    g_string_append_printf(drawing->dot, "  %c%zu -> %c%zu", edge->from.kind, edge->from.number,
                           edge->to.kind, edge->to.number);
    if (edge->only_orders)
        g_string_append(drawing->dot, " [style=invis]");
    /* A group's border takes up some of the room between two ranks. */
    if (edge->from_group.kind || edge->to_group.kind)
        g_string_append(drawing->dot, " [minlen=2]");
    append_group(drawing->dot, "ltail", edge->from_group);
    append_group(drawing->dot, "lhead", edge->to_group);
    g_string_append(drawing->dot, ";\n");
}

void im_drawing_open_group(const struct im_drawing *drawing, const struct im_node *caption) {
    g_string_append_printf(drawing->dot, "  subgraph cluster_%c%zu {\n  graph [", caption->id.kind,
                           caption->id.number);
    append_label(drawing->dot, caption);
    g_string_append(drawing->dot, " style=\"rounded,filled\" color=\"#57606a\" fontsize=10];\n");
}

void im_drawing_close(const struct im_drawing *drawing) {
    g_string_append(drawing->dot, "}\n");
}

static bool run_graphviz(const struct im_drawing *drawing, const char *const *argv, GString *svg,
                         int *status, struct im_error *err) {
    IM_AUTO_PROCESS process = {
        .command.argv = argv,
        .input = drawing->dot->str,
        .input_bytes = drawing->dot->len,
        .timeout_ns = LAYOUT_TIMEOUT_S * INT64_C(1000000000),
    };

    if (!im_process_run(&process, err))
        return im_context(err, "drawing with Graphviz");
    *status = process.status;
    if (process.status == 0)
        g_string_append_len(svg, im_buf_text(&process.output), (gssize)process.output.size);
    return true;
}

bool im_drawing_to_svg(const struct im_drawing *drawing, GString *svg, struct im_error *err) {
    static const char *const careful[] = {"dot", "-Tsvg", NULL};
    static const char *const rough[] = {"dot",           "-Tsvg",          "-Gnslimit=4",
                                        "-Gmclimit=0.3", "-Gsplines=line", NULL};
    g_autofree char *program = g_find_program_in_path("dot");
    int status = -1;

    if (!program)
        return im_fail(err, IM_ERR_FILE,
                       "SVG needs Graphviz, and its 'dot' is not in PATH\nInstall it (apt install "
                       "graphviz), or use --format dot.");
    if (drawing->node_count > IM_DRAWING_MAX_NODES)
        return im_fail(err, IM_ERR_FILE,
                       "the picture would have %zu nodes, past the limit of %d for SVG\nUse "
                       "--format dot or json.",
                       drawing->node_count, IM_DRAWING_MAX_NODES);
    if (drawing->node_count <= CAREFUL_LAYOUT_NODES &&
        !run_graphviz(drawing, careful, svg, &status, err))
        return false;
    /* Graphviz 2.42 can crash while it bends edges around nodes; straight ones spare it that. */
    if (status != 0 && !run_graphviz(drawing, rough, svg, &status, err))
        return false;
    return status == 0 ||
           im_fail(err, IM_ERR_FILE, "Graphviz failed with status %d\nUse --format dot.", status);
}
