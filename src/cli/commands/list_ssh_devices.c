#include "cli/device_list.h"
#include "cli/experiment.h"
#include "target/target.h"

static bool add_configured(GPtrArray *hosts, struct im_error *err) {
    g_autoptr(GPtrArray) entries = im_targets_list("ssh", err);

    for (guint i = 0; entries && i < entries->len; i++) {
        g_ptr_array_add(hosts, im_settings_new());
        if (!im_settings_set(hosts->pdata[i], "on",
                             ((const struct im_target_entry *)entries->pdata[i])->name, NULL, err))
            return false;
    }
    return entries != NULL;
}

static bool add_planned(const struct im_plan *plan, GPtrArray *hosts, struct im_error *err) {
    for (guint i = 0; i < plan->targets->len; i++) {
        if (!g_str_equal(im_plan_target(plan, i)->entry->kind, "linux_ssh"))
            continue;
        g_ptr_array_add(hosts, im_plan_target_settings(im_plan_target(plan, i), err));
        if (!hosts->pdata[hosts->len - 1])
            return false;
    }
    return true;
}

static void *check(void *settings) {
    return im_targets_check(settings);
}

static int run(struct im_call *call) {
    const struct im_experiment_flags *flags = call->own;
    IM_AUTO_LOADED loaded = {0};
    g_autoptr(GPtrArray) hosts = g_ptr_array_new_with_free_func((GDestroyNotify)im_settings_free);
    g_autoptr(GPtrArray) entries =
        g_ptr_array_new_with_free_func((GDestroyNotify)im_target_entry_free);
    struct im_error err = {0};
    int status = flags->config
                     ? im_loaded_read(&loaded, flags, &(enum im_plan_mode){IM_PLAN_AS_WRITTEN})
                     : IM_EXIT_OK;

    if (status != IM_EXIT_OK)
        return status;
    if (!(loaded.plan ? add_planned(loaded.plan, hosts, &err) : add_configured(hosts, &err)))
        return im_cli_fail(&err);
    /* All at once, as each host that is down takes a while to say so. */
    g_autofree GThread **threads = g_new(GThread *, hosts->len);

    for (guint i = 0; i < hosts->len; i++)
        threads[i] = g_thread_new("check", check, hosts->pdata[i]);
    for (guint i = 0; i < hosts->len; i++)
        g_ptr_array_add(entries, g_thread_join(threads[i]));
    return im_cli_print_devices(entries, loaded.plan
                                             ? "The experiment has no SSH device."
                                             : "No SSH device: ~/.ssh/config names no host.");
}

const struct im_command im_command_list_ssh_devices = {
    .name = "list-ssh-devices",
    .summary = "list the SSH devices, with their states",
    .details = "Logs in to each host of ~/.ssh/config, or with -c to each of the experiment, and\n"
               "changes nothing there.",
    IM_EXPERIMENT_COMMAND(im_file_options),
    .position = 11,
    .run = run,
};
