#include "runtimes/home.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "runtimes/parts.h"
#include "runtimes/tree.h"
#include "util/file.h"
#include "util/hash.h"
#include "util/interrupt.h"
#include "util/log.h"

/* One change at a time, so what is in the folder was left by a process that got killed. */
bool im_staging_open(struct im_staging *staging, struct im_error *err) {
    g_autofree char *root = im_home_path("runtimes");
    g_autofree char *folder = g_build_filename(root, ".work", NULL);

    if (!im_folder_make(root, err))
        return im_advise(err, "Set INFERMETER_HOME to a folder that you can write to.");
    if ((staging->lock = open(root, O_RDONLY | O_CLOEXEC)) < 0)
        return im_fail(err, IM_ERR_FILE, "cannot open %s: %s", root, g_strerror(errno));
    while (flock(staging->lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        im_log_progress(-1, "waiting for another 'infermeter runtimes' to finish");
        if (!im_interrupt_sleep(100000000, err))
            return false;
    }
    staging->folder = g_steal_pointer(&folder);
    return im_folder_remove(staging->folder, err) && im_folder_make(staging->folder, err);
}

void im_staging_close(struct im_staging *staging) {
    struct im_error ignored = {0};

    if (staging->folder)
        im_folder_remove(staging->folder, &ignored);
    if (staging->lock >= 0)
        close(staging->lock);
    g_free(staging->folder);
    im_log_progress(-1, "%s", "");
}

static bool move(const char *from, const char *to, struct im_error *err) {
    g_autofree char *parent = g_path_get_dirname(to);

    return im_folder_make(parent, err) && im_file_move(from, to, err);
}

static bool copy_file(const char *from, const char *to, struct im_error *err) {
    g_autofree char *parent = g_path_get_dirname(to);
    char block[65536];

    if (!im_interrupt_check(err) || !im_folder_make(parent, err))
        return false;
    FILE *source = fopen(from, "rbe");
    FILE *copy = source ? fopen(to, "wbe") : NULL;
    bool whole = copy != NULL;

    for (size_t size; whole && (size = fread(block, 1, sizeof block, source)) > 0;)
        whole = fwrite(block, 1, size, copy) == size;
    whole = whole && !ferror(source) && fflush(copy) == 0 && fsync(fileno(copy)) == 0;
    if (!whole)
        im_fail(err, IM_ERR_FILE, "cannot copy %s to %s: %s", from, to, g_strerror(errno));
    if (copy)
        fclose(copy);
    if (source)
        fclose(source);
    return whole;
}

/* Eight digits that stand for the content of all parts. */
static char *fingerprint(GTree *parts, struct im_error *err) {
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    char hex[IM_SHA256_TEXT_BYTES];

    for (GTreeNode *node = g_tree_node_first(parts); node; node = g_tree_node_next(node)) {
        if (!im_hash_file(g_tree_node_value(node), hex, err))
            return NULL;
        g_checksum_update(checksum, (const guchar *)hex, -1);
    }
    return g_strndup(g_checksum_get_string(checksum), 8);
}

static char *installed_folder(const char *platform, const char *name, const char *version) {
    g_autofree char *relative = g_build_filename("runtimes", platform, name, version, NULL);

    return im_home_path(relative);
}

struct im_runtime_copy *im_home_find(const char *platform, const char *name, const char *version) {
    g_autofree char *folder = installed_folder(platform, name, version);
    g_autoptr(GPtrArray) copies = im_runtime_copies_new();

    im_tree_scan_folder(folder, "installed", copies);
    if (copies->len == 0)
        return NULL;
    struct im_runtime_copy *copy = g_ptr_array_steal_index(copies, 0);

    g_free(copy->version);
    copy->version = g_strdup(version);
    return copy;
}

/* One build may have more add-ons than another copy of it, but no file that differs. */
static bool is_same_build(GTree *files, const struct im_runtime_copy *copy,
                          const struct im_runtime_copy *present) {
    char ours[IM_SHA256_TEXT_BYTES], theirs[IM_SHA256_TEXT_BYTES];
    struct im_error ignored = {0};

    for (GTreeNode *node = g_tree_node_first(files); node; node = g_tree_node_next(node)) {
        const char *path = g_tree_node_value(node);
        g_autofree char *there =
            strcmp(path, copy->library) == 0
                ? g_strdup(present->library)
                : g_build_filename(present->folder, g_tree_node_key(node), NULL);

        if (g_file_test(there, G_FILE_TEST_EXISTS) &&
            !(im_hash_file(path, ours, &ignored) && im_hash_file(there, theirs, &ignored) &&
              strcmp(ours, theirs) == 0))
            return false;
    }
    return true;
}

/* Another build of a version that is installed gets its fingerprint added, and replaces nothing. */
static char *free_version(const struct im_runtime_copy *copy, GTree *files, struct im_error *err) {
    g_autoptr(im_runtime_copy) present =
        copy->version ? im_home_find(copy->platform, copy->name, copy->version) : NULL;

    if (copy->version && (!present || is_same_build(files, copy, present)))
        return g_strdup(copy->version);
    g_autofree char *print = fingerprint(files, err);

    if (!print)
        return NULL;
    return present ? g_strconcat(copy->version, "+", print, NULL)
                   : g_strconcat("build-", print, NULL);
}

/* What is there leaves whole, and comes back if the new copy cannot take its place. */
static bool replace(const struct im_staging *staging, const char *staged, const char *folder,
                    struct im_error *err) {
    g_autofree char *old = g_build_filename(staging->folder, "replaced", NULL);
    bool present = g_file_test(folder, G_FILE_TEST_EXISTS);

    if (present && (!im_folder_remove(old, err) || !move(folder, old, err)))
        return false;
    if (move(staged, folder, err))
        return true;
    return present && rename(old, folder) != 0 ? im_advise(err, "Add the runtime again.") : false;
}

/* Copies those that are not there yet. */
static bool stage(GTree *files, const char *except, const char *staged, struct im_error *err) {
    for (GTreeNode *node = g_tree_node_first(files); node; node = g_tree_node_next(node)) {
        g_autofree char *to = g_build_filename(staged, g_tree_node_key(node), NULL);

        if (g_strcmp0(g_tree_node_value(node), except) != 0 &&
            !g_file_test(to, G_FILE_TEST_EXISTS) && !copy_file(g_tree_node_value(node), to, err))
            return false;
    }
    return true;
}

static bool has_all(GTree *present, GTree *files, const char *except) {
    for (GTreeNode *node = g_tree_node_first(files); node; node = g_tree_node_next(node))
        if (strcmp(g_tree_node_value(node), except) != 0 &&
            !g_tree_lookup(present, g_tree_node_key(node)))
            return false;
    return true;
}

struct im_runtime_copy *im_home_store(const struct im_staging *staging,
                                      const struct im_runtime_copy *copy, GTree *files,
                                      const char *label, struct im_error *err) {
    g_autofree char *version = label ? g_strdup(label) : free_version(copy, files, err);

    if (!version)
        return NULL;
    g_autofree char *folder = installed_folder(copy->platform, copy->name, version);
    g_autofree char *staged = g_build_filename(staging->folder, "staged", NULL);
    g_autoptr(im_runtime_copy) present =
        label ? NULL : im_home_find(copy->platform, copy->name, version);
    IM_AUTO_PARTS kept = {0};

    if (present)
        im_parts_gather(&kept, present, &(struct im_parts_search){0});
    if (present && has_all(kept.files, files, copy->library))
        return g_steal_pointer(&present);
    if ((present && !stage(kept.files, NULL, staged, err)) ||
        !stage(files, present ? copy->library : NULL, staged, err) ||
        !replace(staging, staged, folder, err))
        return NULL;
    struct im_runtime_copy *installed = im_home_find(copy->platform, copy->name, version);

    if (!installed)
        im_fail(err, IM_ERR_FILE, "%s changed while it was copied", copy->library);
    return installed;
}

bool im_home_remove(const struct im_staging *staging, const struct im_runtime_copy *copy,
                    struct im_error *err) {
    g_autofree char *bin = g_build_filename(staging->folder, "removed", NULL);

    return move(copy->folder, bin, err);
}
