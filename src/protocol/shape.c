#include "protocol/shape.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

int64_t im_shape_elements(const struct im_shape *shape) {
    int64_t elements = 1;

    if (shape->rank < 0)
        return IM_UNKNOWN;
    for (int i = 0; i < shape->rank; i++) {
        if (shape->dims[i] < 0 || __builtin_mul_overflow(elements, shape->dims[i], &elements))
            return IM_UNKNOWN;
    }
    return elements;
}

bool im_shape_equal(const struct im_shape *a, const struct im_shape *b) {
    return a->rank == b->rank &&
           (a->rank <= 0 || memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims) == 0);
}

void im_shape_print(const struct im_shape *shape, struct im_buf *out) {
    if (shape->rank < 0) {
        im_buf_printf(out, "?");
        return;
    }
    im_buf_printf(out, "[");
    for (int i = 0; i < shape->rank; i++) {
        if (shape->dims[i] < 0)
            im_buf_printf(out, "%s?", i ? "," : "");
        else
            im_buf_printf(out, "%s%" PRId64, i ? "," : "", shape->dims[i]);
    }
    im_buf_printf(out, "]");
}

static const char *skip_blanks(const char *text) {
    return text + strspn(text, " \t");
}

/* Returns what follows the dimension, or NULL. */
static const char *parse_dimension(const char *text, int64_t *dim) {
    char *end;

    *dim = IM_UNKNOWN;
    if (*text == '?')
        return text + 1;
    errno = 0;
    *dim = strtoll(text, &end, 10);
    return errno || end == text || *dim < IM_UNKNOWN ? NULL : end;
}

bool im_shape_parse(const char *text, struct im_shape *shape) {
    *shape = (struct im_shape){0};
    if (strcmp(text, "?") == 0) {
        shape->rank = IM_UNKNOWN;
        return true;
    }
    text = skip_blanks(text);
    if (*text != '[')
        return false;
    text = skip_blanks(text + 1);
    while (*text != ']') {
        if (shape->rank == IM_MAX_RANK || (shape->rank > 0 && *text++ != ','))
            return false;
        text = parse_dimension(skip_blanks(text), &shape->dims[shape->rank++]);
        if (!text)
            return false;
        text = skip_blanks(text);
    }
    return *skip_blanks(text + 1) == '\0';
}
