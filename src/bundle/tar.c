#include "bundle/tar.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "util/file.h"
#include "util/interrupt.h"

/* 2000-01-01: GNU tar warns of a time of 0. */
enum { FIXED_TIME_S = 946684800 };

/* Weights and libraries are large and shrink little, so the fastest level is the one to have. */
static const struct method {
    const char *name, *extension;
    int filter;
    const char *options;
} methods[] = {
    {"gzip", ".tar.gz", ARCHIVE_FILTER_GZIP, "gzip:compression-level=1,gzip:!timestamp"},
    {"bzip2", ".tar.bz2", ARCHIVE_FILTER_BZIP2, ""},
    {"xz", ".tar.xz", ARCHIVE_FILTER_XZ, "xz:compression-level=1"},
    {"zstd", ".tar.zst", ARCHIVE_FILTER_ZSTD, ""},
    {"none", ".tar", ARCHIVE_FILTER_NONE, ""},
};

static const struct method *find_method(const char *name) {
    const struct method *method = methods;

    while (strcmp(method->name, name) != 0 && method->filter != ARCHIVE_FILTER_NONE)
        method++;
    return method;
}

const char *im_tar_extension(const char *compression) {
    return find_method(compression)->extension;
}

static bool fail(struct archive *tar, struct im_error *err) {
    int cause = archive_errno(tar);

    return im_fail(err, IM_ERR_FILE, "%s",
                   cause > 0 ? g_strerror(cause) : archive_error_string(tar));
}

static bool add_content(struct archive *tar, const char *path, struct im_error *err) {
    FILE *file = fopen(path, "rbe");
    char block[65536];
    bool going = file != NULL;

    while (going && !feof(file) && !ferror(file)) {
        size_t got = fread(block, 1, sizeof block, file);

        going =
            (archive_write_data(tar, block, got) >= 0 || fail(tar, err)) && im_interrupt_check(err);
    }
    if (!file || ferror(file))
        going = im_fail(err, IM_ERR_FILE, "cannot read %s: %s", path, g_strerror(errno));
    if (file)
        fclose(file);
    return going;
}

static bool add_entry(struct archive *tar, const char *path, const char *name,
                      struct im_error *err) {
    struct stat info;

    if (stat(path, &info) != 0)
        return im_fail(err, IM_ERR_FILE, "cannot read %s: %s", path, g_strerror(errno));
    struct archive_entry *entry = archive_entry_new();
    bool is_folder = S_ISDIR(info.st_mode);

    archive_entry_set_pathname(entry, name);
    archive_entry_set_filetype(entry, is_folder ? AE_IFDIR : AE_IFREG);
    archive_entry_set_perm(entry, is_folder || (info.st_mode & S_IXUSR) ? 0755 : 0644);
    archive_entry_set_size(entry, is_folder ? 0 : info.st_size);
    archive_entry_set_mtime(entry, FIXED_TIME_S, 0);
    int status = archive_write_header(tar, entry);

    archive_entry_free(entry);
    if (status < ARCHIVE_WARN)
        return fail(tar, err);
    if (!is_folder)
        return add_content(tar, path, err);
    g_auto(GStrv) children = im_folder_list(path, err);

    for (char **child = children; child && *child; child++) {
        g_autofree char *child_path = g_build_filename(path, *child, NULL);
        g_autofree char *child_name = g_build_filename(name, *child, NULL);

        if (!add_entry(tar, child_path, child_name, err))
            return false;
    }
    return children != NULL;
}

bool im_tar_write(const char *folder, const char *path, const char *compression,
                  struct im_error *err) {
    const struct method *method = find_method(compression);
    g_autofree char *name = g_path_get_basename(folder);
    struct archive *tar = archive_write_new();
    bool written = (archive_write_set_format_gnutar(tar) == ARCHIVE_OK &&
                    archive_write_add_filter(tar, method->filter) >= ARCHIVE_WARN &&
                    archive_write_set_options(tar, method->options) == ARCHIVE_OK &&
                    archive_write_open_filename(tar, path) == ARCHIVE_OK) ||
                   fail(tar, err);

    written = written && add_entry(tar, folder, name, err) &&
              (archive_write_close(tar) == ARCHIVE_OK || fail(tar, err));
    archive_write_free(tar);
    return written || im_context(err, "cannot write %s", path);
}
