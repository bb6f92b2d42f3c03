/* Changes to INFERMETER_HOME/runtimes. A copy is put together in a hidden folder there, and enters
 * or leaves runtimes/PLATFORM/NAME/VERSION by one rename. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "runtimes/binary.h"
#include "runtimes/kinds.h"
#include "runtimes/tree.h"
#include "runtimes/wheel.h"
#include "util/archive.h"
#include "util/file.h"
#include "util/hash.h"
#include "util/interrupt.h"
#include "util/log.h"

struct staging {
    char *folder;
    int lock;
};

#define AUTO_STAGING __attribute__((cleanup(close_staging))) struct staging

/* One change at a time, so what is in the folder was left by a process that got killed. */
static bool open_staging(struct staging *staging, struct im_error *err) {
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

static void close_staging(struct staging *staging) {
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

static struct im_runtime_copy *installed_copy(const char *platform, const char *name,
                                              const char *version) {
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

/* Another build of a version that is installed gets its fingerprint added, and replaces nothing. */
static char *free_version(const struct im_runtime_copy *copy, GTree *parts, struct im_error *err) {
    g_autoptr(im_runtime_copy) present =
        copy->version ? installed_copy(copy->platform, copy->name, copy->version) : NULL;

    if (copy->version && !present)
        return g_strdup(copy->version);
    g_autofree char *print = fingerprint(parts, err);

    if (!print || !present)
        return print ? g_strconcat("build-", print, NULL) : NULL;
    g_autoptr(GTree) present_parts = im_tree_parts(present, NULL);
    g_autofree char *present_print = fingerprint(present_parts, err);

    if (!present_print)
        return NULL;
    return g_strconcat(copy->version, strcmp(print, present_print) == 0 ? NULL : "+", print, NULL);
}

/* What is there leaves whole, and comes back if the new copy cannot take its place. */
static bool replace(const struct staging *staging, const char *staged, const char *folder,
                    struct im_error *err) {
    g_autofree char *old = g_build_filename(staging->folder, "replaced", NULL);
    bool present = g_file_test(folder, G_FILE_TEST_EXISTS);

    if (present && (!im_folder_remove(old, err) || !move(folder, old, err)))
        return false;
    if (move(staged, folder, err))
        return true;
    return present && rename(old, folder) != 0 ? im_advise(err, "Add the runtime again.") : false;
}

/* A labelled build replaces the one that had its label before. */
static bool store(const struct staging *staging, const struct im_tree *tree,
                  const struct im_runtime_copy *copy, const char *label, GPtrArray *stored,
                  struct im_error *err) {
    g_autoptr(GTree) parts = im_tree_parts(copy, tree);
    g_autofree char *version = label ? g_strdup(label) : free_version(copy, parts, err);

    if (!version)
        return false;
    g_autofree char *folder = installed_folder(copy->platform, copy->name, version);
    g_autofree char *staged = g_build_filename(staging->folder, "staged", NULL);
    struct im_runtime_copy *installed =
        label ? NULL : installed_copy(copy->platform, copy->name, version);

    if (!installed) {
        for (GTreeNode *node = g_tree_node_first(parts); node; node = g_tree_node_next(node)) {
            g_autofree char *to = g_build_filename(staged, g_tree_node_key(node), NULL);

            if (!copy_file(g_tree_node_value(node), to, err))
                return false;
        }
        if (!replace(staging, staged, folder, err))
            return false;
        if (!(installed = installed_copy(copy->platform, copy->name, version)))
            return im_fail(err, IM_ERR_FILE, "%s changed while it was copied", copy->library);
    }
    g_ptr_array_add(stored, installed);
    return true;
}

static bool open_archive(const struct staging *staging, const char *path, struct im_tree *tree,
                         struct im_error *err) {
    g_autofree char *folder = g_build_filename(staging->folder, "unpacked", NULL);
    g_autofree char *name = g_path_get_basename(path);

    im_log_progress(-1, "unpacking %s", name);
    if (!im_archive_unpack(path, folder, im_tree_wants, err))
        return false;
    if (g_str_has_suffix(path, ".whl") && !im_wheel_verify(folder, err))
        return im_context(err, "%s", name);
    if (!im_tree_open(tree, folder, err))
        return im_fail(err, IM_ERR_FILE, "%s holds no C library of a runtime", name);
    /* An AAR has its version only in its name. */
    g_auto(GStrv) parts = g_regex_split_simple("[-_]v?([0-9]+\\.[0-9]+\\.[0-9]+)", name, 0, 0);

    for (guint i = 0; i < tree->copies->len && g_strv_length(parts) > 1; i++) {
        struct im_runtime_copy *copy = tree->copies->pdata[i];

        if (!copy->version)
            copy->version = g_strdup(parts[1]);
    }
    return true;
}

/* "aarch64" also means Android's and the Mac's; a system in `arch` narrows it. */
static bool fits_arch(const struct im_runtime_copy *copy, const char *arch, const char *platform) {
    return !arch || strcmp(copy->platform, platform) == 0 ||
           (g_ascii_strncasecmp(arch, "linux", 5) != 0 && g_str_has_prefix(platform, "linux") &&
            strcmp(im_platform_arch(copy->platform), im_platform_arch(platform)) == 0);
}

GPtrArray *im_runtimes_add(const char *path, const char *arch, const char *label,
                           struct im_error *err) {
    g_autofree char *platform = im_platform_parse(arch, err);
    g_autoptr(GPtrArray) stored = im_runtime_copies_new();
    bool packed = g_file_test(path, G_FILE_TEST_IS_REGULAR) && !im_name_is_library(path);
    AUTO_STAGING staging = {.lock = -1};
    IM_AUTO_TREE tree = {0};

    if (label && !im_version_valid(label)) {
        im_fail(err, IM_ERR_USAGE, "a label has up to 64 letters, digits and . + _ -");
        return NULL;
    }
    if (!platform || !open_staging(&staging, err) ||
        !(packed ? open_archive(&staging, path, &tree, err) : im_tree_open(&tree, path, err)))
        return NULL;
    for (guint i = 0; i < tree.copies->len; i++) {
        const struct im_runtime_copy *copy = tree.copies->pdata[i];

        if (fits_arch(copy, arch, platform) && !store(&staging, &tree, copy, label, stored, err))
            return NULL;
    }
    if (stored->len > 0)
        return g_steal_pointer(&stored);
    im_fail(err, IM_ERR_FILE, "%s holds a runtime for %s, but none for %s", path,
            ((struct im_runtime_copy *)tree.copies->pdata[0])->platform, arch);
    return NULL;
}

static bool download(const struct im_runtime_kind *kind, const char *version, const char *platform,
                     GPtrArray *stored, struct im_error *err) {
    AUTO_STAGING staging = {.lock = -1};
    IM_AUTO_TREE tree = {0};

    if (!im_wheel_exists_for(platform)) {
        im_fail(err, IM_ERR_RUNTIME, "%s has no wheel for %s", kind->name, platform);
        return im_advise(err, "Add its AAR, archive or build folder with: "
                              "infermeter runtimes add PATH");
    }
    if (!open_staging(&staging, err))
        return false;
    g_autofree char *wheel = im_wheel_download(kind, version, platform, staging.folder, err);

    if (!wheel)
        return false;
    if (!open_archive(&staging, wheel, &tree, err))
        return tree.copies &&
               im_advise(err, "Wheels of %s have it from %s on.", kind->name, kind->first_wheel);
    const struct im_runtime_copy *copy = tree.copies->pdata[0];

    if (strcmp(copy->name, kind->name) != 0 || strcmp(copy->platform, platform) != 0)
        return im_fail(err, IM_ERR_FILE, "the wheel holds %s for %s, not %s for %s", copy->name,
                       copy->platform, kind->name, platform);
    return store(&staging, &tree, copy, NULL, stored, err);
}

GPtrArray *im_runtimes_install(const char *wanted, const char *arch, struct im_error *err) {
    const char *version;
    const struct im_runtime_kind *kind = im_runtime_kind_parse(wanted, &version, err);
    g_autofree char *platform = kind ? im_platform_parse(arch, err) : NULL;
    g_autoptr(GPtrArray) stored = im_runtime_copies_new();

    if (!platform)
        return NULL;
    struct im_runtime_copy *present =
        version ? installed_copy(platform, kind->name, version) : NULL;

    if (present)
        g_ptr_array_add(stored, present);
    else if (!download(kind, version, platform, stored, err))
        return NULL;
    return g_steal_pointer(&stored);
}

/* The installed copies that the words can mean, most exact first: none, one, or too many. */
static GPtrArray *find_installed(const char *name, const char *version, const char *arch,
                                 const char *platform) {
    GPtrArray *copies = im_runtimes_list();
    struct im_runtime_copy *exact = version ? installed_copy(platform, name, version) : NULL;

    for (guint i = copies->len; i-- > 0;) {
        const struct im_runtime_copy *copy = copies->pdata[i];

        if (exact || strcmp(copy->source, "installed") != 0 || strcmp(copy->name, name) != 0 ||
            !im_version_matches(copy->version, version) || !fits_arch(copy, arch, platform))
            g_ptr_array_remove_index(copies, i);
    }
    if (exact)
        g_ptr_array_add(copies, exact);
    return copies;
}

GPtrArray *im_runtimes_remove(const char *wanted, const char *arch, struct im_error *err) {
    const char *version;
    const struct im_runtime_kind *kind = im_runtime_kind_parse(wanted, &version, err);
    g_autofree char *platform = kind ? im_platform_parse(arch, err) : NULL;
    AUTO_STAGING staging = {.lock = -1};

    if (!platform || !open_staging(&staging, err))
        return NULL;
    g_autoptr(GPtrArray) copies = find_installed(kind->name, version, arch, platform);
    g_autofree char *bin = g_build_filename(staging.folder, "removed", NULL);

    if (copies->len == 1)
        return move(((struct im_runtime_copy *)copies->pdata[0])->folder, bin, err)
                   ? g_steal_pointer(&copies)
                   : NULL;
    if (copies->len == 0) {
        im_fail(err, IM_ERR_RUNTIME, "%s is not among the runtimes that infermeter installed",
                wanted);
        im_advise(err, "'infermeter runtimes' lists them.");
        return NULL;
    }
    im_fail(err, IM_ERR_USAGE, "%s could mean several runtimes; name one:", wanted);
    for (guint i = 0; i < copies->len; i++) {
        const struct im_runtime_copy *copy = copies->pdata[i];

        im_advise(err, "  infermeter runtimes remove %s@%s --arch %s", copy->name, copy->version,
                  copy->platform);
    }
    return NULL;
}
