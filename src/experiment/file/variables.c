/* Which of the variables that a file uses hold secrets. */
#include <string.h>

#include "experiment/file/keys.h"
#include "options/secrets.h"

/* A shorter value turns up in other words by chance. */
enum { SHORTEST_SECRET = 6, SHORTEST_NAMED_SECRET = 3 };

/* Values below these keys go to the runtime as they are, so any of them may be a secret. */
static const char *const open_keys[] = {"env", "env_vars", "set", NULL};
/* Nothing shows these, and their variables stay on this machine. */
static const char *const private_keys[] = {
    "password",       "archive_url",      "index_url",   "env", "env_vars",
    "setup_commands", "cleanup_commands", "custom_args", NULL};

struct variable {
    const char *pair; /* NAME=VALUE */
    bool under_key;
};

struct variables {
    struct variable *items;
    size_t count;
};

static void find(const struct im_yaml *node, const char *const *keys, bool under_key,
                 struct variables *found, struct im_arena *arena) {
    for (size_t i = 0; i < node->count; i++) {
        bool is_key = node->kind == IM_YAML_MAP && g_strv_contains(keys, node->keys[i]->text);

        find(node->items[i], keys, under_key || is_key, found, arena);
    }
    for (const char *at = node->text; (at = strstr(at, "${")) != NULL;) {
        at += strlen("${");
        g_autofree char *name =
            g_strndup(at, strspn(at, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_"));

        if (g_getenv(name))
            *IM_LIST_ADD(found, arena) =
                (struct variable){im_arena_printf(arena, "%s=%s", name, g_getenv(name)), under_key};
    }
}

static bool hides_whole(char *(*hide)(const char *pair), const char *pair) {
    g_autofree char *shown = hide(pair);

    return g_str_has_prefix(strchr(shown, '=') + 1, IM_HIDDEN_MARK);
}

static int longest_first(const void *a, const void *b) {
    size_t first = strlen(*(const char *const *)a), second = strlen(*(const char *const *)b);

    return (first < second) - (first > second);
}

void im_variables_find_secrets(struct im_experiment *experiment) {
    g_autoptr(im_arena) arena = im_arena_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    struct im_strings *secrets = &experiment->secrets;
    struct variables found = {0};

    find(experiment->root, open_keys, false, &found, arena);
    for (size_t i = 0; i < found.count; i++) {
        const char *pair = found.items[i].pair, *value = strchr(pair, '=') + 1;
        bool secret = hides_whole(im_secrets_hide_property, pair)
                          ? strlen(value) >= SHORTEST_NAMED_SECRET
                          : found.items[i].under_key && strlen(value) >= SHORTEST_SECRET &&
                                hides_whole(im_secrets_hide, pair);

        if (secret && g_hash_table_add(seen, (void *)value))
            im_strings_add(secrets, experiment->arena, value);
    }
    /* One may be a part of another. */
    if (secrets->count > 1)
        qsort((void *)secrets->items, secrets->count, sizeof *secrets->items, longest_first);
}

void im_variables_list_plain(const struct im_experiment *experiment, struct im_strings *pairs,
                             struct im_arena *arena) {
    const struct im_strings *secrets = &experiment->secrets;
    struct variables found = {0};

    find(experiment->root, private_keys, false, &found, arena);
    for (size_t i = 0; i < found.count; i++) {
        const char *pair = found.items[i].pair;
        g_autofree char *shown = im_secrets_hide_property(pair);

        if (!found.items[i].under_key && strcmp(shown, pair) == 0 &&
            !(secrets->count && g_strv_contains(secrets->items, strchr(pair, '=') + 1)))
            im_strings_add(pairs, arena, pair);
    }
}
