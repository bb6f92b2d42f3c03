#include "runner/supervisor/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "runner/io.h"

struct im_buf im_files_path(const struct im_supervisor *supervisor, const char *name) {
    return im_files_join(im_buf_text(&supervisor->folder), name);
}

struct im_buf im_files_join(const char *folder, const char *name) {
    struct im_buf path = {0};

    im_buf_printf(&path, "%s/%s", folder, name);
    return path;
}

struct im_buf im_files_parent(const char *path) {
    const char *slash = strrchr(path, '/');
    struct im_buf parent = {0};

    im_buf_append(&parent, path, slash ? (size_t)(slash - path) : 0);
    return parent;
}

bool im_files_read(const char *path, size_t limit_bytes, struct im_buf *content) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    bool ok = descriptor >= 0 && im_read_all(descriptor, limit_bytes, content);

    im_descriptor_close(&descriptor);
    return ok;
}

bool im_files_stays_inside(const char *name) {
    for (const char *part = name;; part += strcspn(part, "/") + 1) {
        size_t length = strcspn(part, "/");

        if (length == 0 || (length == 2 && strncmp(part, "..", 2) == 0))
            return false;
        if (!part[length])
            return true;
    }
}

struct im_buf im_files_list(const char *path) {
    struct im_buf children = {0};
    DIR *folder = opendir(path);

    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        IM_AUTO_BUF child = im_files_join(path, entry->d_name);

        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            im_fields_add(&children, entry->d_name, im_buf_text(&child));
    }
    if (folder)
        closedir(folder);
    return children;
}

int64_t im_files_remove(const char *path) {
    struct stat status;
    int64_t freed_bytes = 0;

    if (lstat(path, &status) != 0)
        return 0;
    if (!S_ISDIR(status.st_mode))
        return unlink(path) == 0 ? status.st_size : 0;
    IM_AUTO_BUF children = im_files_list(path);

    for (struct im_field child = {0}; im_fields_next(&children, &child);)
        freed_bytes += im_files_remove(child.value);
    rmdir(path);
    return freed_bytes;
}

void im_files_remove_empty(const char *path, size_t kept_length) {
    IM_AUTO_BUF folder = im_files_parent(path);

    if (folder.size > kept_length && rmdir(im_buf_text(&folder)) == 0)
        im_files_remove_empty(im_buf_text(&folder), kept_length);
}

bool im_files_prepare(const struct im_supervisor *supervisor, struct im_error *err) {
    const char *folder = im_buf_text(&supervisor->folder);
    IM_AUTO_BUF scratch = im_files_path(supervisor, IM_SCRATCH);
    struct stat status;

    if ((mkdir(folder, 0700) != 0 && errno != EEXIST) || lstat(folder, &status) != 0)
        return im_fail(err, IM_ERR_TARGET, "cannot make %s: %s", folder, strerror(errno));
    /* It holds programs that we run. */
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid())
        return im_fail(err, IM_ERR_TARGET,
                       "%s is not a folder of this user; remove it, or use another folder", folder);
    im_files_remove(im_buf_text(&scratch));
    /* A full disk must not keep CLEAN from making room. */
    if (mkdir(im_buf_text(&scratch), 0700) != 0 && errno != ENOSPC)
        return im_fail(err, IM_ERR_TARGET, "cannot write in %s: %s", folder, strerror(errno));
    return true;
}

void im_files_tidy(const struct im_supervisor *supervisor) {
    IM_AUTO_BUF scratch = im_files_path(supervisor, IM_SCRATCH);

    im_files_remove(im_buf_text(&scratch));
    rmdir(im_buf_text(&supervisor->folder));
}

int64_t im_files_free_bytes(const struct im_supervisor *supervisor) {
    IM_AUTO_BUF parent = im_files_parent(im_buf_text(&supervisor->folder));
    struct statvfs disk;

    if (statvfs(parent.size ? im_buf_text(&parent) : "/", &disk) != 0 || disk.f_blocks == 0)
        return -1;
    return (int64_t)disk.f_bavail * (int64_t)disk.f_frsize;
}
