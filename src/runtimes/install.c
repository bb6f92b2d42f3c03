/* `runtimes add`, `install` and `remove`. */
#include "runtimes/install.h"

#include <string.h>

#include "runtimes/binary.h"
#include "runtimes/home.h"
#include "runtimes/maven.h"
#include "runtimes/parts.h"
#include "runtimes/release.h"
#include "runtimes/tree.h"
#include "runtimes/wheel.h"
#include "util/archive.h"
#include "util/log.h"

/* A file or folder that was given. One without a runtime's C library is an add-on. */
struct source {
    char *name;
    struct im_tree tree;
    bool used;
};

/* A copy that is about to be stored. */
struct plan {
    const struct im_runtime_copy *copy;
    struct im_parts parts;
    const char *label;
};

struct addition {
    const char *arch, *platform, *label; /* `arch` as it was typed, or NULL for any */
    struct im_staging staging;
    GArray *sources, *plans;
    GPtrArray *addon_folders, *known;
};

#define AUTO_ADDITION __attribute__((cleanup(finish))) struct addition

static void clear_source(void *source) {
    g_free(((struct source *)source)->name);
    im_tree_clear(&((struct source *)source)->tree);
}

static void clear_plan(void *plan) {
    im_parts_clear(&((struct plan *)plan)->parts);
}

static bool start(struct addition *job, struct im_error *err) {
    job->sources = g_array_new(FALSE, TRUE, sizeof(struct source));
    job->plans = g_array_new(FALSE, TRUE, sizeof(struct plan));
    job->addon_folders = g_ptr_array_new_with_free_func(g_free);
    job->staging.lock = -1;
    g_array_set_clear_func(job->sources, clear_source);
    g_array_set_clear_func(job->plans, clear_plan);
    return im_staging_open(&job->staging, err);
}

static void finish(struct addition *job) {
    if (!job->sources)
        return;
    g_array_unref(job->plans);
    g_array_unref(job->sources);
    g_ptr_array_unref(job->addon_folders);
    g_clear_pointer(&job->known, g_ptr_array_unref);
    im_staging_close(&job->staging);
}

static struct source *source_at(const struct addition *job, guint index) {
    return &g_array_index(job->sources, struct source, index);
}

static void set_version(struct im_runtime_copy *copy, const char *version) {
    g_free(copy->version);
    copy->version = g_strdup(version);
}

static bool unpack(const char *path, const char *folder, struct im_tree *tree,
                   struct im_error *err) {
    const char *name = im_tree_base_name(path);

    im_log_progress(-1, "unpacking %s", name);
    if (!im_archive_unpack(path, folder, im_tree_wants, err))
        return false;
    if (g_str_has_suffix(path, ".whl") && !im_wheel_verify(folder, err))
        return im_context(err, "%s", name);
    if (!im_tree_read(tree, folder, err))
        return false;
    /* An AAR has its version only in its name, and llama.cpp's archive its build. */
    g_auto(GStrv) build = g_regex_split_simple("^llama-b([0-9]+)-bin-", name, 0, 0);
    g_auto(GStrv) parts = g_regex_split_simple(
        "[-_]v?([0-9]+\\.[0-9]+\\.[0-9]+(?:-(?:rc|alpha|beta)[.-]?[0-9]*[0-9])?)", name, 0, 0);

    for (guint i = 0; i < tree->copies->len; i++) {
        struct im_runtime_copy *copy = tree->copies->pdata[i];

        if (g_strv_length(build) > 1)
            set_version(copy, build[1]);
        else if (!copy->version && g_strv_length(parts) > 1)
            set_version(copy, parts[1]);
    }
    return true;
}

