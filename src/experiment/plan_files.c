#include "experiment/plan_files.h"

#include <string.h>

#include "experiment/model_files.h"
#include "experiment/steps/obtain.h"
#include "hub/locate.h"

static void add_path(const char *path, struct im_strings *paths, struct im_arena *arena) {
    g_autoptr(GPtrArray) below = im_obtain_find(path, (const char *[]){"*", NULL});

    if (!g_file_test(path, G_FILE_TEST_IS_DIR))
        im_strings_add(paths, arena, path);
    for (guint i = 0; i < below->len; i++)
        im_strings_add(paths, arena, below->pdata[i]);
}

/* An input's name may hold the separators too, so each place is tried. */
static void add_named_path(const char *text, struct im_strings *paths, struct im_arena *arena) {
    for (const char *at = text; at; at = strpbrk(at, "=:") ? strpbrk(at, "=:") + 1 : NULL) {
        if (g_file_test(at, G_FILE_TEST_EXISTS)) {
            add_path(at, paths, arena);
            return;
        }
    }
}

void im_plan_add_files(const char *text, struct im_strings *paths, struct im_arena *arena) {
    g_auto(GStrv) parts = g_strsplit(text, ",", -1);

    /* A path may hold a comma. */
    if (g_strv_length(parts) > 1)
        add_named_path(text, paths, arena);
    for (char **part = parts; *part; part++) {
        char *member = strstr(*part, ".npz:");

        if (member && !g_file_test(*part, G_FILE_TEST_EXISTS))
            member[strlen(".npz")] = '\0';
        add_named_path(*part, paths, arena);
    }
}

static void add_choices(const struct im_choices *choices, struct im_strings *paths,
                        struct im_arena *arena) {
    for (size_t i = 0; i < choices->count; i++) {
        if (choices->items[i].option->names_files)
            im_plan_add_files(choices->items[i].standard, paths, arena);
    }
}

static void add_model(const char *path, struct im_strings *paths, struct im_arena *arena) {
    struct im_model_files files;
    struct im_error ignored;

    if (!im_model_is_path(path))
        return;
    im_model_files_find(path, arena, &files, &ignored);
    add_path(path, paths, arena);
    for (size_t i = 0; i < files.weights.count; i++) {
        g_autofree char *weights = im_model_files_weights_path(&files, i);

        im_strings_add(paths, arena, weights);
    }
}

struct im_strings im_plan_files(const struct im_plan *plan, struct im_arena *arena) {
    const struct im_experiment *experiment = plan->experiment;
    const struct im_device_entry *targets = experiment->targets.items;
    struct im_strings paths = {0};

    add_choices(&experiment->run.options, &paths, arena);
    if (experiment->dataset.scoring.labels)
        im_plan_add_files(experiment->dataset.scoring.labels, &paths, arena);
    if (experiment->dataset.scoring.class_names)
        im_plan_add_files(experiment->dataset.scoring.class_names, &paths, arena);
    for (size_t i = 0; i < experiment->targets.count; i++)
        add_choices(&targets[i].options, &paths, arena);
    for (guint i = 0; i < plan->models->len; i++) {
        add_model(im_plan_model(plan, i)->path, &paths, arena);
        add_choices(&im_plan_model(plan, i)->options, &paths, arena);
    }
    for (size_t i = 0; i < experiment->run.space.count; i++)
        add_choices(&experiment->run.space.items[i].values, &paths, arena);
    return paths;
}
