/* Chooses the machine on which a shard runs. */
#include <string.h>
#include <unistd.h>

#include "experiment/run/run.h"
#include "experiment/steps/steps.h"
#include "protocol/clock.h"
#include "target/target.h"
#include "util/interrupt.h"
#include "util/log.h"

enum state { UNREACHABLE, BUSY, FREE };

static bool list_class(const struct im_plan *plan, const char *class_name, GArray *machines,
                       struct im_error *err) {
    for (guint i = 0; i < plan->machines->len; i++) {
        struct im_plan_target machine = g_array_index(plan->machines, struct im_plan_target, i);

        if (strcmp(machine.class_name, class_name) != 0)
            continue;
        if (machine.on)
            g_array_append_val(machines, machine);
        else if (!im_plan_attached(plan->arena, &machine, machines, err))
            return false;
    }
    return machines->len > 0 || im_fail(err, IM_ERR_TARGET, "no Android device is attached");
}

static enum state probe(const struct im_plan_target *machine) {
    struct im_error ignored;
    g_autoptr(im_settings) settings = im_plan_target_settings(machine, &ignored);
    g_autoptr(im_target) target = settings ? im_target_connect(settings, &ignored) : NULL;
    bool locked = false;

    if (!target || !im_target_try_lock(target, &locked, &ignored))
        return UNREACHABLE;
    return locked ? FREE : BUSY;
}

/* The lock on this host covers the time until the shard has the target's own. */
static enum state claim(const struct im_plan *plan, const struct im_plan_target *machine,
                        int *lock) {
    g_autofree char *words = g_strconcat("target-", machine->name, "-", g_get_host_name(), NULL);
    g_autofree char *name = im_experiment_file_name(words);

    *lock = im_step_try_lock(plan->experiment, name);
    if (*lock < 0)
        return BUSY;
    enum state state = probe(machine);

    if (state != FREE) {
        close(*lock);
        *lock = -1;
    }
    return state;
}

bool im_run_pick_machine(const struct im_plan *plan, const char *class_name,
                         struct im_plan_target *machine, int *lock, struct im_error *err) {
    g_autoptr(GArray) machines = g_array_new(FALSE, FALSE, sizeof(struct im_plan_target));

    if (!list_class(plan, class_name, machines, err))
        return false;
    *machine = g_array_index(machines, struct im_plan_target, 0);
    for (bool busy = machines->len > 1; busy;) {
        busy = false;
        for (guint i = 0; i < machines->len; i++) {
            enum state state =
                claim(plan, &g_array_index(machines, struct im_plan_target, i), lock);

            if (state == FREE) {
                *machine = g_array_index(machines, struct im_plan_target, i);
                return true;
            }
            busy |= state == BUSY;
        }
        if (busy)
            im_log_progress(-1, "waiting for a free target of the class %s", class_name);
        if (!im_interrupt_sleep(busy ? IM_NS_PER_S : 0, err))
            return false;
    }
    return true;
}
