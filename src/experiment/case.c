/* From a case of the plan to the settings that measure it. */
#include <math.h>
#include <string.h>

#include "experiment/dialect/dialect.h"

const struct im_choice *im_choices_find(const GPtrArray *choices, const char *option) {
    for (guint i = choices->len; i-- > 0;) {
        const struct im_choice *choice = choices->pdata[i];

        if (strcmp(choice->option->name, option) == 0)
            return choice;
    }
    return NULL;
}

bool im_plan_uses_own_runtime(const struct im_plan *plan, const GPtrArray *choices) {
    const struct im_choice *runtime = im_choices_find(choices, "runtime");

    return plan->experiment->openvino.mode &&
           (!runtime || strcmp(runtime->standard, "openvino") == 0);
}

static bool is_unnamed_input(const struct im_choice *choice) {
    return strcmp(choice->option->name, "input") == 0 && !strchr(choice->standard, '=');
}

/* Files without a name add up within one place, so those of a place that wins must replace them. */
static void add_all(GPtrArray *choices, const struct im_choices *more) {
    bool replaces = false;

    for (size_t i = 0; i < more->count; i++)
        replaces |= is_unnamed_input(&more->items[i]);
    for (guint i = choices->len; replaces && i-- > 0;) {
        if (is_unnamed_input(choices->pdata[i]))
            g_ptr_array_remove_index(choices, i);
    }
    for (size_t i = 0; i < more->count; i++)
        g_ptr_array_add(choices, &more->items[i]);
}

GPtrArray *im_plan_choices(const struct im_plan *plan, const struct im_plan_case *subject,
                           const struct im_plan_target *target) {
    const struct im_experiment *experiment = plan->experiment;
    GPtrArray *choices = g_ptr_array_new();

    add_all(choices, &experiment->run.options);
    add_all(choices, &target->entry->options);
    add_all(choices, &im_plan_model(plan, subject->model)->options);
    for (size_t i = 0; i < experiment->run.space.count; i++) {
        const struct im_choice *value =
            im_space_value(&experiment->run.space, subject->combination, i);

        add_all(choices, &(struct im_choices){(struct im_choice *)value, 1});
    }
    im_dialect_add_defaults(experiment, choices);
    return choices;
}

static bool set_seconds(struct im_settings *settings, const char *option, double seconds,
                        struct im_error *err) {
    char text[G_ASCII_DTOSTR_BUF_SIZE];

    return isnan(seconds) || (seconds == 0 && strcmp(option, "timeout") == 0) ||
           im_settings_set(settings, option, g_ascii_formatd(text, sizeof text, "%.15g", seconds),
                           option, err);
}

bool im_plan_apply(const struct im_plan *plan, const GPtrArray *choices,
                   struct im_settings *settings, struct im_error *err) {
    const struct im_experiment *experiment = plan->experiment;

    if ((isnan(plan->timeout_s) &&
         !set_seconds(settings, "timeout", experiment->run.timeout_s, err)) ||
        !set_seconds(settings, "cooldown", experiment->run.cooldown_s, err))
        return false;
    for (guint i = 0; i < choices->len; i++) {
        const struct im_choice *choice = choices->pdata[i];

        if (!im_dialect_withholds(experiment, choices, choice) &&
            !im_settings_set(settings, choice->option->name, choice->standard, NULL, err))
            return false;
    }
    return im_dialect_adjust(experiment, settings, err) &&
           set_seconds(settings, "timeout", plan->timeout_s, err) &&
           set_seconds(settings, "cooldown", plan->cooldown_s, err) &&
           im_settings_check(settings, err);
}

char *im_plan_label(const struct im_plan *plan, const struct im_plan_case *subject) {
    GString *label = g_string_new(im_plan_model(plan, subject->model)->name);

    im_space_label(&plan->experiment->run.space, subject->combination, label);
    return g_string_free(label, FALSE);
}

bool im_plan_target_is_local(const struct im_plan_target *target) {
    return strcmp(target->entry->kind, "local") == 0;
}

struct im_settings *im_plan_target_settings(const struct im_plan_target *target,
                                            struct im_error *err) {
    const struct im_device_entry *entry = target->entry;
    g_autoptr(im_settings) settings = im_settings_new();
    bool is_ssh = strcmp(entry->kind, "linux_ssh") == 0;
    /* Few Linux boards have Android's folder, so there the target's own default applies. */
    const char *push_dir = entry->push_dir                       ? entry->push_dir
                           : strcmp(entry->kind, "android") == 0 ? "/data/local/tmp/ovmobilebench"
                                                                 : NULL;

    if (strcmp(entry->kind, "ios") == 0) {
        im_fail(err, IM_ERR_TARGET, "iOS is not supported: use android, linux_ssh or local");
        return NULL;
    }
    if (im_plan_target_is_local(target))
        return g_steal_pointer(&settings);
    if (!im_settings_set(settings, "on", target->on ? target->on : "adb", "device", err) ||
        (push_dir && !im_settings_set(settings, "push-dir", push_dir, "device.push_dir", err)) ||
        (is_ssh && entry->key_filename &&
         !im_settings_set(settings, "ssh-key", entry->key_filename, "device.key_filename", err)))
        return NULL;
    if (is_ssh && !entry->key_filename)
        settings->ssh_password = entry->password;
    return g_steal_pointer(&settings);
}
