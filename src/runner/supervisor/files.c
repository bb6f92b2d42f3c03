/* The supervisor's folder: deployed files, and scratch files that last one session. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/time.h>
#include <unistd.h>

#include "protocol/checksum.h"
#include "protocol/supervisor_protocol.h"
#include "runner/io.h"
#include "runner/supervisor/session.h"

/* Lists the files that were put beside the folder, so that CLEAN removes those and no others. */
#define MANIFEST "manifest"
/* Holds a link for each SHA-256, to the file that was last put with that content. */
#define INDEX "index"
#define PARTIAL "scratch/partial"

enum { MAX_MANIFEST_BYTES = 64 << 20, COPY_BYTES = 1 << 18 };

struct im_buf im_files_path(const struct im_session *session, const char *name) {
    struct im_buf path = {0};

    im_buf_printf(&path, "%s/%s", im_buf_text(&session->folder), name);
    return path;
}

static struct im_buf parent_of(const char *path) {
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

/* Follows no link. Returns the bytes freed. */
static int64_t remove_tree(const char *path) {
    struct stat status;
    int64_t freed_bytes = 0;

    if (lstat(path, &status) != 0)
        return 0;
    if (!S_ISDIR(status.st_mode))
        return unlink(path) == 0 ? status.st_size : 0;
    DIR *folder = opendir(path);

    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        IM_AUTO_BUF child = {0};

        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        im_buf_printf(&child, "%s/%s", path, entry->d_name);
        freed_bytes += remove_tree(im_buf_text(&child));
    }
    if (folder)
        closedir(folder);
    rmdir(path);
    return freed_bytes;
}

bool im_files_prepare(const struct im_session *session, struct im_error *err) {
    const char *folder = im_buf_text(&session->folder);
    IM_AUTO_BUF scratch = im_files_path(session, "scratch");
    struct stat status;

    if ((mkdir(folder, 0700) != 0 && errno != EEXIST) || lstat(folder, &status) != 0)
        return im_fail(err, IM_ERR_TARGET, "cannot make %s: %s", folder, strerror(errno));
    /* It holds programs that we run. */
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid())
        return im_fail(err, IM_ERR_TARGET,
                       "%s is not a folder of this user; remove it, or use another folder", folder);
    remove_tree(im_buf_text(&scratch));
    /* A full disk must not keep CLEAN from making room. */
    if (mkdir(im_buf_text(&scratch), 0700) != 0 && errno != ENOSPC)
        return im_fail(err, IM_ERR_TARGET, "cannot write in %s: %s", folder, strerror(errno));
    return true;
}

void im_files_tidy(const struct im_session *session) {
    IM_AUTO_BUF scratch = im_files_path(session, "scratch");

    remove_tree(im_buf_text(&scratch));
    rmdir(im_buf_text(&session->folder));
}

int64_t im_files_free_bytes(const struct im_session *session) {
    IM_AUTO_BUF parent = parent_of(im_buf_text(&session->folder));
    struct statvfs disk;

    if (statvfs(parent.size ? im_buf_text(&parent) : "/", &disk) != 0 || disk.f_blocks == 0)
        return -1;
    return (int64_t)disk.f_bavail * (int64_t)disk.f_frsize;
}

struct wanted {
    const char *name;
    int64_t size, stamp, beside;
};

static bool stays_inside(const char *name) {
    for (const char *part = name;; part += strcspn(part, "/") + 1) {
        size_t length = strcspn(part, "/");

        if (length == 0 || (length == 2 && strncmp(part, "..", 2) == 0))
            return false;
        if (!part[length])
            return true;
    }
}

static bool next_wanted(const struct im_buf *fields, struct im_field *field, struct wanted *file) {
    int64_t *const numbers[] = {&file->size, &file->stamp, &file->beside};

    if (!im_fields_next(fields, field) || strcmp(field->key, "path") != 0)
        return false;
    file->name = field->value;
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        if (!im_fields_next(fields, field) || !im_parse_int(field->value, numbers[i]))
            return false;
    }
    return true;
}

static struct im_buf locate(const struct im_session *session, const char *name, bool beside) {
    if (!beside)
        return im_files_path(session, name);
    struct im_buf path = parent_of(im_buf_text(&session->folder));

    im_buf_printf(&path, "/%s", name);
    return path;
}

static bool is_intact(const struct stat *status, const struct wanted *file) {
    return status->st_size == file->size && status->st_mtime == file->stamp;
}

