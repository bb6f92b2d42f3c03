/* --stabilize, and the part of it that fixes the clocks. Thermal protection is left running. */
#include <string.h>

#include "target/change.h"
#include "target/phone.h"
#include "util/interrupt.h"
#include "util/log.h"

#define POLICIES IM_SYS_CPU "/cpufreq/policy*"

struct policy {
    const char *folder, *cores, *privilege;
};

static const char *path_word(struct im_target *target, const struct policy *policy,
                             const char *name) {
    return im_change_quote(target, IM_TEXT(target, "%s/%s", policy->folder, name));
}

static const char *privileged(struct im_target *target, const struct policy *policy,
                              const char *command) {
    return IM_TEXT(target, "%s %s", policy->privilege, im_change_quote(target, command));
}

/* Android's init.rc keeps the shell from reading cpu0's scaling_max_freq, and vendors add others.
 */
static const char *read_command(struct im_target *target, const struct policy *policy,
                                const char *name) {
    const char *cat = IM_TEXT(target, "cat %s", path_word(target, policy, name));

    return IM_TEXT(target, "{ %s || %s; } 2>/dev/null", cat, privileged(target, policy, cat));
}

static bool write_policy(struct im_target *target, const struct policy *policy, const char *name,
                         const char *title, const char *value) {
    const char *read = read_command(target, policy, name), *path = path_word(target, policy, name);
    const char *label = IM_TEXT(target, "%s of %s", title, policy->cores);
    g_autofree char *old = im_target_query(target, read);

    if (!old || !value) {
        im_change_note_failure(target, IM_TEXT(target, "read %s", label));
        return false;
    }
    const char *old_word = im_change_quote(target, old), *new_word = im_change_quote(target, value);
    struct im_device_change change = {
        .label = label,
        .old = old,
        .new = value,
        .command = privileged(target, policy, IM_TEXT(target, "echo %s >%s", new_word, path)),
        .undo = privileged(target, policy, IM_TEXT(target, "echo %s >%s", old_word, path)),
        .is_new = IM_TEXT(target, "[ \"$(%s)\" = %s ]", read, new_word),
        .is_old = IM_TEXT(target, "[ \"$(%s)\" = %s ]", read, old_word),
    };

    return im_change_make(target, &change);
}

/* The upper limit stays: it may be the user's, or a passing one for heat that must not be kept. */
static bool fix_policy(struct im_target *target, struct policy *policy, const char *related_cpus) {
    struct im_cpu_set cpus;

    im_cpu_set_parse(related_cpus, &cpus);
    g_autofree char *list = im_cpu_set_text(&cpus, true);
    g_autofree char *highest_khz =
        im_target_query(target, read_command(target, policy, "scaling_max_freq"));

    policy->cores = IM_TEXT(target, "%s %s", strpbrk(list, ",-") ? "cores" : "core", list);
    bool governed = write_policy(target, policy, "scaling_governor", "the governor", "performance");

    return write_policy(target, policy, "scaling_min_freq", "the lowest clock (kHz)",
                        highest_khz) &&
           governed;
}

static bool fix_clocks(struct im_target *target, struct im_error *err) {
    static const char *const paths[] = {POLICIES "/related_cpus", NULL};
    IM_AUTO_BUF files = {0};

    if (!im_target_read(target, paths, &files, err))
        return false;
    g_auto(GStrv) folders = im_files_folders(&files, paths[0]);
    const char *privilege =
        *folders
            ? im_change_find_privilege(target, IM_TEXT(target, "%s/scaling_governor", *folders))
            : NULL;

    if (!*folders)
        im_change_note_failure(target, "fix the clocks: the system offers no control of them");
    else if (!privilege)
        im_change_note_failure(
            target, IM_TEXT(target, "fix the governor and clocks: that needs root, through %s",
                            target->android ? "su or 'adb root'" : "sudo with no password"));
    target->clocks_fixed = privilege != NULL;
    for (char **folder = folders; privilege && *folder; folder++) {
        struct policy policy = {.folder = *folder, .privilege = privilege};

        if (!fix_policy(target, &policy, im_files_text(&files, *folder, "related_cpus")))
            target->clocks_fixed = false;
    }
    return true;
}

bool im_target_stabilize(struct im_target *target, struct im_error *err) {
    json_t *done = json_array();

    im_json_set(target->facts, "stabilized", done);
    im_log_progress(-1, "Stabilizing %s", target->name);
    target->stabilizing = true;
    im_target_quiet(target);
    im_phone_fix_performance_mode(target);
    if (!fix_clocks(target, err))
        return false;
    for (size_t i = 0; i < target->stabilized.count; i++) {
        json_array_append_new(done, im_json_text(target->stabilized.items[i]));
        im_log(IM_LOG_DETAIL, "%s: %s", target->name, target->stabilized.items[i]);
    }
    if (target->tuned && target->stabilized.count)
        im_log(IM_LOG_NOTICE, "%s: %zu settings are held until the end; --verbose lists them",
               target->name, target->stabilized.count);
    return im_interrupt_check(err);
}
