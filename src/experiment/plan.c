#include "experiment/plan.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

const struct im_plan_target *im_plan_target(const struct im_plan *plan, size_t index) {
    return &g_array_index(plan->targets, struct im_plan_target, index);
}

const struct im_model_entry *im_plan_model(const struct im_plan *plan, size_t index) {
    return &g_array_index(plan->models, struct im_model_entry, index);
}

const struct im_plan_case *im_plan_case(const struct im_plan *plan, size_t index) {
    return &g_array_index(plan->cases, struct im_plan_case, index);
}

static bool matches_any(const struct im_strings *patterns, const char *name) {
    for (size_t i = 0; i < patterns->count; i++) {
        if (g_pattern_match_simple(patterns->items[i], name))
            return true;
    }
    return patterns->count == 0;
}

static bool rule_covers(const struct im_exclusion *rule, const struct im_plan_target *target,
                        const struct im_model_entry *model) {
    return matches_any(&rule->models, model->name) &&
           (matches_any(&rule->targets, target->name) ||
            matches_any(&rule->targets, target->class_name) ||
            matches_any(&rule->targets, target->entry->kind));
}

static bool rule_matches(const struct im_experiment *experiment, const struct im_exclusion *rule,
                         size_t combination) {
    const struct im_space *space = &experiment->run.space;

    for (size_t axis = 0; axis < space->count; axis++) {
        const struct im_choice *values = space->items[axis].values.items;

        if (rule->values[axis] &&
            !rule->values[axis][im_space_value(space, combination, axis) - values])
            return false;
    }
    return true;
}

/* `used` says, by rule, whether it has left anything out. */
static void add_cases(struct im_plan *plan, struct im_plan_case next, size_t combinations,
                      bool *used) {
    const struct im_experiment *experiment = plan->experiment;
    const struct im_exclusion *rules = experiment->run.exclusions;
    size_t covering[IM_EXCLUSION_LIMIT], count = 0;

    for (size_t i = 0; i < experiment->run.exclusion_count; i++) {
        if (rule_covers(&rules[i], im_plan_target(plan, next.target),
                        im_plan_model(plan, next.model)))
            covering[count++] = i;
    }
    for (; next.combination < combinations; next.combination++) {
        bool excluded = false;

        for (size_t i = 0; i < count; i++) {
            if (rule_matches(experiment, &rules[covering[i]], next.combination))
                excluded = used[covering[i]] = true;
        }
        if (!excluded)
            g_array_append_val(plan->cases, next);
    }
}

static void list_cases(struct im_plan *plan, struct im_problems *problems) {
    const struct im_experiment *experiment = plan->experiment;
    struct im_place place = im_yaml_place(im_yaml_get(experiment->root, "run"), "matrix");
    bool used[IM_EXCLUSION_LIMIT] = {0};
    double combinations = im_space_size(&experiment->run.space);
    double runs =
        combinations * (double)experiment->run.repeats * plan->targets->len * plan->models->len;

    if (runs > IM_RUN_LIMIT) {
        im_problems_error(problems, place, "the matrix gives %.15g runs, and the limit is %d", runs,
                          IM_RUN_LIMIT);
        return;
    }
    for (uint32_t target = 0; target < plan->targets->len; target++) {
        for (uint32_t model = 0; model < plan->models->len; model++)
            add_cases(plan, (struct im_plan_case){target, model, 0}, (size_t)combinations, used);
    }
    for (size_t i = 0; runs > 0 && i < experiment->run.exclusion_count; i++) {
        if (!used[i])
            im_problems_warn(problems, experiment->run.exclusions[i].place,
                             "run.exclude: this rule matches no case");
    }
    if (runs > 0 && plan->cases->len == 0)
        im_problems_error(problems, experiment->run.exclusions[0].place,
                          "run.exclude leaves no case to run");
}

