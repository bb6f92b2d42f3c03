#include "options/space.h"

#include <string.h>

bool im_choice_parse(const struct im_option *option, const char *text, struct im_arena *arena,
                     struct im_choice *choice, struct im_error *err) {
    struct im_settings scratch = {0};
    g_autofree char *shown = im_option_shown(option, text);

    *choice = (struct im_choice){.option = option,
                                 .standard = im_option_parse(option, text, &scratch, arena, err),
                                 .text = im_arena_strdup(arena, shown)};
    return choice->standard != NULL;
}

/* A comma in brackets or after a backslash belongs to the value. */
static void split_values(const char *text, GPtrArray *values) {
    g_autoptr(GString) value = g_string_new(NULL);
    size_t depth = 0;

    for (;; text++) {
        if (!*text || (*text == ',' && depth == 0)) {
            g_ptr_array_add(values, g_strstrip(g_strdup(value->str)));
            g_string_truncate(value, 0);
            if (!*text)
                return;
            continue;
        }
        text += text[0] == '\\' && text[1] == ',';
        depth += strchr("[({", *text) != NULL;
        depth -= strchr("])}", *text) && depth > 0;
        g_string_append_c(value, *text);
    }
}

/* "set=KEY=a,b" means KEY=a and KEY=b. A token may end in "=", which makes it no key. */
static void carry_keys(GPtrArray *values) {
    for (size_t i = 1; i < values->len; i++) {
        const char *previous = values->pdata[i - 1], *equals = strchr(previous, '=');
        g_autofree char *value = values->pdata[i];
        const char *rest = value + strcspn(value, "=");
        int key_length = equals && !rest[strspn(rest, "=")] ? (int)(equals + 1 - previous) : 0;

        values->pdata[i] = g_strdup_printf("%.*s%s", key_length, previous, value);
    }
}

static bool read_axis(const char *text, struct im_axis *axis, struct im_arena *arena,
                      struct im_error *err) {
    const char *equals = strchr(text, '=');
    g_autofree char *name = g_strndup(text, strcspn(text, "="));
    g_autoptr(GPtrArray) values = g_ptr_array_new_with_free_func(g_free);

    axis->option = im_option_find(im_options, name);
    if (!equals || !axis->option)
        return im_fail(err, IM_ERR_USAGE,
                       "--vary %.200s: expected an option of 'infermeter bench' and its values, "
                       "such as threads=1,2",
                       name);
    axis->name = axis->option->name;
    split_values(equals + 1, values);
    if (values->len < 2 || g_ptr_array_find_with_equal_func(values, "", g_str_equal, NULL))
        return im_fail(err, IM_ERR_USAGE, "--vary %s: give two or more values, none empty", name);
    if (axis->option->type == IM_OPTION_LIST)
        carry_keys(values);
    for (guint i = 0; i < values->len; i++) {
        struct im_choice *choice = IM_LIST_ADD(&axis->values, arena);

        if (!im_choice_parse(axis->option, values->pdata[i], arena, choice, err))
            return im_context(err, "--vary");
    }
    return true;
}

const struct im_axis *im_space_vary(struct im_space *space, const char *text,
                                    struct im_arena *arena, struct im_error *err) {
    struct im_axis axis = {0};

    if (!read_axis(text, &axis, arena, err))
        return NULL;
    *IM_LIST_ADD(space, arena) = axis;
    return &space->items[space->count - 1];
}

double im_space_size(const struct im_space *space) {
    double size = 1;

    for (size_t i = 0; i < space->count; i++)
        size *= (double)space->items[i].values.count;
    return size;
}

const struct im_choice *im_space_value(const struct im_space *space, size_t combination,
                                       size_t axis) {
    const struct im_choices *values = &space->items[axis].values;

    for (size_t inner = axis + 1; inner < space->count; inner++)
        combination /= space->items[inner].values.count;
    return &values->items[combination % values->count];
}

void im_space_label(const struct im_space *space, size_t combination, GString *label) {
    for (size_t i = 0; i < space->count; i++) {
        if (space->items[i].values.count > 1)
            g_string_append_printf(label, "%s%s=%s", label->len ? " " : "", space->items[i].name,
                                   im_space_value(space, combination, i)->text);
    }
}

bool im_space_apply(const struct im_space *space, size_t combination, struct im_settings *settings,
                    struct im_error *err) {
    for (size_t i = 0; i < space->count; i++) {
        const struct im_choice *choice = im_space_value(space, combination, i);

        if (!im_settings_set(settings, choice->option->name, choice->standard, "--vary", err))
            return false;
    }
    return im_settings_check(settings, err);
}
