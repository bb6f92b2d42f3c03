#include "cli/vpu_settings.h"

#include <string.h>
#include <sys/stat.h>

#include "options/config.h"
#include "util/file.h"
#include "util/log.h"

static size_t line_of_key(const char *text, const char *key) {
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    size_t number = 0;

    while (lines[number] && !g_str_has_prefix(g_strchug(lines[number]), key))
        number++;
    return number + 1;
}

static void apply_report_mode(const char *value, const char *path, bool *per_stage) {
    if (g_ascii_strcasecmp(value, "VPU_PER_STAGE") == 0)
        *per_stage = true;
    else if (g_ascii_strcasecmp(value, "VPU_PER_LAYER") == 0)
        *per_stage = false;
    else
        im_log(
            IM_LOG_WARNING,
            "%s: VPU_PERF_REPORT_MODE is neither VPU_PER_LAYER nor VPU_PER_STAGE, and is ignored",
            path);
}

bool im_vpu_apply_config(const char *text, const char *path, struct im_settings *settings,
                         bool *per_stage, struct im_error *err) {
    struct im_strings pairs = {0};

    if (!im_config_parse(text, path, settings->device ? settings->device : "CPU", &pairs,
                         settings->arena, err))
        return false;
    for (size_t i = 0; i < pairs.count; i++) {
        const char *value = strchr(pairs.items[i], '=') + 1;
        g_autofree char *key = g_strndup(pairs.items[i], (size_t)(value - 1 - pairs.items[i]));
        g_autofree char *upper = g_ascii_strup(key, -1);
        bool forced = strcmp(upper, "LOG_LEVEL") == 0 || strcmp(upper, "PERF_COUNT") == 0;

        if (strchr(value, ' '))
            return im_fail(err, IM_ERR_FILE,
                           "%s:%zu: '%.200s %.200s' has more than two words\nWrite one KEY VALUE "
                           "pair on each line, and start a comment with #.",
                           path, line_of_key(text, key), key, value);
        if (strcmp(upper, "VPU_PERF_REPORT_MODE") == 0)
            apply_report_mode(value, path, per_stage);
        if (!forced && !g_str_has_prefix(upper, "VPU_") &&
            !im_settings_set(settings, "set", pairs.items[i], path, err))
            return false;
    }
    return true;
}

static bool is_weights(const struct im_graph *graph, const char *model, const struct stat *file) {
    g_autofree char *folder = g_path_get_dirname(model);

    for (size_t i = 0; i < graph->external_file_count; i++) {
        g_autofree char *path = g_build_filename(folder, graph->external_files[i], NULL);
        struct stat weights;

        if (stat(path, &weights) == 0 && weights.st_dev == file->st_dev &&
            weights.st_ino == file->st_ino)
            return true;
    }
    return false;
}

static char *first_file(const struct im_graph *graph, const char *model, const char *folder,
                        char **names, const char *extension) {
    for (char **name = names; *name; name++) {
        g_autofree char *path = g_build_filename(folder, *name, NULL);
        struct stat file;

        if (**name != '.' && g_str_has_suffix(*name, extension) && stat(path, &file) == 0 &&
            S_ISREG(file.st_mode) && !is_weights(graph, model, &file))
            return g_steal_pointer(&path);
    }
    return NULL;
}

static bool check_bitmap(const char *path, struct im_error *err) {
    enum { BITS_AT = 28, COMPRESSION_AT = 30, HEADER_BYTES = 54, BITS = 24 };
    g_autoptr(GBytes) file = im_file_map(path, err);
    size_t size;

    if (!file)
        return false;
    const uint8_t *bytes = g_bytes_get_data(file, &size);

    if (size < HEADER_BYTES || memcmp(bytes, "BM", 2) != 0)
        return im_fail(err, IM_ERR_FILE, "cannot read the image %s: it is not a BMP file", path);
    if (im_read_le(bytes + BITS_AT, 2) != BITS || im_read_le(bytes + COMPRESSION_AT, 4) != 0)
        return im_fail(err, IM_ERR_FILE,
                       "%s is not an uncompressed 24-bit BMP\nConvert it, or use 'infermeter "
                       "profile --input', which reads other images too.",
                       path);
    return true;
}

bool im_vpu_apply_inputs(const struct im_graph *graph, const char *model, const char *folder,
                         struct im_settings *settings, struct im_error *err) {
    g_auto(GStrv) names = im_folder_list(folder, err);

    for (size_t i = 0; names && i < graph->input_count; i++) {
        const struct im_tensor *input = graph->inputs[i];
        bool image = input->shape.rank == 4 && input->shape.dims[1] == 3;
        const char *extension = image ? ".bmp" : ".bin";
        g_autofree char *path = first_file(graph, model, folder, names, extension);

        if (!path)
            return im_fail(err, IM_ERR_FILE,
                           "the folder '%s' has no %s file for the input '%s'\nPut one there, or "
                           "name another folder with -inputs_dir.",
                           folder, extension, input->name);
        g_autofree char *file = g_strconcat(input->name, "=", path, NULL);
        g_autofree char *layout = g_strconcat(input->name, "[NCHW]", NULL);

        if (!im_settings_set(settings, "input", file, "-inputs_dir", err) ||
            (image && !(check_bitmap(path, err) &&
                        im_settings_set(settings, "layout", layout, "-model", err))))
            return false;
    }
    return names && im_settings_set(settings, "channel-order", "bgr", "-inputs_dir", err) &&
           im_settings_set(settings, "resize", "nearest", "-inputs_dir", err);
}
