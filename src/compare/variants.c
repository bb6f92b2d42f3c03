#include "compare/variants.h"

#include <string.h>

#include "options/space.h"

static const struct rules {
    size_t fewest, most;
    bool in_turns; /* which are of one length for all */
} rules_by_use[] = {
    [IM_TO_COMPARE] = {.fewest = 2, .most = 64, .in_turns = true},
    [IM_TO_EVALUATE] = {.fewest = 1, .most = 64, .in_turns = true},
    [IM_TO_TUNE] = {.fewest = 1, .most = 1000, .in_turns = true},
    [IM_TO_BENCH] = {.fewest = 1, .most = 1000},
};

static void free_variant(void *pointer) {
    struct im_variant *variant = pointer;

    g_free(variant->label);
    im_settings_free(variant->settings);
    g_free(variant);
}

static bool can_vary(const struct im_option *option, const struct rules *rules) {
    return !(option->group & (IM_OPTIONS_TARGET | (rules->in_turns ? IM_OPTIONS_LENGTH : 0))) ||
           strcmp(option->name, "cpus") == 0 || strcmp(option->name, "rate") == 0;
}

static bool read_space(const struct im_strings *vary, const struct rules *rules,
                       struct im_space *space, struct im_arena *arena, struct im_error *err) {
    for (size_t i = 0; i < vary->count; i++) {
        const struct im_axis *axis = im_space_vary(space, vary->items[i], arena, err);

        if (!axis)
            return false;
        if (!can_vary(axis->option, rules))
            return im_fail(
                err, IM_ERR_USAGE,
                "--vary %s: %s on one target, so this cannot vary\n"
                "Save a result of each with 'infermeter bench', and use 'infermeter diff'.",
                axis->name, rules->in_turns ? "all sides take equal turns" : "all are measured");
    }
    return true;
}

static bool check_count(double count, const struct rules *rules, struct im_error *err) {
    if (count < (double)rules->fewest)
        return im_fail(err, IM_ERR_USAGE,
                       "nothing to compare with: name a second model, or add --vary OPTION=V1,V2");
    return count <= (double)rules->most ||
           im_fail(err, IM_ERR_USAGE, "at most %zu models and settings can be compared at once",
                   rules->most);
}

/* The file's name, unless another path ends in it too. */
static char *model_label(const struct im_strings *models, const char *model, bool varied) {
    g_autofree char *name = g_path_get_basename(model);

    for (size_t i = 0; i < models->count; i++) {
        g_autofree char *other = g_path_get_basename(models->items[i]);

        if (strcmp(other, name) == 0 && strcmp(models->items[i], model) != 0)
            return g_strdup(model);
    }
    return g_strdup(models->count > 1 || !varied ? name : "");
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
                              const struct im_settings *settings, enum im_variants_use use,
                              struct im_error *err) {
    g_autoptr(GPtrArray) variants = g_ptr_array_new_with_free_func(free_variant);
    g_autoptr(im_arena) arena = im_arena_new();
    struct im_space space = {0};

    if (!read_space(vary, &rules_by_use[use], &space, arena, err) ||
        !check_count((double)models->count * im_space_size(&space), &rules_by_use[use], err))
        return NULL;
    size_t combinations = (size_t)im_space_size(&space);

    for (size_t i = 0; i < models->count * combinations; i++) {
        const char *model = models->items[i / combinations];
        g_autofree char *name = model_label(models, model, combinations > 1);
        GString *label = g_string_new(name);
        struct im_variant *variant = g_new(struct im_variant, 1);

        im_space_label(&space, i % combinations, label);
        *variant =
            (struct im_variant){model, g_string_free(label, FALSE), im_settings_copy(settings)};
        g_ptr_array_add(variants, variant);
        if (!im_space_apply(&space, i % combinations, variant->settings, err))
            return NULL;
    }
    number_twins(variants);
    return g_steal_pointer(&variants);
}
