/* Removes caches with their bundles, and nothing of anyone else's. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "protocol/supervisor_protocol.h"
#include "runner/supervisor/files.h"

enum { MAX_PATH_BYTES = 1 << 16 };

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

/* How much of the cache's path was there before it: the rest was made for it. */
static size_t older_length(const char *cache) {
    IM_AUTO_BUF mark = im_files_join(cache, IM_MADE_PARENT);
    IM_AUTO_BUF push_folder = im_files_parent(cache);
    IM_AUTO_BUF older = {0};

    if (!im_files_read(im_buf_text(&mark), MAX_PATH_BYTES, &older))
        return push_folder.size;
    im_buf_truncate(&older, older.size ? older.size - 1 : 0); /* the line's end */
    return older.size && starts_with(cache, im_buf_text(&older)) ? older.size
                                                                 : push_folder.size - 1;
}

static void remove_cache(struct im_supervisor *supervisor, const char *cache,
                         struct im_buf *answer) {
    IM_AUTO_BUF files = im_bundles_list(cache);
    IM_AUTO_BUF push_folder = im_files_parent(cache);
    size_t kept_length = older_length(cache);
    int64_t removed_bytes = 0;
    bool stuck = false;
    struct stat status;

    for (struct im_field file = {0}; im_fields_next(&files, &file);) {
        if (lstat(file.value, &status) == 0 && !im_bundles_is_ours(&status)) {
            im_fields_add(answer, "changed", file.value);
            continue;
        }
        removed_bytes += im_bundles_remove(&file);
        if (!stuck && (stuck = lstat(file.value, &status) == 0))
            im_fields_add(answer, "stuck", file.value);
        im_wire_wait(&supervisor->wire, NULL, 0, im_clock_ns());
    }
    /* Without the manifest, the next try would not know the file. */
    if (!stuck) {
        removed_bytes += im_files_remove(cache);
        im_files_remove_empty(cache, kept_length);
        if (lstat(cache, &status) == 0)
            im_fields_add(answer, "stuck", cache);
    }
    im_fields_add(answer, "push_folder", im_buf_text(&push_folder));
    im_fields_add_int(answer, "removed_bytes", removed_bytes);
}

static bool holds_a_runner(const char *cache) {
    IM_AUTO_BUF children = im_files_list(cache);

    for (struct im_field child = {0}; im_fields_next(&children, &child);) {
        if (starts_with(child.key, IM_RUNNER_PREFIX))
            return true;
    }
    return false;
}

/* All but the session's own cache. */
static void clean_push_folder(struct im_supervisor *supervisor, const char *push_folder,
                              struct im_buf *answer) {
    IM_AUTO_BUF children = im_files_list(push_folder);
    IM_AUTO_BUF own_name = {0};
    struct stat status, current;

    im_buf_printf(&own_name, IM_CACHE_PREFIX "%u", (unsigned)geteuid());
    if (lstat(im_buf_text(&supervisor->folder), &current) != 0)
        return;
    for (struct im_field child = {0}; im_fields_next(&children, &child);) {
        if (!starts_with(child.key, IM_CACHE_PREFIX) || lstat(child.value, &status) != 0 ||
            !S_ISDIR(status.st_mode) ||
            (status.st_dev == current.st_dev && status.st_ino == current.st_ino))
            continue;
        if (strcmp(child.key, im_buf_text(&own_name)) != 0 || status.st_uid != geteuid())
            im_fields_add(answer, "foreign", child.value);
        else if (holds_a_runner(child.value))
            remove_cache(supervisor, child.value, answer);
    }
}

static void search(struct im_supervisor *supervisor, const char *folder, struct im_buf *answer) {
    IM_AUTO_BUF children = im_files_list(folder);
    struct stat status;

    clean_push_folder(supervisor, folder, answer);
    for (struct im_field child = {0}; im_fields_next(&children, &child);) {
        if (lstat(child.value, &status) == 0 && S_ISDIR(status.st_mode))
            clean_push_folder(supervisor, child.value, answer);
        im_wire_wait(&supervisor->wire, NULL, 0, im_clock_ns());
    }
}

bool im_clean(struct im_supervisor *supervisor, const struct im_frame *request,
              struct im_buf *answer, struct im_error *err) {
    (void)err;
    for (struct im_field field = {0}; im_fields_next(&request->payload, &field);) {
        if (strcmp(field.key, "search") == 0)
            search(supervisor, field.value, answer);
        else
            clean_push_folder(supervisor, field.value, answer);
    }
    remove_cache(supervisor, im_buf_text(&supervisor->folder), answer);
    return true;
}
