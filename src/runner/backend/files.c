#include "runner/backend/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "runner/backend/support.h"
#include "runner/io.h"

#ifdef __APPLE__
#define st_mtim st_mtimespec
#endif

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

/* The next name but "." and "..", or NULL. */
static const char *next_name(DIR *folder) {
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
    for (const char *name; (name = next_name(folder));)
        unlinkat(dirfd(folder), name, 0);
    closedir(folder);
    rmdir(path);
}

int im_scratch_open(const char *path, const char *prefix) {
    DIR *folder = opendir(path);
    int descriptor = -1;

    if (!folder)
        return -1;
    for (const char *name; descriptor < 0 && (name = next_name(folder));) {
        if (strncmp(name, prefix, strlen(prefix)) == 0)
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

bool im_cache_prepare(const char *folder, struct im_error *err) {
    if (!im_make_folders(folder) || access(folder, W_OK | X_OK) != 0)
        return im_fail(err, IM_ERR_FILE,
                       "cannot write to the cache folder %s: %s\nChoose another with --cache-dir.",
                       folder, strerror(errno));
    return true;
}

static void describe_file(const char *path, struct im_buf *key) {
    struct stat status = {0};

    stat(path, &status);
    im_fields_add(key, "path", path);
    im_fields_add_int(key, "bytes", status.st_size);
    im_fields_add_int(key, "inode", (int64_t)status.st_ino);
    im_fields_add_int(key, "changed_s", status.st_mtim.tv_sec);
    im_fields_add_int(key, "changed_ns", status.st_mtim.tv_nsec);
}

void im_cache_entry(const struct im_library *library, const struct im_load_request *request,
                    struct im_buf *path) {
    const struct im_buf *lists[] = {&request->properties, &request->dims, &request->shapes};
    uint64_t hash = UINT64_C(0xcbf29ce484222325); /* FNV-1a */
    struct utsname machine = {0};
    IM_AUTO_BUF key = {0};

    uname(&machine);
    im_fields_add(&key, "host", machine.nodename);
    describe_file(library->path, &key);
    describe_file(request->model, &key);
    im_fields_add(&key, "content", request->content);
    im_fields_add(&key, "device", request->device);
    im_fields_add(&key, "precision", request->precision);
    for (size_t i = 0; i < IM_COUNT(lists); i++)
        im_buf_append(&key, im_buf_text(lists[i]), lists[i]->size + 1);
    for (size_t i = 0; i < key.size; i++)
        hash = (hash ^ key.data[i]) * UINT64_C(0x100000001b3);
    im_buf_printf(path, "%s/%s-%016" PRIx64, request->cache_dir, library->backend->name, hash);
}

bool im_cache_filled(const char *path) {
    DIR *folder = opendir(path);
    struct stat status;

    if (!folder)
        return stat(path, &status) == 0 && status.st_size > 0;
    bool filled = next_name(folder) != NULL;

    closedir(folder);
    return filled;
}
