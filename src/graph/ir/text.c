/* The small languages inside IR's attribute values. */
#include <string.h>

#include "graph/ir/ir.h"
#include "util/text.h"

/* Names and labels, which may look like numbers. */
static const char *const text_names[] = {"originalLayersNames", "execTimeMcs", "variable_id", NULL};

/* Lists, even with one item or none. */
static const char *const list_names[] = {
    "aspect_ratio", "axes",     "begin_mask", "dilations",        "ellipsis_mask",
    "end_mask",     "kernel",   "max_size",   "min_size",         "new_axis_mask",
    "pads_begin",   "pads_end", "shape",      "shrink_axis_mask", "output_padding",
    "strides",      "variance", NULL,
};

static bool to_integer(const char *text, int64_t *value) {
    gint64 number;

    if (!g_ascii_string_to_signed(text, 10, G_MININT64, G_MAXINT64, &number, NULL))
        return false;
    *value = number;
    return true;
}

static bool add_numbers(struct im_builder *builder, struct im_layer *layer, const char *name,
                        const char *text) {
    g_auto(GStrv) items = g_strsplit(text, ",", -1);
    size_t count = g_strv_length(items);
    g_autofree int64_t *integers = g_new0(int64_t, count + 1);
    g_autofree double *reals = g_new0(double, count + 1);
    bool is_list = count > 1 || g_strv_contains(list_names, name);
    bool whole = true;

    for (size_t i = 0; i < count; i++) {
        if (to_integer(g_strstrip(items[i]), &integers[i]))
            reals[i] = (double)integers[i];
        else if (im_text_to_double(items[i], &reals[i]))
            whole = false;
        else
            return false;
    }
    if (is_list && whole)
        im_builder_add_integers(builder, layer, name, integers, count);
    else if (is_list)
        im_builder_add_reals(builder, layer, name, reals, count);
    else if (count == 0)
        return false;
    else if (whole)
        im_builder_add_integer(builder, layer, name, integers[0]);
    else
        im_builder_add_real(builder, layer, name, reals[0]);
    return true;
}

void im_ir_add_attribute(struct im_builder *builder, struct im_layer *layer, const char *name,
                         const char *text) {
    bool is_true = g_ascii_strcasecmp(text, "true") == 0;
    bool typed = !g_strv_contains(text_names, name);

    if (typed && (is_true || g_ascii_strcasecmp(text, "false") == 0))
        im_builder_add_bool(builder, layer, name, is_true);
    else if (!typed || !add_numbers(builder, layer, name, text))
        im_builder_add_text(builder, layer, name, text);
}

bool im_ir_read_dimension(struct im_tensor *tensor, const char *text, struct im_error *err) {
    int64_t dim = IM_UNKNOWN;

    if (strcmp(text, "?") != 0 && !strstr(text, "..") && (!to_integer(text, &dim) || dim < -1))
        return im_fail(err, IM_ERR_FILE,
                       "tensor '%s' has the dimension '%s', which is not a size or overflows",
                       tensor->name, text);
    return im_tensor_add_dimension(tensor, dim, err);
}

bool im_ir_read_shape(struct im_tensor *tensor, const char *text, struct im_error *err) {
    g_autofree char *bare = g_strstrip(g_strdelimit(g_strdup(text), "[]", ' '));
    g_auto(GStrv) dims = g_strsplit(bare, ",", IM_MAX_RANK + 2);

    tensor->shape.rank = strcmp(bare, "...") == 0 ? IM_UNKNOWN : 0;
    for (size_t i = 0; tensor->shape.rank >= 0 && dims[i]; i++) {
        if (!im_ir_read_dimension(tensor, g_strstrip(dims[i]), err))
            return false;
    }
    return true;
}

const char **im_ir_split_names(struct im_arena *arena, const char *text) {
    size_t count = 0, limit = 2;

    for (const char *at = text; *at; at++)
        limit += *at == ',';

    const char **names = im_arena_array(arena, limit, sizeof *names);
    char *end = im_arena_alloc(arena, strlen(text) + 1);

    names[count++] = end;
    for (; *text; text++, end++) {
        if (text[0] == '\\' && text[1] == ',')
            *end = *++text;
        else if (*text == ',')
            names[count++] = end + 1;
        else
            *end = *text;
    }
    return names;
}
