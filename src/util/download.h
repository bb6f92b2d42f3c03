/* Downloads with curl, so that the user's proxy, certificates and .netrc apply. */
#ifndef IM_UTIL_DOWNLOAD_H
#define IM_UTIL_DOWNLOAD_H

#include "protocol/error.h"
#include "util/http.h"

/* Leaves no file if the answer is an error or is cut short. */
bool im_download(const char *url, const char *path, struct im_error *err);
/* Up to 4 MiB of text, by way of a file in `folder`. Free it with g_free(). */
char *im_download_text(const char *url, const char *folder, struct im_error *err);
/* Without the login and the query, either of which may be a secret. Free it with g_free(). */
char *im_download_shown_url(const char *url);

struct im_request {
    const char *url;
    /* Optional: a bearer token. A redirect takes it only to the URL's own scheme, host and port. */
    const char *token;
    int64_t offset_bytes; /* above 0: asks for the body from there on, which status 206 grants */
    /* Optional: a redirect that has this header is the answer, and is not followed. */
    const char *final_header;
    /* Gets the body of an answer of status 2xx, piece by piece. NULL asks for the head alone. */
    bool (*take)(const struct im_http_head *head, const char *bytes, size_t size, void *context,
                 struct im_error *err);
    void *context;
};

/* Fails if there is no answer, if its body is cut short, or if take() does. The caller judges the
 * status, and in every case clears `head`. */
bool im_download_request(const struct im_request *request, struct im_http_head *head,
                         struct im_error *err);

#endif
