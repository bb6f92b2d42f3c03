#include "util/hash.h"

#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "util/file.h"
#include "util/interrupt.h"

#ifdef __APPLE__
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

enum {
    REMEMBER_FROM_BYTES = 1 << 20,
    /* A file this young could change again within the resolution of its time stamps. */
    SETTLED_AFTER_S = 2,
};

static char *memo_path(const struct stat *info) {
    g_autofree char *name = g_strdup_printf(
        "hashes/%jx-%jx-%jx-%jx.%lx-%jx.%lx", (uintmax_t)info->st_dev, (uintmax_t)info->st_ino,
        (uintmax_t)info->st_size, (uintmax_t)info->st_mtim.tv_sec, info->st_mtim.tv_nsec,
        (uintmax_t)info->st_ctim.tv_sec, info->st_ctim.tv_nsec);

    return im_home_path(name);
}

bool im_hash_still_holds(const struct stat *then, const struct stat *now) {
    g_autofree char *before = memo_path(then);
    g_autofree char *after = memo_path(now);

    return strcmp(before, after) == 0;
}

static bool recall(const char *memo, char hex[IM_SHA256_TEXT_BYTES]) {
    g_autofree char *text = NULL;

    if (!g_file_get_contents(memo, &text, NULL, NULL) ||
        strspn(text, "0123456789abcdef") != IM_SHA256_TEXT_BYTES - 1)
        return false;
    g_strlcpy(hex, text, IM_SHA256_TEXT_BYTES);
    return true;
}

/* Best effort: a read-only home only costs time. */
static void remember(const char *memo, const char *hex) {
    g_autofree char *folder = g_path_get_dirname(memo);
    struct im_error ignored;

    if (im_folder_make(folder, &ignored))
        im_file_replace(memo, hex, strlen(hex), &ignored);
}

static bool hash_stream(FILE *stream, const char *path, char hex[IM_SHA256_TEXT_BYTES],
                        struct im_error *err) {
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    guchar block[65536];

    for (size_t got; (got = fread(block, 1, sizeof block, stream)) > 0;) {
        if (!im_interrupt_check(err))
            return false;
        g_checksum_update(checksum, block, (gssize)got);
    }
    if (ferror(stream))
        return im_fail(err, IM_ERR_FILE, "cannot read %s: %s", path, g_strerror(errno));
    g_strlcpy(hex, g_checksum_get_string(checksum), IM_SHA256_TEXT_BYTES);
    return true;
}

bool im_hash_file(const char *path, char hex[IM_SHA256_TEXT_BYTES], struct im_error *err) {
    FILE *stream = fopen(path, "rbe");
    g_autofree char *memo = NULL;
    struct stat info;

    if (!stream)
        return im_fail(err, IM_ERR_FILE, "cannot read %s: %s", path, g_strerror(errno));
    if (fstat(fileno(stream), &info) == 0 && info.st_size >= REMEMBER_FROM_BYTES &&
        time(NULL) - info.st_ctim.tv_sec > SETTLED_AFTER_S)
        memo = memo_path(&info);
    bool known = memo && recall(memo, hex);
    bool hashed = known || hash_stream(stream, path, hex, err);

    if (hashed && memo && !known)
        remember(memo, hex);
    fclose(stream);
    return hashed;
}
