/* NumPy's .npz: a ZIP archive of .npy files. */
#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "inputs/readers.h"

#define ENDING ".npy"

enum { PIECE_BYTES = 1 << 16 };

typedef struct archive zip_reader;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(zip_reader, archive_read_free)

static bool fail_archive(struct archive *zip, struct im_error *err) {
    const char *cause = archive_error_string(zip);

    return im_fail(err, IM_ERR_FILE,
                   "it is not a whole .npz archive (%s); write one with numpy.savez()",
                   cause ? cause : "it is cut short");
}

/* Only the archive's directory is trusted to give sizes before anything is unpacked. */
static bool open_archive(struct archive *zip, GBytes *file, struct im_error *err) {
    archive_read_support_format_zip_seekable(zip);
    return archive_read_open_memory(zip, g_bytes_get_data(file, NULL), g_bytes_get_size(file)) ==
               ARCHIVE_OK ||
           fail_archive(zip, err);
}

/* NULL for a member that is no array. */
static char *array_name(struct archive_entry *entry) {
    const char *path = archive_entry_pathname_utf8(entry);

    path = path ? path : archive_entry_pathname(entry);
    return path && g_str_has_suffix(path, ENDING) && !g_str_has_prefix(path, "__MACOSX/")
               ? g_strndup(path, strlen(path) - strlen(ENDING))
               : NULL;
}

static bool check_size(struct archive_entry *entry, int64_t before_bytes, struct im_error *err) {
    int64_t size = archive_entry_size(entry);

    return (size >= 0 && size <= IM_MAX_UNPACKED_BYTES - before_bytes) ||
           im_fail(err, IM_ERR_FILE,
                   "it unpacks to more than the limit of %d GiB; unpack it and give its .npy files",
                   IM_MAX_UNPACKED_BYTES >> 30);
}

static bool has_entry(int status) {
    return status == ARCHIVE_OK || status == ARCHIVE_WARN;
}

static bool list_names(struct archive *zip, GStrvBuilder *names, struct im_error *err) {
    struct archive_entry *entry;
    int64_t total_bytes = 0;
    int status, members = 0, arrays = 0;

    while (has_entry(status = archive_read_next_header(zip, &entry))) {
        g_autofree char *name = array_name(entry);

        if (++members > IM_MAX_ARCHIVED_ARRAYS)
            return im_fail(err, IM_ERR_FILE,
                           "it holds more than the limit of %d arrays; unpack it into a folder",
                           IM_MAX_ARCHIVED_ARRAYS);
        if (!check_size(entry, total_bytes, err))
            return false;
        total_bytes += archive_entry_size(entry);
        arrays += name != NULL;
        if (name)
            g_strv_builder_add(names, name);
    }
    if (status != ARCHIVE_EOF)
        return fail_archive(zip, err);
    return arrays || im_fail(err, IM_ERR_FILE, "it is a ZIP archive that holds no .npy array");
}

char **im_npz_names(GBytes *file, struct im_error *err) {
    g_autoptr(zip_reader) zip = archive_read_new();
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();

    return open_archive(zip, file, err) && list_names(zip, names, err) ? g_strv_builder_end(names)
                                                                       : NULL;
}

static bool unpack(struct archive *zip, size_t size, struct im_array *array, struct im_error *err) {
    uint8_t *bytes = g_malloc(size + 1);
    /* Reading past the end makes libarchive check the member's size and checksum. */
    la_ssize_t got = archive_read_data(zip, bytes, size + 1);

    array->storage = g_bytes_new_take(bytes, size);
    return got == (la_ssize_t)size ? im_npy_read(array->storage, array, err)
                                   : fail_archive(zip, err);
}

static bool copy_member(struct archive *zip, size_t size, FILE *to, struct im_error *err) {
    g_autofree uint8_t *piece = g_malloc(PIECE_BYTES);
    size_t copied = 0;
    la_ssize_t got;

    while ((got = archive_read_data(zip, piece, PIECE_BYTES)) > 0 && copied <= size &&
           fwrite(piece, 1, (size_t)got, to) == (size_t)got)
        copied += (size_t)got;
    if (fflush(to) != 0 || ferror(to))
        return im_fail(err, IM_ERR_FILE, "cannot unpack it in %s: %s", g_get_tmp_dir(),
                       g_strerror(errno));
    return (got == 0 && copied == size) || fail_archive(zip, err);
}

static bool unpack_to_file(struct archive *zip, size_t size, struct im_array *array,
                           struct im_error *err) {
    g_autofree char *path = NULL;
    int descriptor = g_file_open_tmp("infermeter-XXXXXX", &path, NULL);
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "wb");

    if (!file)
        return im_fail(err, IM_ERR_FILE, "cannot unpack it in %s: %s", g_get_tmp_dir(),
                       g_strerror(errno));
    /* Without a name, it goes with this process however that ends. */
    remove(path);
    bool copied = copy_member(zip, size, file, err);
    g_autoptr(GMappedFile) mapped =
        copied ? g_mapped_file_new_from_fd(descriptor, FALSE, NULL) : NULL;

    fclose(file);
    if (!mapped)
        return copied && im_fail(err, IM_ERR_FILE, "there is no memory left to map it");
    array->storage = g_mapped_file_get_bytes(mapped);
    array->mapped = true;
    return im_npy_read(array->storage, array, err);
}

static bool read_member(struct archive *zip, const char *name, struct im_array *array,
                        struct im_error *err) {
    struct archive_entry *entry;

    while (has_entry(archive_read_next_header(zip, &entry))) {
        g_autofree char *own = array_name(entry);
        size_t size = (size_t)archive_entry_size(entry);

        if (g_strcmp0(own, name) == 0)
            return check_size(entry, 0, err) &&
                   (size < IM_LARGE_ARRAY_BYTES ? unpack : unpack_to_file)(zip, size, array, err);
    }
    return im_fail(err, IM_ERR_FILE, "the archive holds no such array");
}

bool im_npz_read(GBytes *file, const char *name, struct im_array *array, struct im_error *err) {
    g_autoptr(zip_reader) zip = archive_read_new();

    return open_archive(zip, file, err) && read_member(zip, name, array, err);
}

bool im_npz_read_path(const char *path, const char *name, struct im_array *array,
                      struct im_error *err) {
    g_autoptr(zip_reader) zip = archive_read_new();

    archive_read_support_format_zip_seekable(zip);
    return archive_read_open_filename(zip, path, PIECE_BYTES) == ARCHIVE_OK
               ? read_member(zip, name, array, err)
               : fail_archive(zip, err);
}
