#include "runtimes/tree.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtimes/binary.h"
#include "runtimes/kinds.h"
#include "util/file.h"

enum { MAX_FOLDERS = 100000 };

/* Every target has its own, which must match its loader. */
static const char *const system_libraries[] = {
    "libc.so*",  "libm.so*",  "libdl.so*",     "libpthread.so*", "librt.so*",
    "ld-linux*", "liblog.so", "libandroid.so", "libOpenCL.so*",  NULL,
};

/* These count as the system's only where it keeps them: conda's runtimes need conda's newer ones.
 */
static const char *const compiler_libraries[] = {"/lib*/libgcc_s.so*", "/usr/lib*/libgcc_s.so*",
                                                 "/lib*/libstdc++.so*", "/usr/lib*/libstdc++.so*",
                                                 NULL};

static const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

void im_runtime_copy_free(struct im_runtime_copy *copy) {
    if (!copy)
        return;
    g_free(copy->name);
    g_free(copy->version);
    g_free(copy->platform);
    g_free(copy->library);
    g_free(copy->folder);
    g_strfreev(copy->files);
    g_free(copy);
}

GPtrArray *im_runtime_copies_new(void) {
    return g_ptr_array_new_with_free_func((GDestroyNotify)im_runtime_copy_free);
}

/* From the record that pip keeps beside a package, whose name may go on: onnxruntime_gpu. */
static char *wheel_version(const struct im_runtime_kind *kind, const char *folder) {
    if (!g_str_has_suffix(folder, kind->wheel_folder))
        return NULL;
    g_autofree char *packages = g_strndup(folder, strlen(folder) - strlen(kind->wheel_folder));
    g_autofree char *pattern = g_strdup_printf(
        "^%s(?:_gpu|_qnn|_openvino|_nightly)?-([0-9][\\w.+]*)\\.dist-info$", kind->package);
    struct im_error ignored = {0};
    g_auto(GStrv) names = im_folder_list(packages, &ignored);

    for (char **name = names; name && *name; name++) {
        if (!g_str_has_prefix(*name, kind->package))
            continue;
        g_auto(GStrv) parts = g_regex_split_simple(pattern, *name, 0, 0);

        if (g_strv_length(parts) > 1)
            return g_strdup(parts[1]);
    }
    return NULL;
}

/* libonnxruntime.so.1.20.1, libonnxruntime.1.20.1.dylib */
static char *file_version(const struct im_runtime_kind *kind, const char *library) {
    char *resolved = realpath(library, NULL);
    const char *digits = strpbrk(base_name(resolved ? resolved : library), "0123456789");
    g_autofree char *version = digits ? g_strndup(digits, strspn(digits, "0123456789.")) : NULL;

    free(resolved);
    if (version && g_str_has_suffix(version, "."))
        version[strlen(version) - 1] = 0;
    if (version && strchr(version, '.'))
        return g_steal_pointer(&version);
    return version && kind->expand_version ? kind->expand_version(version) : NULL;
}

struct im_runtime_copy *im_runtime_copy_at(const char *library, const char *source) {
    size_t rank;
    const struct im_runtime_kind *kind = im_runtime_kind_of_library(base_name(library), &rank);
    char *platform = kind ? im_binary_read(library, NULL) : NULL;

    if (!platform)
        return NULL;
    struct im_runtime_copy *copy = g_new0(struct im_runtime_copy, 1);

    copy->name = g_strdup(kind->name);
    copy->platform = platform;
    copy->library = g_canonicalize_filename(library, NULL);
    copy->folder = g_path_get_dirname(copy->library);
    copy->source = source;
    copy->version = wheel_version(kind, copy->folder);
    if (!copy->version)
        copy->version = file_version(kind, copy->library);
    return copy;
}

