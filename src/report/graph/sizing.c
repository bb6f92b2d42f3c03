#include <inttypes.h>

#include "report/graph/graph_formats.h"
#include "util/text.h"

enum { MAX_OPTIONS_BYTES = 300 };

static void append_option(GString *options, const char *flag, const char *value) {
    g_autofree char *printable = im_text_printable(value);
    g_autofree char *word = im_text_shell_word(printable);

    g_string_append_printf(options, "%s%s %s", options->len ? " " : "", flag, word);
}

/* Some exporters write "?" or "-1" where a name belongs. */
static bool is_named(const struct im_tensor *input, int axis) {
    const char *name = input->dim_names ? input->dim_names[axis] : NULL;

    return name && (g_ascii_isalpha(*name) || *name == '_') &&
           g_ascii_strcasecmp(name, "None") != 0;
}

static void append_input(GString *options, const struct im_tensor *input, GHashTable *named) {
    g_autoptr(GString) shape = g_string_new(input->name);
    bool needs_shape = input->shape.rank < 0;

    g_string_append(shape, needs_shape ? "[N,..." : "[");
    for (int axis = 0; axis < input->shape.rank; axis++) {
        int64_t size = input->shape.dims[axis];

        g_string_append(shape, axis > 0 ? "," : "");
        if (size >= 0)
            g_string_append_printf(shape, "%" PRId64, size);
        else
            g_string_append_c(shape, 'N');
        needs_shape |= size < 0 && !is_named(input, axis);
    }
    if (needs_shape) {
        append_option(options, "--shape", g_string_append_c(shape, ']')->str);
        return;
    }
    for (int axis = 0; axis < input->shape.rank; axis++) {
        if (input->shape.dims[axis] < 0 &&
            g_hash_table_add(named, (char *)input->dim_names[axis])) {
            g_string_printf(shape, "%s=N", input->dim_names[axis]);
            append_option(options, "--dim", shape->str);
        }
    }
}

char *im_graph_sizing_options(const struct im_graph *graph) {
    g_autoptr(GHashTable) named = g_hash_table_new(g_str_hash, g_str_equal);
    GString *options = g_string_new(NULL);

    for (size_t i = 0; i < graph->input_count; i++) {
        if (options->len > MAX_OPTIONS_BYTES) {
            g_string_append(options, " ...");
            break;
        }
        /* What has no type is no tensor, such as a dictionary. */
        if (graph->inputs[i]->type != IM_DTYPE_UNKNOWN)
            append_input(options, graph->inputs[i], named);
    }
    return g_string_free(options, options->len == 0);
}
