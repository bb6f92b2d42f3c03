#include "experiment/sinks/paths.h"

#include <stdlib.h>
#include <string.h>

#include "experiment/plan_files.h"
#include "util/file.h"

/* With links followed as far as the path exists. */
static char *resolve(const char *path) {
    g_autofree char *folder = g_path_get_dirname(path), *name = g_path_get_basename(path);
    char *real = realpath(path, NULL);

    if (real || strcmp(folder, path) == 0)
        return real ? real : g_strdup(path);
    g_autofree char *parent = resolve(folder);
    g_autofree char *joined = g_build_filename(parent, name, NULL);

    return g_canonicalize_filename(joined, NULL);
}

static bool is_same(const char *a, const char *b) {
    g_autofree char *first = resolve(a), *second = resolve(b);

    return strcmp(first, second) == 0 || im_file_same(a, b);
}

/* A folder stands for the results.db in it, or for those in its subfolders. */
bool im_path_is_baseline(const struct im_experiment *experiment, const char *path) {
    const char *baseline = experiment->report.baseline_path;

    if (!baseline)
        return false;
    g_autofree char *whole = resolve(path), *folder = g_path_get_dirname(whole);
    g_autofree char *above = g_path_get_dirname(folder);

    return is_same(path, baseline) || (g_str_has_suffix(whole, "/results.db") &&
                                       (is_same(folder, baseline) || is_same(above, baseline)));
}

static struct im_strings list_inputs(const struct im_experiment *experiment,
                                     const struct im_plan *plan, struct im_problems *problems) {
    const struct im_device_entry *targets = experiment->targets.items;
    struct im_strings paths = plan ? im_plan_files(plan, problems->arena) : (struct im_strings){0};

    im_strings_add(&paths, problems->arena, problems->file);
    for (size_t i = 0; i < experiment->targets.count; i++) {
        if (targets[i].key_filename)
            im_strings_add(&paths, problems->arena, targets[i].key_filename);
    }
    /* A wildcard may well match the sinks of an earlier run, so only whole names count. */
    for (size_t i = 0; i < experiment->package.extra_files.count; i++) {
        g_autofree char *path = im_experiment_expand_home(experiment->package.extra_files.items[i]);

        im_strings_add(&paths, problems->arena, path);
    }
    return paths;
}

static const char *victim_of(const struct im_sink_entry *sink, const struct im_sink_entry *first,
                             const struct im_strings *inputs, const char *store) {
    for (const struct im_sink_entry *other = first; other < sink; other++) {
        if (is_same(sink->path, other->path))
            return "another sink";
    }
    if (is_same(sink->path, store) && strcmp(sink->type, "sqlite") != 0)
        return "the store";
    for (size_t i = 0; i < inputs->count; i++) {
        if (im_file_same(sink->path, inputs->items[i]))
            return inputs->items[i];
    }
    return NULL;
}

void im_sink_paths_check(const struct im_experiment *experiment, const struct im_plan *plan,
                         const char *store, struct im_problems *problems) {
    const struct im_sink_entry *sinks = experiment->report.sinks.items;
    const struct im_yaml *report = im_yaml_get(experiment->root, "report");
    struct im_strings inputs = {0};

    for (size_t i = 0; i < experiment->report.sinks.count; i++) {
        /* Listing them opens every model, which a new sink does not call for. */
        if (!inputs.count && g_file_test(sinks[i].path, G_FILE_TEST_EXISTS))
            inputs = list_inputs(experiment, plan, problems);
        const char *victim = victim_of(&sinks[i], sinks, &inputs, store);

        if (victim)
            im_problems_error(problems, im_yaml_place(sinks[i].node, "path"),
                              "report.sinks.path: this would overwrite %s; rename it", victim);
    }
    if (im_path_is_baseline(experiment, store))
        im_problems_error(problems,
                          im_yaml_place(im_yaml_get(report, "comparison"), "baseline_path"),
                          "report.comparison.baseline_path: this is the store, so each run would "
                          "be compared with itself; name a sink, such as last.db");
}