static void add_copy(GPtrArray *copies, const char *library, const char *source) {
    for (guint i = 0; i < copies->len; i++)
        if (im_file_same(library, ((struct im_runtime_copy *)copies->pdata[i])->library))
            return;
    struct im_runtime_copy *copy = im_runtime_copy_at(library, source);

    if (copy)
        g_ptr_array_add(copies, copy);
}

void im_tree_scan_folder(const char *folder, const char *source, GPtrArray *copies) {
    struct im_error ignored = {0};
    g_auto(GStrv) names = im_folder_list(folder, &ignored);
    size_t rank;

    for (char **name = names; name && *name; name++) {
        if (im_runtime_kind_of_library(*name, &rank)) {
            g_autofree char *path = g_build_filename(folder, *name, NULL);

            add_copy(copies, path, source);
        }
    }
}

bool im_tree_wants(const char *path) {
    const char *name = base_name(path);

    if (g_str_has_suffix(path, ".dist-info/RECORD"))
        return true;
    for (const struct im_runtime_kind *kind = NULL; (kind = im_runtime_kind_after(kind));)
        if (im_name_matches(name, kind->companions))
            return true;
    return g_str_has_prefix(name, "lib") && im_name_is_library(name);
}

/* Breadth first. Enters no linked or hidden folder. */
static bool walk(const char *root, GPtrArray *files, struct im_error *err) {
    g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(g_free);

    g_ptr_array_add(folders, g_strdup(root));
    for (guint i = 0; i < folders->len; i++) {
        struct im_error ignored = {0};
        g_auto(GStrv) names = im_folder_list(folders->pdata[i], &ignored);

        if (i == MAX_FOLDERS)
            return im_fail(err, IM_ERR_FILE, "%s holds over %d folders; name the runtime's own",
                           root, MAX_FOLDERS);
        for (char **name = names; name && *name; name++) {
            g_autofree char *path = g_build_filename(folders->pdata[i], *name, NULL);
            struct stat info;

            if (**name != '.' && lstat(path, &info) == 0 && S_ISDIR(info.st_mode))
                g_ptr_array_add(folders, g_steal_pointer(&path));
            else if (im_tree_wants(path))
                g_ptr_array_add(files, g_steal_pointer(&path));
        }
    }
    return true;
}

/* Lower is better. Nobody wants to time a debug build that lies beside a release build. */
static size_t library_rank(const struct im_runtime_copy *copy) {
    size_t rank;

    im_runtime_kind_of_library(base_name(copy->library), &rank);
    return rank + (strstr(copy->library, "/Debug/") ? 100 : 0);
}

static void keep_best(GPtrArray *copies, struct im_runtime_copy *copy) {
    for (guint i = 0; i < copies->len; i++) {
        struct im_runtime_copy *kept = copies->pdata[i];

        if (strcmp(kept->name, copy->name) == 0 && strcmp(kept->platform, copy->platform) == 0) {
            bool better = library_rank(copy) < library_rank(kept);

            copies->pdata[i] = better ? copy : kept;
            im_runtime_copy_free(better ? kept : copy);
            return;
        }
    }
    g_ptr_array_add(copies, copy);
}

static bool open_library(struct im_tree *tree, const char *path, struct im_error *err) {
    struct im_runtime_copy *copy = im_runtime_copy_at(path, "path");
    size_t rank;

    if (copy)
        g_ptr_array_add(tree->copies, copy);
    else if (im_runtime_kind_of_library(base_name(path), &rank))
        return im_fail(err, IM_ERR_FILE, "%s is cut short, or is no ELF or Mach-O library", path);
    return true;
}