struct im_plan *im_plan_new(const struct im_experiment *experiment, enum im_plan_mode mode,
                            const json_t *earlier_phones, struct im_problems *problems,
                            struct im_error *err) {
    struct im_arena *arena = im_arena_new();
    g_autoptr(im_plan) plan = im_arena_alloc(arena, sizeof *plan);

    *plan = (struct im_plan){
        .arena = arena,
        .experiment = experiment,
        .mode = mode,
        .machines = g_array_new(FALSE, FALSE, sizeof(struct im_plan_target)),
        .targets = g_array_new(FALSE, FALSE, sizeof(struct im_plan_target)),
        .models = g_array_new(FALSE, FALSE, sizeof(struct im_model_entry)),
        .cases = g_array_new(FALSE, FALSE, sizeof(struct im_plan_case)),
        .phones = json_array(),
        .owned = json_array(),
        .timeout_s = NAN,
        .cooldown_s = NAN,
    };
    im_plan_find_machines(plan, problems);
    im_plan_find_models(plan, problems);
    if (problems->errors || !im_plan_choose_targets(plan, earlier_phones, err))
        return NULL;
    list_cases(plan, problems);
    return problems->errors ? NULL : g_steal_pointer(&plan);
}

void im_plan_free(struct im_plan *plan) {
    if (!plan)
        return;
    g_array_unref(plan->machines);
    g_array_unref(plan->targets);
    g_array_unref(plan->models);
    g_array_unref(plan->cases);
    json_decref(plan->phones);
    json_decref(plan->owned);
    im_arena_free(plan->arena);
}

GArray *im_plan_shards(const struct im_plan *plan) {
    GArray *shards = g_array_new(FALSE, FALSE, sizeof(struct im_shard));
    g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (size_t i = 0; i < plan->cases->len; i++) {
        const struct im_plan_case *next = im_plan_case(plan, i);

        if (i == 0 || next->target != next[-1].target || next->model != next[-1].model) {
            const char *model = im_plan_model(plan, next->model)->name;
            const char *class_name = im_plan_target(plan, next->target)->class_name;
            g_autofree char *words = g_strconcat(model, "-on-", class_name, NULL);
            g_autofree char *id = im_experiment_unique_name(words, taken);
            struct im_shard shard = {im_arena_strdup(plan->arena, id), model, class_name, i, 0};

            g_array_append_val(shards, shard);
        }
        g_array_index(shards, struct im_shard, shards->len - 1).case_count++;
    }
    return shards;
}

/* But for the environment, whose values each host may have of its own. */
static void hash_options(const GPtrArray *choices, GChecksum *checksum) {
    for (guint i = 0; i < choices->len; i++) {
        const struct im_choice *choice = choices->pdata[i];
        const char *name = choice->option->name;

        if (strcmp(name, "env") == 0 ||
            (choice->option->role == IM_ROLE_NONE && strcmp(name, "runtime") != 0))
            continue;
        g_autofree char *line = g_strdup_printf("%s=%s\n", name, choice->text);

        g_checksum_update(checksum, (const guchar *)line, -1);
    }
}

void im_plan_hash(const struct im_plan *plan, const char *series, char hex[IM_SHA256_TEXT_BYTES]) {
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);

    g_checksum_update(checksum, (const guchar *)(series ? series : ""), -1);
    for (size_t i = 0; i < plan->cases->len; i++) {
        const struct im_plan_case *subject = im_plan_case(plan, i);
        const struct im_plan_target *target = im_plan_target(plan, subject->target);
        g_autoptr(GPtrArray) choices = im_plan_choices(plan, subject, target);
        g_autofree char *label = im_plan_label(plan, subject);
        g_autofree char *line = g_strdup_printf("%s\t%s\t%" PRId64 "\n", target->name, label,
                                                plan->experiment->run.repeats);

        g_checksum_update(checksum, (const guchar *)line, -1);
        hash_options(choices, checksum);
    }
    g_strlcpy(hex, g_checksum_get_string(checksum), IM_SHA256_TEXT_BYTES);
}
