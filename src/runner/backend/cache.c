#include "runner/backend/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "runner/backend/files.h"
#include "runner/backend/support.h"
#include "runner/io.h"

#ifdef __APPLE__
#define st_mtim st_mtimespec
#endif

#define FNV_START UINT64_C(0xcbf29ce484222325)
#define FNV_PRIME UINT64_C(0x100000001b3)

enum { MAX_WEIGHTS_DEPTH = 4 };

bool im_cache_prepare(const char *folder, struct im_error *err) {
    if (!im_make_folders(folder) || access(folder, W_OK | X_OK) != 0)
        return im_fail(err, IM_ERR_FILE,
                       "cannot write to the cache folder %s: %s\nChoose another with --cache-dir.",
                       folder, strerror(errno));
    return true;
}

static uint64_t hash_bytes(uint64_t hash, const uint8_t *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ bytes[i]) * FNV_PRIME;
    return hash;
}

static uint64_t hash_file(const char *path) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    uint64_t hash = FNV_START;
    uint8_t bytes[1 << 14];

    for (ssize_t got; (got = read(descriptor, bytes, sizeof bytes)) > 0;)
        hash = hash_bytes(hash, bytes, (size_t)got);
    close(descriptor);
    return hash;
}

/* Weights lie in files that the model names, or that differ from it in their ending alone.
 * `prefix` is the model's folder, or one below it, with its last slash. */
static uint64_t hash_files(const char *model, const char *prefix, int depth) {
    DIR *folder = opendir(*prefix ? prefix : ".");
    const char *dot = strrchr(model, '.');
    size_t stem = dot ? (size_t)(dot - model) : strlen(model);
    uint64_t sum = 0;

    for (const char *name; (name = im_folder_next(folder));) {
        IM_AUTO_BUF path = {0};
        IM_AUTO_BUF mention = {0};
        struct stat status = {0};

        im_buf_printf(&path, "%s%s", prefix, name);
        stat(im_buf_text(&path), &status);
        im_buf_printf(&mention, "%s%s", name, S_ISDIR(status.st_mode) ? "/" : "");
        bool same_stem = strncmp(im_buf_text(&path), model, stem + 1) == 0;

        if (!same_stem && !im_file_holds(model, mention.data, mention.size))
            continue;
        if (S_ISREG(status.st_mode)) {
            sum += hash_bytes(hash_file(im_buf_text(&path)), mention.data, mention.size);
        } else if (S_ISDIR(status.st_mode) && depth < MAX_WEIGHTS_DEPTH) {
            im_buf_printf(&path, "/");
            sum += hash_files(model, im_buf_text(&path), depth + 1);
        }
    }
    if (folder)
        closedir(folder);
    return sum;
}

/* A host has read the model, and tells its content. A runner that is started by hand has none. */
static void describe_model(const struct im_load_request *request, struct im_buf *key) {
    const char *slash = strrchr(request->model, '/');
    IM_AUTO_BUF prefix = {0};

    im_fields_add(key, "model", request->model);
    im_buf_append(&prefix, request->model, slash ? (size_t)(slash + 1 - request->model) : 0);
    if (request->content)
        im_fields_add(key, "content", request->content);
    else
        im_fields_add_int(key, "content",
                          (int64_t)hash_files(request->model, im_buf_text(&prefix), 0));
}

static void describe_library(const struct im_library *library, struct im_buf *key) {
    struct stat status = {0};

    stat(library->path, &status);
    im_fields_add(key, "library", library->path);
    im_fields_add(key, "version", library->version);
    im_fields_add_int(key, "bytes", status.st_size);
    im_fields_add_int(key, "inode", (int64_t)status.st_ino);
    im_fields_add_int(key, "changed_s", status.st_mtim.tv_sec);
    im_fields_add_int(key, "changed_ns", status.st_mtim.tv_nsec);
}

void im_cache_entry(const struct im_library *library, const struct im_load_request *request,
                    const char *folder, struct im_buf *path) {
    const struct im_buf *lists[] = {&request->properties, &request->dims, &request->shapes,
                                    &request->common_shapes};
    struct utsname machine = {0};
    IM_AUTO_BUF key = {0};

    uname(&machine);
    im_fields_add(&key, "host", machine.nodename);
    describe_library(library, &key);
    describe_model(request, &key);
    im_fields_add(&key, "device", request->device);
    im_fields_add(&key, "signature", request->signature);
    im_fields_add(&key, "precision", request->precision);
    for (size_t i = 0; i < IM_COUNT(lists); i++)
        im_buf_append(&key, im_buf_text(lists[i]), lists[i]->size + 1);
    im_buf_printf(path, "%s/%s-%016" PRIx64, folder, library->backend->name,
                  hash_bytes(FNV_START, key.data, key.size));
}

bool im_cache_filled(const char *path) {
    DIR *folder = opendir(path);
    struct stat status;

    if (!folder)
        return stat(path, &status) == 0 && status.st_size > 0;
    bool filled = im_folder_next(folder) != NULL;

    closedir(folder);
    return filled;
}
