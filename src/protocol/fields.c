#include "protocol/fields.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void im_fields_add(struct im_buf *fields, const char *key, const char *value) {
    if (!value)
        return;
    im_buf_append(fields, key, strlen(key) + 1);
    im_buf_append(fields, value, strlen(value) + 1);
}

void im_fields_add_int(struct im_buf *fields, const char *key, int64_t value) {
    char text[24];

    snprintf(text, sizeof text, "%" PRId64, value);
    im_fields_add(fields, key, text);
}

static const char *take_string(const struct im_buf *fields, size_t *offset) {
    if (*offset >= fields->size)
        return NULL;
    const uint8_t *start = fields->data + *offset;
    const uint8_t *end = memchr(start, 0, fields->size - *offset);

    if (!end)
        return NULL;
    *offset += (size_t)(end - start) + 1;
    return (const char *)start;
}

bool im_fields_next(const struct im_buf *fields, struct im_field *field) {
    size_t offset = field->next_offset;
    const char *key = take_string(fields, &offset);
    const char *value = key ? take_string(fields, &offset) : NULL;

    if (!value)
        return false;
    *field = (struct im_field){key, value, offset};
    return true;
}

bool im_fields_valid(const struct im_buf *fields) {
    struct im_field field = {0};

    while (im_fields_next(fields, &field))
        continue;
    return field.next_offset == fields->size;
}

const char *im_fields_unknown_key(const struct im_buf *fields, const char *keys) {
    for (struct im_field field = {0}; im_fields_next(fields, &field);) {
        IM_AUTO_BUF word = {0};

        im_buf_printf(&word, " %s ", field.key);
        if (strchr(field.key, ' ') || !strstr(keys, im_buf_text(&word)))
            return field.key;
    }
    return NULL;
}

const char *im_fields_get(const struct im_buf *fields, const char *key) {
    for (struct im_field field = {0}; im_fields_next(fields, &field);) {
        if (strcmp(field.key, key) == 0)
            return field.value;
    }
    return NULL;
}

int64_t im_fields_get_int(const struct im_buf *fields, const char *key, int64_t fallback) {
    const char *text = im_fields_get(fields, key);
    int64_t value;

    return text && im_parse_int(text, &value) ? value : fallback;
}

bool im_parse_int(const char *text, int64_t *value) {
    char *end;

    if (!*text || isspace((unsigned char)*text))
        return false;
    errno = 0;
    long long parsed = strtoll(text, &end, 10);
    if (errno || *end)
        return false;
    *value = parsed;
    return true;
}
