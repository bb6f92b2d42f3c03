#include "experiment/plan.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "target/target.h"

const struct im_plan_target *im_plan_target(const struct im_plan *plan, size_t index) {
    return &g_array_index(plan->targets, struct im_plan_target, index);
}

const struct im_model_entry *im_plan_model(const struct im_plan *plan, size_t index) {
    return &g_array_index(plan->models, struct im_model_entry, index);
}

const struct im_plan_case *im_plan_case(const struct im_plan *plan, size_t index) {
    return &g_array_index(plan->cases, struct im_plan_case, index);
}

/* The last axis changes fastest. */
static size_t value_index(const struct im_experiment *experiment, size_t combination, size_t axis) {
    for (size_t inner = experiment->run.axis_count - 1; inner > axis; inner--)
        combination /= experiment->run.axes[inner].values.count;
    return combination % experiment->run.axes[axis].values.count;
}

const struct im_choice *im_plan_value(const struct im_plan *plan,
                                      const struct im_plan_case *subject, size_t axis) {
    size_t index = value_index(plan->experiment, subject->combination, axis);

    return &plan->experiment->run.axes[axis].values.items[index];
}

static void add_machine(GArray *targets, const struct im_device_entry *entry, const char *name,
                        const char *on) {
    struct im_plan_target target = {entry, entry->name ? entry->name : name, entry->class_name,
                                    .on = on};

    if (!target.class_name)
        target.class_name = on ? target.name : entry->kind;
    g_array_append_val(targets, target);
}

/* ssh reads no USER, so one that was set on purpose is passed on. */
static const char *login_name(const struct im_device_entry *entry) {
    const char *chosen = g_getenv("USER");
    bool applies =
        chosen && *chosen && strcmp(chosen, g_get_user_name()) != 0 && !strchr(entry->host, '@');

    return entry->username || !applies ? entry->username : chosen;
}

static const char *ssh_address(struct im_arena *arena, const char *user, const char *host,
                               int64_t port) {
    bool is_ipv6 = strchr(host, ':') && host[0] != '[';
    const char *login = im_arena_printf(arena, "%s%s%s%s%s", user ? user : "", user ? "@" : "",
                                        is_ipv6 ? "[" : "", host, is_ipv6 ? "]" : "");

    return port ? im_arena_printf(arena, "%s:%" PRId64, login, port) : login;
}

static void add_ssh_machine(struct im_plan *plan, const struct im_device_entry *entry) {
    const char *serial =
        ssh_address(plan->arena, entry->username, entry->host, entry->port ? entry->port : 22);
    /* Without a port, that of the user's ssh configuration applies. */
    const char *address = ssh_address(plan->arena, login_name(entry), entry->host, entry->port);

    add_machine(plan->machines, entry, entry->serials.count ? entry->serials.items[0] : serial,
                im_arena_printf(plan->arena, "ssh:%s", address));
}

static void list_machines(struct im_plan *plan) {
    const struct im_device_entry *entries = plan->experiment->targets.items;

    for (size_t i = 0; i < plan->experiment->targets.count; i++) {
        const struct im_device_entry *entry = &entries[i];

        if (strcmp(entry->kind, "linux_ssh") == 0)
            add_ssh_machine(plan, entry);
        else if (strcmp(entry->kind, "android") != 0)
            add_machine(plan->machines, entry, entry->kind, entry->kind);
        else if (entry->serials.count == 0)
            add_machine(plan->machines, entry, "(each attached Android device)", NULL);
        for (size_t s = 0; strcmp(entry->kind, "android") == 0 && s < entry->serials.count; s++)
            add_machine(plan->machines, entry, entry->serials.items[s],
                        im_arena_printf(plan->arena, "adb:%s", entry->serials.items[s]));
    }
}

static void check_machines(const struct im_plan *plan, struct im_problems *problems) {
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);

    for (guint i = 0; i < plan->machines->len; i++) {
        const struct im_plan_target *machine =
            &g_array_index(plan->machines, struct im_plan_target, i);

        if (!g_hash_table_add(names, (void *)machine->name))
            im_problems_error(
                problems, machine->entry->node->place,
                "device: '%.80s' is listed twice; to use it twice, give each a 'name'",
                machine->name);
    }
    if (plan->machines->len > IM_TARGET_LIMIT)
        im_problems_error(problems, im_yaml_place(plan->experiment->root, "device"),
                          "device: more than the limit of %d targets", IM_TARGET_LIMIT);
}

bool im_plan_attached(struct im_arena *arena, const struct im_plan_target *placeholder,
                      GArray *targets, struct im_error *err) {
    g_autoptr(GPtrArray) devices = im_targets_list("adb", err);

    for (guint i = 0; devices && i < devices->len; i++) {
        const struct im_target_entry *device = devices->pdata[i];
        struct im_plan_target target = *placeholder;

        target.name = im_arena_strdup(arena, device->address);
        target.on = im_arena_strdup(arena, device->name);
        g_array_append_val(targets, target);
    }
    return devices != NULL;
}