static bool open_source(struct addition *job, const char *path, struct im_error *err) {
    g_autofree char *folder =
        g_strdup_printf("%s/unpacked%u", job->staging.folder, job->sources->len);
    bool packed = g_file_test(path, G_FILE_TEST_IS_REGULAR) && !im_name_is_library(path);

    g_array_set_size(job->sources, job->sources->len + 1);
    struct source *source = source_at(job, job->sources->len - 1);

    source->name = g_strdup(packed ? im_tree_base_name(path) : path);
    if (!(packed ? unpack(path, folder, &source->tree, err)
                 : im_tree_read(&source->tree, path, err)))
        return false;
    for (guint i = 0; source->tree.copies->len == 0 && i < source->tree.files->len; i++) {
        const char *file = source->tree.files->pdata[i];
        const struct im_runtime_kind *kind = im_tree_wheel_kind(file);
        g_autofree char *parent = g_path_get_dirname(file);

        if (kind)
            return im_fail(err, IM_ERR_FILE,
                           "%s holds no C library\nWheels of %s have it from %s on.", source->name,
                           kind->name, kind->first_wheel);
        if (!g_ptr_array_find_with_equal_func(job->addon_folders, parent, g_str_equal, NULL))
            g_ptr_array_add(job->addon_folders, g_steal_pointer(&parent));
    }
    return true;
}

/* "aarch64" also means Android's and the Mac's; a system in `arch` narrows it. */
static bool fits_arch(const struct im_runtime_copy *copy, const char *arch, const char *platform) {
    return !arch || strcmp(copy->platform, platform) == 0 ||
           (g_ascii_strncasecmp(arch, "linux", 5) != 0 && g_str_has_prefix(platform, "linux") &&
            strcmp(im_platform_arch(copy->platform), im_platform_arch(platform)) == 0);
}

/* Marks the add-ons that hold one of these files, and says whether there is any. A runtime that is
 * given with them may have such a file itself. */
static bool use_addons(const struct addition *job, GTree *files, bool or_own) {
    bool any = false;

    for (guint i = 0; i < job->sources->len; i++) {
        struct source *source = source_at(job, i);

        for (guint k = 0; source->tree.copies->len == 0 && k < source->tree.files->len; k++) {
            const char *file = source->tree.files->pdata[k];
            const char *taken = g_tree_lookup(files, im_tree_base_name(file));

            if (taken && (or_own || strcmp(taken, file) == 0))
                any = source->used = true;
        }
    }
    return any;
}

static bool plan_new_copies(struct addition *job, struct source *source, struct im_error *err) {
    const GPtrArray *copies = source->tree.copies;
    struct im_parts_search search = {.tree_files = source->tree.files,
                                     .addons = job->addon_folders};

    for (guint i = 0; i < copies->len; i++) {
        struct plan plan = {.copy = copies->pdata[i], .label = job->label};

        if (!fits_arch(plan.copy, job->arch, job->platform))
            continue;
        im_parts_gather(&plan.parts, plan.copy, &search);
        use_addons(job, plan.parts.files, true);
        g_array_append_val(job->plans, plan);
        source->used = true;
    }
    return source->used || copies->len == 0 ||
           im_fail(err, IM_ERR_FILE, "%s holds a runtime for %s, but none for %s", source->name,
                   ((struct im_runtime_copy *)copies->pdata[0])->platform, job->arch);
}

static guint count_addon_files(const struct addition *job, const struct im_runtime_kind *kind) {
    guint count = 0;

    for (guint i = 0; i < job->sources->len; i++) {
        const GPtrArray *files = source_at(job, i)->tree.files;

        for (guint k = 0; k < files->len; k++)
            for (const struct im_runtime_companions *group = kind->companions;
                 group && group->files; group++)
                count += group->come_apart &&
                         im_name_matches(im_tree_base_name(files->pdata[k]), group->files);
    }
    return count;
}

/* Qualcomm's libraries alone serve two runtimes; with one's plugin, they are meant for that one. */
static bool is_meant_for(const struct addition *job, const struct im_runtime_kind *kind) {
    guint count = count_addon_files(job, kind);

    for (const struct im_runtime_kind *other = NULL; (other = im_runtime_kind_after(other));)
        if (count_addon_files(job, other) > count)
            return false;
    return count > 0;
}

