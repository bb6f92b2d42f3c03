/* The models of a plan: those listed, then those found in folders. */
#include <string.h>
#include <sys/stat.h>

#include "experiment/plan.h"
#include "hub/locate.h"
#include "util/file.h"

enum { SCAN_ENTRY_LIMIT = 1000000 };

struct scan {
    struct im_plan *plan;
    struct im_problems *problems;
    struct im_place place;
    GHashTable *seen; /* of files and folders, by device and inode */
    GHashTable *names;
    json_t *tags;
    size_t entries;
};

static bool first_visit(struct scan *scan, const struct stat *info) {
    return g_hash_table_add(
        scan->seen, g_strdup_printf("%ju:%ju", (uintmax_t)info->st_dev, (uintmax_t)info->st_ino));
}

/* The stem if it is free; else the path, and then the path with a number. */
static const char *free_name(struct scan *scan, const char *path) {
    g_autofree char *stem = im_model_name(path);
    const char *name = stem;

    if (g_hash_table_contains(scan->names, name))
        name = path;
    for (unsigned number = g_hash_table_size(scan->names);
         g_hash_table_contains(scan->names, name);)
        name = im_arena_printf(scan->plan->arena, "%s-%u", path, ++number);
    name = im_arena_strdup(scan->plan->arena, name);
    g_hash_table_add(scan->names, (void *)name);
    return name;
}

static void add_listed(struct scan *scan) {
    const struct im_items *listed = &scan->plan->experiment->models;
    GArray *models = scan->plan->models;
    struct stat info;

    g_array_append_vals(models, listed->items, (guint)listed->count);
    for (guint i = 0; i < models->len; i++) {
        const struct im_model_entry *model = im_plan_model(scan->plan, i);

        if (model->name && !g_hash_table_add(scan->names, (void *)model->name))
            im_problems_error(scan->problems, im_yaml_place(model->node, "name"),
                              "models: two are named '%.80s'; reports tell them apart by name",
                              model->name);
        if (stat(model->path, &info) == 0)
            first_visit(scan, &info);
    }
    for (guint i = 0; i < models->len; i++) {
        struct im_model_entry *model = &g_array_index(models, struct im_model_entry, i);

        if (!model->name)
            model->name = free_name(scan, model->path);
    }
}

static const char *precision_of(const char *path) {
    static const char *const marks[][3] = {
        {"fp16", "f16", "FP16"}, {"fp32", "f32", "FP32"}, {"int8", "i8", "INT8"}};
    g_autofree char *stem = im_model_name(path);
    g_autofree char *lower = g_ascii_strdown(stem, -1);

    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++) {
        if (strstr(lower, marks[i][0]) || strstr(lower, marks[i][1]))
            return marks[i][2];
    }
    return NULL;
}

static bool is_wanted(struct scan *scan, const char *path) {
    static const char *const usual[] = {".xml", ".onnx", ".tflite", ".pb", NULL};
    const struct im_strings *given = &scan->plan->experiment->model_extensions;
    const char *extension = strrchr(path, '.');
    bool wanted = false;

    /* A .bin holds the weights of the .xml beside it. */
    if (!extension || strchr(extension, '/') || g_ascii_strcasecmp(extension, ".bin") == 0)
        return false;
    for (const char *const *next = given->count ? given->items : usual; *next; next++)
        wanted |= g_ascii_strcasecmp(extension + 1, *next + strspn(*next, "*.")) == 0;
    if (!wanted || g_ascii_strcasecmp(extension, ".pb") != 0)
        return wanted;
    im_problems_warn(scan->problems, scan->place,
                     "%s is skipped: convert a TensorFlow graph to IR, ONNX or TFLite first", path);
    return false;
}

static void add_found(struct scan *scan, const char *path) {
    struct im_model_entry model = {
        .node = scan->plan->experiment->root,
        .name = free_name(scan, path),
        .path = im_arena_strdup(scan->plan->arena, path),
        .precision = precision_of(path),
        .tags = scan->tags,
    };

    g_array_append_val(scan->plan->models, model);
}

static void scan_folder(struct scan *scan, const char *folder) {
    struct im_error err = {0};
    g_auto(GStrv) names = im_folder_list(folder, &err);

    if (!names)
        im_problems_warn(scan->problems, scan->place, "models.directories: %s", err.message);
    for (char **name = names; name && *name && ++scan->entries <= SCAN_ENTRY_LIMIT; name++) {
        g_autofree char *path = g_build_filename(folder, *name, NULL);
        struct stat info;

        /* Hidden files are those of editors, of macOS and of version control. */
        if (**name == '.' || stat(path, &info) != 0)
            continue;
        if ((S_ISREG(info.st_mode) || S_ISDIR(info.st_mode)) && is_wanted(scan, path)) {
            if (first_visit(scan, &info))
                add_found(scan, path);
        } else if (S_ISDIR(info.st_mode) && first_visit(scan, &info)) {
            scan_folder(scan, path);
        }
    }
}

static const char *reference_name(const struct im_plan *plan, const struct im_model_entry *model) {
    return model->reference ? model->reference : plan->experiment->dataset.reference;
}

uint32_t im_plan_reference(const struct im_plan *plan, const struct im_model_entry *model) {
    const char *name = reference_name(plan, model);
    uint32_t index = 0;

    while (name && index < plan->models->len && strcmp(im_plan_model(plan, index)->name, name) != 0)
        index++;
    return index;
}

static void check_references(const struct im_plan *plan, struct im_problems *problems) {
    for (guint i = 0; i < plan->models->len; i++) {
        const struct im_model_entry *model = im_plan_model(plan, i);
        const struct im_yaml *holder =
            model->reference ? model->node : im_yaml_get(plan->experiment->root, "dataset");

        if (im_plan_reference(plan, model) < plan->models->len)
            continue;
        im_problems_error(problems, im_yaml_place(holder, "reference"),
                          "reference: no model has the name '%.80s'; the first one's is '%.80s'",
                          reference_name(plan, model), im_plan_model(plan, 0)->name);
        return;
    }
}

void im_plan_find_models(struct im_plan *plan, struct im_problems *problems) {
    const struct im_experiment *experiment = plan->experiment;
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    struct scan scan = {.plan = plan, .problems = problems, .seen = seen, .names = names};
    struct stat info;

    add_listed(&scan);
    scan.place = im_yaml_place(im_yaml_get(experiment->root, "models"), "directories");
    /* Bundles hold copies of the models. */
    if (stat("artifacts", &info) == 0)
        first_visit(&scan, &info);
    for (size_t i = 0; i < experiment->model_directories.count; i++) {
        const char *written = experiment->model_directories.items[i];
        g_autofree char *folder = im_experiment_expand_home(written);

        scan.tags =
            json_pack("{ssso}", "source", "directory_scan", "directory", im_json_text(written));
        json_array_append_new(plan->owned, scan.tags);
        if (stat(folder, &info) != 0 || !S_ISDIR(info.st_mode)) {
            im_problems_warn(problems, scan.place, "models.directories: there is no folder %s",
                             folder);
            continue;
        }
        /* So that a link back to it is not followed. */
        first_visit(&scan, &info);
        scan_folder(&scan, folder);
    }
    if (scan.entries > SCAN_ENTRY_LIMIT)
        im_problems_error(problems, scan.place,
                          "models.directories: more than the limit of %d files to look through",
                          SCAN_ENTRY_LIMIT);
    if (plan->models->len == 0)
        im_problems_error(problems, scan.place, "models.directories: no model was found");
    check_references(plan, problems);
}