bool im_files_missing(struct im_session *session, const struct im_frame *request,
                      struct im_buf *answer, struct im_error *err) {
    struct im_field field = {0};
    struct wanted file;

    (void)err;
    for (int64_t index = 0; next_wanted(&request->payload, &field, &file); index++) {
        IM_AUTO_BUF path = locate(session, file.name, file.beside);
        struct stat status;

        if (lstat(im_buf_text(&path), &status) != 0 || !is_intact(&status, &file))
            im_fields_add_int(answer, "missing", index);
    }
    im_fields_add_int(answer, "free_bytes", im_files_free_bytes(session));
    return true;
}

/* Takes the whole upload off the link even when it cannot be kept. Returns an errno value. */
static int receive_file(struct im_wire *wire, int descriptor, int failure, int64_t size) {
    struct im_checksum checksum = {0};
    struct im_frame frame = {0};

    while (!wire->over && !wire->aborted) {
        if (!im_wire_take(wire, &frame)) {
            if (!wire->over && !wire->aborted)
                im_wire_wait(wire, NULL, 0, 0);
            continue;
        }
        if (frame.type != IM_MSG_DATA)
            break;
        im_checksum_add(&checksum, frame.payload.data, frame.payload.size);
        size -= (int64_t)frame.payload.size;
        if (!failure && !im_write_all(descriptor, frame.payload.data, frame.payload.size))
            failure = errno;
    }
    const char *expected =
        frame.type != IM_MSG_OK ? NULL : im_fields_get(&frame.payload, "checksum");

    if (!failure && (size || !expected || strcmp(expected, im_checksum_text(&checksum).text) != 0))
        failure = EBADMSG;
    im_buf_free(&frame.payload);
    return failure;
}

static bool add_to_manifest(const struct im_session *session, const char *name) {
    IM_AUTO_BUF path = im_files_path(session, MANIFEST);
    IM_AUTO_BUF entry = {0};
    int descriptor = open(im_buf_text(&path), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);

    im_fields_add(&entry, "path", name);
    bool ok = descriptor >= 0 && im_write_all(descriptor, entry.data, entry.size);
    im_descriptor_close(&descriptor);
    return ok;
}

static struct im_buf index_path(const struct im_session *session, const struct im_frame *request) {
    const char *hash = im_fields_get(&request->payload, "sha256");
    struct im_buf path = im_files_path(session, INDEX);

    im_buf_printf(&path, "/%s", hash && !strchr(hash, '/') ? hash : "");
    return path;
}

/* Best effort: without its link, a file is only sent again. */
static void add_to_index(const struct im_session *session, const struct im_frame *request,
                         const char *path) {
    IM_AUTO_BUF link = index_path(session, request);
    IM_AUTO_BUF folder = im_files_path(session, INDEX);

    mkdir(im_buf_text(&folder), 0755);
    unlink(im_buf_text(&link));
    int ignored = symlink(path, im_buf_text(&link));
    (void)ignored;
}

