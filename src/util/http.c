#include "util/http.h"

#include <string.h>

#include "protocol/fields.h"
#include "protocol/shape.h"

/* "HTTP/1.1 200 OK" or "HTTP/2 200"; else -1. */
static int status_of(const char *line) {
    g_auto(GStrv) words = g_strsplit(line, " ", 3);
    int64_t status;

    return g_str_has_prefix(line, "HTTP/") && words[1] && im_parse_int(words[1], &status) &&
                   status >= 100 && status <= 999
               ? (int)status
               : -1;
}

static void take_line(struct im_http_head *head, char *line) {
    char *colon = strchr(line, ':');

    if (!head->pending_status) {
        g_hash_table_remove_all(head->headers);
        head->pending_status = status_of(line);
        head->status = MIN(head->pending_status, 0);
    } else if (!*line) {
        head->status = head->pending_status >= 200 ? head->pending_status : 0;
        head->pending_status = 0;
    } else if (colon) {
        g_hash_table_insert(head->headers, g_ascii_strdown(line, colon - line),
                            g_strdup(g_strchug(colon + 1)));
    }
}

size_t im_http_head_feed(struct im_http_head *head, const char *bytes, size_t size) {
    size_t taken = 0;

    if (!head->line) {
        head->line = g_string_new(NULL);
        head->headers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    }
    for (; taken < size && !head->status; taken++) {
        if (++head->size_bytes > IM_HTTP_HEAD_LIMIT_BYTES) {
            head->status = -1;
        } else if (bytes[taken] == '\n') {
            take_line(head, g_strchomp(head->line->str));
            g_string_truncate(head->line, 0);
        } else {
            g_string_append_c(head->line, bytes[taken]);
        }
    }
    return taken;
}

const char *im_http_header(const struct im_http_head *head, const char *name) {
    return head->headers ? g_hash_table_lookup(head->headers, name) : NULL;
}

int64_t im_http_count(const struct im_http_head *head, const char *name) {
    const char *text = im_http_header(head, name);
    int64_t count;

    return text && im_parse_int(text, &count) && count >= 0 ? count : IM_UNKNOWN;
}

void im_http_head_clear(struct im_http_head *head) {
    if (head->line) {
        g_string_free(head->line, TRUE);
        g_hash_table_unref(head->headers);
    }
    *head = (struct im_http_head){0};
}
