#include "judge/match.h"

GPtrArray *im_saved_cases(const GPtrArray *results, struct im_arena *arena) {
    GPtrArray *cases = g_ptr_array_new();
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);

    for (size_t i = 0; i < results->len; i++) {
        const struct im_result *result = results->pdata[i];

        /* A result that was saved twice is no second piece of evidence. */
        if (result->id && !g_hash_table_add(seen, (char *)result->id))
            continue;
        const struct im_identity *identity = im_identity_of(result, arena);
        char *key = im_identity_key(identity, IM_IDENTITY_EXACT);
        struct im_saved_case *found = g_hash_table_lookup(by_key, key);

        if (!found) {
            found = im_arena_alloc(arena, sizeof *found);
            *found = (struct im_saved_case){.identity = identity, .sample = result};
            g_ptr_array_add(cases, found);
        }
        g_hash_table_insert(by_key, key, found);
        if (found->sample->error && !result->error)
            found->sample = result;
        if (!found->repeat_error)
            found->repeat_error = result->error;
        im_repeats_add(&found->repeats, result, arena);
    }
    return cases;
}

/* The only one of `offered` that can be meant, unless a closer match has taken it. */
static struct im_saved_case *only_match(const GPtrArray *offered, const struct im_saved_case *own,
                                        bool loosely) {
    struct im_saved_case *found = NULL;

    for (guint i = 0; offered && i < offered->len; i++) {
        struct im_saved_case *next = offered->pdata[i];

        if (loosely && !im_identity_settings_may_agree(next->identity, own->identity))
            continue;
        if (found || next->partner)
            return NULL;
        found = next;
    }
    return found;
}

/* Without IM_IDENTITY_SETTINGS, the settings need only agree as far as both sides state them. */
static void match_by(GPtrArray *baseline, GPtrArray *open, unsigned parts) {
    g_autoptr(GHashTable) by_key =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);

    for (guint i = 0; i < baseline->len; i++) {
        struct im_saved_case *next = baseline->pdata[i];
        g_autofree char *key = im_identity_key(next->identity, parts);

        if (!g_hash_table_contains(by_key, key))
            g_hash_table_insert(by_key, g_strdup(key), g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(by_key, key), next);
    }
    for (guint i = 0; i < open->len; i++) {
        struct im_saved_case *own = open->pdata[i];
        g_autofree char *key = im_identity_key(own->identity, parts);

        own->partner =
            only_match(g_hash_table_lookup(by_key, key), own, !(parts & IM_IDENTITY_SETTINGS));
    }
    /* Only now, as several current cases may share one baseline. */
    for (guint i = open->len; i-- > 0;) {
        struct im_saved_case *own = open->pdata[i];

        if (own->partner) {
            own->partner->partner = own;
            g_ptr_array_remove_index_fast(open, i);
        }
    }
}

void im_saved_cases_match(GPtrArray *baseline, GPtrArray *current) {
    enum { TARGET = IM_IDENTITY_TARGET, RUNTIME = IM_IDENTITY_RUNTIME };
    enum { SETTINGS = IM_IDENTITY_SETTINGS, METHOD = IM_IDENTITY_METHOD };
    enum { CONTENT = IM_IDENTITY_CONTENT, PATH = IM_IDENTITY_PATH };
    enum { VERSION = IM_IDENTITY_VERSION, BUILD = IM_IDENTITY_VERSION | IM_IDENTITY_BUILD };
    /* Each from the closest match to the farthest. */
    static const unsigned places[] = {
        TARGET | RUNTIME | SETTINGS, TARGET | RUNTIME, RUNTIME | SETTINGS, RUNTIME,
        TARGET | SETTINGS,           TARGET,           SETTINGS,           0};
    static const unsigned models[] = {CONTENT, PATH, 0};
    static const unsigned builds[] = {BUILD | METHOD, BUILD, VERSION | METHOD, VERSION, METHOD, 0};
    g_autoptr(GPtrArray) open = g_ptr_array_copy(current, NULL, NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        for (size_t j = 0; j < G_N_ELEMENTS(models); j++) {
            for (size_t k = 0; k < G_N_ELEMENTS(builds) && open->len; k++)
                match_by(baseline, open, IM_IDENTITY_MODEL | places[i] | models[j] | builds[k]);
        }
    }
}
