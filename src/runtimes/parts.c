#include "runtimes/parts.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtimes/binary.h"
#include "runtimes/kinds.h"
#include "runtimes/tree.h"
#include "util/file.h"
#include "util/process.h"

#define NDK_LIBRARY "libc++_shared.so"

/* Every target has its own, which must match its loader or its hardware. */
static const char *const system_libraries[] = {
    "libc.so*",  "libm.so*",      "libdl.so*",   "libpthread.so*", "librt.so*", "libutil.so*",
    "ld-linux*", "libOpenCL.so*", "libcuda.so*", "libcdsprpc.so",  NULL,
};

/* Android's public libraries. The files of these names in an NDK are empty stubs. */
static const char *const android_libraries[] = {
    "liblog.so",
    "libandroid.so",
    "libz.so",
    "libstdc++.so",
    "libEGL.so",
    "libGLESv*.so",
    "libvulkan.so",
    "libnativewindow.so",
    "libneuralnetworks.so",
    "libjnigraphics.so",
    "libmediandk.so",
    "libsync.so",
    "libbinder_ndk.so",
    "libaaudio.so",
    "libOpenSLES.so",
    "libcamera2ndk.so",
    NULL,
};

/* Taken along where they lie with the runtime; else a Linux target can be expected to have them. */
static const char *const usual_libraries[] = {"libstdc++.so.*", "libgcc_s.so.*", "libatomic.so.*",
                                              "libgomp.so.*",   "libz.so.*",     NULL};

/* These count as the system's only where it keeps them: conda's runtimes need conda's newer ones.
 */
static const char *const compiler_libraries[] = {"/lib*/libgcc_s.so*", "/usr/lib*/libgcc_s.so*",
                                                 "/lib*/libstdc++.so*", "/usr/lib*/libstdc++.so*",
                                                 NULL};

struct gathering {
    const struct im_runtime_kind *kind;
    const struct im_runtime_copy *copy;
    const struct im_parts_search *search;
    GPtrArray *folders; /* the better first */
    struct im_parts *parts;
};

static bool is_android(const struct im_runtime_copy *copy) {
    return g_str_has_prefix(copy->platform, "android-");
}

static bool suits(const struct gathering *job, const char *path) {
    g_autofree char *platform = im_binary_read(path, NULL);

    return platform &&
           strcmp(im_platform_arch(platform), im_platform_arch(job->copy->platform)) == 0;
}

static char *find_in(const struct gathering *job, const GPtrArray *folders, const char *name) {
    for (guint i = 0; i < folders->len; i++) {
        g_autofree char *path = g_build_filename(folders->pdata[i], name, NULL);

        if (suits(job, path))
            return g_steal_pointer(&path);
    }
    return NULL;
}

static char *find_in_ndk(const struct gathering *job) {
    static const char *const variables[] = {"ANDROID_NDK_HOME", "ANDROID_NDK_ROOT"};
    g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(g_free);

    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++)
        im_tree_expand(g_getenv(variables[i]), "toolchains/llvm/prebuilt/*/sysroot/usr/lib/*",
                       folders);
    return find_in(job, folders, NDK_LIBRARY);
}

static char *locate(struct gathering *job, const char *name) {
    const GPtrArray *files = job->search->tree_files;
    char *found = find_in(job, job->folders, name);

    for (guint i = 0; !found && files && i < files->len; i++) {
        if (strcmp(im_tree_base_name(files->pdata[i]), name) == 0 && suits(job, files->pdata[i])) {
            found = g_strdup(files->pdata[i]);
            /* A library opens its companions from its own folder, as TBB does its allocator. */
            g_ptr_array_add(job->folders, g_path_get_dirname(found));
        }
    }
    return !found && strcmp(name, NDK_LIBRARY) == 0 ? find_in_ndk(job) : found;
}

/* Recurses once for each library that exists, at most. What an optional part lacks may come with
 * the device's driver, but no phone has the NDK's library. */
static void add_part(struct gathering *job, const char *name, const char *path, bool optional) {
    g_autoptr(GPtrArray) needed = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *platform = im_binary_read(path, needed);

    g_tree_insert(job->parts->files, g_strdup(name), g_strdup(path));
    for (guint i = 0; platform && i < needed->len; i++) {
        const char *other = needed->pdata[i];

        if (g_tree_lookup(job->parts->files, other) || im_name_matches(other, system_libraries) ||
            (is_android(job->copy) && im_name_matches(other, android_libraries)))
            continue;
        g_autofree char *found = locate(job, other);

        if (found && !im_name_matches(found, compiler_libraries))
            add_part(job, other, found, optional);
        else if (!found && (!optional || strcmp(other, NDK_LIBRARY) == 0))
            g_tree_insert(job->parts->missing, g_strdup(other), g_strdup(path));
    }
}

/* A wheel holds copies where a folder would hold links. */
static bool same_size(const char *a, const char *b) {
    struct stat first, second;

    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_size == second.st_size;
}