static bool is_variant(const struct im_runtime_copy *copy) {
    for (const struct im_runtime_package *package = im_runtime_kind_named(copy->name)->packages;
         package->name; package++)
        if (package->variant && strstr(copy->version, package->variant))
            return true;
    return false;
}

/* The labelled copy, else the newest that is no variant: a variant may carry another release of
 * the add-on's libraries. */
static const struct im_runtime_copy *copy_to_join(const GPtrArray *known, const char *name,
                                                  const char *platform, const char *label) {
    for (guint i = 0; i < known->len; i++) {
        const struct im_runtime_copy *copy = known->pdata[i];

        if (strcmp(copy->source, "installed") == 0 && strcmp(copy->name, name) == 0 &&
            strcmp(copy->platform, platform) == 0 &&
            (label ? strcmp(copy->version, label) == 0 : !is_variant(copy)))
            return copy;
    }
    return NULL;
}

static void plan_joining(struct addition *job) {
    struct im_parts_search search = {.addons = job->addon_folders, .addons_win = true};

    job->known = im_runtimes_list();
    for (guint i = 0; i < job->known->len; i++) {
        const struct im_runtime_copy *copy = job->known->pdata[i];
        struct plan plan = {.copy = copy, .label = copy->version};

        if (copy != copy_to_join(job->known, copy->name, copy->platform, job->label) ||
            !fits_arch(copy, job->arch, job->platform) ||
            !is_meant_for(job, im_runtime_kind_named(copy->name)))
            continue;
        im_parts_gather(&plan.parts, copy, &search);
        if (use_addons(job, plan.parts.files, false))
            g_array_append_val(job->plans, plan);
        else
            im_parts_clear(&plan.parts);
    }
}

static bool fail_unused(const struct addition *job, const struct source *source,
                        struct im_error *err) {
    if (job->plans->len > 0)
        return im_fail(err, IM_ERR_FILE, "%s holds no runtime, and nothing that %s for %s uses",
                       source->name, g_array_index(job->plans, struct plan, 0).copy->name,
                       g_array_index(job->plans, struct plan, 0).copy->platform);
    for (const struct im_runtime_kind *kind = NULL; (kind = im_runtime_kind_after(kind));)
        if (is_meant_for(job, kind))
            return im_fail(err, IM_ERR_RUNTIME,
                           "%s is an add-on, and no %s%s%s is installed for its platform\n"
                           "Install that first, or give both: infermeter runtimes add PATH ADDON\n"
                           "To join a variant, give its version with --label.",
                           source->name, kind->name, job->label ? "@" : "",
                           job->label ? job->label : "");
    return im_tree_check(&source->tree, source->name, err);
}

/* Nothing is stored unless all of it is sound. */
static bool make_plans(struct addition *job, struct im_error *err) {
    for (guint i = 0; i < job->sources->len; i++)
        if (!plan_new_copies(job, source_at(job, i), err))
            return false;
    if (job->plans->len == 0)
        plan_joining(job);
    for (guint i = 0; i < job->plans->len; i++) {
        const struct plan *plan = &g_array_index(job->plans, struct plan, i);

        if (!im_parts_check(&plan->parts, plan->copy, err))
            return false;
    }
    return true;
}

static GPtrArray *store_plans(const struct addition *job, struct im_error *err) {
    g_autoptr(GPtrArray) stored = im_runtime_copies_new();

    for (guint i = 0; i < job->plans->len; i++) {
        const struct plan *plan = &g_array_index(job->plans, struct plan, i);
        struct im_runtime_copy *copy =
            im_home_store(&job->staging, plan->copy, plan->parts.files, plan->label, err);

        if (!copy)
            return NULL;
        g_ptr_array_add(stored, copy);
    }
    return g_steal_pointer(&stored);
}

