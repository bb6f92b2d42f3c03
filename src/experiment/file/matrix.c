/* The axes of the sweep, and the combinations that are left out of it. */
#include <string.h>

#include "experiment/dialect/dialect.h"
#include "experiment/file/keys.h"

static struct im_axis *find_axis(const struct im_space *space, const struct im_option *option) {
    for (size_t i = 0; i < space->count; i++) {
        if (space->items[i].option == option)
            return &space->items[i];
    }
    return NULL;
}

/* Adds it if it is not there. */
static struct im_axis *column_of(const struct im_reading *reading, const char *option_name) {
    const struct im_option *option = im_option_find(im_options, option_name);
    struct im_space *columns = &reading->experiment->run.columns;
    g_autofree char *name = im_choice_name(option);

    if (!find_axis(columns, option))
        *IM_LIST_ADD(columns, reading->arena) =
            (struct im_axis){.option = option, .name = im_arena_strdup(reading->arena, name)};
    return find_axis(columns, option);
}

static void read_values(const struct im_reading *reading, struct im_axis *axis,
                        const struct im_yaml *node, const char *what) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    struct im_choices *values = &axis->values;

    if (values->items) {
        im_problems_error(reading->problems, node->place, "%s: the axis %s is given twice", what,
                          axis->name);
        return;
    }
    if (im_yaml_length(node) == 0)
        im_problems_error(reading->problems, node->place,
                          "%s: an empty list leaves nothing to run; give a value, or drop the key",
                          what);
    values->items = im_arena_array(reading->arena, im_yaml_length(node), sizeof *values->items);
    for (size_t i = 0; i < im_yaml_length(node); i++) {
        struct im_choice *choice = &values->items[values->count];

        if (!im_choice_read(reading, axis->option, im_yaml_item(node, i), what, choice))
            continue;
        if (g_hash_table_add(seen, (void *)choice->standard))
            values->count++;
        else
            im_problems_warn(reading->problems, im_yaml_item(node, i)->place,
                             "%s: '%.80s' is listed twice, and runs once", what, choice->text);
    }
}

/* The runtime and the usual axes come first whatever the file's order. */
static void read_axes(const struct im_reading *reading) {
    struct im_experiment *experiment = reading->experiment;
    const struct im_yaml *matrix = experiment->run.matrix;
    struct im_space *columns = &experiment->run.columns;

    if (experiment->runtimes || im_yaml_get(matrix, "runtime"))
        column_of(reading, "runtime");
    for (const struct im_dialect_axis *usual = im_dialect_axes; usual->key; usual++)
        column_of(reading, usual->option);
    if (experiment->runtimes)
        read_values(reading, column_of(reading, "runtime"), experiment->runtimes, "runtimes");
    for (size_t i = 0; matrix && i < matrix->count; i++) {
        const struct im_yaml *key = matrix->keys[i];

        if (matrix->items[i]->kind == IM_YAML_NULL || strcmp(key->text, "exclude") == 0)
            continue;
        const struct im_option *option = im_choice_find(reading, key, "run.matrix", true);
        g_autofree char *what = g_strdup_printf("run.matrix.%.80s", key->text);

        if (option)
            read_values(reading, column_of(reading, option->name), matrix->items[i], what);
    }
    for (size_t i = 0; i < columns->count; i++) {
        if (columns->items[i].values.count)
            *IM_LIST_ADD(&experiment->run.space, reading->arena) = columns->items[i];
    }
}

static void read_patterns(const struct im_reading *reading, const struct im_yaml *node,
                          struct im_strings *patterns) {
    for (size_t i = 0; i < im_yaml_length(node); i++) {
        const char *text =
            im_yaml_text(im_yaml_item(node, i), "run.exclude", reading->arena, reading->problems);

        if (text)
            im_strings_add(patterns, reading->arena, text);
    }
}