/* Of libtbb.so, libtbb.so.12 and libtbb.so.12.2, the middle one is what gets opened. */
static bool is_spare_name(const struct gathering *job, const char *folder, char **names,
                          const char *name) {
    g_autofree char *path = g_build_filename(folder, name, NULL);

    for (char **other = names; *other; other++) {
        bool shorter = g_str_has_prefix(name, *other) && !g_str_has_suffix(*other, ".so");
        bool numbered = g_str_has_suffix(name, ".so") && g_str_has_prefix(*other, name);

        if (strcmp(*other, name) == 0 || (!shorter && !numbered) ||
            !im_runtime_kind_companions(job->kind, *other))
            continue;
        g_autofree char *other_path = g_build_filename(folder, *other, NULL);

        if (same_size(path, other_path))
            return true;
    }
    return false;
}

/* Debian and conda keep plugins in a folder named NAME-VERSION. An installed copy has only its own,
 * but may go by a label. */
static bool is_plugin_folder(const struct im_runtime_copy *copy, const char *name) {
    size_t length = strlen(copy->name);

    return g_str_has_prefix(name, copy->name) && name[length] == '-' &&
           (strcmp(copy->source, "installed") == 0 ||
            g_strcmp0(name + length + 1, copy->version) == 0);
}

static void add_companions(struct gathering *job, const struct im_runtime_companions *group,
                           const char *folder, const char *prefix) {
    struct im_error ignored = {0};
    g_auto(GStrv) names = im_folder_list(folder, &ignored);

    for (char **name = names; name && *name; name++) {
        bool plugins = !*prefix && is_plugin_folder(job->copy, *name);

        if (!plugins && (!im_name_matches(*name, group->files) ||
                         im_runtime_kind_companions(job->kind, *name) != group))
            continue;
        g_autofree char *path = g_build_filename(folder, *name, NULL);
        g_autofree char *relative = g_build_filename(prefix, *name, NULL);

        if (plugins)
            add_companions(job, group, path, *name);
        else if (!g_tree_lookup(job->parts->files, relative) &&
                 (im_name_is_library(*name) || !g_str_has_prefix(*name, "lib")) &&
                 g_file_test(path, G_FILE_TEST_IS_REGULAR) &&
                 !is_spare_name(job, folder, names, *name))
            add_part(job, relative, path, group->devices || group->with);
    }
}

static bool is_wanted(const struct gathering *job, const struct im_runtime_companions *group) {
    if (job->search->device && group->devices &&
        !g_regex_match_simple(group->devices, job->search->device, G_REGEX_CASELESS, 0))
        return false;
    for (GTreeNode *node = g_tree_node_first(job->parts->files); group->with && node;
         node = g_tree_node_next(node))
        if (im_name_matches(g_tree_node_key(node), IM_LIST(group->with)))
            return true;
    return !group->with;
}

/* An AAR has a folder for each processor. */
static bool folder_suits(const struct gathering *job, const char *folder) {
    struct im_error ignored = {0};
    g_auto(GStrv) names = im_folder_list(folder, &ignored);

    for (char **name = names; name && *name; name++) {
        g_autofree char *path = g_build_filename(folder, *name, NULL);
        g_autofree char *platform = im_name_is_library(*name) ? im_binary_read(path, NULL) : NULL;

        if (g_strcmp0(platform, job->copy->platform) == 0)
            return true;
    }
    return false;
}

static void list_folders(struct gathering *job) {
    const GPtrArray *addons = job->search->addons;
    gint place = job->search->addons_win ? 0 : 1;

    g_ptr_array_add(job->folders, g_strdup(job->copy->folder));
    for (guint i = 0; addons && i < addons->len; i++)
        if (folder_suits(job, addons->pdata[i]))
            g_ptr_array_insert(job->folders, place++, g_strdup(addons->pdata[i]));
    for (const char *const *other = job->kind->other_folders; other && *other; other++)
        im_tree_expand(job->copy->folder, *other, job->folders);
}

static gint by_name(gconstpointer a, gconstpointer b, gpointer unused) {
    (void)unused;
    return strcmp(a, b);
}

void im_parts_gather(struct im_parts *parts, const struct im_runtime_copy *copy,
                     const struct im_parts_search *search) {
    g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(g_free);
    struct gathering job = {im_runtime_kind_named(copy->name), copy, search, folders, parts};

    parts->files = g_tree_new_full(by_name, NULL, g_free, g_free);
    parts->missing = g_tree_new_full(by_name, NULL, g_free, g_free);
    list_folders(&job);
    add_part(&job, im_tree_base_name(copy->library), copy->library, false);
    for (const struct im_runtime_companions *group = job.kind->companions; group && group->files;
         group++)
        for (guint i = 0; is_wanted(&job, group) && i < folders->len; i++)
            add_companions(&job, group, folders->pdata[i], "");
}

void im_parts_clear(struct im_parts *parts) {
    g_clear_pointer(&parts->files, g_tree_unref);
    g_clear_pointer(&parts->missing, g_tree_unref);
}

