/* Files on their way from the host: which are missing, and taking them in. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "protocol/checksum.h"
#include "runner/io.h"
#include "runner/supervisor/files.h"

#define PARTIAL IM_SCRATCH "/partial"

enum { COPY_BYTES = 1 << 18 };

struct wanted {
    const char *name;
    int64_t size, stamp, beside;
};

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

static struct im_buf locate(const struct im_supervisor *supervisor, const char *name, bool beside) {
    if (!beside)
        return im_files_path(supervisor, name);
    struct im_buf path = im_files_parent(im_buf_text(&supervisor->folder));

    im_buf_printf(&path, "/%s", name);
    return path;
}

static bool is_intact(const struct stat *status, const struct wanted *file) {
    return status->st_size == file->size && status->st_mtime == file->stamp;
}

bool im_uploads_missing(struct im_supervisor *supervisor, const struct im_frame *request,
                        struct im_buf *answer, struct im_error *err) {
    struct im_field field = {0};
    struct wanted file;

    (void)err;
    for (int64_t index = 0; next_wanted(&request->payload, &field, &file); index++) {
        IM_AUTO_BUF path = locate(supervisor, file.name, file.beside);
        struct stat status;

        im_cache_use(supervisor, file.name, file.beside);
        if (lstat(im_buf_text(&path), &status) != 0 || !is_intact(&status, &file))
            im_fields_add_int(answer, "missing", index);
    }
    im_fields_add_int(answer, "free_bytes", im_files_free_bytes(supervisor));
    return true;
}

/* Takes the whole upload off the link even when it cannot be kept. Returns an errno value. */
static int receive_file(struct im_wire *wire, int descriptor, int failure, int64_t size) {
    struct im_checksum checksum = {0};
    struct im_frame frame = {0};

    while (!wire->over && !wire->aborted) {
        struct im_frame piece;

        if (!im_wire_peek(wire, &piece)) {
            if (!wire->over && !wire->aborted)
                im_wire_wait(wire, NULL, 0, 0);
            continue;
        }
        if (piece.type != IM_MSG_DATA) {
            im_wire_take(wire, &frame);
            break;
        }
        im_checksum_add(&checksum, piece.payload.data, piece.payload.size);
        size -= (int64_t)piece.payload.size;
        if (!failure && !im_write_all(descriptor, piece.payload.data, piece.payload.size))
            failure = errno;
        im_buf_consume(&wire->in, IM_FRAME_HEADER_BYTES + piece.payload.size);
    }
    const char *expected =
        frame.type != IM_MSG_OK ? NULL : im_fields_get(&frame.payload, "checksum");

    if (!failure && (size || !expected || strcmp(expected, im_checksum_text(&checksum).text) != 0))
        failure = EBADMSG;
    im_buf_free(&frame.payload);
    return failure;
}

static struct im_buf index_path(const struct im_supervisor *supervisor,
                                const struct im_frame *request) {
    const char *hash = im_fields_get(&request->payload, "sha256");
    struct im_buf path = im_files_path(supervisor, IM_INDEX);

    im_buf_printf(&path, "/%s", hash && !strchr(hash, '/') ? hash : "");
    return path;
}

/* Best effort: without its link, a file is only sent again. */
static void add_to_index(const struct im_supervisor *supervisor, const struct im_frame *request,
                         const char *path) {
    IM_AUTO_BUF link = index_path(supervisor, request);
    IM_AUTO_BUF folder = im_files_path(supervisor, IM_INDEX);

    mkdir(im_buf_text(&folder), 0755);
    unlink(im_buf_text(&link));
    int ignored = symlink(path, im_buf_text(&link));
    (void)ignored;
}

static int open_partial(const struct im_supervisor *supervisor, const struct im_frame *request) {
    IM_AUTO_BUF partial = im_files_path(supervisor, PARTIAL);
    mode_t mode = im_fields_get_int(&request->payload, "executable", 0) ? 0755 : 0644;

    return open(im_buf_text(&partial), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
}

/* Gives the partial file its name, or after a `failure` removes it. Returns an errno value. */
static int publish(const struct im_supervisor *supervisor, const struct im_frame *request,
                   const struct wanted *file, int descriptor, int failure) {
    struct timeval times[2] = {{.tv_sec = time(NULL)}, {.tv_sec = (time_t)file->stamp}};
    IM_AUTO_BUF partial = im_files_path(supervisor, PARTIAL);
    IM_AUTO_BUF path = locate(supervisor, file->name, file->beside);
    IM_AUTO_BUF parent = im_files_parent(im_buf_text(&path));

    if (descriptor >= 0 && close(descriptor) != 0 && !failure)
        failure = errno;
    if (!failure && (utimes(im_buf_text(&partial), times) != 0 ||
                     (file->beside && !im_bundles_note(supervisor, file->name)) ||
                     !im_make_folders(im_buf_text(&parent)) ||
                     rename(im_buf_text(&partial), im_buf_text(&path)) != 0))
        failure = errno;
    if (failure)
        unlink(im_buf_text(&partial));
    else
        add_to_index(supervisor, request, im_buf_text(&path));
    return failure;
}

static bool read_wanted(const struct im_frame *request, struct wanted *file, struct im_error *err) {
    struct im_field field = {0};

    *file = (struct wanted){.name = ""};
    return (next_wanted(&request->payload, &field, file) && im_files_stays_inside(file->name)) ||
           im_fail(err, IM_ERR_TARGET, "'%s' is not inside the push folder", file->name);
}

bool im_uploads_put(struct im_supervisor *supervisor, const struct im_frame *request,
                    struct im_buf *answer, struct im_error *err) {
    struct wanted file;

    (void)answer;
    if (!read_wanted(request, &file, err)) {
        receive_file(&supervisor->wire, -1, EINVAL, 0);
        return false;
    }
    int descriptor = open_partial(supervisor, request);
    int failure =
        receive_file(&supervisor->wire, descriptor, descriptor < 0 ? errno : 0, file.size);

    failure = publish(supervisor, request, &file, descriptor, failure);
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
bool im_uploads_copy(struct im_supervisor *supervisor, const struct im_frame *request,
                     struct im_buf *answer, struct im_error *err) {
    IM_AUTO_BUF link = index_path(supervisor, request);
    struct wanted file;
    struct stat status;
    bool copied = false;

    if (!read_wanted(request, &file, err))
        return false;
    int source = open(im_buf_text(&link), O_RDONLY | O_CLOEXEC);

    if (source >= 0 && fstat(source, &status) == 0 && is_intact(&status, &file)) {
        int descriptor = open_partial(supervisor, request);
        int failure = descriptor < 0 ? errno : copy_file(&supervisor->wire, source, descriptor);

        copied = publish(supervisor, request, &file, descriptor, failure) == 0;
    }
    im_descriptor_close(&source);
    im_fields_add_int(answer, "copied", copied);
    return true;
}
