#include "util/json.h"

#include <math.h>

/* Keeps nanoseconds in any time and microseconds in a date, without the noise of 17 digits. */
#define NUMBER_STYLE JSON_REAL_PRECISION(15)

json_t *im_json_text(const char *text) {
    if (!text)
        return json_null();
    json_t *value = json_string(text);
    g_autofree char *mended = value ? NULL : g_utf8_make_valid(text, -1);

    return value ? value : json_string(mended);
}

json_t *im_json_number(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *im_json_count(int64_t count) {
    return count >= 0 ? json_integer(count) : json_null();
}

json_t *im_json_shape(const struct im_shape *shape) {
    if (shape->rank < 0)
        return json_null();
    json_t *dims = json_array();

    for (int i = 0; i < shape->rank; i++)
        json_array_append_new(dims, im_json_count(shape->dims[i]));
    return dims;
}

json_t *im_json_document(void) {
    return json_pack("{si}", "format_version", IM_JSON_FORMAT_VERSION);
}

void im_json_set(json_t *object, const char *key, json_t *value) {
    g_autofree char *mended = g_utf8_validate(key, -1, NULL) ? NULL : g_utf8_make_valid(key, -1);

    json_object_set_new_nocheck(object, mended ? mended : key, value ? value : json_null());
}

void im_json_set_text(json_t *object, const char *key, const char *text) {
    im_json_set(object, key, im_json_text(text));
}

void im_json_set_number(json_t *object, const char *key, double value) {
    im_json_set(object, key, im_json_number(value));
}

void im_json_set_count(json_t *object, const char *key, int64_t count) {
    im_json_set(object, key, im_json_count(count));
}

const char *im_json_get_text(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

double im_json_as_number(const json_t *value) {
    return json_is_number(value) ? json_number_value(value) : NAN;
}

int64_t im_json_as_count(const json_t *value) {
    return json_is_integer(value) ? MAX(json_integer_value(value), IM_UNKNOWN) : IM_UNKNOWN;
}

void im_json_as_shape(const json_t *dims, struct im_shape *shape) {
    *shape = (struct im_shape){.rank = IM_UNKNOWN};
    if (!json_is_array(dims) || json_array_size(dims) > IM_MAX_RANK)
        return;
    shape->rank = (int)json_array_size(dims);
    for (int i = 0; i < shape->rank; i++)
        shape->dims[i] = im_json_as_count(json_array_get(dims, (size_t)i));
}

double im_json_get_number(const json_t *object, const char *key) {
    return im_json_as_number(json_object_get(object, key));
}

int64_t im_json_get_count(const json_t *object, const char *key) {
    return im_json_as_count(json_object_get(object, key));
}

json_t *im_json_section(json_t *object, const char *key) {
    if (key && !json_object_get(object, key))
        im_json_set(object, key, json_object());
    return key ? json_object_get(object, key) : object;
}

static int append(const char *bytes, size_t size, void *out) {
    g_string_append_len(out, bytes, (gssize)size);
    return 0;
}

char *im_json_plain(const json_t *value) {
    if (!value || json_is_null(value))
        return NULL;
    if (json_is_string(value))
        return g_strdup(json_string_value(value));
    if (json_is_real(value))
        return g_strdup_printf("%.15g", json_real_value(value));
    GString *out = g_string_new(NULL);

    json_dump_callback(value, append, out, JSON_ENCODE_ANY | JSON_COMPACT | NUMBER_STYLE);
    return g_string_free(out, FALSE);
}

void im_json_print(const json_t *value, GString *out) {
    json_dump_callback(value, append, out, JSON_ENCODE_ANY | JSON_INDENT(2) | NUMBER_STYLE);
    g_string_append_c(out, '\n');
}

json_t *im_json_parse(const char *text, size_t length, const char *name, struct im_error *err) {
    json_error_t failure;
    json_t *value = json_loadb(text, length, JSON_REJECT_DUPLICATES, &failure);

    if (!value)
        im_fail(err, IM_ERR_FILE, "%s:%d:%d: invalid JSON: %s", name, failure.line, failure.column,
                failure.text);
    return value;
}
