#include <fnmatch.h>
#include <glob.h>
#include <string.h>

#include "experiment/steps/obtain.h"
#include "experiment/steps/packing.h"
#include "experiment/steps/steps.h"
#include "util/file.h"
#include "util/log.h"
#include "util/text.h"

char *im_step_bundle_folder(const struct im_experiment *experiment) {
    g_autofree char *usual = im_experiment_path(experiment, "packages");
    const char *chosen = experiment->package.output_dir;

    return g_build_filename(chosen ? chosen : usual, experiment->package.bundle_name, NULL);
}

/* A pattern may name the file, a folder that it is in, or its path. */
static bool is_excluded(const struct im_strings *patterns, const char *path) {
    g_auto(GStrv) parts = g_strsplit(path, "/", -1);

    for (size_t i = 0; i < patterns->count; i++) {
        g_autofree char *pattern = g_strdup(patterns->items[i]);

        if (g_str_has_suffix(pattern, "/"))
            pattern[strlen(pattern) - 1] = '\0';
        for (char **part = parts; *part; part++) {
            if (fnmatch(pattern, *part, 0) == 0 || fnmatch(pattern, path, 0) == 0)
                return true;
        }
    }
    return false;
}

bool im_packing_add(struct im_packing *packing, const struct im_bundle_file *file,
                    struct im_error *err) {
    return is_excluded(&packing->plan->experiment->package.exclude_patterns, file->path) ||
           im_bundle_add(packing->bundle, file, err);
}

static bool add_file(struct im_packing *packing, const char *path, const char *source,
                     struct im_error *err) {
    return im_packing_add(packing, &(struct im_bundle_file){.path = path, .source = source}, err);
}

/* An IR's weights are renamed with it. Other formats name theirs, so they get a folder. */
static bool add_model(struct im_packing *packing, struct im_packed_model *model, const char *name,
                      struct im_error *err) {
    struct im_arena *arena = packing->bundle->arena;
    const struct im_model_files *files = &model->files;
    g_autofree char *base = g_path_get_basename(files->path);
    const char *extension = strrchr(base, '.') ? strrchr(base, '.') : "";
    bool renamed = files->weights.count == 0 || strcmp(extension, ".xml") == 0;

    model->path = renamed ? im_arena_printf(arena, "models/%s%s", name, extension)
                          : im_arena_printf(arena, "models/%s/%s", name, base);
    for (size_t i = 0; i < files->weights.count; i++) {
        g_autofree char *source = im_model_files_weights_path(files, i);
        g_autofree char *path =
            renamed ? g_strdup_printf("models/%s.bin", name)
                    : g_strdup_printf("models/%s/%s", name, files->weights.items[i]);

        if (!add_file(packing, path, source, err))
            return false;
    }
    return add_file(packing, model->path, files->path, err);
}

static bool add_models(struct im_packing *packing, size_t *missing, struct im_error *err) {
    g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    json_t *listed = json_array();

    im_json_set(packing->bundle->facts, "models", listed);
    for (guint i = 0; i < packing->plan->models->len; i++) {
        const struct im_model_entry *entry = im_plan_model(packing->plan, i);
        struct im_packed_model *model = &packing->models[i];
        g_autofree char *name = im_experiment_unique_name(entry->name, taken);

        if (!im_model_files_find(entry->path, packing->bundle->arena, &model->files, err)) {
            if (err->kind == IM_ERR_INTERRUPTED)
                return false;
            im_log(IM_LOG_ERROR, "model %s: %s", entry->name, err->message);
            ++*missing;
            continue;
        }
        if (!model->files.format)
            im_log(IM_LOG_WARNING,
                   "%s is packed, but is no model that can be read; "
                   "'validate-models' says why",
                   entry->path);
        if (!add_model(packing, model, name, err))
            return false;
        json_array_append_new(listed, json_pack("{soso}", "name", im_json_text(entry->name), "path",
                                                im_json_text(model->path)));
    }
    return *missing < packing->plan->models->len ||
           im_fail(err, IM_ERR_FILE, "there is no model to pack");
}

static bool add_extra(struct im_packing *packing, const char *source, struct im_error *err) {
    g_autofree char *absolute = g_canonicalize_filename(source, NULL);
    g_autofree char *name = g_path_get_basename(absolute);
    g_autoptr(GPtrArray) files = im_obtain_find(absolute, (const char *[]){"*", NULL});

    if (!g_file_test(absolute, G_FILE_TEST_IS_DIR))
        g_ptr_array_add(files, g_strdup(absolute));
    for (guint i = 0; i < files->len; i++) {
        const char *file = files->pdata[i];
        g_autofree char *path = g_strconcat(name, file + strlen(absolute), NULL);
        struct im_bundle_file extra = {path, file,
                                       .executable = g_file_test(file, G_FILE_TEST_IS_EXECUTABLE)};

        if (!im_packing_add(packing, &extra, err))
            return false;
    }
    return true;
}