GPtrArray *im_runtimes_add(const char *const *paths, const char *arch, const char *label,
                           struct im_error *err) {
    g_autofree char *platform = im_platform_parse(arch, err);
    AUTO_ADDITION job = {.arch = arch, .platform = platform, .label = label};

    if (label && !im_version_valid(label)) {
        im_fail(err, IM_ERR_USAGE, "a label has up to 64 letters, digits and . + _ -");
        return NULL;
    }
    bool ok = platform && start(&job, err);

    for (const char *const *path = paths; ok && *path; path++)
        ok = open_source(&job, *path, err);
    ok = ok && make_plans(&job, err);
    for (guint i = 0; ok && i < job.sources->len; i++)
        ok = source_at(&job, i)->used || fail_unused(&job, source_at(&job, i), err);
    return ok ? store_plans(&job, err) : NULL;
}

bool im_install_check(const struct im_runtime_spec *spec, const char *platform,
                      struct im_error *err) {
    bool android = g_str_has_prefix(platform, "android-");

    if (im_release_platform(spec->package, platform) ||
        (android ? spec->package->aars != NULL
                 : spec->package->wheel && im_wheel_exists_for(platform)))
        return true;
    im_fail(err, IM_ERR_RUNTIME, "%s has no %s for %s", spec->package->name,
            spec->package->archives ? "archive"
            : android               ? "AAR"
                                    : "wheel",
            platform);
    return im_install_advise_adding(spec, platform, err);
}

bool im_install_advise_adding(const struct im_runtime_spec *spec, const char *platform,
                              struct im_error *err) {
    if (g_str_has_prefix(platform, "android-") && spec->kind->android_advice)
        im_advise(err, "%s", spec->kind->android_advice);
    return im_advise(err, "Add an archive or a build folder with: infermeter runtimes add PATH");
}

static bool download_release(struct addition *job, const struct im_runtime_spec *spec,
                             struct im_error *err) {
    g_autofree char *version = NULL;
    g_autofree char *path =
        im_release_download(spec, job->platform, job->staging.folder, &version, err);

    if (!path || !open_source(job, path, err))
        return false;
    const GPtrArray *copies = source_at(job, job->sources->len - 1)->tree.copies;

    for (guint i = 0; i < copies->len; i++)
        set_version(copies->pdata[i], version);
    return true;
}

static bool download(struct addition *job, const struct im_runtime_spec *spec,
                     struct im_error *err) {
    if (spec->package->archives)
        return download_release(job, spec, err);
    const struct im_runtime_package *package = spec->package;
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    bool android = g_str_has_prefix(job->platform, "android-");
    bool ok = android || im_wheel_download(spec, job->platform, job->staging.folder, paths, err);

    for (size_t i = 0; ok && android && package->aars[i]; i++) {
        char *path = im_maven_download(package->repository, package->aars[i],
                                       i == 0 ? spec->version : NULL, job->staging.folder, err);

        ok = path != NULL;
        g_ptr_array_add(paths, path);
    }
    for (guint i = 0; ok && i < paths->len; i++)
        ok = open_source(job, paths->pdata[i], err);
    return ok;
}

static GPtrArray *install_spec(struct im_runtime_spec spec, const char *platform,
                               struct im_error *err) {
    AUTO_ADDITION job = {.arch = platform, .platform = platform};
    g_autoptr(GPtrArray) known = im_runtimes_list();
    const struct im_runtime_copy *base = copy_to_join(known, spec.kind->name, platform, NULL);
    struct im_runtime_spec plain = {spec.kind, spec.kind->packages, NULL};
    bool with_base = spec.package->is_addon && !base;

    if (spec.package->shares_version && base) {
        spec.version = spec.version ? spec.version : base->version;
        with_base = !im_version_matches(base->version, spec.version);
    }
    if (!im_install_check(&spec, platform, err) || !start(&job, err) || !download(&job, &spec, err))
        return NULL;
    /* The runtime that a new add-on needs has the add-on's version, if they must share it. */
    g_auto(GStrv) parts = g_regex_split_simple("-([0-9].*)\\.aar$", source_at(&job, 0)->name, 0, 0);

    if (spec.package->shares_version && g_strv_length(parts) > 1)
        plain.version = parts[1];
    if ((with_base && !download(&job, &plain, err)) || !make_plans(&job, err))
        return NULL;
    if (!source_at(&job, 0)->used) {
        im_fail(err, IM_ERR_FILE, "%s holds nothing that %s can use on %s",
                source_at(&job, 0)->name, spec.kind->name, platform);
        return NULL;
    }
    return store_plans(&job, err);
}

