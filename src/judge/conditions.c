#include "judge/conditions.h"

#include <string.h>

#include "result/identity.h"

struct fact {
    const char *key, *code, *words;
};

static bool check(const struct fact *fact, const char *before, const char *after,
                  struct im_warnings *warnings, struct im_arena *arena) {
    bool differs = before && after && strcmp(before, after) != 0;

    if (differs)
        im_warnings_add(warnings, arena, fact->code, "The %s is %s; the baseline's is %s.",
                        fact->words, *after ? after : "empty", *before ? before : "empty");
    return differs;
}

static void check_each(const struct fact *facts, const json_t *before, const json_t *after,
                       struct im_warnings *warnings, struct im_arena *arena) {
    for (const struct fact *fact = facts; fact->key; fact++)
        check(fact, im_identity_spelling(fact->key, json_object_get(before, fact->key), arena),
              im_identity_spelling(fact->key, json_object_get(after, fact->key), arena), warnings,
              arena);
}

void im_conditions_check_settings(const struct im_result *baseline, const struct im_result *other,
                                  struct im_warnings *warnings, struct im_arena *arena) {
    static const struct fact facts[] = {
        {"precision", "precision_differs", "effective precision"},
        {"threads", "threads_differ", "effective thread count"},
        {"cache_type", "cache_type_differs", "KV cache's type"},
        {"cache_update", "cache_update_differs", "KV cache's update"},
        {"prompt_logits", "prompt_logits_differ", "part of the prompt that gets logits"},
        {0},
    };

    check_each(facts, baseline->effective, other->effective, warnings, arena);
}

void im_conditions_check_place(const struct im_result *baseline, const struct im_result *other,
                               struct im_warnings *warnings, struct im_arena *arena) {
    static const struct fact facts[] = {
        {"name", "target_differs", "target"},
        {"arch", "target_differs", "target's architecture"},
        {"cpu", "target_differs", "target's CPU"},
        {"cores", "target_differs", "target's core count"},
        {"os", "target_differs", "target's system"},
        {0},
    };
    static const struct fact device_facts[] = {{"device_name", "target_differs", "device"}, {0}};

    check_each(facts, baseline->target, other->target, warnings, arena);
    check_each(device_facts, baseline->effective, other->effective, warnings, arena);
    if (!check(&(struct fact){.code = "runtime_differs", .words = "runtime"},
               baseline->runtime.name, other->runtime.name, warnings, arena))
        check(&(struct fact){.code = "runtime_differs", .words = "runtime's version"},
              baseline->runtime.version, other->runtime.version, warnings, arena);
}
