/* Jansson, wrapped so that NaN, unknown counts and bad UTF-8 cannot lose a key. */
#ifndef IM_UTIL_JSON_H
#define IM_UTIL_JSON_H

#include <glib.h>
#include <jansson.h>

#include "protocol/shape.h"

enum { IM_JSON_FORMAT_VERSION = 1 };

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* New references. NULL, NaN and a negative count each give null. */
json_t *im_json_text(const char *text);
json_t *im_json_number(double value);
json_t *im_json_count(int64_t count);
json_t *im_json_shape(const struct im_shape *shape);
/* {"format_version": 1} */
json_t *im_json_document(void);

/* Takes `value`; NULL gives null. The key may be any bytes. */
void im_json_set(json_t *object, const char *key, json_t *value);
void im_json_set_text(json_t *object, const char *key, const char *text);
void im_json_set_number(json_t *object, const char *key, double value);
void im_json_set_count(json_t *object, const char *key, int64_t count);

/* NULL, NaN or IM_UNKNOWN when the object is NULL, or the key is absent or of another type. */
const char *im_json_get_text(const json_t *object, const char *key);
double im_json_get_number(const json_t *object, const char *key);
int64_t im_json_get_count(const json_t *object, const char *key);
/* The same for a value. */
double im_json_as_number(const json_t *value);
int64_t im_json_as_count(const json_t *value);
void im_json_as_shape(const json_t *dims, struct im_shape *shape);
/* The object under `key`, which is added if need be. A NULL key gives `object` itself. */
json_t *im_json_section(json_t *object, const char *key);

/* A value as a person would write it: strings bare, null as NULL. Free it with g_free(). */
char *im_json_plain(const json_t *value);
/* Appends the value, indented by 2, and a newline. */
void im_json_print(const json_t *value, GString *out);
/* The error names `name`, the line and the column. */
json_t *im_json_parse(const char *text, size_t length, const char *name, struct im_error *err);

#endif
