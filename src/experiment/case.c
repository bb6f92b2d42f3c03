/* From a case of the plan to the settings that measure it. */
#include <math.h>
#include <string.h>

#include "experiment/plan.h"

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

    return plan->experiment->openvino.mode && (!runtime || strcmp(runtime->text, "openvino") == 0);
}

static bool runs_on_openvino(const struct im_plan *plan, const struct im_plan_case *subject,
                             const GPtrArray *choices) {
    const struct im_choice *runtime = im_choices_find(choices, "runtime");

    if (runtime)
        return strstr(runtime->text, "openvino") != NULL;
    return plan->experiment->openvino.mode ||
           g_str_has_suffix(im_plan_model(plan, subject->model)->path, ".xml");
}

/* A default gives way to whatever else decides the same thing. */
static bool default_applies(const char *option, const GPtrArray *choices, bool openvino) {
    const struct im_choice *hint = im_choices_find(choices, "hint");

    if (im_choices_find(choices, option))
        return false;
    if (strcmp(option, "device") == 0)
        return true;
    if (strcmp(option, "iterations") == 0)
        return !im_choices_find(choices, "time") && !im_choices_find(choices, "method");
    if (strcmp(option, "precision") == 0)
        return openvino;
    if (hint && strcmp(hint->standard, "none") != 0)
        return false;
    return openvino || strcmp(option, "streams") != 0;
}

static bool is_unnamed_input(const struct im_choice *choice) {
    return strcmp(choice->option->name, "input") == 0 && !strchr(choice->text, '=');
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
    for (size_t i = 0; i < experiment->run.axis_count; i++) {
        if (!experiment->run.axes[i].defaulted)
            add_all(choices,
                    &(struct im_choices){(struct im_choice *)im_plan_value(plan, subject, i), 1});
    }
    bool openvino = runs_on_openvino(plan, subject, choices);

    for (size_t i = 0; i < experiment->run.axis_count; i++) {
        const struct im_axis *axis = &experiment->run.axes[i];

        if (axis->defaulted && default_applies(axis->option->name, choices, openvino))
            g_ptr_array_add(choices, axis->values.items);
    }
    return choices;
}

static bool set_seconds(struct im_settings *settings, const char *option, double seconds,
                        struct im_error *err) {
    char text[G_ASCII_DTOSTR_BUF_SIZE];

    return isnan(seconds) || (seconds == 0 && strcmp(option, "timeout") == 0) ||
           im_settings_set(settings, option, g_ascii_formatd(text, sizeof text, "%.15g", seconds),
                           option, err);
}

/* As in OVMobileBench, OpenVINO's other devices get no threads or streams. */
static bool is_dropped(const struct im_choice *choice, const GPtrArray *choices, bool openvino) {
    const char *name = choice->option->name;

    return openvino && (strcmp(name, "threads") == 0 || strcmp(name, "streams") == 0) &&
           g_ascii_strcasecmp(im_choices_find(choices, "device")->text, "CPU") != 0;
}

static bool is_default(const struct im_experiment *experiment, const struct im_choice *choice) {
    for (size_t i = 0; i < experiment->run.axis_count; i++) {
        if (experiment->run.axes[i].defaulted && experiment->run.axes[i].values.items == choice)
            return true;
    }
    return false;
}

void im_plan_warn_of_dropped(const struct im_plan *plan, const struct im_plan_case *subject,
                             const GPtrArray *choices, struct im_result *result) {
    bool openvino = runs_on_openvino(plan, subject, choices);
    g_autoptr(GString) names = g_string_new(NULL);

    for (guint i = 0; i < choices->len; i++) {
        const struct im_choice *choice = choices->pdata[i];

        if (is_dropped(choice, choices, openvino) && !is_default(plan->experiment, choice))
            g_string_append_printf(names, " %s=%s", choice->option->name, choice->text);
    }
    if (names->len)
        im_result_warn(result, "setting_ignored",
                       "Not in force:%s. As in OVMobileBench, only OpenVINO's device CPU gets "
                       "threads and streams; "
                       "give another its INFERENCE_NUM_THREADS or NUM_STREAMS with 'set'.",
                       names->str);
}

/* As benchmark_app does, so that each request runs equally often. */
static bool fill_last_turn(struct im_settings *settings, struct im_error *err) {
    int64_t requests = g_strcmp0(settings->api, "async") == 0 ? MAX(settings->requests, 1) : 1;

    if (settings->iterations <= 0 || settings->iterations % requests == 0)
        return true;
    g_autofree char *whole =
        g_strdup_printf("%jd", (intmax_t)((settings->iterations / requests + 1) * requests));

    return im_settings_set(settings, "iterations", whole, "niter", err);
}

bool im_plan_apply(const struct im_plan *plan, const struct im_plan_case *subject,
                   const GPtrArray *choices, struct im_settings *settings, struct im_error *err) {
    bool openvino = runs_on_openvino(plan, subject, choices);

    if ((isnan(plan->timeout_s) &&
         !set_seconds(settings, "timeout", plan->experiment->run.timeout_s, err)) ||
        !set_seconds(settings, "cooldown", plan->experiment->run.cooldown_s, err))
        return false;
    for (guint i = 0; i < choices->len; i++) {
        const struct im_choice *choice = choices->pdata[i];

        if (!is_dropped(choice, choices, openvino) &&
            !im_settings_set(settings, choice->option->name, choice->standard, NULL, err))
            return false;
    }
    if (!fill_last_turn(settings, err))
        return false;
    /* A run of so many iterations has always had one untimed inference before it. */
    if (settings->iterations > 0 && settings->warmup < 0 && !settings->no_warmup &&
        !settings->method && !im_settings_set(settings, "warmup", "1", NULL, err))
        return false;
    return set_seconds(settings, "timeout", plan->timeout_s, err) &&
           set_seconds(settings, "cooldown", plan->cooldown_s, err) &&
           im_settings_check(settings, err);
}

char *im_plan_describe(const struct im_plan *plan, const GPtrArray *choices, bool only_swept) {
    GString *text = g_string_new(NULL);

    for (size_t i = 0; i < plan->experiment->run.axis_count; i++) {
        const struct im_axis *axis = &plan->experiment->run.axes[i];
        const struct im_choice *choice = im_choices_find(choices, axis->option->name);

        if (choice && (!only_swept || axis->values.count > 1))
            g_string_append_printf(text, "%s%s=%s", text->len ? " " : "", axis->name, choice->text);
    }
    return g_string_free(text, FALSE);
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
