#include "compare/variants.h"

#include <string.h>

enum { MOST_VARIANTS = 64 };

struct axis {
    const struct im_option *option;
    GPtrArray *values;
};

static void free_variant(void *pointer) {
    struct im_variant *variant = pointer;

    g_free(variant->label);
    im_settings_free(variant->settings);
    g_free(variant);
}

static GPtrArray *new_variants(void) {
    return g_ptr_array_new_with_free_func(free_variant);
}

static struct im_variant *add_variant(GPtrArray *variants, const char *model, char *label,
                                      const struct im_settings *settings) {
    struct im_variant *variant = g_new(struct im_variant, 1);

    *variant = (struct im_variant){model, label, im_settings_copy(settings)};
    g_ptr_array_add(variants, variant);
    return variant;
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

/* All sides share one target and take equal turns. */
static bool can_vary(const struct im_option *option) {
    return !(option->group & (IM_OPTIONS_LENGTH | IM_OPTIONS_TARGET)) ||
           strcmp(option->name, "cpus") == 0 || strcmp(option->name, "rate") == 0;
}

static bool read_axis(const char *text, struct axis *axis, struct im_error *err) {
    const char *equals = strchr(text, '=');
    g_autofree char *name = g_strndup(text, strcspn(text, "="));

    axis->option = im_option_find(im_options, name);
    if (!equals || !axis->option)
        return im_fail(err, IM_ERR_USAGE,
                       "--vary %.200s: expected an option of 'infermeter bench' and its values, "
                       "such as threads=1,2",
                       name);
    if (!can_vary(axis->option))
        return im_fail(err, IM_ERR_USAGE,
                       "--vary %s: all sides take equal turns on one target, so this cannot vary\n"
                       "Save a result of each with 'infermeter bench', and use 'infermeter diff'.",
                       axis->option->name);
    split_values(equals + 1, axis->values);
    if (axis->values->len < 2 ||
        g_ptr_array_find_with_equal_func(axis->values, "", g_str_equal, NULL))
        return im_fail(err, IM_ERR_USAGE, "--vary %.200s: give two or more values, none empty",
                       name);
    if (axis->option->type == IM_OPTION_LIST)
        carry_keys(axis->values);
    return true;
}

static bool check_count(size_t count, struct im_error *err) {
    return count <= MOST_VARIANTS ||
           im_fail(err, IM_ERR_USAGE, "at most %d models and settings can be compared at once",
                   MOST_VARIANTS);
}

static GPtrArray *cross(const GPtrArray *variants, const char *text, struct im_error *err) {
    g_autoptr(GPtrArray) values = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) crossed = new_variants();
    struct axis axis = {.values = values};

    if (!read_axis(text, &axis, err) || !check_count((size_t)variants->len * values->len, err))
        return NULL;
    for (size_t i = 0; i < (size_t)variants->len * values->len; i++) {
        const struct im_variant *old = variants->pdata[i / values->len];
        const char *value = values->pdata[i % values->len];
        g_autofree char *shown = im_option_shown(axis.option, value);
        char *label = g_strdup_printf("%s%s%s=%s", old->label, *old->label ? " " : "",
                                      axis.option->name, shown);
        struct im_variant *variant = add_variant(crossed, old->model, label, old->settings);

        if (!im_settings_set(variant->settings, axis.option->name, value, "--vary", err))
            return NULL;
    }
    return g_steal_pointer(&crossed);
}

/* The file's name, unless another path ends in it too. */
static char *model_label(const struct im_strings *models, const char *model) {
    g_autofree char *name = g_path_get_basename(model);

    for (size_t i = 0; i < models->count; i++) {
        g_autofree char *other = g_path_get_basename(models->items[i]);

        if (strcmp(other, name) == 0 && strcmp(models->items[i], model) != 0)
            return g_strdup(model);
    }
    return g_strdup(models->count > 1 ? name : "");
}

static void number_twins(GPtrArray *variants) {
    for (size_t i = variants->len; i-- > 0;) {
        struct im_variant *variant = variants->pdata[i];
        g_autofree char *label = variant->label;
        size_t earlier = 0;

        for (size_t j = 0; j < i; j++)
            earlier += strcmp(((struct im_variant *)variants->pdata[j])->label, label) == 0;
        variant->label =
            earlier ? g_strdup_printf("%s (%zu)", label, earlier + 1) : g_strdup(label);
    }
}

GPtrArray *im_variants_expand(const struct im_strings *models, const struct im_strings *vary,
                              const struct im_settings *settings, struct im_error *err) {
    g_autoptr(GPtrArray) variants = new_variants();

    if (!check_count(models->count, err))
        return NULL;
    for (size_t i = 0; i < models->count; i++)
        add_variant(variants, models->items[i], model_label(models, models->items[i]), settings);
    for (size_t i = 0; i < vary->count; i++) {
        g_autoptr(GPtrArray) old = g_steal_pointer(&variants);

        variants = cross(old, vary->items[i], err);
        if (!variants)
            return NULL;
    }
    if (variants->len < 2) {
        im_error_set(err, IM_ERR_USAGE,
                     "nothing to compare with: name a second model, or add --vary OPTION=V1,V2");
        return NULL;
    }
    for (size_t i = 0; i < variants->len; i++) {
        if (!im_settings_check(((struct im_variant *)variants->pdata[i])->settings, err))
            return NULL;
    }
    number_twins(variants);
    return g_steal_pointer(&variants);
}
