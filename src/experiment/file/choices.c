/* Every way in which a file fixes a measuring option, turned into rows of the shared table. */
#include <string.h>

#include "experiment/dialect/dialect.h"
#include "experiment/file/keys.h"
#include "runtimes/kinds.h"
#include "util/text.h"

bool im_choice_allowed(const struct im_option *option) {
    static const char *const by_device[] = {"on", "push-dir", "ssh-key", NULL};

    return !g_strv_contains(by_device, option->name);
}

char *im_choice_name(const struct im_option *option) {
    const struct im_dialect_axis *axis = im_dialect_axis_of(option->name);

    return axis ? g_strdup(axis->key) : im_option_key(option);
}

const struct im_option *im_choice_find(const struct im_reading *reading, const struct im_yaml *key,
                                       const char *section, bool is_axis) {
    const struct im_option *option = im_option_find(im_options, key->text);

    if (option && im_choice_allowed(option))
        return option;
    if (option) {
        im_problems_error(reading->problems, key->place,
                          "%s: '%.80s' belongs in the device section, which takes a list too",
                          section, key->text);
        return NULL;
    }
    if (im_key_is_private(key->text))
        return NULL;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);

    for (option = im_options; option->name; option++) {
        g_ptr_array_add(names, im_choice_name(option));
        g_ptr_array_add(names, im_option_key(option));
    }
    g_ptr_array_add(names, NULL);
    /* OVMobileBench passed over unknown axes, so its files fail only for a plain slip. */
    bool grave = is_axis && (!reading->experiment->of_ovmobilebench ||
                             im_text_nearest(key->text, (const char *const *)names->pdata));

    im_problems_unknown_key(reading->problems, key->place, key->text, section,
                            (const char *const *)names->pdata, grave);
    return NULL;
}

static void lower_runtime_name(char *text) {
    struct im_runtime_spec spec;
    struct im_error is_a_path;

    if (!im_runtime_spec_parse(text, &spec, &is_a_path))
        return;
    for (; *text && *text != '@'; text++)
        *text = g_ascii_tolower(*text);
}

static bool check_text(const struct im_reading *reading, const struct im_option *option,
                       const char *text, struct im_place place, const char *what,
                       struct im_choice *choice) {
    g_autofree char *value = g_strdup(text);
    struct im_error err = {0};

    if (option->type != IM_OPTION_PATH && option->type != IM_OPTION_LIST)
        g_strstrip(value);
    if (strcmp(option->name, "runtime") == 0)
        lower_runtime_name(value);
    bool valid = im_choice_parse(option, value, reading->arena, choice, &err);
    g_autofree char *shown =
        im_experiment_hide(reading->experiment, valid ? choice->text : err.message);

    if (valid)
        choice->text = im_arena_strdup(reading->arena, shown);
    else
        im_problems_error(reading->problems, place, "%s: %s", what, shown);
    return valid;
}

/* A list of numbers is written as on the command line: "[1,3,224,224]". */
static const char *value_text(const struct im_reading *reading, const struct im_option *option,
                              const struct im_yaml *node, const char *what) {
    if (node->kind != IM_YAML_LIST || !option->bracketed) {
        const char *text = im_yaml_text(node, what, reading->arena, reading->problems);
        bool truth;

        if (text && strcmp(option->name, "pin") == 0 && im_yaml_truth(text, &truth))
            return truth ? "yes" : "no";
        return text;
    }
    g_autoptr(GString) list = g_string_new("[");

    for (size_t i = 0; i < node->count; i++) {
        const char *item = im_yaml_text(node->items[i], what, reading->arena, reading->problems);

        if (!item)
            return NULL;
        g_string_append_printf(list, "%s%s", i ? "," : "", item);
    }
    return im_arena_printf(reading->arena, "%s]", list->str);
}

bool im_choice_read(const struct im_reading *reading, const struct im_option *option,
                    const struct im_yaml *node, const char *what, struct im_choice *choice) {
    const char *text = value_text(reading, option, node, what);

    return text && check_text(reading, option, text, node->place, what, choice);
}

static void add_text(const struct im_reading *reading, const struct im_option *option,
                     const char *text, struct im_place place, const char *what, GArray *choices) {
    struct im_choice choice;

    if (check_text(reading, option, text, place, what, &choice))
        g_array_append_val(choices, choice);
}

static bool is_number(const struct im_yaml *node) {
    double number;

    return im_text_to_double(node->text, &number) || strcmp(node->text, "?") == 0;
}

/* A map gives NAME=VALUE or NAME[VALUE], whichever the option takes. */
static void add_pairs(const struct im_reading *reading, const struct im_option *option,
                      const struct im_yaml *map, const char *what, GArray *choices) {
    bool brackets = option->bracketed;

    for (size_t i = 0; i < map->count; i++) {
        const struct im_yaml *node = map->items[i];
        const char *value =
            node->kind == IM_YAML_NULL ? "" : value_text(reading, option, node, what);

        if (!value)
            continue;
        bool wrap = brackets && value[0] != '[';
        g_autofree char *pair = g_strconcat(map->keys[i]->text,
                                            wrap       ? "["
                                            : brackets ? ""
                                                       : "=",
                                            value, wrap ? "]" : "", NULL);

        add_text(reading, option, pair, node->place, what, choices);
    }
}

