/* Downloads with curl, so that the user's proxy, certificates and .netrc apply. */
#ifndef IM_UTIL_DOWNLOAD_H
#define IM_UTIL_DOWNLOAD_H

#include "protocol/error.h"

/* Leaves no file if the answer is an error or is cut short. */
bool im_download(const char *url, const char *path, struct im_error *err);
/* Up to 4 MiB of text, by way of a file in `folder`. Free it with g_free(). */
char *im_download_text(const char *url, const char *folder, struct im_error *err);
/* Without the login and the query, either of which may be a secret. Free it with g_free(). */
char *im_download_shown_url(const char *url);

#endif
