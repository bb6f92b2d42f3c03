/* The manifest, which tells the files that we put in the push folder from everyone else's. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "protocol/supervisor_protocol.h"
#include "runner/io.h"
#include "runner/supervisor/files.h"
#include "runner/supervisor/names.h"

enum { MAX_MANIFEST_BYTES = 64 << 20 };

static bool append(const char *path, const struct im_buf *fields) {
    int descriptor = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    bool ok = descriptor >= 0 && im_write_all(descriptor, fields->data, fields->size);

    im_descriptor_close(&descriptor);
    return ok;
}

bool im_bundles_note(const struct im_supervisor *supervisor, const char *name) {
    IM_AUTO_BUF path = im_files_path(supervisor, IM_MANIFEST);
    IM_AUTO_BUF entry = {0};

    im_fields_add(&entry, "path", name);
    return append(im_buf_text(&path), &entry);
}

struct im_buf im_bundles_list(const char *cache) {
    IM_AUTO_BUF manifest_path = im_files_join(cache, IM_MANIFEST);
    IM_AUTO_BUF push_folder = im_files_parent(cache);
    IM_AUTO_BUF manifest = {0};
    struct im_buf files = {0};

    im_files_read(im_buf_text(&manifest_path), MAX_MANIFEST_BYTES, &manifest);
    struct im_names names = im_names_sort(&manifest);

    for (size_t i = 0; i < names.count; i++) {
        IM_AUTO_BUF path = im_files_join(im_buf_text(&push_folder), names.items[i]);
        struct stat status;

        if (im_files_stays_inside(names.items[i]) && lstat(im_buf_text(&path), &status) == 0)
            im_fields_add(&files, names.items[i], im_buf_text(&path));
    }
    free(names.items);
    return files;
}

bool im_bundles_is_ours(const struct stat *status) {
    return S_ISREG(status->st_mode) && status->st_mtim.tv_nsec == 0 &&
           status->st_mtime >= IM_FIRST_STAMP && status->st_mtime <= IM_LAST_STAMP;
}

int64_t im_bundles_remove(const struct im_field *file) {
    int64_t freed_bytes = im_files_remove(file->value);

    im_files_remove_empty(file->value, strlen(file->value) - strlen(file->key));
    return freed_bytes;
}

void im_bundles_forget_removed(const struct im_supervisor *supervisor) {
    IM_AUTO_BUF path = im_files_path(supervisor, IM_MANIFEST);
    IM_AUTO_BUF partial = im_files_path(supervisor, IM_SCRATCH "/" IM_MANIFEST);
    IM_AUTO_BUF files = im_bundles_list(im_buf_text(&supervisor->folder));
    IM_AUTO_BUF manifest = {0};

    for (struct im_field file = {0}; im_fields_next(&files, &file);)
        im_fields_add(&manifest, "path", file.key);
    if (append(im_buf_text(&partial), &manifest))
        rename(im_buf_text(&partial), im_buf_text(&path));
    unlink(im_buf_text(&partial));
}
