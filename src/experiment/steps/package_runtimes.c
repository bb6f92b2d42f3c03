/* The bundle's bin/ and lib/. */
#include <string.h>

#include "experiment/steps/obtain.h"
#include "experiment/steps/packing.h"
#include "experiment/steps/steps.h"
#include "runtimes/binary.h"
#include "runtimes/kinds.h"
#include "runtimes/tree.h"
#include "target/runners.h"
#include "util/log.h"
#include "util/text.h"

struct packed_runtime {
    struct im_runtime_copy *copy;
    const char *model; /* one that it reads, by its path in the bundle */
    bool own;          /* from the file's openvino section */
};

struct gathering {
    struct im_packing *packing;
    struct im_arena *arena;
    GArray *runtimes; /* struct packed_runtime */
    GString *devices; /* every device that a case names */
    const char *own_model;
    const char *strip;
};

static void clear_runtime(void *runtime) {
    im_runtime_copy_free(((struct packed_runtime *)runtime)->copy);
}

static void keep(struct gathering *all, struct packed_runtime runtime) {
    for (guint i = 0; i < all->runtimes->len; i++) {
        if (strcmp(g_array_index(all->runtimes, struct packed_runtime, i).copy->library,
                   runtime.copy->library) == 0) {
            im_runtime_copy_free(runtime.copy);
            return;
        }
    }
    g_array_append_val(all->runtimes, runtime);
}

/* A remote target's platform is not known yet, so it gets each that its kind can have. */
static void find_copies(struct gathering *all, const char *wanted, const char *kind,
                        const struct im_packed_model *model) {
    static const char *const platforms[] = {"linux-x86_64",  "linux-aarch64", "linux-armv7",
                                            "linux-riscv64", "macos-aarch64", "android-aarch64",
                                            "android-armv7", "android-x86_64"};
    bool local = strcmp(kind, "local") == 0, android = strcmp(kind, "android") == 0;
    struct im_error ignored;

    for (size_t i = 0; i < (local ? 1 : G_N_ELEMENTS(platforms)); i++) {
        const char *platform = local ? im_platform_local() : platforms[i];
        struct im_runtime_copy *copy =
            android == g_str_has_prefix(platform, "android")
                ? im_runtimes_select(wanted, model->files.format, platform, &ignored)
                : NULL;

        if (copy)
            keep(all, (struct packed_runtime){copy, model->path, false});
    }
}

static void survey_cases(struct gathering *all) {
    const struct im_plan *plan = all->packing->plan;
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (guint i = 0; i < plan->cases->len; i++) {
        const struct im_plan_case *subject = im_plan_case(plan, i);
        const struct im_plan_target *target = im_plan_target(plan, subject->target);
        const struct im_packed_model *model = &all->packing->models[subject->model];
        g_autoptr(GPtrArray) choices = im_plan_choices(plan, subject, target);
        const struct im_choice *runtime = im_choices_find(choices, "runtime");
        const struct im_choice *chosen = im_choices_find(choices, "device");
        const char *device = chosen ? chosen->standard : "CPU";
        const char *wanted = runtime ? runtime->standard : NULL;

        if (!strstr(all->devices->str, device))
            g_string_append_printf(all->devices, "%s,", device);
        if (!model->path)
            continue;
        if (im_plan_uses_own_runtime(plan, choices))
            all->own_model = all->own_model ? all->own_model : model->path;
        else if (model->files.format &&
                 g_hash_table_add(
                     seen, g_strjoin("\n", target->entry->kind, model->files.format, wanted, NULL)))
            find_copies(all, wanted, target->entry->kind, model);
    }
}

static bool add_binary(struct gathering *all, const char *folder, const char *name,
                       const char *source, const char *platform, struct im_error *err) {
    struct im_bundle_file file = {
        .path = im_arena_printf(all->arena, "%s/%s", folder, name),
        .source = source,
        .platform = platform,
        .executable = g_str_has_prefix(folder, "bin"),
    };

    if (file.executable || im_name_is_library(name))
        file.strip = all->strip;
    return g_tree_lookup(all->packing->bundle->files, file.path) ||
           im_packing_add(all->packing, &file, err);
}

static bool add_found(struct gathering *all, const char *tree, const char *const *patterns,
                      const char *folder, struct im_error *err) {
    g_autoptr(GPtrArray) found = im_obtain_find(tree, patterns);

    for (guint i = 0; i < found->len; i++) {
        if (!add_binary(all, folder, strrchr(found->pdata[i], '/') + 1, found->pdata[i], NULL, err))
            return false;
    }
    return true;
}

static void describe_command(struct gathering *all, const char *libraries, const char *program,
                             const char *model) {
    g_autofree char *word = im_text_shell_word(model);

    g_string_append_printf(all->packing->commands, "LD_LIBRARY_PATH=%s %s %s\n", libraries, program,
                           word);
}

