#include "experiment/model_files.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "graph/graph.h"
#include "hub/locate.h"

char *im_model_files_weights_path(const struct im_model_files *files, size_t index) {
    g_autofree char *folder = g_path_get_dirname(files->path);

    return g_build_filename(folder, files->weights.items[index], NULL);
}

/* An IR keeps its weights there even when no layer that we could read refers to them. */
static void add_bin_beside(struct im_model_files *files, struct im_arena *arena) {
    if (files->weights.count || !g_str_has_suffix(files->path, ".xml"))
        return;
    g_autofree char *path =
        g_strdup_printf("%.*s.bin", (int)(strlen(files->path) - strlen(".xml")), files->path);
    g_autofree char *name = g_path_get_basename(path);

    if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
        im_strings_add(&files->weights, arena, name);
}

static bool check_all(const struct im_model_files *files, struct im_error *err) {
    for (size_t i = 0; i <= files->weights.count; i++) {
        g_autofree char *path =
            i ? im_model_files_weights_path(files, i - 1) : g_strdup(files->path);

        if (access(path, R_OK) != 0)
            return im_fail(err, IM_ERR_FILE, "cannot read %s: %s", path, g_strerror(errno));
        if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
            return im_fail(err, IM_ERR_FILE, "%s is not a file, so no runtime can load it", path);
    }
    return true;
}

bool im_model_files_find(const char *model, struct im_arena *arena, struct im_model_files *files,
                         struct im_error *err) {
    g_autofree char *path = im_model_locate(model, NULL, err);
    struct im_error ignored;

    *files = (struct im_model_files){.path = im_arena_strdup(arena, path)};
    if (!path)
        return false;
    g_autoptr(im_graph) graph = im_graph_open(path, &ignored);

    if (graph)
        files->format = im_arena_strdup(arena, graph->format);
    for (size_t i = 0; graph && i < graph->external_file_count; i++)
        im_strings_add(&files->weights, arena, graph->external_files[i]);
    add_bin_beside(files, arena);
    return check_all(files, err);
}
