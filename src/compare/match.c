#include "compare/match.h"

#include "saved/identity.h"

/* Beside those of im_identity_part. OVMobileBench's records state only its matrix's settings. */
enum { MODEL_PATH = 1 << 16, ONLY_MATRIX = 1 << 17 };

static void free_repeats(void *pointer) {
    struct im_repeats *repeats = pointer;

    g_ptr_array_unref(repeats->results);
    g_free(repeats);
}

static json_t *matrix_of(const struct im_result *result) {
    static const char *const keys[] = {"device",  "api",     "requests",
                                       "streams", "threads", "precision"};
    json_t *matrix = json_object();

    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        im_json_set(matrix, keys[i], json_incref(json_object_get(result->requested, keys[i])));
    return matrix;
}

static bool states_only_matrix(const struct im_result *result) {
    const char *tool = im_json_get_text(json_object_get(result->extra, "source"), "tool");

    return g_strcmp0(tool, "OVMobileBench") == 0;
}

/* macOS writes an accented letter of a file's name as two characters. */
static char *key_of(const struct im_result *result, unsigned parts) {
    g_autofree char *name =
        result->model.name ? g_utf8_normalize(result->model.name, -1, G_NORMALIZE_NFC) : NULL;
    g_autoptr(json_t) matrix = parts & ONLY_MATRIX ? matrix_of(result) : NULL;
    struct im_result seen_as = *result;

    seen_as.requested = matrix ? matrix : result->requested;
    seen_as.model.name = name ? name : result->model.name;
    g_autofree char *key = im_identity_key(&seen_as, parts & IM_IDENTITY_EXACT);

    return g_strconcat(key, parts & MODEL_PATH ? result->model.path : NULL, NULL);
}

static GHashTable *new_index(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

GPtrArray *im_repeats_group(const GPtrArray *results) {
    GPtrArray *groups = g_ptr_array_new_with_free_func(free_repeats);
    g_autoptr(GHashTable) by_key = new_index();
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);

    for (size_t i = 0; i < results->len; i++) {
        struct im_result *result = results->pdata[i];

        /* A result that was saved twice is no second piece of evidence. */
        if (result->id && !g_hash_table_add(seen, (char *)result->id))
            continue;
        g_autofree char *key = key_of(result, IM_IDENTITY_EXACT);
        struct im_repeats *repeats = g_hash_table_lookup(by_key, key);

        if (!repeats) {
            repeats = g_new(struct im_repeats, 1);
            *repeats = (struct im_repeats){.results = g_ptr_array_new(), .sample = result};
            g_ptr_array_add(groups, repeats);
            g_hash_table_insert(by_key, g_steal_pointer(&key), repeats);
        }
        if (repeats->sample->error && !result->error)
            repeats->sample = result;
        g_ptr_array_add(repeats->results, result);
    }
    return groups;
}

/* Only a baseline that these parts single out, and that no closer match has taken, is offered. */
static void match_by(GPtrArray *baseline, GPtrArray *current, unsigned parts) {
    g_autoptr(GHashTable) offered = new_index();

    for (size_t i = 0; i < baseline->len; i++) {
        struct im_repeats *repeats = baseline->pdata[i];
        char *key = key_of(repeats->sample, parts);
        bool withheld = repeats->partner || g_hash_table_contains(offered, key) ||
                        (parts & ONLY_MATRIX && !states_only_matrix(repeats->sample));

        g_hash_table_insert(offered, key, withheld ? NULL : repeats);
    }
    for (size_t i = 0; i < current->len; i++) {
        struct im_repeats *repeats = current->pdata[i];

        if (repeats->partner)
            continue;
        g_autofree char *key = key_of(repeats->sample, parts);

        repeats->partner = g_hash_table_lookup(offered, key);
        if (repeats->partner)
            repeats->partner->partner = repeats;
    }
}

void im_repeats_match(GPtrArray *baseline, GPtrArray *current) {
    static const unsigned places[] = {
        IM_IDENTITY_TARGET | IM_IDENTITY_RUNTIME, IM_IDENTITY_RUNTIME, IM_IDENTITY_TARGET, 0,
        ONLY_MATRIX | IM_IDENTITY_TARGET,         ONLY_MATRIX};
    static const unsigned builds[] = {IM_IDENTITY_CONTENT | IM_IDENTITY_VERSION,
                                      IM_IDENTITY_CONTENT,
                                      MODEL_PATH | IM_IDENTITY_VERSION,
                                      MODEL_PATH,
                                      IM_IDENTITY_VERSION,
                                      0};

    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        for (size_t j = 0; j < G_N_ELEMENTS(builds); j++)
            match_by(baseline, current,
                     IM_IDENTITY_MODEL | IM_IDENTITY_SETTINGS | places[i] | builds[j]);
    }
}
