#include "experiment/option_files.h"

#include <string.h>

#include "util/file.h"

static void add_choices(const struct im_choices *choices, GPtrArray *found) {
    for (size_t i = 0; i < choices->count; i++) {
        if (choices->items[i].option->names_files)
            g_ptr_array_add(found, &choices->items[i]);
    }
}

GPtrArray *im_option_files_choices(const struct im_plan *plan) {
    const struct im_experiment *experiment = plan->experiment;
    const struct im_device_entry *targets = experiment->targets.items;
    GPtrArray *found = g_ptr_array_new();

    add_choices(&experiment->run.options, found);
    for (size_t i = 0; i < experiment->targets.count; i++)
        add_choices(&targets[i].options, found);
    for (guint i = 0; i < plan->models->len; i++)
        add_choices(&im_plan_model(plan, i)->options, found);
    for (size_t i = 0; i < experiment->run.axis_count; i++)
        add_choices(&experiment->run.axes[i].values, found);
    return found;
}

/* An input's name may hold the separators too, so each place is tried. */
static void add_named_path(const char *text, struct im_arena *arena, struct im_strings *paths) {
    for (const char *at = text; at; at = strpbrk(at, "=:") ? strpbrk(at, "=:") + 1 : NULL) {
        if (g_file_test(at, G_FILE_TEST_EXISTS)) {
            im_strings_add(paths, arena, at);
            return;
        }
    }
}

void im_option_files_list(const struct im_choice *choice, struct im_arena *arena,
                          struct im_strings *paths) {
    g_auto(GStrv) parts = g_strsplit(choice->text, ",", -1);

    /* A path may hold a comma. */
    if (g_strv_length(parts) > 1)
        add_named_path(choice->text, arena, paths);
    for (char **part = parts; *part; part++)
        add_named_path(*part, arena, paths);
}

static void hash_file(const char *path, GChecksum *checksum) {
    char hex[IM_SHA256_TEXT_BYTES];
    struct im_error ignored;

    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR) || !im_hash_file(path, hex, &ignored))
        return;
    g_checksum_update(checksum, (const guchar *)path, (gssize)strlen(path) + 1);
    g_checksum_update(checksum, (const guchar *)hex, -1);
}

void im_option_files_hash(const struct im_choice *choice, GChecksum *checksum) {
    g_autoptr(im_arena) arena = im_arena_new();
    struct im_strings paths = {0};
    struct im_error ignored;

    im_option_files_list(choice, arena, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        g_auto(GStrv) names = im_folder_list(paths.items[i], &ignored);

        hash_file(paths.items[i], checksum);
        for (char **name = names; name && *name; name++) {
            g_autofree char *path = g_build_filename(paths.items[i], *name, NULL);

            hash_file(path, checksum);
        }
    }
}
