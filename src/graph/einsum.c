#include <string.h>

#include "graph/shapes.h"

enum { LABEL_COUNT = 128 };

struct labels {
    int64_t sizes[LABEL_COUNT];
    size_t uses[LABEL_COUNT];
    struct im_shape ellipsis;
};

/* False if the term is malformed or does not fit the shape. */
static bool bind_term(struct labels *labels, const char *term, const struct im_shape *shape) {
    const char *dots = strstr(term, "...");
    size_t letters = strlen(term) - (dots ? 3 : 0);
    struct im_error ignored;
    int axis = 0;

    if (shape->rank < 0 || (dots ? letters > (size_t)shape->rank : letters != (size_t)shape->rank))
        return false;
    for (; *term; term++) {
        if (term == dots) {
            struct im_shape covered = {.rank = shape->rank - (int)letters};

            for (int i = 0; i < covered.rank; i++)
                covered.dims[i] = shape->dims[axis++];
            if (!im_shape_broadcast(&labels->ellipsis, &labels->ellipsis, &covered, &ignored))
                return false;
            term += 2;
            continue;
        }
        if (!g_ascii_isalpha(*term))
            return false;
        unsigned char label = (unsigned char)*term;
        struct im_shape size = IM_SHAPE(labels->uses[label]++ ? labels->sizes[label] : 1);

        if (!im_shape_broadcast(&size, &size, &IM_SHAPE(shape->dims[axis++]), &ignored))
            return false;
        labels->sizes[label] = size.dims[0];
    }
    return true;
}

static struct im_shape result_shape(const struct labels *labels, const char *term) {
    struct im_shape shape = {0};

    for (; *term; term++) {
        bool dots = g_str_has_prefix(term, "...");
        unsigned char label = (unsigned char)*term;

        if (shape.rank + (dots ? labels->ellipsis.rank : 1) > IM_MAX_RANK ||
            (!dots && (label >= LABEL_COUNT || !labels->uses[label])))
            return im_shape_of_rank(IM_UNKNOWN);
        for (int i = 0; dots && i < labels->ellipsis.rank; i++)
            shape.dims[shape.rank++] = labels->ellipsis.dims[i];
        if (dots)
            term += 2;
        else
            shape.dims[shape.rank++] = labels->sizes[label];
    }
    return shape;
}

void im_shape_einsum(struct im_shape *out, int64_t *macs, const char *equation,
                     struct im_tensor *const *inputs, size_t count) {
    g_autoptr(GString) compact = g_string_new(NULL);
    g_autoptr(GString) implied = g_string_new("...");
    struct labels labels = {0};

    *out = im_shape_of_rank(IM_UNKNOWN);
    *macs = count == 1 ? 0 : IM_UNKNOWN;
    for (; *equation; equation++) {
        if (*equation != ' ')
            g_string_append_c(compact, *equation);
    }
    char *arrow = strstr(compact->str, "->");

    if (arrow)
        *arrow = '\0';
    g_auto(GStrv) terms = g_strsplit(compact->str, ",", -1);

    if (g_strv_length(terms) != count)
        return;
    for (size_t i = 0; i < count; i++) {
        if (!inputs[i] || !bind_term(&labels, terms[i], &inputs[i]->shape))
            return;
    }
    int64_t products = im_shape_elements(&labels.ellipsis);

    for (int label = 0; label < LABEL_COUNT; label++) {
        if (labels.uses[label] == 1)
            g_string_append_c(implied, (char)label);
        if (labels.uses[label])
            products = im_dim_multiply(products, labels.sizes[label]);
    }
    *out = result_shape(&labels, arrow ? arrow + 2 : implied->str);
    if (count == 2)
        *macs = products;
}
