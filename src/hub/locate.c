#include "hub/locate.h"

#include <string.h>

#include "hub/hub.h"
#include "zoo/zoo.h"

#define BUILTIN "builtin:"

bool im_model_is_path(const char *model) {
    return !g_str_has_prefix(model, BUILTIN) && !g_str_has_prefix(model, IM_HUB_PREFIX);
}

char *im_model_locate(const char *model, char **exact, struct im_error *err) {
    g_autofree char *pinned = NULL;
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
