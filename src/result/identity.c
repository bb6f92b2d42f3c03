#include "result/identity.h"

#include <stdlib.h>
#include <string.h>

#include "options/secrets.h"
#include "options/settings.h"

/* A flat file has the pairs of a list as one text. A value may hold spaces too. */
static char **split_pairs(const char *text) {
    return g_regex_split_simple(" (?=[^ =]+=)", text, G_REGEX_RAW, 0);
}

static int by_name(const void *a, const void *b) {
    const char *x = *(const char *const *)a, *y = *(const char *const *)b;

    return strncmp(x, y, MIN(strcspn(x, "="), strcspn(y, "=")) + 1);
}

/* In the order of their names, and of each name only the last, which is the one in force. */
static const char *spell_pairs(const struct im_option *option, const char *text,
                               struct im_arena *arena) {
    g_auto(GStrv) items = split_pairs(text);
    g_autoptr(GPtrArray) pairs = g_ptr_array_new();
    g_autoptr(GString) joined = g_string_new(NULL);

    for (char **item = items; *item; item++)
        g_ptr_array_add(pairs, *item);
    g_ptr_array_sort(pairs, by_name);
    for (guint i = 0; i < pairs->len; i++) {
        g_autofree char *shown = im_option_shown(option, pairs->pdata[i]);

        if (i + 1 == pairs->len || by_name(&pairs->pdata[i], &pairs->pdata[i + 1]) != 0)
            g_string_append_printf(joined, "%s%s", joined->len ? " " : "", shown);
    }
    return im_arena_strdup(arena, joined->str);
}

static char *plain_text(const json_t *value) {
    if (!json_is_array(value))
        return im_json_plain(value);
    GString *text = g_string_new(NULL);

    for (size_t i = 0; i < json_array_size(value); i++) {
        g_autofree char *item = im_json_plain(json_array_get(value, i));

        g_string_append_printf(text, "%s%s", i ? " " : "", item ? item : "");
    }
    return g_string_free(text, FALSE);
}

static const char *spell(const struct im_option *option, const json_t *value,
                         struct im_arena *arena) {
    g_autofree char *text = plain_text(value);
    struct im_settings scratch = {0};
    struct im_error ignored;

    if (!text || !*text)
        return NULL;
    if (option && option->keyed)
        return spell_pairs(option, text, arena);
    if (option && option->any_case) {
        g_autofree char *upper = g_ascii_strup(text, -1);

        return im_arena_strdup(arena, upper);
    }
    const char *standard = option ? im_option_parse(option, text, &scratch, arena, &ignored) : NULL;

    standard = standard ? standard : im_arena_strdup(arena, text);
    return strcmp(standard, "false") == 0 ? NULL : standard;
}

const char *im_identity_spelling(const char *name, const json_t *value, struct im_arena *arena) {
    return spell(im_option_find(im_options, name), value, arena);
}

const struct im_setting *im_identity_setting(const struct im_identity *identity, const char *name) {
    for (size_t i = 0; i < identity->settings.count; i++) {
        if (strcmp(identity->settings.items[i].name, name) == 0)
            return &identity->settings.items[i];
    }
    return NULL;
}

/* With `async` or a throughput hint, the runtime chooses requests and streams, so 1 says something.
 */
static void mark_unset_counts(struct im_identity *identity) {
    const struct im_setting *api = im_identity_setting(identity, "api");
    const struct im_setting *hint = im_identity_setting(identity, "hint");
    bool runtime_chooses = (api && !api->unset) || (hint && strstr(hint->value, "throughput"));

    for (size_t i = 0; i < identity->settings.count; i++) {
        struct im_setting *setting = &identity->settings.items[i];

        if (strcmp(setting->name, "requests") == 0 || strcmp(setting->name, "streams") == 0)
            setting->unset =
                strcmp(setting->value, "0") == 0 || (setting->unset && !runtime_chooses);
    }
}

static int setting_order(const void *a, const void *b) {
    return strcmp(((const struct im_setting *)a)->name, ((const struct im_setting *)b)->name);
}

/* Whether it has a prompt's length tells these two apart, also where neither was named. */
static bool is_implied(const char *name, const char *text) {
    return strcmp(name, "workload") == 0 &&
           (strcmp(text, "infer") == 0 || strcmp(text, "generate") == 0);
}

static void read_settings(const struct im_result *result, struct im_identity *identity,
                          struct im_arena *arena) {
    /* A log without its command line says only what was in force. */
    bool asked = result->model.path || result->statable || json_object_size(result->requested);
    json_t *stated = asked ? result->requested : result->effective, *value;
    const char *name;

    json_object_foreach (stated, name, value) {
        const struct im_option *option = im_option_find(im_options, name);
        enum im_option_role role = option ? option->role : IM_ROLE_SETTING;
        const char *text = role == IM_ROLE_NONE ? NULL : spell(option, value, arena);

        if (text && !is_implied(name, text))
            *IM_LIST_ADD(&identity->settings, arena) = (struct im_setting){
                .name = im_arena_strdup(arena, name),
                .value = text,
                .content = im_arena_strdup(arena, im_pairs_get(&result->content, name)),
                .role = role,
                .unset = option && g_strcmp0(text, option->unset) == 0};
    }
    if (identity->settings.count > 1)
        qsort(identity->settings.items, identity->settings.count, sizeof(struct im_setting),
              setting_order);
    mark_unset_counts(identity);
}

