#include "runner/io.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool im_read_all(int descriptor, size_t limit_bytes, struct im_buf *content) {
    char block[8192];

    for (ssize_t got = 1; got != 0 && content->size < limit_bytes;) {
        got = read(descriptor, block, sizeof block);
        if (got < 0 && errno != EINTR)
            return false;
        im_buf_append(content, block, got > 0 ? (size_t)got : 0);
    }
    return true;
}

bool im_write_all(int descriptor, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t written = write(descriptor, (const char *)bytes + done, size - done);

        if (written < 0 && errno != EINTR)
            return false;
        done += written > 0 ? (size_t)written : 0;
    }
    return true;
}

bool im_make_folders(const char *path) {
    const char *slash = strrchr(path, '/');
    IM_AUTO_BUF parent = {0};

    if (!*path || mkdir(path, 0755) == 0 || errno == EEXIST)
        return true;
    if (errno != ENOENT || !slash)
        return false;
    im_buf_append(&parent, path, (size_t)(slash - path));
    return im_make_folders(im_buf_text(&parent)) && (mkdir(path, 0755) == 0 || errno == EEXIST);
}
