#include "runner/supervisor/names.h"

#include <stdlib.h>
#include <string.h>

static int by_bytes(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

struct im_names im_names_sort(const struct im_buf *fields) {
    struct im_buf array = {0};

    for (struct im_field field = {0}; im_fields_next(fields, &field);)
        im_buf_append(&array, &field.value, sizeof field.value);
    struct im_names names = {.items = (void *)array.data};
    size_t count = array.size / sizeof *names.items;

    if (names.items)
        qsort(names.items, count, sizeof *names.items, by_bytes);
    for (size_t i = 0; names.items && i < count; i++) {
        if (!names.count || strcmp(names.items[names.count - 1], names.items[i]) != 0)
            names.items[names.count++] = names.items[i];
    }
    return names;
}

bool im_names_have(const struct im_names *names, const char *name) {
    return names->count &&
           bsearch(&name, names->items, names->count, sizeof *names->items, by_bytes);
}
