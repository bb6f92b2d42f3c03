/* Where files go on a target. A set of files gets a folder that is named for their names and
 * content, so a runtime finds its plugins and a model its weights. This machine needs no copies. */
#include <errno.h>
#include <string.h>
#include <time.h>

#include "protocol/supervisor_protocol.h"
#include "target/runners.h"
#include "target/upload.h"
#include "util/file.h"
#include "util/log.h"

enum {
    NAME_DIGITS = 32,
    /* The coarsest file times, those of FAT, are this far apart. */
    SETTLED_AFTER_S = 2,
};

/* Fills in all but `path`. */
static struct im_upload *examine(struct im_arena *arena, const char *folder,
                                 const char *const *files, size_t count, struct im_error *err) {
    struct im_upload *uploads = im_arena_array(arena, count, sizeof *uploads);

    for (size_t i = 0; files[i]; i++) {
        struct im_upload *file = &uploads[i];

        file->source = im_arena_printf(arena, "%s/%s", folder, files[i]);
        if (stat(file->source, &file->status) != 0) {
            im_error_set(err, IM_ERR_FILE, "cannot read %s: %s", file->source, g_strerror(errno));
            return NULL;
        }
        file->size = file->status.st_size;
        file->settled = time(NULL) - file->status.st_ctime > SETTLED_AFTER_S;
        if (!im_hash_file(file->source, file->sha256, err))
            return NULL;
    }
    return uploads;
}

static const char *name_for_content(struct im_arena *arena, const char *const *files,
                                    const struct im_upload *uploads) {
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);

    for (size_t i = 0; files[i]; i++) {
        g_checksum_update(checksum, (const guchar *)files[i], (gssize)strlen(files[i]) + 1);
        g_checksum_update(checksum, (const guchar *)uploads[i].sha256, -1);
    }
    return im_arena_printf(arena, IM_FILES "/%.*s", NAME_DIGITS, g_checksum_get_string(checksum));
}

/* `name` NULL: in the cache. */
static char *deploy(struct im_target *target, const char *folder, const char *const *files,
                    const char *name, struct im_error *err) {
    g_autoptr(im_arena) arena = im_arena_new();
    size_t count = g_strv_length((char **)files);

    if (!target->remote)
        return g_canonicalize_filename(folder, NULL);
    struct im_upload *uploads = examine(arena, folder, files, count, err);

    if (!uploads)
        return NULL;
    const char *place = name ? name : name_for_content(arena, files, uploads);

    for (size_t i = 0; files[i]; i++) {
        uploads[i].path = im_arena_printf(arena, "%s/%s", place, files[i]);
        uploads[i].beside = name != NULL;
    }
    if (!im_upload_missing(target, uploads, count, err))
        return NULL;
    return g_build_filename(name ? target->push_folder : target->folder, place, NULL);
}

char *im_target_place(struct im_target *target, const char *folder, const char *const *files,
                      struct im_error *err) {
    return deploy(target, folder, files, NULL, err);
}

char *im_target_push(struct im_target *target, const char *folder, const char *const *files,
                     const char *name, struct im_error *err) {
    return deploy(target, folder, files, name, err);
}

char *im_target_place_bytes(struct im_target *target, GBytes *bytes, struct im_error *err) {
    g_autofree char *hash = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, bytes);
    g_autofree char *name = g_build_filename(target->remote ? IM_INPUTS : "scratch", hash, NULL);
    g_autofree char *path = g_build_filename(target->folder, name, NULL);
    size_t size = g_bytes_get_size(bytes);
    struct im_upload upload = {.bytes = bytes, .size = (int64_t)size, .path = name};

    g_strlcpy(upload.sha256, hash, sizeof upload.sha256);
    bool placed = target->remote
                      ? im_upload_missing(target, &upload, 1, err)
                      : g_file_test(path, G_FILE_TEST_EXISTS) ||
                            im_file_replace(path, g_bytes_get_data(bytes, NULL), size, err);

    return placed ? g_steal_pointer(&path) : NULL;
}

bool im_target_use_bundle(struct im_target *target, const char *name, struct im_error *err) {
    return !target->remote || im_upload_keep(target, name, err);
}

/* Where distributions keep a platform's C++ library, their own or for cross builds. */
static char *find_cxx_folder(const char *platform) {
    g_autofree char *local = im_runner_local_platform();
    g_autofree char *triplet = g_str_equal(platform, "linux-armv7")
                                   ? g_strdup("arm-linux-gnueabihf")
                                   : g_strconcat(strchr(platform, '-') + 1, "-linux-gnu", NULL);
    g_autofree char *multiarch = g_strconcat("/usr/lib/", triplet, NULL);
    g_autofree char *cross = g_strconcat("/usr/", triplet, "/lib", NULL);
    const char *folders[] = {multiarch, cross, g_str_equal(platform, local) ? "/usr/lib64" : NULL,
                             "/usr/lib", NULL};

    for (const char **folder = folders; *folder; folder++) {
        g_autofree char *path = g_build_filename(*folder, "libstdc++.so.6", NULL);

        if (g_file_test(path, G_FILE_TEST_EXISTS))
            return g_strdup(*folder);
    }
    return NULL;
}

char *im_target_lend_cxx_library(struct im_target *target) {
    static const char *const files[] = {"libstdc++.so.6", "libgcc_s.so.1", NULL};
    struct im_error err = {0};

    if (!target->lacks_cxx_library)
        return NULL;
    g_autofree char *folder = find_cxx_folder(target->platform);
    char *placed = folder ? im_target_place(target, folder, files, &err) : NULL;

    if (placed || im_target_lost(target) || err.kind == IM_ERR_INTERRUPTED)
        return placed;
    /* No error yet: the runtime may bring its own, or need none. */
    im_log(
        IM_LOG_NOTICE,
        "%s seems to have no libstdc++, which most runtimes need, and this machine has none that "
        "suits it. Install it there, or put it beside the runtime's library.",
        target->name);
    target->lacks_cxx_library = false;
    return NULL;
}