/* benchmark_app, and the libraries of the tree that it links to. */
static bool add_benchmark_app(struct gathering *all, const char *tree, struct im_error *err) {
    g_autoptr(GPtrArray) found = im_obtain_find(tree, (const char *[]){"benchmark_app", NULL});
    g_autoptr(GPtrArray) needed = g_ptr_array_new_with_free_func(g_free);

    if (found->len == 0)
        return true;
    g_free(im_binary_read(found->pdata[0], needed));
    g_ptr_array_add(needed, NULL);
    describe_command(all, "lib", "bin/benchmark_app -m", all->own_model);
    return add_binary(all, "bin", "benchmark_app", found->pdata[0], NULL, err) &&
           add_found(all, tree, (const char *const *)needed->pdata, "lib", err);
}

static bool add_own_tree(struct gathering *all, struct im_error *err) {
    const struct im_experiment *experiment = all->packing->plan->experiment;
    g_autofree char *tree = im_step_runtime_tree(experiment, err);
    struct im_error ignored;

    if (!tree)
        return false;
    struct im_runtime_copy *copy = im_runtimes_from_tree(tree, "openvino", NULL, &ignored);

    if (copy)
        g_array_prepend_val(all->runtimes, ((struct packed_runtime){copy, all->own_model, true}));
    return add_benchmark_app(all, tree, err) &&
           add_found(all, tree, (const char *[]){"plugins.xml", NULL}, "lib", err) &&
           (copy || add_found(all, tree, (const char *[]){"*.so", "*.so.*", "*.dylib", NULL}, "lib",
                              err)) &&
           (!experiment->package.include_symbols ||
            add_found(all, tree, (const char *[]){"*.debug", "*.dbg", "*.dwp", NULL}, "lib", err));
}

static bool has_several_platforms(const GArray *runtimes) {
    for (guint i = 1; i < runtimes->len; i++) {
        if (strcmp(g_array_index(runtimes, struct packed_runtime, i).copy->platform,
                   g_array_index(runtimes, struct packed_runtime, 0).copy->platform) != 0)
            return true;
    }
    return false;
}

static bool add_runtime(struct gathering *all, guint index, struct im_error *err) {
    const struct packed_runtime *runtime =
        &g_array_index(all->runtimes, struct packed_runtime, index);
    struct im_runtime_copy *copy = runtime->copy;
    bool several = has_several_platforms(all->runtimes);
    const char *only_for = several || !runtime->own ? copy->platform : NULL;

    const char *folder =
        runtime->own || all->runtimes->len == 1
            ? "lib"
            : im_arena_printf(all->arena, "lib/%u-%s-%s", index + 1, copy->name, copy->platform);
    const char *bin = several ? im_arena_printf(all->arena, "bin/%s", only_for) : "bin";
    const char *library =
        im_arena_printf(all->arena, "%s%s", folder, copy->library + strlen(copy->folder));

    if (!strstr(all->devices->str, "AUTO,"))
        im_runtime_copy_narrow(copy, all->devices->str);
    for (char **file = copy->files; *file; file++) {
        g_autofree char *source = g_build_filename(copy->folder, *file, NULL);

        if (!add_binary(all, folder, *file, source, only_for, err))
            return false;
    }
    json_array_append_new(json_object_get(all->packing->bundle->facts, "runtimes"),
                          json_pack("{sssossso}", "name", copy->name, "version",
                                    im_json_text(copy->version), "platform", copy->platform,
                                    "library", im_json_text(library)));
    g_autofree char *runner = im_runner_find(copy->platform, err);

    if (!runner) {
        im_log(IM_LOG_WARNING, "the bundle lacks a runner: %s", err->message);
        return true;
    }
    describe_command(all, folder,
                     im_arena_printf(all->arena,
                                     "%s/infermeter-runner --bench --library %s --model", bin,
                                     library),
                     runtime->model);
    return add_binary(all, bin, "infermeter-runner", runner, only_for, err);
}

static const char *strip_program(const struct im_experiment *experiment, struct im_arena *arena) {
    if (!experiment->package.strip_binaries || experiment->package.include_symbols)
        return NULL;
    g_autofree char *of_ndk = im_obtain_ndk_file(experiment, "bin/llvm-strip");

    return of_ndk ? im_arena_strdup(arena, of_ndk) : "strip";
}

bool im_packing_add_runtimes(struct im_packing *packing, struct im_error *err) {
    g_autoptr(GArray) runtimes = g_array_new(FALSE, FALSE, sizeof(struct packed_runtime));
    g_autoptr(GString) devices = g_string_new(NULL);
    struct im_arena *arena = packing->bundle->arena;
    struct gathering all = {packing, arena, runtimes, devices,
                            .strip = strip_program(packing->plan->experiment, arena)};

    g_array_set_clear_func(runtimes, clear_runtime);
    im_json_set(packing->bundle->facts, "runtimes", json_array());
    survey_cases(&all);
    if (all.own_model && !add_own_tree(&all, err))
        return false;
    if (!all.own_model && runtimes->len == 0)
        im_log(IM_LOG_WARNING, "the bundle holds no runtime, as none is installed for its targets; "
                               "see 'infermeter runtimes'");
    for (guint i = 0; i < runtimes->len; i++) {
        if (!add_runtime(&all, i, err))
            return false;
    }
    return true;
}