static void add_node(const struct im_reading *reading, const char *name, const struct im_yaml *node,
                     const char *what, GArray *choices) {
    const struct im_option *option = im_option_find(im_options, name);
    bool repeats = option->type == IM_OPTION_LIST;
    struct im_choice choice;

    if (im_yaml_length(node) == 0 || (node->kind == IM_YAML_SCALAR && !*node->text))
        return;
    if (repeats && node->kind == IM_YAML_MAP) {
        add_pairs(reading, option, node, what, choices);
    } else if (repeats && node->kind == IM_YAML_LIST && !is_number(node->items[0])) {
        for (size_t i = 0; i < node->count; i++)
            add_node(reading, name, node->items[i], what, choices);
    } else if (im_choice_read(reading, option, node, what, &choice)) {
        g_array_append_val(choices, choice);
    }
}

static void add_map(const struct im_reading *reading, const struct im_yaml *map,
                    const char *section, GArray *choices) {
    for (size_t i = 0; map && i < map->count; i++) {
        const struct im_option *option = im_choice_find(reading, map->keys[i], section, false);
        g_autofree char *what = g_strdup_printf("%s.%.80s", section, map->keys[i]->text);

        if (option)
            add_node(reading, option->name, map->items[i], what, choices);
    }
}

static GPtrArray *split_arguments(const struct im_reading *reading, const struct im_yaml *node) {
    GPtrArray *words = g_ptr_array_new_with_free_func(g_free);

    for (size_t i = 0; i < im_yaml_length(node); i++) {
        const struct im_yaml *item = im_yaml_item(node, i);
        const char *text = im_yaml_text(item, "run.custom_args", reading->arena, reading->problems);
        g_auto(GStrv) parts = NULL;

        if (!text || !text[strspn(text, " \t\n")])
            continue;
        if (text[0] != '-' && node->kind == IM_YAML_LIST)
            g_ptr_array_add(words, g_strdup(text));
        else if (!g_shell_parse_argv(text, NULL, &parts, NULL))
            im_problems_error(reading->problems, item->place, "run.custom_args: a quote is open");
        for (char **part = parts; part && *part; part++)
            g_ptr_array_add(words, g_strdup(*part));
    }
    return words;
}

static void add_arguments(const struct im_reading *reading, const struct im_yaml *node,
                          GArray *choices) {
    g_autoptr(GPtrArray) words = split_arguments(reading, node);

    for (guint i = 0; i < words->len; i++) {
        char *flag = words->pdata[i], *value = flag[0] == '-' ? strchr(flag, '=') : NULL;
        char *next = i + 1 < words->len ? words->pdata[i + 1] : NULL;

        if (value)
            *value++ = '\0';
        const struct im_option *option = flag[0] == '-' ? im_option_find(im_options, flag) : NULL;

        if (!value && next &&
            (option ? option->type != IM_OPTION_FLAG || im_option_spells_flag(next)
                    : next[0] != '-'))
            value = words->pdata[++i];
        g_autofree char *what = g_strdup_printf("run.custom_args: %.80s", flag);

        if (strcmp(flag, "-pc") == 0)
            reading->experiment->run.profile = true;
        else if (!option && reading->problems->strict)
            im_problems_error(reading->problems, node->place, "%s is no measuring option", what);
        else if (!option || !im_choice_allowed(option))
            im_problems_warn(reading->problems, node->place,
                             "%s is no measuring option, and is ignored", what);
        else if (!value && option->type != IM_OPTION_FLAG)
            im_problems_error(reading->problems, node->place, "%s needs a value", what);
        else
            add_text(reading, option, value ? value : "true", node->place, what, choices);
    }
}

static struct im_choices keep(const struct im_reading *reading, GArray *choices) {
    struct im_choices kept = {.count = choices->len};

    if (kept.count)
        kept.items = im_arena_copy(reading->arena, choices->data, kept.count * sizeof *kept.items);
    g_array_set_size(choices, 0);
    return kept;
}

void im_choices_read(const struct im_reading *reading) {
    struct im_experiment *experiment = reading->experiment;
    g_autoptr(GArray) choices = g_array_new(FALSE, FALSE, sizeof(struct im_choice));
    struct im_model_entry *models = experiment->models.items;
    struct im_device_entry *targets = experiment->targets.items;
    const char *mask = g_getenv("TASKSET_MASK");

    if (mask && *mask) {
        g_autofree char *cpus =
            g_strconcat(g_ascii_strncasecmp(mask, "0x", 2) ? "0x" : "", mask, NULL);

        add_text(reading, im_option_find(im_options, "cpus"), cpus, (struct im_place){0},
                 "TASKSET_MASK", choices);
    }
    add_node(reading, "input", experiment->dataset.input, "dataset.input", choices);
    add_node(reading, "preprocess", experiment->dataset.preprocess, "dataset.preprocess", choices);
    add_node(reading, "pin", experiment->run.pin_threads, "run.advanced.pin_threads", choices);
    add_node(reading, "cache-dir", experiment->run.cache_dir, "run.advanced.cache_dir", choices);
    add_arguments(reading, experiment->run.custom_args, choices);
    add_map(reading, experiment->run.options_node, "run.options", choices);
    experiment->run.options = keep(reading, choices);

    for (struct im_model_entry *model = models; models && model < models + experiment->models.count;
         model++) {
        add_node(reading, "shape", model->input_shape, "models.input_shape", choices);
        add_node(reading, "layout", model->layout, "models.layout", choices);
        add_node(reading, "mean-values", model->mean_values, "models.mean_values", choices);
        add_node(reading, "scale-values", model->scale_values, "models.scale_values", choices);
        add_map(reading, model->options_node, "models.options", choices);
        model->options = keep(reading, choices);
    }
    for (size_t i = 0; i < experiment->targets.count; i++) {
        add_node(reading, "env", targets[i].env_vars, "device.env_vars", choices);
        add_map(reading, targets[i].options_node, "device.options", choices);
        targets[i].options = keep(reading, choices);
    }
}
