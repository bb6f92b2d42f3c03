/* Converters leave a folder, with tokenizers and other models beside the decoder. */
#include <string.h>

#include "graph/decoders/decoders.h"
#include "util/file.h"

enum { MOST_FILES_OPENED = 64 };

/* In order: the finished form of a model goes before those that it was made from. */
static const char *const patterns[] = {
    "\\.(litertlm|task)$",
    "^decoder_model_merged.*\\.onnx$",
    "\\.(onnx|xml|tflite|gguf)$",
};

/* Adds the paths of the decoders. `unread` keeps the error of the first file that has one. */
static void find_decoders(const char *folder, const char *pattern, GPtrArray *found,
                          struct im_error *unread) {
    struct im_error err = {0};
    g_auto(GStrv) names = im_folder_list(folder, &err);
    size_t opened = 0;

    for (char **name = names; name && *name && opened < MOST_FILES_OPENED; name++) {
        g_autofree char *path = g_build_filename(folder, *name, NULL);

        if (**name == '.' ||
            !g_regex_match_simple(pattern, *name, G_REGEX_CASELESS | G_REGEX_RAW, 0) ||
            !g_file_test(path, G_FILE_TEST_IS_REGULAR))
            continue;
        g_autoptr(im_graph) graph = im_graph_open(path, &err);

        opened++;
        if (!graph && !unread->kind)
            *unread = err;
        /* Each part of a split model may lead to the first. */
        if (graph && graph->decoder &&
            !g_ptr_array_find_with_equal_func(found, graph->file, g_str_equal, NULL))
            g_ptr_array_add(found, g_strdup(graph->file));
    }
}

char *im_decoder_find_in_folder(const char *folder, struct im_error *err) {
    g_autofree char *exports = g_build_filename(folder, "onnx", NULL);
    const char *const places[] = {folder, exports};
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    struct im_error unread = {0};

    for (size_t place = 0; place < G_N_ELEMENTS(places); place++) {
        for (size_t i = 0; i < G_N_ELEMENTS(patterns) && !found->len && !unread.kind; i++)
            find_decoders(places[place], patterns[i], found, &unread);
    }
    if (found->len == 1)
        return g_ptr_array_steal_index(found, 0);
    if (found->len == 0) {
        im_error_set(err, IM_ERR_FILE, "%s is a folder; name the model file in it", folder);
        if (unread.kind)
            im_error_append(err, "%s", unread.message);
        return NULL;
    }
    g_ptr_array_add(found, NULL);
    g_autofree char *names = g_strjoinv(", ", (char **)found->pdata);

    im_error_set(err, IM_ERR_FILE, "%s holds several language models; name one of them: %s", folder,
                 names);
    return NULL;
}