static bool has_target(const GArray *targets, const struct im_plan_target *wanted, bool by_class) {
    for (guint i = 0; i < targets->len; i++) {
        const struct im_plan_target *target = &g_array_index(targets, struct im_plan_target, i);

        if (by_class ? strcmp(target->class_name, wanted->class_name) == 0
                     : g_strcmp0(target->on, wanted->on) == 0)
            return true;
    }
    return false;
}

/* A phone that the file names elsewhere keeps the settings that it has there. */
static void add_phone(struct im_plan *plan, const struct im_plan_target *phone) {
    if (has_target(plan->machines, phone, false) || has_target(plan->targets, phone, false))
        return;
    g_array_append_vals(plan->targets, phone, 1);
    json_array_append_new(plan->phones, im_json_text(phone->name));
}

static bool add_attached(struct im_plan *plan, const struct im_plan_target *placeholder,
                         const json_t *earlier_phones, struct im_error *err) {
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(struct im_plan_target));

    if (!im_plan_attached(plan->arena, placeholder, found, err))
        return false;
    for (size_t i = 0; i < MIN(json_array_size(earlier_phones), IM_TARGET_LIMIT); i++) {
        const char *serial = json_string_value(json_array_get(earlier_phones, i));
        struct im_plan_target phone = *placeholder;

        if (!serial)
            continue;
        phone.name = im_arena_strdup(plan->arena, serial);
        phone.on = im_arena_printf(plan->arena, "adb:%s", serial);
        phone.unplugged = !has_target(found, &phone, false);
        add_phone(plan, &phone);
    }
    for (guint i = 0; i < found->len; i++)
        add_phone(plan, &g_array_index(found, struct im_plan_target, i));
    return found->len > 0 || json_array_size(plan->phones) > 0 ||
           im_fail(err, IM_ERR_TARGET,
                   "no Android device is attached; connect one, or to measure on this machine "
                   "set 'kind: local' in the device section");
}

static bool choose_targets(struct im_plan *plan, const json_t *earlier_phones,
                           struct im_error *err) {
    for (guint i = 0; i < plan->machines->len; i++) {
        struct im_plan_target target = g_array_index(plan->machines, struct im_plan_target, i);

        if (plan->mode == IM_PLAN_ATTACHED && !target.on) {
            if (add_attached(plan, &target, earlier_phones, err))
                continue;
            if (plan->machines->len == 1 || err->kind == IM_ERR_INTERRUPTED)
                return false;
            /* The others still run, and its cases fail as a lost target's do. */
            *err = (struct im_error){0};
            g_array_append_val(plan->targets, target);
        } else if (plan->mode != IM_PLAN_CLASSES) {
            g_array_append_val(plan->targets, target);
        } else if (!has_target(plan->targets, &target, true)) {
            target.name = target.class_name;
            g_array_append_val(plan->targets, target);
        }
    }
    return true;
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
    for (size_t axis = experiment->run.axis_count; axis-- > 0;) {
        size_t count = experiment->run.axes[axis].values.count;

        if (rule->values[axis] && !rule->values[axis][combination % count])
            return false;
        combination /= count;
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
    size_t combinations = 1;

    for (size_t i = 0; i < experiment->run.axis_count; i++)
        combinations *= experiment->run.axes[i].values.count;
    double runs = (double)combinations * (double)experiment->run.repeats * plan->targets->len *
                  plan->models->len;

    if (runs > IM_RUN_LIMIT) {
        im_problems_error(problems, place, "the matrix gives %.15g runs, and the limit is %d", runs,
                          IM_RUN_LIMIT);
        return;
    }
    for (uint32_t target = 0; target < plan->targets->len; target++) {
        for (uint32_t model = 0; model < plan->models->len; model++)
            add_cases(plan, (struct im_plan_case){target, model, 0}, combinations, used);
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
    list_machines(plan);
    check_machines(plan, problems);
    im_plan_find_models(plan, problems);
    if (problems->errors || !choose_targets(plan, earlier_phones, err))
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

void im_plan_hash(const struct im_plan *plan, const char *series, char hex[IM_SHA256_TEXT_BYTES]) {
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);

    g_checksum_update(checksum, (const guchar *)(series ? series : ""), -1);
    for (size_t i = 0; i < plan->cases->len; i++) {
        const struct im_plan_case *subject = im_plan_case(plan, i);
        const struct im_plan_target *target = im_plan_target(plan, subject->target);
        g_autoptr(GPtrArray) choices = im_plan_choices(plan, subject, target);
        g_autofree char *settings = im_plan_describe(plan, choices, false);
        g_autofree char *line = g_strdup_printf("%s\t%s\t%s\t%" PRId64 "\n", target->name,
                                                im_plan_model(plan, subject->model)->name, settings,
                                                plan->experiment->run.repeats);

        g_checksum_update(checksum, (const guchar *)line, -1);
    }
    g_strlcpy(hex, g_checksum_get_string(checksum), IM_SHA256_TEXT_BYTES);
}