bool im_tree_open(struct im_tree *tree, const char *path, struct im_error *err) {
    g_autofree char *root = g_canonicalize_filename(path, NULL);
    struct stat info;

    tree->files = g_ptr_array_new_with_free_func(g_free);
    tree->copies = im_runtime_copies_new();
    if (stat(root, &info) != 0)
        return im_fail(err, IM_ERR_FILE, "cannot read %s: %s", path, g_strerror(errno));
    if (!(S_ISDIR(info.st_mode) ? walk(root, tree->files, err) : open_library(tree, root, err)))
        return false;
    for (guint i = 0; i < tree->files->len; i++) {
        struct im_runtime_copy *copy = im_runtime_copy_at(tree->files->pdata[i], "path");

        if (copy)
            keep_best(tree->copies, copy);
    }
    if (tree->copies->len > 0)
        return true;
    im_fail(err, IM_ERR_FILE, "found no runtime in %s\nA runtime is known by its C library:", path);
    for (const struct im_runtime_kind *kind = NULL; (kind = im_runtime_kind_after(kind));) {
        g_autofree char *names = g_strjoinv(" ", (char **)kind->libraries);

        im_advise(err, "  %s: %s", kind->name, names);
    }
    return false;
}

void im_tree_clear(struct im_tree *tree) {
    g_clear_pointer(&tree->files, g_ptr_array_unref);
    g_clear_pointer(&tree->copies, g_ptr_array_unref);
}

struct gathering {
    const struct im_runtime_kind *kind;
    const struct im_runtime_copy *copy;
    const struct im_tree *tree;
    GTree *parts;
};

static bool suits(const struct gathering *job, const char *path) {
    g_autofree char *platform = im_binary_read(path, NULL);

    return platform &&
           strcmp(im_platform_arch(platform), im_platform_arch(job->copy->platform)) == 0;
}

/* Beside the C library; else in the runtime's other folders; else anywhere in the tree. */
static char *locate(const struct gathering *job, const char *name) {
    g_autofree char *beside = g_build_filename(job->copy->folder, name, NULL);

    if (suits(job, beside))
        return g_steal_pointer(&beside);
    for (const char *const *other = job->kind->other_folders; other && *other; other++) {
        g_autofree char *relative = g_build_filename(*other, name, NULL);
        g_autofree char *path = g_canonicalize_filename(relative, job->copy->folder);

        if (suits(job, path))
            return g_steal_pointer(&path);
    }
    for (guint i = 0; job->tree && i < job->tree->files->len; i++) {
        const char *path = job->tree->files->pdata[i];

        if (strcmp(base_name(path), name) == 0 && suits(job, path))
            return g_strdup(path);
    }
    return NULL;
}

/* Recurses once for each library that exists, at most. */
static void add_part(struct gathering *job, const char *name, const char *path) {
    g_autoptr(GPtrArray) needed = g_ptr_array_new_with_free_func(g_free);

    g_tree_insert(job->parts, g_strdup(name), g_strdup(path));
    g_free(im_binary_read(path, needed));
    for (guint i = 0; i < needed->len; i++) {
        const char *other = needed->pdata[i];

        if (g_tree_lookup(job->parts, other) || im_name_matches(other, system_libraries))
            continue;
        g_autofree char *found = locate(job, other);

        if (found && !im_name_matches(found, compiler_libraries))
            add_part(job, other, found);
    }
}

/* Of libtbb.so, libtbb.so.12 and libtbb.so.12.2, the middle one is what gets opened. */
static bool is_spare_name(const char *folder, char **names, const char *name) {
    g_autofree char *path = g_build_filename(folder, name, NULL);

    for (char **other = names; *other; other++) {
        bool shorter = g_str_has_prefix(name, *other) && !g_str_has_suffix(*other, ".so");
        bool numbered = g_str_has_suffix(name, ".so") && g_str_has_prefix(*other, name);

        if (strcmp(*other, name) == 0 || (!shorter && !numbered))
            continue;
        g_autofree char *other_path = g_build_filename(folder, *other, NULL);

        if (im_file_same(path, other_path))
            return true;
    }
    return false;
}