static int open_partial(const struct im_session *session, const struct im_frame *request) {
    IM_AUTO_BUF partial = im_files_path(session, PARTIAL);
    mode_t mode = im_fields_get_int(&request->payload, "executable", 0) ? 0755 : 0644;

    return open(im_buf_text(&partial), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
}

/* Gives the partial file its name, or after a `failure` removes it. Returns an errno value. */
static int publish(const struct im_session *session, const struct im_frame *request,
                   const struct wanted *file, int descriptor, int failure) {
    struct timeval times[2] = {{.tv_sec = time(NULL)}, {.tv_sec = (time_t)file->stamp}};
    IM_AUTO_BUF partial = im_files_path(session, PARTIAL);
    IM_AUTO_BUF path = locate(session, file->name, file->beside);
    IM_AUTO_BUF parent = parent_of(im_buf_text(&path));

    if (descriptor >= 0 && close(descriptor) != 0 && !failure)
        failure = errno;
    if (!failure && (utimes(im_buf_text(&partial), times) != 0 ||
                     (file->beside && !add_to_manifest(session, file->name)) ||
                     !im_make_folders(im_buf_text(&parent)) ||
                     rename(im_buf_text(&partial), im_buf_text(&path)) != 0))
        failure = errno;
    if (failure)
        unlink(im_buf_text(&partial));
    else
        add_to_index(session, request, im_buf_text(&path));
    return failure;
}

static bool read_wanted(const struct im_frame *request, struct wanted *file, struct im_error *err) {
    struct im_field field = {0};

    *file = (struct wanted){.name = ""};
    return (next_wanted(&request->payload, &field, file) && stays_inside(file->name)) ||
           im_fail(err, IM_ERR_TARGET, "'%s' is not inside the push folder", file->name);
}

bool im_files_put(struct im_session *session, const struct im_frame *request, struct im_buf *answer,
                  struct im_error *err) {
    struct wanted file;

    (void)answer;
    if (!read_wanted(request, &file, err)) {
        receive_file(&session->wire, -1, EINVAL, 0);
        return false;
    }
    int descriptor = open_partial(session, request);
    int failure = receive_file(&session->wire, descriptor, descriptor < 0 ? errno : 0, file.size);

    failure = publish(session, request, &file, descriptor, failure);
    if (failure == EBADMSG)
        return im_fail(err, IM_ERR_TARGET, "it arrived damaged; try again");
    return !failure ||
           im_fail(err, IM_ERR_TARGET, "%s%s", strerror(failure),
                   failure == ENOSPC ? "; make room, or choose another --push-dir" : "");
}

/* Keeps the link alive meanwhile. Returns an errno value. */
static int copy_file(struct im_wire *wire, int source, int descriptor) {
    IM_AUTO_BUF block = {0};

    im_buf_grow(&block, COPY_BYTES);
    while (!wire->over) {
        ssize_t got = read(source, block.data, block.size);

        if (got == 0)
            return 0;
        if (got < 0 || !im_write_all(descriptor, block.data, (size_t)got))
            return errno;
        im_wire_wait(wire, NULL, 0, im_clock_ns());
    }
    return EINTR;
}

/* Not a link: Android forbids hard ones, and ONNX Runtime refuses weights behind a soft one. */
bool im_files_copy(struct im_session *session, const struct im_frame *request,
                   struct im_buf *answer, struct im_error *err) {
    IM_AUTO_BUF link = index_path(session, request);
    struct wanted file;
    struct stat status;
    bool copied = false;

    if (!read_wanted(request, &file, err))
        return false;
    int source = open(im_buf_text(&link), O_RDONLY | O_CLOEXEC);

    if (source >= 0 && fstat(source, &status) == 0 && is_intact(&status, &file)) {
        int descriptor = open_partial(session, request);
        int failure = descriptor < 0 ? errno : copy_file(&session->wire, source, descriptor);

        copied = publish(session, request, &file, descriptor, failure) == 0;
    }
    im_descriptor_close(&source);
    im_fields_add_int(answer, "copied", copied);
    return true;
}

/* The file, and the folders on its way there that it leaves empty. */
static int64_t remove_beside(const struct im_session *session, const char *name) {
    IM_AUTO_BUF path = locate(session, name, true);
    size_t push_folder_bytes = path.size - strlen(name);
    struct stat status;

    if (lstat(im_buf_text(&path), &status) != 0 || unlink(im_buf_text(&path)) != 0)
        status.st_size = 0;
    while (path.size > push_folder_bytes) {
        bool at_slash = path.data[path.size - 1] == '/';

        im_buf_truncate(&path, path.size - 1);
        if (at_slash)
            rmdir(im_buf_text(&path));
    }
    return status.st_size;
}

bool im_files_clean(struct im_session *session, const struct im_frame *request,
                    struct im_buf *answer, struct im_error *err) {
    IM_AUTO_BUF manifest_path = im_files_path(session, MANIFEST);
    IM_AUTO_BUF manifest = {0};
    IM_AUTO_BUF mark = im_files_path(session, IM_MADE_PARENT);
    const char *folder = im_buf_text(&session->folder);
    IM_AUTO_BUF parent = parent_of(folder);
    bool made_parent = access(im_buf_text(&mark), F_OK) == 0;
    int64_t removed_bytes = 0;

    (void)request;
    im_files_read(im_buf_text(&manifest_path), MAX_MANIFEST_BYTES, &manifest);
    for (struct im_field field = {0}; im_fields_next(&manifest, &field);) {
        if (stays_inside(field.value))
            removed_bytes += remove_beside(session, field.value);
    }
    removed_bytes += remove_tree(folder);
    if (made_parent)
        rmdir(im_buf_text(&parent));
    im_fields_add_int(answer, "removed_bytes", removed_bytes);
    return access(folder, F_OK) != 0 ||
           im_fail(err, IM_ERR_TARGET, "some files in %s could not be removed", folder);
}
