#include "measure/content.h"

#include <string.h>
#include <sys/stat.h>

#include "util/hash.h"

struct file {
    const char *path;
    char sha256[IM_SHA256_TEXT_BYTES];
    struct stat seen; /* just before it was hashed */
};

struct im_content {
    struct im_arena *arena;
    IM_LIST_OF(struct file) files;
};

struct im_content *im_content_new(struct im_arena *arena) {
    struct im_content *content = im_arena_alloc(arena, sizeof *content);

    content->arena = arena;
    return content;
}

static bool hash(struct file *file, struct im_error *err) {
    if (stat(file->path, &file->seen) != 0)
        file->seen = (struct stat){0};
    return im_hash_file(file->path, file->sha256, err);
}

const char *im_content_add(struct im_content *content, const char *folder, const char *const *paths,
                           struct im_error *err) {
    g_autoptr(GChecksum) all = g_checksum_new(G_CHECKSUM_SHA256);

    for (const char *const *path = paths; *path; path++) {
        g_autofree char *whole = folder ? g_build_filename(folder, *path, NULL) : g_strdup(*path);
        struct file file = {.path = im_arena_strdup(content->arena, whole)};

        if (!hash(&file, err))
            return NULL;
        *IM_LIST_ADD(&content->files, content->arena) = file;
        if (path == paths && !path[1])
            return im_arena_strdup(content->arena, file.sha256);
        g_checksum_update(all, (const guchar *)file.sha256, -1);
    }
    return im_arena_strdup(content->arena, g_checksum_get_string(all));
}

bool im_content_check(struct im_content *content, struct im_error *err) {
    for (size_t i = 0; i < content->files.count; i++) {
        struct file *file = &content->files.items[i], now = {.path = file->path};

        if (stat(file->path, &now.seen) == 0 && im_hash_still_holds(&file->seen, &now.seen))
            continue;
        if (!hash(&now, err))
            return false;
        if (strcmp(now.sha256, file->sha256) != 0)
            return im_fail(err, IM_ERR_FILE,
                           "%s changed while it was being measured\nMeasure again, and leave the "
                           "file as it is meanwhile.",
                           file->path);
        *file = now;
    }
    return true;
}

static int by_text(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

const char *im_content_of_runtime(const struct im_runtime_copy *runtime, struct im_arena *arena,
                                  struct im_error *err) {
    size_t count = g_strv_length(runtime->files);
    const char **files = im_arena_copy(arena, runtime->files, (count + 1) * sizeof *files);

    qsort(files, count, sizeof *files, by_text);
    return im_content_add(im_content_new(arena), runtime->folder, files, err);
}
