#include "hub/locate.h"

#include <string.h>

#include "hub/hub.h"
#include "zoo/zoo.h"

#define BUILTIN "builtin:"

bool im_model_is_path(const char *model) {
    return !g_str_has_prefix(model, BUILTIN) && !g_str_has_prefix(model, IM_HUB_PREFIX);
}

/* The address of a model's page is what a browser gives to paste. */
static bool refuse_address(const char *model, struct im_error *err) {
    g_autoptr(GRegex) page =
        g_regex_new("^https://(?:huggingface|hf)\\.co/([\\w.-]+/[\\w.-]+)"
                    "(?:/(?:blob|resolve|tree)/(?:main|([^/?#]+))(?![^/?#])([^?#]*))?",
                    G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;

    if (!g_regex_match(page, model, 0, &match))
        return true;
    g_autofree char *revision = g_match_info_fetch(match, 2);
    g_autofree char *name = g_match_info_expand_references(
        match, revision && *revision ? "\\1@\\2\\3" : "\\1\\3", NULL);

    return im_fail(err, IM_ERR_USAGE, "write that address as " IM_HUB_PREFIX "%.1000s", name);
}

char *im_model_locate(const char *model, char **exact, struct im_error *err) {
    g_autofree char *pinned = NULL;

    if (!refuse_address(model, err))
        return NULL;
    char *path = g_str_has_prefix(model, IM_HUB_PREFIX) ? im_hub_fetch(model, &pinned, err)
                                                        : im_zoo_resolve(model, err);

    if (exact)
        *exact = g_strdup(pinned ? pinned : model);
    return path;
}

static char *without_extension(char *path) {
    char *dot = strrchr(path, '.');

    if (dot && dot != path && dot[-1] != '/' && !strchr(dot, '/'))
        *dot = '\0';
    return path;
}

char *im_model_name(const char *model) {
    struct im_error ignored;

    if (g_str_has_prefix(model, BUILTIN))
        return g_strdup(model + strlen(BUILTIN));
    g_autoptr(im_hub_name) name =
        im_model_is_path(model) ? NULL : im_hub_name_parse(model, &ignored);

    if (!name)
        return without_extension(g_path_get_basename(model));
    /* Most files on the hub are called "model", so the repository is what tells them apart. */
    return g_build_filename(strchr(name->repository, '/') + 1, without_extension(name->path), NULL);
}