/* Debian and conda keep plugins in a folder named NAME-VERSION. */
static void add_companions(struct gathering *job, const char *folder, const char *prefix) {
    const struct im_runtime_kind *kind = job->kind;
    g_autofree char *plugins = g_strconcat(kind->name, "-", job->copy->version, NULL);
    struct im_error ignored = {0};
    g_auto(GStrv) names = im_folder_list(folder, &ignored);

    for (char **name = names; name && *name; name++) {
        g_autofree char *path = g_build_filename(folder, *name, NULL);
        g_autofree char *relative = g_build_filename(prefix, *name, NULL);

        if (!*prefix && strcmp(*name, plugins) == 0)
            add_companions(job, path, *name);
        else if (im_name_matches(*name, kind->companions) && !g_tree_lookup(job->parts, relative) &&
                 (im_name_is_library(*name) || !g_str_has_prefix(*name, "lib")) &&
                 g_file_test(path, G_FILE_TEST_IS_REGULAR) && !is_spare_name(folder, names, *name))
            add_part(job, relative, path);
    }
}

static gint by_name(gconstpointer a, gconstpointer b, gpointer unused) {
    (void)unused;
    return strcmp(a, b);
}

GTree *im_tree_parts(const struct im_runtime_copy *copy, const struct im_tree *tree) {
    struct gathering job = {im_runtime_kind_named(copy->name), copy, tree,
                            g_tree_new_full(by_name, NULL, g_free, g_free)};
    g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(g_free);

    add_part(&job, base_name(copy->library), copy->library);
    add_companions(&job, copy->folder, "");
    /* A library that lies elsewhere opens its companions from its own folder, as TBB does. */
    for (GTreeNode *node = g_tree_node_first(job.parts); node; node = g_tree_node_next(node))
        if (!g_str_has_prefix(g_tree_node_value(node), copy->folder))
            g_ptr_array_add(folders, g_path_get_dirname(g_tree_node_value(node)));
    for (guint i = 0; i < folders->len; i++)
        add_companions(&job, folders->pdata[i], "");
    return job.parts;
}

/* A worker has one folder on its library path, and a target gets one folder. */
static bool link_together(struct im_runtime_copy *copy, GTree *parts, const char *identity,
                          struct im_error *err) {
    g_autofree char *relative = g_strdup_printf("linked/%.16s", identity);
    g_autofree char *folder = im_home_path(relative);

    for (GTreeNode *node = g_tree_node_first(parts); node; node = g_tree_node_next(node)) {
        g_autofree char *link = g_build_filename(folder, g_tree_node_key(node), NULL);
        g_autofree char *parent = g_path_get_dirname(link);

        if (!im_folder_make(parent, err))
            return false;
        if (symlink(g_tree_node_value(node), link) != 0 && errno != EEXIST)
            return im_fail(err, IM_ERR_FILE, "cannot create %s: %s", link, g_strerror(errno));
    }
    char *library = g_build_filename(folder, base_name(copy->library), NULL);

    g_free(copy->library);
    g_free(copy->folder);
    copy->library = library;
    copy->folder = g_steal_pointer(&folder);
    return true;
}

bool im_tree_complete(struct im_runtime_copy *copy, const struct im_tree *tree,
                      struct im_error *err) {
    g_autoptr(GTree) parts = im_tree_parts(copy, tree);
    g_autoptr(GChecksum) identity = g_checksum_new(G_CHECKSUM_SHA256);
    g_autoptr(GStrvBuilder) files = g_strv_builder_new();
    bool scattered = false;

    for (GTreeNode *node = g_tree_node_first(parts); node; node = g_tree_node_next(node)) {
        g_autofree char *beside = g_build_filename(copy->folder, g_tree_node_key(node), NULL);

        scattered |= strcmp(beside, g_tree_node_value(node)) != 0;
        g_checksum_update(identity, g_tree_node_value(node), -1);
        g_strv_builder_add(files, g_tree_node_key(node));
    }
    copy->files = g_strv_builder_end(files);
    return !scattered || link_together(copy, parts, g_checksum_get_string(identity), err);
}
