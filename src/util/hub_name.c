#include "util/hub_name.h"

#include <string.h>

enum { COMMIT_DIGITS = 40 };

/* The revisions of pull requests and conversions hold slashes, as in the hub's own clients. */
static const char form[] = "^" IM_HUB_PREFIX "(?://)?([\\w.-]+/[\\w.-]+)"
                           "(?:@(refs/pr/\\d+|refs/convert/\\w+|[^/]+))?(?:/(.*?))?/?\\z";

bool im_hub_is_path(const char *text) {
    return !g_regex_match_simple("(^|/)\\.{0,2}(/|\\z)|[\\x00-\\x1f\\x7f]", text, G_REGEX_RAW, 0);
}

bool im_hub_is_commit(const char *revision) {
    return strlen(revision) == COMMIT_DIGITS &&
           strspn(revision, "0123456789abcdef") == COMMIT_DIGITS;
}

static char *group(const GMatchInfo *match, int number, const char *fallback) {
    g_autofree char *text = g_match_info_fetch(match, number);

    return text && *text ? g_steal_pointer(&text) : g_strdup(fallback);
}

struct im_hub_name *im_hub_name_parse(const char *text, struct im_error *err) {
    g_autoptr(GRegex) pattern = g_regex_new(form, G_REGEX_RAW, 0, NULL);
    g_autoptr(im_hub_name) name = g_new0(struct im_hub_name, 1);
    g_autoptr(GMatchInfo) match = NULL;

    if (strlen(text) <= IM_HUB_NAME_LIMIT_BYTES && g_regex_match(pattern, text, 0, &match)) {
        g_autofree char *revision = group(match, 2, "main");

        name->repository = group(match, 1, "");
        name->revision = g_uri_unescape_string(revision, NULL);
        name->path = group(match, 3, "");
        if (name->revision && im_hub_is_path(name->revision) && im_hub_is_path(name->repository) &&
            (!*name->path || im_hub_is_path(name->path)))
            return g_steal_pointer(&name);
    }
    im_error_set(err, IM_ERR_USAGE,
                 "'%.200s' is not of the form hf:OWNER/REPO/PATH or hf:OWNER/REPO@REVISION/PATH",
                 text);
    return NULL;
}

void im_hub_name_free(struct im_hub_name *name) {
    if (!name)
        return;
    g_free(name->repository);
    g_free(name->revision);
    g_free(name->path);
    g_free(name);
}

char *im_hub_name_print(const struct im_hub_name *name, const char *revision, const char *path) {
    g_autofree char *escaped = g_uri_escape_string(revision, NULL, TRUE);
    bool usual = strcmp(revision, "main") == 0;

    return g_strconcat(IM_HUB_PREFIX, name->repository, usual ? "" : "@", usual ? "" : escaped,
                       *path ? "/" : "", path, NULL);
}

char *im_hub_commit_of(const char *model) {
    struct im_error ignored;
    g_autoptr(im_hub_name) name =
        model && g_str_has_prefix(model, IM_HUB_PREFIX) ? im_hub_name_parse(model, &ignored) : NULL;

    return name && im_hub_is_commit(name->revision) ? g_steal_pointer(&name->revision) : NULL;
}
