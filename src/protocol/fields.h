/* Control payloads: "key\0value\0" pairs in a buffer. Order is kept and keys may repeat. */
#ifndef IM_PROTOCOL_FIELDS_H
#define IM_PROTOCOL_FIELDS_H

#include "protocol/buf.h"

/* A cursor: start from {0}. The strings point into the buffer. */
struct im_field {
    const char *key;
    const char *value;
    size_t next_offset;
};

/* A NULL value adds nothing. */
void im_fields_add(struct im_buf *fields, const char *key, const char *value);
void im_fields_add_int(struct im_buf *fields, const char *key, int64_t value);

/* False at the end, and at a pair that is cut short. */
bool im_fields_next(const struct im_buf *fields, struct im_field *field);
/* Whether the buffer holds whole pairs and nothing else. */
bool im_fields_valid(const struct im_buf *fields);
/* `keys` has each valid key between blanks. Returns the first other key, or NULL. */
const char *im_fields_unknown_key(const struct im_buf *fields, const char *keys);
/* The first value under the key, or NULL. */
const char *im_fields_get(const struct im_buf *fields, const char *key);
/* `fallback` when the key is absent or its value is no integer. */
int64_t im_fields_get_int(const struct im_buf *fields, const char *key, int64_t fallback);

/* Decimal, with nothing before or after it. */
bool im_parse_int(const char *text, int64_t *value);

#endif
