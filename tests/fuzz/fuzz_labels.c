#include <stdint.h>
#include <string.h>

#include "evaluate/label_table.h"
#include "util/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static bool names_sample(const char *cell, void *context) {
    (void)context;
    return strlen(cell) % 3 == 1;
}

static bool take(const char *file, const char *label, size_t line, void *context,
                 struct im_error *err) {
    size_t *latest_line = context;
    double number;

    (void)err;
    g_assert(*label && line >= *latest_line && (!file || g_utf8_validate(file, -1, NULL)));
    *latest_line = line;
    im_label_number(label, &number);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    g_autofree char *text = im_text_decode(bytes, size);
    struct im_error err = {0};
    size_t latest_line = 1;

    if (!im_label_table_read(text, &(struct im_label_reader){names_sample, take, &latest_line},
                             &err))
        g_assert(g_str_has_prefix(err.message, "line "));
    return 0;
}
