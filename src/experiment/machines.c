/* The targets of a plan: those that the file names, and the phones that are attached. */
#include <inttypes.h>
#include <string.h>

#include "experiment/plan.h"
#include "target/target.h"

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

bool im_plan_choose_targets(struct im_plan *plan, const json_t *earlier_phones,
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

void im_plan_find_machines(struct im_plan *plan, struct im_problems *problems) {
    list_machines(plan);
    check_machines(plan, problems);
}