/* Only this machine's loader knows all the places where it looks. A Mac has no ldd to ask. */
static bool loader_lacks(const char *name, const char *linker) {
    IM_AUTO_PROCESS ldd = {.command = {.argv = IM_LIST("ldd", linker), .env = IM_LIST("LC_ALL=C")}};
    g_autofree char *line = g_strdup_printf("\t%s => not found", name);
    struct im_error ignored = {0};

    return im_process_run(&ldd, &ignored) && strstr(im_buf_text(&ldd.output), line);
}

bool im_parts_check(const struct im_parts *parts, const struct im_runtime_copy *copy,
                    struct im_error *err) {
    bool local = strcmp(copy->platform, im_platform_local()) == 0;
    g_autoptr(GString) lacking = g_string_new(NULL);

    for (GTreeNode *node = g_tree_node_first(parts->missing); node; node = g_tree_node_next(node)) {
        const char *name = g_tree_node_key(node), *linker = g_tree_node_value(node);

        if (local ? loader_lacks(name, linker)
                  : is_android(copy) || !im_name_matches(name, usual_libraries))
            g_string_append_printf(lacking, "%s%s, which %s needs", lacking->len ? "; " : "", name,
                                   im_tree_base_name(linker));
    }
    if (lacking->len == 0)
        return true;
    im_fail(err, IM_ERR_FILE, "%s for %s lacks %s", copy->name, copy->platform, lacking->str);
    if (g_tree_lookup(parts->missing, NDK_LIBRARY))
        im_advise(err, NDK_LIBRARY " comes with the NDK: set ANDROID_NDK_HOME, and it is found.");
    return im_advise(err, "Give what is missing too: infermeter runtimes add PATH LIBRARY...");
}

static bool link_together(struct im_runtime_copy *copy, GTree *files, const char *identity,
                          struct im_error *err) {
    g_autofree char *relative = g_strdup_printf("linked/%.16s", identity);
    g_autofree char *folder = im_home_path(relative);

    for (GTreeNode *node = g_tree_node_first(files); node; node = g_tree_node_next(node)) {
        g_autofree char *link = g_build_filename(folder, g_tree_node_key(node), NULL);
        g_autofree char *parent = g_path_get_dirname(link);

        if (!im_folder_make(parent, err))
            return false;
        if (symlink(g_tree_node_value(node), link) != 0 && errno != EEXIST)
            return im_fail(err, IM_ERR_FILE, "cannot create %s: %s", link, g_strerror(errno));
    }
    char *library = g_build_filename(folder, im_tree_base_name(copy->library), NULL);

    g_free(copy->library);
    g_free(copy->folder);
    copy->library = library;
    copy->folder = g_steal_pointer(&folder);
    return true;
}

bool im_parts_complete(struct im_runtime_copy *copy, const struct im_parts_search *search,
                       struct im_error *err) {
    g_autoptr(GChecksum) identity = g_checksum_new(G_CHECKSUM_SHA256);
    g_autoptr(GStrvBuilder) files = g_strv_builder_new();
    IM_AUTO_PARTS parts = {0};
    bool scattered = false;

    im_parts_gather(&parts, copy, search);
    for (GTreeNode *node = g_tree_node_first(parts.files); node; node = g_tree_node_next(node)) {
        g_autofree char *beside = g_build_filename(copy->folder, g_tree_node_key(node), NULL);

        scattered |= strcmp(beside, g_tree_node_value(node)) != 0;
        g_checksum_update(identity, g_tree_node_value(node), -1);
        g_strv_builder_add(files, g_tree_node_key(node));
    }
    copy->files = g_strv_builder_end(files);
    return !scattered || link_together(copy, parts.files, g_checksum_get_string(identity), err);
}

void im_runtime_copy_narrow(struct im_runtime_copy *copy, const char *device) {
    IM_AUTO_PARTS parts = {0};
    char **kept = copy->files;

    im_parts_gather(&parts, copy, &(struct im_parts_search){.device = device ? device : "CPU"});
    for (char **file = copy->files; *file; file++) {
        if (g_tree_lookup(parts.files, *file))
            *kept++ = *file;
        else
            g_free(*file);
    }
    *kept = NULL;
}

struct im_strings im_runtime_copy_environment(const struct im_runtime_copy *copy,
                                              const char *folder, const struct im_strings *chosen,
                                              struct im_arena *arena) {
    const struct im_runtime_kind *kind = im_runtime_kind_named(copy->name);
    struct im_strings all = {0};

    for (const struct im_runtime_companions *group = kind->companions; group && group->files;
         group++) {
        char **file = copy->files;

        while (*file && !im_name_matches(*file, group->files))
            file++;
        if (*file && group->path_variable)
            im_strings_add(
                &all, arena,
                im_arena_printf(arena, "%s=%s%s", group->path_variable, folder, group->path_end));
    }
    for (size_t i = 0; i < chosen->count; i++)
        im_strings_add(&all, arena, chosen->items[i]);
    return all;
}
