#include "tune/twins.h"

#include <string.h>

#include "measure/effective.h"
#include "runtimes/kinds.h"

static void add_text(GChecksum *sum, const char *text) {
    text = text ? text : "";
    g_checksum_update(sum, (const guchar *)text, (gssize)strlen(text) + 1);
}

static void add_json(GChecksum *sum, const json_t *value) {
    char *text = json_dumps(value, JSON_SORT_KEYS | JSON_COMPACT);

    add_text(sum, text);
    free(text);
}

static bool is_read_back(const struct im_result *result, const char *pair) {
    g_autofree char *name = g_strndup(pair, strcspn(pair, "="));

    return im_effective_property(result, name) != NULL;
}

/* Whether the result shows what came of the option. One that it does not show may have any effect.
 */
static bool shows(const struct im_result *result, const struct im_option *option) {
    static const char *const common[] = {"threads", "streams", "hint", "pin", "precision", NULL};
    const struct im_runtime_kind *kind = im_runtime_kind_named(result->runtime.name);
    g_autofree char *key = im_option_key(option);

    for (const struct im_runtime_option *known = kind->options; known && known->name; known++) {
        if (strcmp(known->name, option->name) == 0 && known->property &&
            im_effective_property(result, known->property))
            return true;
    }
    return json_object_get(result->effective, key) ||
           g_strv_contains((const char *[]){"runtime", "set", "config", NULL}, option->name) ||
           (g_strv_contains(common, option->name) && !im_runtime_kind_honours(kind, option->name));
}

const char *im_twins_settings_key(const struct im_side *side, struct im_arena *arena) {
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    const struct im_result *result = side->result;
    const struct im_case *subject = side->subject;

    add_text(sum, subject->sha256);
    add_text(sum, result->runtime.sha256);
    add_json(sum, result->effective);
    add_json(sum, result->properties);
    for (const struct im_option *option = im_options; option->name; option++) {
        for (size_t i = 0; i < subject->settings->given->len; i++) {
            const struct im_given *given =
                &g_array_index(subject->settings->given, struct im_given, i);

            if (given->option != option || shows(result, option) ||
                g_strcmp0(given->text, option->unset) == 0)
                continue;
            add_text(sum, option->name);
            add_text(sum, given->text);
        }
    }
    for (size_t i = 0; i < subject->properties.count; i++) {
        if (!is_read_back(result, subject->properties.items[i]))
            add_text(sum, subject->properties.items[i]);
    }
    return im_arena_strdup(arena, g_checksum_get_string(sum));
}

const char *im_twins_outputs_key(const struct im_side *side, struct im_arena *arena) {
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);

    if (side->outputs->len != im_case_set_count(side->subject))
        return NULL;
    add_text(sum, side->subject->sha256);
    add_text(sum, side->result->runtime.sha256);
    add_text(sum, im_json_get_text(side->result->effective, "device"));
    for (size_t set = 0; set < side->outputs->len; set++) {
        const struct im_outputs *outputs = side->outputs->pdata[set];

        for (size_t i = 0; i < outputs->tensors.count; i++)
            g_checksum_update(sum, outputs->tensors.items[i].bytes,
                              (gssize)outputs->tensors.items[i].size);
    }
    return im_arena_strdup(arena, g_checksum_get_string(sum));
}

bool im_twins_option_is_work(const struct im_option *option) {
    return option->group & (IM_OPTIONS_SHAPE | IM_OPTIONS_INPUT) ||
           strcmp(option->name, "input-type") == 0;
}

bool im_twins_do_same_work(const struct im_settings *a, const struct im_settings *b) {
    for (const struct im_option *option = im_options; option->name; option++) {
        if (!im_twins_option_is_work(option))
            continue;
        g_autoptr(json_t) first = im_option_json(option, a);
        g_autoptr(json_t) second = im_option_json(option, b);

        if (!json_equal(first, second))
            return false;
    }
    return true;
}
