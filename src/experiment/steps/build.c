#include <string.h>

#include "experiment/steps/obtain.h"
#include "experiment/steps/steps.h"
#include "runtimes/kinds.h"
#include "runtimes/runtimes.h"
#include "util/file.h"
#include "util/log.h"

enum { SEARCH_FOLDER_LIMIT = 200000 };

GPtrArray *im_obtain_find(const char *tree, const char *const *patterns) {
    g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(g_free);
    GPtrArray *found = g_ptr_array_new_with_free_func(g_free);
    struct im_error ignored;

    g_ptr_array_add(folders, g_strdup(tree));
    for (guint i = 0; i < folders->len && i < SEARCH_FOLDER_LIMIT; i++) {
        g_auto(GStrv) names = im_folder_list(folders->pdata[i], &ignored);

        for (char **name = names; name && *name; name++) {
            g_autofree char *path = g_build_filename(folders->pdata[i], *name, NULL);

            if (!g_file_test(path, G_FILE_TEST_IS_DIR)) {
                if (im_name_matches(*name, patterns) && g_file_test(path, G_FILE_TEST_IS_REGULAR))
                    g_ptr_array_add(found, g_steal_pointer(&path));
            } else if (**name != '.' && strcmp(*name, "CMakeFiles") != 0 &&
                       !g_file_test(path, G_FILE_TEST_IS_SYMLINK)) {
                g_ptr_array_add(folders, g_steal_pointer(&path));
            }
        }
    }
    return found;
}

char *im_step_runtime_tree(const struct im_experiment *experiment, struct im_error *err) {
    const struct im_runtime_source *source = &experiment->openvino;
    bool installed = strcmp(source->mode, "install") == 0;
    const char *made = strcmp(source->mode, "build") == 0 ? "build" : "openvino_download/extracted";
    g_autofree char *tree =
        installed ? g_strdup(source->install_dir) : im_experiment_path(experiment, made);

    if (g_file_test(tree, G_FILE_TEST_IS_DIR))
        return g_canonicalize_filename(tree, NULL);
    if (installed)
        im_fail(err, IM_ERR_FILE, "OpenVINO is not installed at %s: there is no such folder", tree);
    else
        im_fail(err, IM_ERR_FILE, "there is no %s yet; run the step 'build' first", tree);
    return NULL;
}

/* A tree with only benchmark_app can still be packaged and run by hand. */
static bool describe_tree(const char *tree, bool just_built, GString *summary,
                          struct im_error *err) {
    g_autoptr(im_runtime_copy) copy = im_runtimes_from_tree(tree, "openvino", NULL, err);

    if (copy) {
        g_string_append_printf(summary, ": OpenVINO%s%s for %s", copy->version ? " " : "",
                               copy->version ? copy->version : "", copy->platform);
        return true;
    }
    g_autoptr(GPtrArray) parts =
        im_obtain_find(tree, (const char *[]){"benchmark_app", "libopenvino*", NULL});

    if (parts->len == 0 && !just_built)
        return false;
    im_log(IM_LOG_WARNING, "the step 'run' needs OpenVINO's C library: %s", err->message);
    return true;
}

static bool obtain(const struct im_experiment *experiment, GString *summary, struct im_error *err) {
    const char *mode = experiment->openvino.mode;

    if (strcmp(mode, "install") == 0) {
        g_string_append_printf(summary, "found %s", experiment->openvino.install_dir);
        return true;
    }
    IM_AUTO_LOCK lock = im_step_lock(experiment, "build", true, err);

    return lock >= 0 &&
           (strcmp(mode, "build") == 0 ? im_obtain_by_cmake(experiment, summary, err)
                                       : im_obtain_by_download(experiment, summary, err));
}

enum im_step_outcome im_step_build(struct im_step_call *step, struct im_error *err) {
    const struct im_experiment *experiment = step->experiment;

    if (!experiment->openvino.mode) {
        g_string_append(step->summary, "nothing to do; installed runtimes are used");
        return IM_STEP_DONE;
    }
    g_autofree char *tree =
        obtain(experiment, step->summary, err) ? im_step_runtime_tree(experiment, err) : NULL;
    bool just_built = strcmp(experiment->openvino.mode, "build") == 0;

    if (tree && describe_tree(tree, just_built, step->summary, err))
        return IM_STEP_DONE;
    g_string_truncate(step->summary, 0);
    return IM_STEP_FAILED;
}