static bool add_extras(struct im_packing *packing, const char *written, struct im_error *err) {
    g_autofree char *pattern = im_experiment_expand_home(written);
    glob_t found = {0};

    if (g_file_test(pattern, G_FILE_TEST_EXISTS))
        return add_extra(packing, pattern, err);
    bool added = glob(pattern, 0, NULL, &found) == 0 ||
                 im_fail(err, IM_ERR_FILE, "package.extra_files: there is no file %s", pattern);

    for (size_t i = 0; added && i < found.gl_pathc; i++)
        added = add_extra(packing, found.gl_pathv[i], err);
    globfree(&found);
    return added;
}

static bool add_readme(struct im_packing *packing, struct im_error *err) {
    const struct im_experiment *experiment = packing->plan->experiment;
    g_autofree char *text = g_strdup_printf(
        "%s (%s)\n\nmanifest.json lists each file with its SHA-256 checksum.\n%s%s",
        experiment->name, experiment->run_id,
        packing->commands->len ? "To time a model by hand, run in this folder:\n\n" : "",
        packing->commands->str);

    /* The user's own takes its place. */
    return g_tree_lookup(packing->bundle->files, "README.txt") ||
           im_packing_add(packing, &(struct im_bundle_file){.path = "README.txt", .text = text},
                          err);
}

static bool gather(struct im_packing *packing, size_t *missing, struct im_error *err) {
    const struct im_experiment *experiment = packing->plan->experiment;

    im_json_set_text(packing->bundle->facts, "name", experiment->name);
    im_json_set_text(packing->bundle->facts, "run_id", experiment->run_id);
    if (!add_models(packing, missing, err) || !im_packing_add_runtimes(packing, err))
        return false;
    for (size_t i = 0; i < experiment->package.extra_files.count; i++) {
        if (!add_extras(packing, experiment->package.extra_files.items[i], err))
            return false;
    }
    return add_readme(packing, err);
}

static const char *compression_of(const struct im_experiment *experiment) {
    static const char *const others[][2] = {
        {"gz", "gzip"}, {"true", "gzip"}, {"bz2", "bzip2"}, {"false", "none"}};

    for (size_t i = 0; i < G_N_ELEMENTS(others); i++) {
        if (strcmp(experiment->package.compression, others[i][0]) == 0)
            return others[i][1];
    }
    return experiment->package.compression;
}

static bool check_replaceable(const struct im_experiment *experiment, const char *folder,
                              struct im_error *err) {
    return !experiment->package.output_dir || !g_file_test(folder, G_FILE_TEST_EXISTS) ||
           im_bundle_is_at(folder) ||
           im_fail(err, IM_ERR_FILE,
                   "%s is no bundle, so it is not replaced; move it, or change package.bundle_name",
                   folder);
}

bool im_step_skips_bundle(struct im_step_call *step) {
    bool needed = !step->bundle_if_needed || im_yaml_get(step->experiment->root, "package");

    for (guint i = 0; i < step->plan->targets->len; i++)
        needed = needed || !im_plan_target_is_local(im_plan_target(step->plan, i));
    if (!needed)
        g_string_append(step->summary, "skipped, as no target needs a bundle");
    return !needed;
}

enum im_step_outcome im_step_package(struct im_step_call *step, struct im_error *err) {
    if (im_step_skips_bundle(step))
        return IM_STEP_DONE;
    const struct im_experiment *experiment = step->experiment;
    guint model_count = step->plan->models->len;
    g_autoptr(im_bundle) bundle = im_bundle_new();
    g_autoptr(GString) commands = g_string_new(NULL);
    g_autofree char *folder = im_step_bundle_folder(experiment);
    struct im_packing packing = {step->plan, bundle,
                                 im_arena_array(bundle->arena, model_count, sizeof *packing.models),
                                 commands};
    size_t missing = 0;
    bool unchanged = false;

    im_log_progress(-1, "packing %s", folder);
    if (!check_replaceable(experiment, folder, err) || !gather(&packing, &missing, err))
        return IM_STEP_FAILED;
    IM_AUTO_LOCK lock = im_step_lock(experiment, "package", true, err);
    g_autofree char *archive =
        lock < 0 ? NULL
                 : im_bundle_write(bundle, folder, compression_of(experiment), &unchanged, err);

    if (!archive)
        return IM_STEP_FAILED;
    g_string_append_printf(step->summary, unchanged ? "%s is up to date" : "wrote %s", archive);
    if (missing == 0)
        return IM_STEP_DONE;
    im_fail(err, IM_ERR_FILE, "%zu of %u models are not in the bundle", missing, model_count);
    return IM_STEP_PARTLY;
}
