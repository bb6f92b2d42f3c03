#include "runtimes/tree.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "runtimes/binary.h"
#include "runtimes/kinds.h"
#include "util/file.h"

enum { MAX_FOLDERS = 100000 };

const char *im_tree_base_name(const char *path) {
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

static bool is_wheel_folder(const struct im_runtime_kind *kind, const char *folder) {
    return kind->wheel_folder && g_str_has_suffix(folder, kind->wheel_folder);
}

/* From the record that pip keeps beside a package. Where a variant and the plain package share a
 * folder, the variant's files are the ones that matter. */
static char *wheel_version(const struct im_runtime_kind *kind, const char *folder) {
    if (!is_wheel_folder(kind, folder))
        return NULL;
    g_autofree char *packages = g_strndup(folder, strlen(folder) - strlen(kind->wheel_folder));
    struct im_error ignored = {0};
    g_auto(GStrv) names = im_folder_list(packages, &ignored);
    char *version = NULL;

    for (const struct im_runtime_package *package = kind->packages; package->name; package++) {
        for (char **name = names; package->wheel && !package->is_addon && name && *name; name++) {
            if (!g_str_has_prefix(*name, package->wheel))
                continue;
            g_auto(GStrv) parts =
                g_regex_split_simple("^(?:_nightly)?-([0-9][\\w.+]*)\\.dist-info$",
                                     *name + strlen(package->wheel), 0, 0);

            if (g_strv_length(parts) > 1) {
                g_free(version);
                version = g_strconcat(parts[1], package->variant, NULL);
            }
        }
    }
    return version;
}

/* libonnxruntime.so.1.20.1, libonnxruntime.1.20.1.dylib */
static char *file_version(const struct im_runtime_kind *kind, const char *library) {
    char *resolved = realpath(library, NULL);
    const char *digits = strpbrk(im_tree_base_name(resolved ? resolved : library), "0123456789");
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
    const struct im_runtime_kind *kind =
        im_runtime_kind_of_library(im_tree_base_name(library), &rank);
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
    if (kind->settle_version) {
        g_autofree char *named = copy->version;

        copy->version = kind->settle_version(copy->folder, named);
    }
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
    const char *name = im_tree_base_name(path);

    if (g_str_has_suffix(path, ".dist-info/RECORD"))
        return true;
    for (const struct im_runtime_kind *kind = NULL; (kind = im_runtime_kind_after(kind));)
        if (im_runtime_kind_companions(kind, name))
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

    im_runtime_kind_of_library(im_tree_base_name(copy->library), &rank);
    return rank + (strstr(copy->library, "/Debug/") ? 100 : 0);
}

const struct im_runtime_kind *im_tree_wheel_kind(const char *file) {
    g_autofree char *folder = g_path_get_dirname(file);

    for (const struct im_runtime_kind *kind = NULL; (kind = im_runtime_kind_after(kind));)
        if (is_wheel_folder(kind, folder))
            return kind;
    return NULL;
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
    else if (im_runtime_kind_of_library(im_tree_base_name(path), &rank))
        return im_fail(err, IM_ERR_FILE, "%s is cut short, or is no ELF or Mach-O library", path);
    if (im_name_is_library(path))
        g_ptr_array_add(tree->files, g_strdup(path));
    return true;
}

bool im_tree_read(struct im_tree *tree, const char *path, struct im_error *err) {
    g_autofree char *root = g_canonicalize_filename(path, NULL);
    struct stat info;

    tree->files = g_ptr_array_new_with_free_func(g_free);
    tree->copies = im_runtime_copies_new();
    if (stat(root, &info) != 0)
        return im_fail(err, IM_ERR_FILE, "cannot read %s: %s", path, g_strerror(errno));
    if (!(S_ISDIR(info.st_mode) ? walk(root, tree->files, err) : open_library(tree, root, err)))
        return false;
    for (guint i = 0; i < tree->files->len; i++) {
        const struct im_runtime_kind *owner = im_tree_wheel_kind(tree->files->pdata[i]);
        g_autoptr(im_runtime_copy) copy = im_runtime_copy_at(tree->files->pdata[i], "path");

        /* What one runtime's wheel carries of another is only the part that it uses. */
        if (copy && (!owner || strcmp(owner->name, copy->name) == 0))
            keep_best(tree->copies, g_steal_pointer(&copy));
    }
    return true;
}

bool im_tree_check(const struct im_tree *tree, const char *path, struct im_error *err) {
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

/* Adds the folders under `root` that match `parts`, a shell pattern for each level. */
static void expand(const char *root, char **parts, GPtrArray *found) {
    struct im_error ignored = {0};

    if (!g_file_test(root, G_FILE_TEST_IS_DIR))
        return;
    if (!*parts) {
        g_ptr_array_add(found, g_strdup(root));
        return;
    }
    g_auto(GStrv) names =
        strchr(*parts, '*') ? im_folder_list(root, &ignored) : g_strsplit(*parts, "/", 1);

    for (char **name = names; name && *name; name++) {
        if (fnmatch(*parts, *name, FNM_PERIOD) == 0) {
            g_autofree char *path = g_canonicalize_filename(*name, root);

            expand(path, parts + 1, found);
        }
    }
}

void im_tree_expand(const char *root, const char *pattern, GPtrArray *folders) {
    g_auto(GStrv) parts = g_strsplit(pattern, "/", -1);
    g_autofree char *start = root && *root ? g_canonicalize_filename(root, NULL) : NULL;

    if (start)
        expand(start, parts, folders);
}
