#include "runner/backend/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runner/backend/support.h"
#include "runner/io.h"

enum { CHUNK_BYTES = 1 << 16 };

static const char *temporary_folder(void) {
    /* Android has no /tmp. */
    const char *const choices[] = {getenv("TMPDIR"), "/tmp", "/data/local/tmp"};

    for (size_t i = 0; i < IM_COUNT(choices); i++) {
        if (choices[i] && access(choices[i], W_OK | X_OK) == 0)
            return choices[i];
    }
    return ".";
}

bool im_scratch_create(const char *parent, struct im_buf *path, struct im_error *err) {
    parent = parent ? parent : temporary_folder();
    im_buf_printf(path, "%s/infermeter-XXXXXX", parent);
    if (mkdtemp((char *)path->data))
        return true;
    im_buf_truncate(path, 0);
    return im_fail(err, IM_ERR_TARGET, "cannot make a folder in %s: %s", parent, strerror(errno));
}

const char *im_folder_next(DIR *folder) {
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return entry->d_name;
    }
    return NULL;
}

void im_scratch_remove(const char *path) {
    DIR *folder = opendir(path);

    if (!folder)
        return;
    for (const char *name; (name = im_folder_next(folder));)
        unlinkat(dirfd(folder), name, 0);
    closedir(folder);
    rmdir(path);
}

int im_scratch_open(const char *path, const char *prefix) {
    DIR *folder = opendir(path);
    int descriptor = -1;

    if (!folder)
        return -1;
    for (const char *name; descriptor < 0 && (name = im_folder_next(folder));) {
        if (im_starts_with(name, prefix))
            descriptor = openat(dirfd(folder), name, O_RDONLY | O_CLOEXEC);
    }
    closedir(folder);
    return descriptor;
}

bool im_folder_holds(const char *path, const char *prefix) {
    int descriptor = im_scratch_open(path, prefix);

    return descriptor >= 0 && close(descriptor) == 0;
}

static ssize_t read_chunk(int descriptor, struct im_buf *out) {
    size_t before = out->size;
    ssize_t got;

    im_buf_grow(out, CHUNK_BYTES);
    do
        got = read(descriptor, out->data + before, CHUNK_BYTES);
    while (got < 0 && errno == EINTR);
    im_buf_truncate(out, before + (got > 0 ? (size_t)got : 0));
    return got;
}

bool im_slurp(int descriptor, struct im_buf *out) {
    bool read = descriptor >= 0 && im_read_all(descriptor, SIZE_MAX, out);

    if (descriptor >= 0)
        close(descriptor);
    return read;
}

/* Read in pieces: mapping a whole library would count as the runtime's memory. */
bool im_file_holds(const char *path, const void *bytes, size_t size) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    IM_AUTO_BUF window = {0};
    bool found = false;

    if (descriptor < 0)
        return false;
    while (!found && read_chunk(descriptor, &window) > 0) {
        size_t at = 0;

        for (; !found && at + size <= window.size; at++)
            found = window.data[at] == *(const uint8_t *)bytes &&
                    memcmp(window.data + at, bytes, size) == 0;
        im_buf_consume(&window, at);
    }
    close(descriptor);
    return found;
}
