#include "util/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/text.h"

static bool fail_errno(struct im_error *err, const char *action, const char *path) {
    return im_fail(err, IM_ERR_FILE, "cannot %s %s: %s", action, path, g_strerror(errno));
}

GBytes *im_file_map(const char *path, struct im_error *err) {
    /* O_NONBLOCK: opening a FIFO must not wait for a writer. */
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    g_autoptr(GMappedFile) mapped = NULL;
    g_autoptr(GError) failure = NULL;
    struct stat info;

    if (descriptor < 0) {
        fail_errno(err, "read", path);
        return NULL;
    }
    if (fstat(descriptor, &info) != 0 || !S_ISREG(info.st_mode))
        im_fail(err, IM_ERR_FILE, "cannot read %s: it is not a regular file", path);
    else if (!(mapped = g_mapped_file_new_from_fd(descriptor, FALSE, &failure)))
        im_fail(err, IM_ERR_FILE, "cannot read %s: %s", path, failure->message);
    close(descriptor);
    return mapped ? g_mapped_file_get_bytes(mapped) : NULL;
}

void im_file_release(GBytes *mapped) {
    if (g_bytes_get_size(mapped))
        madvise((void *)g_bytes_get_data(mapped, NULL), g_bytes_get_size(mapped), MADV_DONTNEED);
}

static GBytes *read_stream(FILE *stream, const char *path, size_t limit_bytes,
                           struct im_error *err) {
    g_autoptr(GString) content = g_string_new(NULL);
    char block[65536];
    struct stat info;
    bool too_large = fstat(fileno(stream), &info) == 0 && S_ISREG(info.st_mode) &&
                     (uint64_t)info.st_size > limit_bytes;

    for (size_t got; !too_large && (got = fread(block, 1, sizeof block, stream)) > 0;) {
        g_string_append_len(content, block, (gssize)got);
        too_large = content->len > limit_bytes;
    }
    if (too_large) {
        g_autofree char *limit = g_format_size_full(limit_bytes, G_FORMAT_SIZE_IEC_UNITS);

        im_fail(err, IM_ERR_FILE, "%s is larger than the limit of %s for such a file", path, limit);
        return NULL;
    }
    if (ferror(stream)) {
        fail_errno(err, "read", path);
        return NULL;
    }
    return g_string_free_to_bytes(g_steal_pointer(&content));
}

GBytes *im_file_read(const char *path, size_t limit_bytes, struct im_error *err) {
    if (strcmp(path, "-") == 0)
        return read_stream(stdin, "standard input", limit_bytes, err);
    FILE *stream = fopen(path, "rbe");

    if (!stream) {
        fail_errno(err, "read", path);
        return NULL;
    }
    GBytes *bytes = read_stream(stream, path, limit_bytes, err);
    fclose(stream);
    return bytes;
}

char *im_file_read_text(const char *path, size_t limit_bytes, struct im_error *err) {
    g_autoptr(GBytes) bytes = im_file_read(path, limit_bytes, err);

    if (!bytes)
        return NULL;
    return im_text_decode(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

/* A rename would replace a link rather than the file that it points to. */
static char *resolve_links(const char *path) {
    char *resolved = realpath(path, NULL);
    char *copy = g_strdup(resolved ? resolved : path);

    free(resolved);
    return copy;
}

bool im_file_check_writable(const char *path, struct im_error *err) {
    struct stat info;

    if (stat(path, &info) == 0) {
        if (S_ISDIR(info.st_mode))
            return im_fail(err, IM_ERR_FILE, "cannot write %s: it is a folder; name a file", path);
        if (access(path, W_OK) != 0)
            return fail_errno(err, "write", path);
        if (!S_ISREG(info.st_mode))
            return true;
    }
    g_autofree char *resolved = resolve_links(path);
    g_autofree char *trial = g_strconcat(resolved, ".XXXXXX", NULL);
    int descriptor = g_mkstemp(trial);

    if (descriptor < 0 && errno == ENOENT)
        return im_fail(err, IM_ERR_FILE, "cannot write %s: its folder does not exist", path);
    if (descriptor < 0)
        return fail_errno(err, "write", path);
    close(descriptor);
    unlink(trial);
    return true;
}

/* Closes the descriptor. On failure errno tells why. */
static bool write_and_close(int descriptor, const char *bytes, size_t size, bool durable) {
    while (size > 0) {
        ssize_t written = write(descriptor, bytes, size);

        if (written < 0 && errno != EINTR)
            break;
        bytes += MAX(written, 0);
        size -= (size_t)MAX(written, 0);
    }
    bool whole = size == 0 && (!durable || fsync(descriptor) == 0 || errno == EINVAL);
    int saved_errno = errno;

    if (close(descriptor) != 0 && whole)
        return false;
    errno = saved_errno;
    return whole;
}

bool im_file_replace(const char *path, const void *bytes, size_t size, struct im_error *err) {
    struct stat info;
    bool exists = stat(path, &info) == 0;

    if (exists && !S_ISREG(info.st_mode)) {
        int descriptor = open(path, O_WRONLY | O_CLOEXEC);

        return (descriptor >= 0 && write_and_close(descriptor, bytes, size, false)) ||
               fail_errno(err, "write", path);
    }
    g_autofree char *resolved = resolve_links(path);
    g_autofree char *temporary = g_strconcat(resolved, ".XXXXXX", NULL);
    int descriptor = g_mkstemp_full(temporary, O_WRONLY | O_CLOEXEC, 0666);

    if (descriptor < 0)
        return fail_errno(err, "write", path);
    if (exists)
        fchmod(descriptor, info.st_mode & 0777);
    if (write_and_close(descriptor, bytes, size, exists) && rename(temporary, resolved) == 0)
        return true;
    fail_errno(err, "write", path);
    unlink(temporary);
    return false;
}

bool im_file_move(const char *from, const char *to, struct im_error *err) {
    return rename(from, to) == 0 || fail_errno(err, "write", to);
}

bool im_file_same(const char *a, const char *b) {
    struct stat first, second;

    return stat(a, &first) == 0 && stat(b, &second) == 0 && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

bool im_folder_make(const char *path, struct im_error *err) {
    return g_mkdir_with_parents(path, 0777) == 0 || fail_errno(err, "create the folder", path);
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place) {
    (void)info, (void)kind, (void)place;
    return remove(path);
}

bool im_folder_remove(const char *path, struct im_error *err) {
    return nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS) == 0 || errno == ENOENT ||
           fail_errno(err, "remove", path);
}

static int by_bytes(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

char **im_folder_list(const char *path, struct im_error *err) {
    g_autoptr(GError) failure = NULL;
    g_autoptr(GDir) folder = g_dir_open(path, 0, &failure);

    if (!folder) {
        im_fail(err, IM_ERR_FILE, "%s", failure->message);
        return NULL;
    }
    GPtrArray *names = g_ptr_array_new();

    for (const char *name; (name = g_dir_read_name(folder));)
        g_ptr_array_add(names, g_strdup(name));
    g_ptr_array_sort(names, by_bytes);
    g_ptr_array_add(names, NULL);
    return (char **)g_ptr_array_free(names, FALSE);
}

char *im_home_path(const char *relative) {
    const char *home = g_getenv("INFERMETER_HOME");
    g_autofree char *path =
        home && *home ? g_build_filename(home, relative, NULL)
                      : g_build_filename(g_get_user_data_dir(), "infermeter", relative, NULL);

    return g_canonicalize_filename(path, NULL);
}
