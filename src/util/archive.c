#include "util/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "util/file.h"
#include "util/interrupt.h"

enum { MAX_ENTRIES = 500000, MAX_GIB = 16, BLOCK_BYTES = 65536 };

struct unpacking {
    struct archive *reader, *writer;
    const char *root; /* without links, which the writer would refuse */
    int64_t left_bytes;
};

static bool fail_archive(struct archive *archive, struct im_error *err) {
    const char *cause = archive_error_string(archive);

    return im_fail(err, IM_ERR_FILE, "%s", cause ? cause : "it is damaged or cut short");
}

/* How many names deep a path is, or -1 if it is absolute or climbs more than `climb` folders. It
 * may climb only at its start: after a name, which may be a link, ".." could lead anywhere. */
static int path_depth(const char *path, int climb) {
    g_auto(GStrv) parts = g_strsplit(path, "/", -1);
    int depth = 0;

    for (char **part = parts; *part; part++) {
        if (strcmp(*part, "..") == 0) {
            if (depth > 0 || --climb < 0)
                return -1;
        } else if (**part && strcmp(*part, ".") != 0) {
            depth++;
        }
    }
    return *path == '/' ? -1 : depth;
}

static bool fail_size(struct im_error *err) {
    return im_fail(err, IM_ERR_FILE, "it holds more than the limit of %d GiB", MAX_GIB);
}

static bool copy_content(struct unpacking *job, struct im_error *err) {
    char block[BLOCK_BYTES];

    for (la_ssize_t size; (size = archive_read_data(job->reader, block, sizeof block)) != 0;) {
        if (size < 0)
            return fail_archive(job->reader, err);
        if ((job->left_bytes -= size) < 0)
            return fail_size(err);
        if (archive_write_data(job->writer, block, (size_t)size) != size)
            return fail_archive(job->writer, err);
        if (!im_interrupt_check(err))
            return false;
    }
    return true;
}

static bool unpack_entry(struct unpacking *job, struct archive_entry *entry, const char *name,
                         struct im_error *err) {
    const char *soft = archive_entry_symlink(entry), *hard = archive_entry_hardlink(entry);
    mode_t type = archive_entry_filetype(entry);
    int depth = path_depth(name, 0);

    if (depth < 0 || (soft && path_depth(soft, depth - 1) < 0) || (hard && path_depth(hard, 0) < 0))
        return im_fail(err, IM_ERR_FILE, "its entry '%s' leads out of the folder", name);
    if (depth == 0 || (!hard && type != AE_IFREG && type != AE_IFDIR && type != AE_IFLNK))
        return true;
    if (archive_entry_size(entry) > job->left_bytes)
        return fail_size(err);
    g_autofree char *destination = g_build_filename(job->root, name, NULL);
    g_autofree char *original = hard ? g_build_filename(job->root, hard, NULL) : NULL;

    /* A second name for a relative link would point somewhere else. */
    if (original && g_file_test(original, G_FILE_TEST_IS_SYMLINK))
        return im_fail(err, IM_ERR_FILE, "its entry '%s' is a hard link to a link", name);
    archive_entry_copy_pathname(entry, destination);
    if (original)
        archive_entry_copy_hardlink(entry, original);
    archive_entry_set_perm(entry,
                           type == AE_IFDIR || archive_entry_perm(entry) & 0100 ? 0777 : 0666);
    if (archive_write_header(job->writer, entry) < ARCHIVE_WARN)
        return fail_archive(job->writer, err);
    if (type == AE_IFREG && !hard && !copy_content(job, err))
        return false;
    return archive_write_finish_entry(job->writer) >= ARCHIVE_WARN ||
           fail_archive(job->writer, err);
}

static bool unpack_entries(struct unpacking *job, bool (*wanted)(const char *entry),
                           struct im_error *err) {
    for (int count = 0; count <= MAX_ENTRIES; count++) {
        struct archive_entry *entry;
        int status = archive_read_next_header(job->reader, &entry);

        if (status == ARCHIVE_EOF)
            return true;
        if (status < ARCHIVE_WARN || status == ARCHIVE_RETRY)
            return fail_archive(job->reader, err);
        const char *given = archive_entry_pathname(entry);
        g_autofree char *name = g_strdup(given ? given : archive_entry_pathname_utf8(entry));

        if (!name && !wanted)
            return im_fail(err, IM_ERR_FILE, "an entry's name cannot be read in this locale");
        if (name && (!wanted || wanted(name)) && !unpack_entry(job, entry, name, err))
            return false;
    }
    return im_fail(err, IM_ERR_FILE, "it holds more than the limit of %d entries", MAX_ENTRIES);
}

bool im_archive_unpack(const char *path, const char *folder, bool (*wanted)(const char *entry),
                       struct im_error *err) {
    if (!im_folder_make(folder, err))
        return false;
    char *root = realpath(folder, NULL);

    if (!root)
        return im_fail(err, IM_ERR_FILE, "cannot use %s: %s", folder, g_strerror(errno));
    struct unpacking job = {archive_read_new(), archive_write_disk_new(), root,
                            (int64_t)MAX_GIB << 30};

    archive_read_support_filter_gzip(job.reader);
    archive_read_support_filter_bzip2(job.reader);
    archive_read_support_filter_xz(job.reader);
    archive_read_support_filter_zstd(job.reader);
    archive_read_support_format_tar(job.reader);
    archive_read_support_format_zip(job.reader);
    archive_write_disk_set_options(job.writer, ARCHIVE_EXTRACT_SECURE_SYMLINKS |
                                                   ARCHIVE_EXTRACT_SECURE_NODOTDOT);
    bool done = archive_read_open_filename(job.reader, path, BLOCK_BYTES) == ARCHIVE_OK
                    ? unpack_entries(&job, wanted, err)
                    : fail_archive(job.reader, err);

    archive_read_free(job.reader);
    archive_write_free(job.writer);
    free(root);
    return done || im_context(err, "cannot unpack %s", path);
}
