#include "options/settings.h"

#include <math.h>
#include <string.h>

#include "protocol/fields.h"
#include "util/text.h"

struct im_settings *im_settings_new(void) {
    struct im_settings *settings = g_new0(struct im_settings, 1);

    settings->arena = im_arena_new();
    settings->given = g_array_new(FALSE, FALSE, sizeof(struct im_given));
    for (const struct im_option *option = im_options; option->name; option++) {
        void *field = (char *)settings + option->offset;

        if (option->type == IM_OPTION_COUNT)
            *(int64_t *)field = IM_UNKNOWN;
        else if (option->type == IM_OPTION_NUMBER || option->type == IM_OPTION_SECONDS ||
                 option->type == IM_OPTION_PERCENT)
            *(double *)field = NAN;
    }
    return settings;
}

void im_settings_free(struct im_settings *settings) {
    if (!settings)
        return;
    g_array_unref(settings->given);
    im_arena_free(settings->arena);
    g_free(settings);
}

static struct im_given *given_at(const struct im_settings *settings, size_t index) {
    return &g_array_index(settings->given, struct im_given, index);
}

static struct im_given *find_given(const struct im_settings *settings,
                                   const struct im_option *option) {
    for (size_t i = 0; i < settings->given->len; i++) {
        if (given_at(settings, i)->option == option)
            return given_at(settings, i);
    }
    return NULL;
}

static bool set_option(struct im_settings *settings, const struct im_option *option,
                       const char *text, const char *origin, struct im_error *err) {
    struct im_given given = {option, im_option_parse(option, text, settings, settings->arena, err),
                             im_arena_strdup(settings->arena, origin)};
    struct im_given *earlier = option->type == IM_OPTION_LIST ? NULL : find_given(settings, option);

    if (!given.text)
        return origin ? im_context(err, "%s", origin) : im_context(err, "--%s", option->name);
    if (earlier)
        *earlier = given;
    else
        g_array_append_val(settings->given, given);
    return true;
}

bool im_settings_set(struct im_settings *settings, const char *name, const char *text,
                     const char *origin, struct im_error *err) {
    const struct im_option *option = im_option_find(im_options, name);

    if (option)
        return set_option(settings, option, text, origin, err);
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    for (option = im_options; option->name; option++)
        g_ptr_array_add(names, (char *)option->name);
    g_ptr_array_add(names, NULL);
    const char *nearest = im_text_nearest(name, (const char *const *)names->pdata);

    im_fail(err, IM_ERR_USAGE, "there is no option '%.200s'", name);
    if (nearest)
        im_fail(err, IM_ERR_USAGE, "%s; did you mean '%s'?", err->message, nearest);
    return origin ? im_context(err, "%s", origin) : false;
}

struct im_settings *im_settings_copy(const struct im_settings *settings) {
    struct im_settings *copy = im_settings_new();
    struct im_error impossible;

    for (size_t i = 0; i < settings->given->len; i++) {
        const struct im_given *given = given_at(settings, i);

        set_option(copy, given->option, given->text, given->origin, &impossible);
    }
    copy->ssh_password = settings->ssh_password;
    copy->by_sample = settings->by_sample;
    return copy;
}

bool im_settings_has(const struct im_settings *settings, const char *name) {
    return find_given(settings, im_option_find(im_options, name)) != NULL;
}

bool im_settings_check(const struct im_settings *settings, struct im_error *err) {
    if (settings->no_warmup && settings->warmup > 0)
        return im_fail(err, IM_ERR_USAGE, "--no-warmup contradicts --warmup %jd; drop one",
                       (intmax_t)settings->warmup);
    if (im_settings_has(settings, "inference-only") && !settings->inference_only)
        return im_fail(err, IM_ERR_USAGE,
                       "-inference_only=false is not supported: setting inputs is never timed; "
                       "drop the flag");
    return true;
}

json_t *im_settings_json(const struct im_settings *settings) {
    json_t *object = json_object();

    for (size_t i = 0; i < settings->given->len; i++) {
        const struct im_given *given = given_at(settings, i);
        g_autofree char *key = im_option_key(given->option);
        g_autofree char *text = im_option_shown(given->option, given->text);
        int64_t streams;

        if (given->option->type == IM_OPTION_LIST) {
            if (!json_object_get(object, key))
                im_json_set(object, key, json_array());
            json_array_append_new(json_object_get(object, key), im_json_text(text));
        } else if (given->text == settings->streams && im_parse_int(given->text, &streams)) {
            im_json_set_count(object, key, streams);
        } else if (given->option->type == IM_OPTION_TEXT) {
            im_json_set_text(object, key, text);
        } else {
            im_json_set(object, key, im_option_json(given->option, settings));
        }
    }
    return object;
}

void im_settings_print(const struct im_settings *settings, GString *out) {
    for (size_t i = 0; i < settings->given->len; i++) {
        const struct im_given *given = given_at(settings, i);
        g_autofree char *text = im_option_shown(given->option, given->text);
        g_autofree char *word = im_text_shell_word(text);

        if (given->option->type != IM_OPTION_FLAG)
            g_string_append_printf(out, " --%s %s", given->option->name, word);
        else
            g_string_append_printf(out, " --%s%s", given->option->name,
                                   strcmp(text, "true") == 0 ? "" : "=false");
    }
}
