#include "compare/conditions.h"

#include <string.h>

#include "compare/verdict.h"
#include "saved/identity.h"

static bool check(json_t *item, const char *code, const char *what, const char *before,
                  const char *after) {
    bool differs = before && after && strcmp(before, after) != 0;

    if (differs)
        im_comparison_warn(item, code, "The %s is %s; the baseline's is %s.", what, after, before);
    return differs;
}

static char *effective(const struct im_result *result, const char *key) {
    g_autofree char *text = im_json_plain(json_object_get(result->effective, key));

    return text ? im_identity_spelling(key, text) : NULL;
}

void im_conditions_check_settings(json_t *item, const struct im_result *baseline,
                                  const struct im_result *other) {
    static const char *const facts[][3] = {
        {"precision", "precision_differs", "effective precision"},
        {"threads", "threads_differ", "effective thread count"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(facts); i++) {
        g_autofree char *before = effective(baseline, facts[i][0]);
        g_autofree char *after = effective(other, facts[i][0]);

        check(item, facts[i][1], facts[i][2], before, after);
    }
}

void im_conditions_check_place(json_t *item, const struct im_result *baseline,
                               const struct im_result *other) {
    static const char *const facts[][2] = {{"name", "target"},
                                           {"arch", "target's architecture"},
                                           {"cpu", "target's CPU"},
                                           {"cores", "target's core count"},
                                           {"os", "target's system"}};

    for (size_t i = 0; i < G_N_ELEMENTS(facts); i++) {
        g_autofree char *before = im_json_plain(json_object_get(baseline->target, facts[i][0]));
        g_autofree char *after = im_json_plain(json_object_get(other->target, facts[i][0]));

        check(item, "target_differs", facts[i][1], before, after);
    }
    g_autofree char *before = im_identity_label(baseline, IM_IDENTITY_SETTINGS);
    g_autofree char *after = im_identity_label(other, IM_IDENTITY_SETTINGS);

    check(item, "settings_differ", "list of settings", before, after);
    if (!check(item, "runtime_differs", "runtime", baseline->runtime.name, other->runtime.name))
        check(item, "runtime_differs", "runtime's version", baseline->runtime.version,
              other->runtime.version);
}
