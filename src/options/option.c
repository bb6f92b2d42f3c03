#include "options/option.h"

#include <math.h>
#include <string.h>

#include "options/secrets.h"
#include "protocol/fields.h"
#include "util/text.h"

void im_strings_add(struct im_strings *strings, struct im_arena *arena, const char *text) {
    *IM_LIST_ADD(strings, arena) = im_arena_strdup(arena, text);
}

static bool refuse(const char *text, const char *wanted, struct im_error *err) {
    return im_fail(err, IM_ERR_USAGE, "'%.200s' is not %s", text, wanted);
}

static bool check_range(const struct im_option *option, double value, const char *text,
                        struct im_error *err) {
    if (value < option->min)
        return im_fail(err, IM_ERR_USAGE, "%s is too small: the least is %.15g", text, option->min);
    if (option->max != 0 && value > option->max)
        return im_fail(err, IM_ERR_USAGE, "%s is too large: the most is %.15g", text, option->max);
    return true;
}

static const char *parse_flag(const char *text, bool *field, struct im_error *err) {
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};

    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        if (g_ascii_strcasecmp(text, words[i]) == 0) {
            *field = i % 2;
            return words[i % 2];
        }
    }
    refuse(text, "true or false", err);
    return NULL;
}

static bool parse_count(const struct im_option *option, const char *text, int64_t *field,
                        struct im_error *err) {
    int64_t value;

    if (!im_parse_int(text, &value))
        return refuse(text, "a whole number", err);
    if (!check_range(option, (double)value, text, err))
        return false;
    *field = value;
    return true;
}

static const struct unit {
    enum im_option_type type;
    const char *suffix;
    double factor;
} units[] = {
    {IM_OPTION_SECONDS, "ms", 1e-3}, {IM_OPTION_SECONDS, "s", 1},    {IM_OPTION_SECONDS, "min", 60},
    {IM_OPTION_SECONDS, "m", 60},    {IM_OPTION_SECONDS, "h", 3600}, {IM_OPTION_PERCENT, "%", 1},
};

/* `value` is in seconds or in percent. */
static bool parse_real(const struct im_option *option, const char *text, double *value,
                       struct im_error *err) {
    g_autofree char *number = g_strdup(text);
    double factor = 1;

    for (const struct unit *unit = units; unit < units + G_N_ELEMENTS(units); unit++) {
        if (unit->type == option->type && g_str_has_suffix(number, unit->suffix)) {
            number[strlen(number) - strlen(unit->suffix)] = '\0';
            factor = unit->factor;
            break;
        }
    }
    if (!im_text_to_double(g_strchomp(number), value))
        return refuse(text,
                      option->type == IM_OPTION_SECONDS   ? "a time such as 5, 0.5, 500ms or 2m"
                      : option->type == IM_OPTION_PERCENT ? "a percentage such as 3% or 0.5%"
                                                          : "a number such as 30 or 0.5",
                      err);
    *value *= factor;
    return check_range(option, *value, text, err);
}

static char *choose(const char *const *choices, const char *text, struct im_error *err) {
    for (const char *const *choice = choices; *choice; choice++) {
        if (g_ascii_strcasecmp(*choice, text) == 0)
            return g_strdup(*choice);
    }
    g_autofree char *list = g_strjoinv(", ", (char **)choices);
    const char *nearest = im_text_nearest(text, choices);

    im_fail(err, IM_ERR_USAGE, "'%.200s' is not one of: %s", text, list);
    if (nearest)
        im_fail(err, IM_ERR_USAGE, "%s; did you mean '%s'?", err->message, nearest);
    return NULL;
}

static const char *parse_text(const struct im_option *option, const char *text, void *field,
                              struct im_arena *arena, struct im_error *err) {
    if (!*text) {
        im_fail(err, IM_ERR_USAGE, "the value is empty");
        return NULL;
    }
    g_autofree char *value = option->check     ? option->check(text, err)
                             : option->choices ? choose(option->choices, text, err)
                                               : g_strdup(text);
    if (!value)
        return NULL;
    if (option->type != IM_OPTION_LIST)
        return *(const char **)field = im_arena_strdup(arena, value);
    struct im_strings *list = field;

    im_strings_add(list, arena, value);
    return list->items[list->count - 1];
}

const char *im_option_parse(const struct im_option *option, const char *text, void *object,
                            struct im_arena *arena, struct im_error *err) {
    void *field = (char *)object + option->offset;
    double value;

    switch (option->type) {
    case IM_OPTION_FLAG:
        return parse_flag(text, field, err);
    case IM_OPTION_COUNT:
        if (!parse_count(option, text, field, err))
            return NULL;
        return im_arena_printf(arena, "%jd", (intmax_t) * (int64_t *)field);
    case IM_OPTION_NUMBER:
    case IM_OPTION_SECONDS:
    case IM_OPTION_PERCENT:
        if (!parse_real(option, text, &value, err))
            return NULL;
        *(double *)field = option->type == IM_OPTION_PERCENT ? value / 100 : value;
        return im_arena_printf(arena, "%.15g", value);
    default:
        return parse_text(option, text, field, arena, err);
    }
}

char *im_option_shown(const struct im_option *option, const char *text) {
    return option->hide ? option->hide(text) : im_secrets_hide_urls(text);
}

char *im_option_key(const struct im_option *option) {
    return g_strdelimit(g_strdup(option->name), "-", '_');
}

static json_t *list_json(const struct im_strings *list) {
    json_t *items = json_array();

    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(items, im_json_text(list->items[i]));
    return items;
}

json_t *im_option_json(const struct im_option *option, const void *object) {
    const void *field = (const char *)object + option->offset;

    switch (option->type) {
    case IM_OPTION_FLAG:
        return json_boolean(*(const bool *)field);
    case IM_OPTION_COUNT:
        return im_json_count(*(const int64_t *)field);
    case IM_OPTION_TEXT:
    case IM_OPTION_PATH:
        return im_json_text(*(const char *const *)field);
    case IM_OPTION_LIST:
        return list_json(field);
    default:
        return im_json_number(*(const double *)field);
    }
}

/* `known` ends at a space or a NUL. */
static bool same_spelling(const char *known, const char *typed) {
    known += strspn(known, "-");
    for (; *typed; known++, typed++) {
        if (*known == ' ' || (*known == '_' ? '-' : *known) != (*typed == '_' ? '-' : *typed))
            return false;
    }
    return *known == '\0' || *known == ' ';
}

const struct im_option *im_option_find(const struct im_option *table, const char *spelling) {
    spelling += strspn(spelling, "-");
    for (const struct im_option *option = table; option && option->name; option++) {
        if (same_spelling(option->name, spelling))
            return option;
    }
    for (const struct im_option *option = table; option && option->name; option++) {
        for (const char *alias = option->aliases; alias; alias = strchr(alias, ' ')) {
            alias += *alias == ' ';
            if (same_spelling(alias, spelling))
                return option;
        }
    }
    return NULL;
}

bool im_option_spells_flag(const char *word) {
    return word && (!g_ascii_strcasecmp(word, "true") || !g_ascii_strcasecmp(word, "false"));
}
