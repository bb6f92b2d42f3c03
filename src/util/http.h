/* The status and headers of an HTTP answer, as curl prints them before its body. */
#ifndef IM_UTIL_HTTP_H
#define IM_UTIL_HTTP_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum { IM_HTTP_HEAD_LIMIT_BYTES = 1 << 18 };

/* Start from {0}. */
struct im_http_head {
    int status;          /* 0 until the head is whole; -1 if it is no HTTP, or past the limit */
    GHashTable *headers; /* by lower-case name */
    GString *line;
    int pending_status;
    size_t size_bytes;
};

/* Takes bytes until the head is whole, and returns how many it took. Skips interim answers. */
size_t im_http_head_feed(struct im_http_head *head, const char *bytes, size_t size);
/* `name` is in lower case. NULL if the header is absent. */
const char *im_http_header(const struct im_http_head *head, const char *name);
/* IM_UNKNOWN unless the header is a count. */
int64_t im_http_count(const struct im_http_head *head, const char *name);
/* Leaves it as {0}. */
void im_http_head_clear(struct im_http_head *head);

#define IM_AUTO_HTTP_HEAD __attribute__((cleanup(im_http_head_clear))) struct im_http_head

#endif
