/* What comes from a hub or names a model on it: an answer's head, a list of files, and a name. */
#include <string.h>

#include "hub/listing.h"
#include "util/http.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void check_head(const char *bytes, size_t size) {
    IM_AUTO_HTTP_HEAD whole = {0};
    IM_AUTO_HTTP_HEAD piecewise = {0};
    size_t taken = 0;

    for (size_t i = 0; i < size; i++)
        taken += im_http_head_feed(&piecewise, bytes + i, 1);
    g_assert(im_http_head_feed(&whole, bytes, size) == taken && whole.status == piecewise.status);
    g_assert(im_http_count(&whole, "content-length") ==
             im_http_count(&piecewise, "content-length"));
}

static void check_name(const char *text) {
    struct im_error err = {0};
    g_autoptr(im_hub_name) name = im_hub_name_parse(text, &err);

    if (!name)
        return;
    g_autofree char *path = g_build_filename("/cache", name->repository, name->path, NULL);
    g_autofree char *plain = g_canonicalize_filename(path, NULL);
    g_autofree char *printed = im_hub_name_print(name, name->revision, name->path);
    g_autoptr(im_hub_name) again = im_hub_name_parse(printed, &err);

    g_assert(strcmp(path, plain) == 0);
    g_assert(strlen(printed) > IM_HUB_NAME_LIMIT_BYTES ||
             (again && strcmp(again->revision, name->revision) == 0 &&
              strcmp(again->path, name->path) == 0));
    g_strfreev(im_hub_parts(name->path));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    g_autofree char *text = g_strndup(size ? (const char *)bytes : "", size);
    struct im_hub_name folder = {"owner/repo", "main", "onnx"};
    struct im_error err = {0};
    g_autoptr(json_t) listing = im_json_parse(text, strlen(text), "listing", &err);
    const char *chosen = listing ? im_hub_choose(listing, &folder, &err) : NULL;

    g_assert(!chosen || (g_str_has_prefix(chosen, "onnx/") && !strstr(chosen, "/../")));
    check_head((const char *)bytes, size);
    check_name(text);
    return 0;
}