/* The release 1.0.0 is installed under its build too, as "12359+1.0.0". */
static struct im_runtime_copy *find_numbered(const char *platform, const char *name,
                                             const char *version) {
    g_autoptr(GPtrArray) copies = im_runtimes_list();

    for (guint i = 0; i < copies->len; i++) {
        const struct im_runtime_copy *copy = copies->pdata[i];
        const char *release = copy->version ? strchr(copy->version, '+') : NULL;

        if (release && strcmp(release + 1, version) == 0 && strcmp(copy->name, name) == 0 &&
            strcmp(copy->platform, platform) == 0)
            return g_ptr_array_steal_index(copies, i);
    }
    return NULL;
}

GPtrArray *im_runtimes_install(const char *wanted, const char *arch, struct im_error *err) {
    struct im_runtime_spec spec;
    g_autofree char *platform =
        im_runtime_spec_parse(wanted, &spec, err) ? im_platform_parse(arch, err) : NULL;

    if (!platform)
        return NULL;
    g_autofree char *version =
        spec.version && !spec.package->is_addon
            ? g_strconcat(spec.package->archives ? im_version_untagged(spec.version) : spec.version,
                          spec.package->variant, NULL)
            : NULL;
    struct im_runtime_copy *present =
        version ? im_home_find(platform, spec.kind->name, version) : NULL;

    if (!present && version && spec.package->archives)
        present = find_numbered(platform, spec.kind->name, version);
    if (!present)
        return install_spec(spec, platform, err);
    GPtrArray *copies = im_runtime_copies_new();

    g_ptr_array_add(copies, present);
    return copies;
}

/* The installed copies that the words can mean, most exact first: none, one, or too many. */
static GPtrArray *find_installed(const struct im_runtime_spec *spec, const char *arch,
                                 const char *platform) {
    GPtrArray *copies = im_runtimes_list();
    g_autofree char *version = g_strconcat(spec->version, spec->package->variant, NULL);
    struct im_runtime_copy *exact =
        version ? im_home_find(platform, spec->kind->name, version) : NULL;

    for (guint i = copies->len; i-- > 0;) {
        const struct im_runtime_copy *copy = copies->pdata[i];

        if (exact || strcmp(copy->source, "installed") != 0 ||
            !im_runtime_spec_matches(spec, copy->name, copy->version) ||
            !fits_arch(copy, arch, platform))
            g_ptr_array_remove_index(copies, i);
    }
    if (exact)
        g_ptr_array_add(copies, exact);
    return copies;
}

GPtrArray *im_runtimes_remove(const char *wanted, const char *arch, struct im_error *err) {
    struct im_runtime_spec spec;
    g_autofree char *platform =
        im_runtime_spec_parse(wanted, &spec, err) ? im_platform_parse(arch, err) : NULL;
    IM_AUTO_STAGING staging = {.lock = -1};

    if (platform && spec.package->is_addon) {
        im_fail(err, IM_ERR_USAGE, "%s is part of the %s that it joined; remove that",
                spec.package->name, spec.kind->name);
        return NULL;
    }
    if (!platform || !im_staging_open(&staging, err))
        return NULL;
    g_autoptr(GPtrArray) copies = find_installed(&spec, arch, platform);

    if (copies->len == 1)
        return im_home_remove(&staging, copies->pdata[0], err) ? g_steal_pointer(&copies) : NULL;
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