struct im_identity *im_identity_of(const struct im_result *result, struct im_arena *arena) {
    struct im_identity *identity = im_arena_alloc(arena, sizeof *identity);
    const char *name = result->model.name;
    /* macOS writes an accented letter of a file's name as two characters. */
    g_autofree char *composed =
        name && !g_str_is_ascii(name) ? g_utf8_normalize(name, -1, G_NORMALIZE_NFC) : NULL;

    *identity = (struct im_identity){
        .model = im_arena_strdup(arena, composed ? composed : name),
        .model_path = im_arena_strdup(arena, result->model.path),
        .model_sha256 = im_arena_strdup(arena, result->model.sha256),
        .target = im_arena_strdup(arena, im_json_get_text(result->target, "name")),
        .runtime = im_arena_strdup(arena, result->runtime.name),
        .version = im_arena_strdup(arena, result->runtime.version),
        .runtime_sha256 = im_arena_strdup(arena, result->runtime.sha256),
        .statable = result->statable,
    };
    identity->content = identity->model_sha256 ? identity->model_sha256 : identity->model_path;
    /* A logged run whose model file is unknown is a repeat of no other, until someone names it. */
    if (!identity->content && result->source.file && !result->source.model && !result->statable)
        identity->content =
            im_arena_printf(arena, "%s:%jd", result->source.file, (intmax_t)result->source.line);
    read_settings(result, identity, arena);
    return identity;
}

static void append_settings(const struct im_identity *identity, enum im_option_role role,
                            bool by_content, GString *text) {
    size_t start = text->len;

    for (size_t i = 0; i < identity->settings.count; i++) {
        const struct im_setting *setting = &identity->settings.items[i];

        if (setting->role != role || setting->unset)
            continue;
        g_string_append(text, text->len > start ? " " : "");
        g_string_append_c(g_string_append(text, setting->name), '=');
        g_string_append(text, by_content && setting->content ? setting->content : setting->value);
    }
}

static void append_part(const struct im_identity *identity, unsigned part, bool by_content,
                        GString *text) {
    const char *const texts[] = {
        identity->model,          identity->target,    identity->runtime,
        identity->version,        NULL /* settings */, NULL /* method */,
        identity->runtime_sha256, identity->content,   identity->model_path};
    const char *own = texts[g_bit_nth_lsf(part, -1)];

    if (part & (IM_IDENTITY_SETTINGS | IM_IDENTITY_METHOD))
        append_settings(identity, part == IM_IDENTITY_METHOD ? IM_ROLE_METHOD : IM_ROLE_SETTING,
                        by_content, text);
    else if (own)
        g_string_append(text, own);
}

char *im_identity_key(const struct im_identity *identity, unsigned parts) {
    GString *key = g_string_sized_new(255);

    for (unsigned part = 1; part <= IM_IDENTITY_PATH; part <<= 1) {
        if (parts & part)
            append_part(identity, part, true, key);
        g_string_append_c(key, '\xff'); /* in no valid text */
    }
    return g_string_free(key, FALSE);
}

char *im_identity_label(const struct im_identity *identity, unsigned parts) {
    GString *label = g_string_new(NULL);

    for (unsigned part = 1; part <= IM_IDENTITY_PATH; part <<= 1) {
        size_t start = label->len;

        if (parts & part)
            append_part(identity, part, false, label);
        if (start && label->len > start)
            g_string_insert(label, (gssize)start, part == IM_IDENTITY_VERSION ? " " : ", ");
    }
    return g_string_free(label, FALSE);
}

/* The first release hid some values without a mark that tells them apart. */
static bool pairs_may_agree(const char *a, const char *b) {
    g_auto(GStrv) first = split_pairs(a);
    g_auto(GStrv) second = split_pairs(b);
    size_t i = 0;

    for (; first[i] && second[i] && by_name(&first[i], &second[i]) == 0; i++) {
        if (strcmp(first[i], second[i]) != 0 && !g_str_has_suffix(first[i], "=" IM_HIDDEN_MARK) &&
            !g_str_has_suffix(second[i], "=" IM_HIDDEN_MARK))
            return false;
    }
    return !first[i] && !second[i];
}

static bool has_all_of(const struct im_identity *identity, const struct im_identity *other) {
    for (size_t i = 0; i < other->settings.count; i++) {
        const struct im_setting *theirs = &other->settings.items[i];
        const struct im_setting *own = im_identity_setting(identity, theirs->name);

        if (theirs->role != IM_ROLE_SETTING || theirs->unset ||
            (!own && identity->statable && !g_strv_contains(identity->statable, theirs->name)))
            continue;
        if (!own || own->unset)
            return false;
        if (own->content && theirs->content ? strcmp(own->content, theirs->content) != 0
            : strstr(own->value, IM_HIDDEN_MARK) || strstr(theirs->value, IM_HIDDEN_MARK)
                ? !pairs_may_agree(own->value, theirs->value)
                : strcmp(own->value, theirs->value) != 0)
            return false;
    }
    return true;
}

bool im_identity_settings_may_agree(const struct im_identity *a, const struct im_identity *b) {
    return has_all_of(a, b) && has_all_of(b, a);
}

void im_identity_stamp(struct im_result *result) {
    g_autoptr(im_arena) arena = im_arena_new();
    unsigned unnamed = result->model.sha256 ? IM_IDENTITY_MODEL : 0;
    g_autofree char *key =
        im_identity_key(im_identity_of(result, arena), IM_IDENTITY_EXACT & ~unnamed);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, key, -1);

    result->case_id = im_arena_strdup(result->arena, hash);
}
