/* A GGUF model: one file, or parts named NAME-00001-of-00003.gguf and so on. */
#include "graph/reader.h"

#include <string.h>

#include "graph/gguf/gguf.h"
#include "util/file.h"

#define PART_END "-%05jd-of-%05jd.gguf"

static bool recognise(const uint8_t *bytes, size_t size) {
    return size >= strlen("GGUF") && memcmp(bytes, "GGUF", strlen("GGUF")) == 0;
}

/* The name without its part's numbers; NULL if it does not end in them. */
static char *stem_of(const char *path, int64_t number, int64_t count) {
    g_autofree char *name = path ? g_path_get_basename(path) : g_strdup("");
    g_autofree char *end = g_strdup_printf(PART_END, (intmax_t)number, (intmax_t)count);

    return g_str_has_suffix(name, end) ? g_strndup(name, strlen(name) - strlen(end)) : NULL;
}

static bool read_part(struct im_builder *builder, const char *path, int64_t number, int64_t count,
                      GPtrArray *tensors, struct im_error *err) {
    g_autoptr(GBytes) mapped = im_file_map(path, err);
    IM_AUTO_GGUF part = {0};

    if (!mapped ||
        !im_gguf_read(&part,
                      (struct im_bytes){g_bytes_get_data(mapped, NULL), g_bytes_get_size(mapped)},
                      builder, err))
        return false;
    g_ptr_array_extend(tensors, part.tensors, NULL, NULL);
    return (im_gguf_count(&part, "split.no", 0) == number - 1 &&
            im_gguf_count(&part, "split.count", 0) == count) ||
           im_fail(err, IM_ERR_FILE, "it is not part %jd of %jd\nDownload it again.",
                   (intmax_t)number, (intmax_t)count);
}

static bool read_parts(struct im_builder *builder, const char *first, const char *stem,
                       int64_t count, GPtrArray *tensors, struct im_error *err) {
    g_autofree char *folder = g_path_get_dirname(first);

    for (int64_t number = 2; number <= count; number++) {
        g_autofree char *name =
            g_strdup_printf("%s" PART_END, stem, (intmax_t)number, (intmax_t)count);
        g_autofree char *path = g_build_filename(folder, name, NULL);

        if (!g_file_test(path, G_FILE_TEST_EXISTS))
            return im_fail(err, IM_ERR_FILE,
                           "its part %s is missing\nPut all %jd parts in one folder.", name,
                           (intmax_t)count);
        if (!read_part(builder, path, number, count, tensors, err))
            return im_context(err, "%s", name);
        if (!im_builder_add_external_file(builder, name, err))
            return false;
    }
    return true;
}

static bool join_parts(struct im_builder *builder, struct im_gguf *first, const char *path,
                       struct im_error *err) {
    int64_t count = im_gguf_count(first, "split.count", 0);
    int64_t index = im_gguf_count(first, "split.no", 0);
    int64_t tensors = im_gguf_count(first, "split.tensors.count", 0);

    if (count <= 1)
        return true;
    if (count > IM_GGUF_MAX_PARTS || index < 0 || index >= count || tensors < 0 ||
        tensors > IM_GGUF_MAX_TENSORS)
        return im_fail(err, IM_ERR_FILE,
                       "its keys 'split.*' are damaged, or past the limits of %d parts and %d "
                       "tensors",
                       IM_GGUF_MAX_PARTS, IM_GGUF_MAX_TENSORS);
    g_autofree char *stem = stem_of(path, index + 1, count);

    if (index > 0)
        return im_fail(err, IM_ERR_FILE, "it is part %jd of %jd\nName the first: %s" PART_END,
                       (intmax_t)index + 1, (intmax_t)count, stem ? stem : "NAME", (intmax_t)1,
                       (intmax_t)count);
    if (!stem)
        return im_fail(err, IM_ERR_FILE,
                       "it is the first of %jd parts, and its name does not lead to the others\n"
                       "Name it NAME" PART_END ", and them likewise.",
                       (intmax_t)count, (intmax_t)1, (intmax_t)count);
    return read_parts(builder, path, stem, count, first->tensors, err) &&
           (first->tensors->len == tensors ||
            im_fail(err, IM_ERR_FILE,
                    "its parts hold %u tensors, and should hold %jd\nThey may be of different "
                    "models; download them again.",
                    first->tensors->len, (intmax_t)tensors));
}

static bool parse(struct im_graph *graph, const uint8_t *bytes, size_t size, const char *path,
                  struct im_error *err) {
    g_autoptr(im_builder) builder = im_builder_new(graph);
    IM_AUTO_GGUF file = {0};

    return im_gguf_read(&file, (struct im_bytes){bytes, size}, builder, err) &&
           join_parts(builder, &file, path, err) &&
           im_gguf_build(builder, &file, file.tensors, err);
}

/* The counts are for one token, so no input's shape changes them. */
static bool infer(struct im_graph *graph G_GNUC_UNUSED, struct im_error *err G_GNUC_UNUSED) {
    return true;
}

/* The only model: a later part, or the projector of a model that also sees, is none. */
static char *find_in_folder(const char *folder) {
    struct im_error ignored = {0};
    g_auto(GStrv) names = im_folder_list(folder, &ignored);
    const char *found = NULL;

    for (char **name = names; name && *name; name++) {
        if (!g_str_has_suffix(*name, ".gguf") ||
            g_regex_match_simple("^\\.|mmproj|-(?!00001)\\d{5}-of-\\d{5}\\.gguf$", *name, 0, 0))
            continue;
        if (found)
            return NULL;
        found = *name;
    }
    return found ? g_build_filename(folder, found, NULL) : NULL;
}

const struct im_reader im_reader_gguf = {
    .format = "gguf",
    .title = "GGUF",
    .recognise = recognise,
    .parse = parse,
    .infer = infer,
    .find_in_folder = find_in_folder,
};