static bool *read_matches(const struct im_reading *reading, const struct im_axis *axis,
                          const struct im_yaml *node) {
    bool *matches = im_arena_array(reading->arena, axis->values.count, sizeof *matches);
    g_autoptr(GHashTable) places = g_hash_table_new(g_str_hash, g_str_equal);

    for (size_t i = 0; i < axis->values.count; i++)
        g_hash_table_insert(places, (void *)axis->values.items[i].standard, &matches[i]);
    for (size_t i = 0; i < im_yaml_length(node); i++) {
        struct im_choice choice;

        if (!im_choice_read(reading, axis->option, im_yaml_item(node, i), "run.exclude", &choice))
            continue;
        bool *match = g_hash_table_lookup(places, choice.standard);

        if (match)
            *match = true;
        else
            im_problems_warn(reading->problems, im_yaml_item(node, i)->place,
                             "run.exclude: the axis %s has no value '%.80s'", axis->name,
                             choice.text);
    }
    return matches;
}

/* An unknown name is always an error here: without that part, the rule would match too much. */
static void refuse_name(const struct im_reading *reading, const struct im_yaml *key) {
    const struct im_experiment *experiment = reading->experiment;
    struct im_strings names = {0};

    im_strings_add(&names, reading->arena, "model");
    im_strings_add(&names, reading->arena, "target");
    for (size_t i = 0; i < experiment->run.space.count; i++)
        im_strings_add(&names, reading->arena, experiment->run.space.items[i].name);
    im_problems_error(reading->problems, key->place,
                      "run.exclude: '%.80s' is not model, target or an axis%s", key->text,
                      im_problems_hint(reading->problems, key->text, names.items));
}

static void read_exclusion(const struct im_reading *reading, const struct im_yaml *map,
                           struct im_exclusion *rule) {
    const struct im_space *space = &reading->experiment->run.space;

    rule->place = map->place;
    rule->values = im_arena_array(reading->arena, space->count, sizeof *rule->values);
    if (map->kind != IM_YAML_MAP || map->count == 0) {
        im_problems_error(reading->problems, map->place,
                          "run.exclude: expected a map such as {model: resnet50, threads: 8}");
        return;
    }
    for (size_t i = 0; i < map->count; i++) {
        const char *name = map->keys[i]->text;
        const struct im_axis *axis = find_axis(space, im_option_find(im_options, name));

        if (im_yaml_length(map->items[i]) == 0)
            im_problems_error(reading->problems, map->keys[i]->place,
                              "run.exclude: '%.80s' has no value", name);
        else if (strcmp(name, "model") == 0)
            read_patterns(reading, map->items[i], &rule->models);
        else if (strcmp(name, "target") == 0)
            read_patterns(reading, map->items[i], &rule->targets);
        else if (axis)
            rule->values[axis - space->items] = read_matches(reading, axis, map->items[i]);
        else
            refuse_name(reading, map->keys[i]);
    }
}

static void read_exclusions(const struct im_reading *reading) {
    struct im_experiment *experiment = reading->experiment;
    const struct im_yaml *lists[] = {experiment->run.exclude,
                                     im_yaml_get(experiment->run.matrix, "exclude")};
    size_t total = im_yaml_length(lists[0]) + im_yaml_length(lists[1]);

    if (total > IM_EXCLUSION_LIMIT) {
        im_problems_error(reading->problems, (lists[0] ? lists[0] : lists[1])->place,
                          "run.exclude: more than the limit of %d rules", IM_EXCLUSION_LIMIT);
        return;
    }
    experiment->run.exclusions = im_arena_array(reading->arena, total, sizeof(struct im_exclusion));
    for (size_t list = 0; list < G_N_ELEMENTS(lists); list++) {
        for (size_t i = 0; i < im_yaml_length(lists[list]); i++)
            read_exclusion(reading, im_yaml_item(lists[list], i),
                           &experiment->run.exclusions[experiment->run.exclusion_count++]);
    }
}

void im_matrix_read(const struct im_reading *reading) {
    read_axes(reading);
    read_exclusions(reading);
}
