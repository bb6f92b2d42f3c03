#include "protocol/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void join(struct im_error *err, const char *first, const char *separator, const char *last) {
    char joined[IM_ERROR_BYTES];

    if (snprintf(joined, sizeof joined, "%s%s%s", first, separator, last) >= IM_ERROR_BYTES)
        memcpy(joined + sizeof joined - sizeof "...", "...", sizeof "...");
    memcpy(err->message, joined, strlen(joined) + 1);
}

void im_error_set(struct im_error *err, enum im_error_kind kind, const char *format, ...) {
    char text[IM_ERROR_BYTES + 1];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    err->kind = kind;
    join(err, text, "", "");
}

void im_error_prepend(struct im_error *err, const char *format, ...) {
    char text[IM_ERROR_BYTES];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    join(err, text, ": ", err->message);
}

void im_error_append(struct im_error *err, const char *format, ...) {
    char text[IM_ERROR_BYTES];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    join(err, err->message, "\n", text);
}
