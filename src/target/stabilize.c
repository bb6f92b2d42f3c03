/* --stabilize. Each change goes to the runner with the command that undoes it, which the runner
 * writes down first and runs whenever the session ends. Thermal protection is left running. */
#include <string.h>

#include "protocol/clock.h"
#include "target/session.h"
#include "util/interrupt.h"
#include "util/log.h"

#define CHANGE_TIMEOUT_NS (15 * IM_NS_PER_S)
#define POLICIES IM_SYS_CPU "/cpufreq/policy*"
#define FIXED_MODE "cmd power set-fixed-performance-mode-enabled "
#define IS_AWAKE "dumpsys power | grep mWakefulness=Awake >/dev/null"

struct setting {
    const char *label;     /* "the governor of cores 0-3" */
    const char *old, *new; /* for people */
    const char *change, *undo;
    const char *is_new, *is_old; /* commands that read it back; NULL if nothing can */
};

#define PRINT(...) im_arena_printf(target->arena, __VA_ARGS__)

static void note_failure(struct im_target *target, const char *what) {
    im_strings_add(&target->not_stabilized, target->arena, what);
}

static const char *quote(struct im_target *target, const char *text) {
    g_autofree char *word = g_shell_quote(text);

    return im_arena_strdup(target->arena, word);
}

/* Clocks and screens take a moment to follow. */
static const char *confirmed(struct im_target *target, const char *command, const char *check) {
    if (!check)
        return command;
    return PRINT(
        "%s && { for try in 1 2 3 4 5 6 7 8 9 10; do %s && exit; sleep 0.1 || sleep 1; done;"
        " echo it did not take effect; exit 1; }",
        command, check);
}

static bool apply(struct im_target *target, const struct setting *setting) {
    const char *undo = confirmed(target, setting->undo, setting->is_old);
    IM_AUTO_BUF request = {0};
    IM_AUTO_REPLY reply = {0};
    struct im_error err = {0};

    if (!g_str_equal(setting->old, setting->new)) {
        im_fields_add(&request, "label", setting->label);
        im_fields_add(&request, "command", confirmed(target, setting->change, setting->is_new));
        /* A change that was refused needs no undoing, which would be refused too. */
        im_fields_add(&request, "undo",
                      setting->is_old ? PRINT("%s && exit; %s", setting->is_old, undo) : undo);
        im_fields_add_int(&request, "timeout_ns", CHANGE_TIMEOUT_NS);
        target->tuned = true;
        bool asked = im_link_ask(target->link, IM_MSG_TUNE, &request, &reply, &err);

        if (!asked || im_fields_get_int(&reply.fields, "status", -1) != 0) {
            const char *why = asked ? im_buf_text(&reply.data) : err.message;

            note_failure(target, PRINT("set %s to %s: %.*s", setting->label, setting->new,
                                       (int)MIN(strcspn(why, "\r\n"), 200), why));
            return false;
        }
    }
    im_strings_add(&target->stabilized, target->arena,
                   PRINT("%s: %s", setting->label, setting->new));
    return true;
}

static void stop_animation(struct im_target *target, const char *key) {
    const char *get = PRINT("settings get global %s", key);
    g_autofree char *old = im_target_query(target, get);

    if (!old || !*old) {
        note_failure(target, PRINT("read %s", key));
        return;
    }
    apply(target, &(struct setting){
                      .label = key,
                      .old = old,
                      .new = "0",
                      .change = PRINT("settings put global %s 0", key),
                      .undo = g_str_equal(old, "null")
                                  ? PRINT("settings delete global %s", key)
                                  : PRINT("settings put global %s %s", key, quote(target, old)),
                      .is_new = PRINT("case $(%s) in 0|0.0) ;; *) false;; esac", get),
                      .is_old = PRINT("[ \"$(%s)\" = %s ]", get, quote(target, old)),
                  });
}

static void turn_screen_off(struct im_target *target) {
    g_autofree char *state = im_target_query(target, "dumpsys power | grep mWakefulness=");

    if (!state) {
        note_failure(target, "read the state of the screen");
        return;
    }
    /* These two keys, unlike the power key, do not toggle. */
    apply(target,
          &(struct setting){"the screen", strstr(state, "=Awake") ? "on" : "off", "off",
                            "input keyevent 223", "input keyevent 224", "! " IS_AWAKE, IS_AWAKE});
}

static void fix_performance_mode(struct im_target *target) {
    /* Android cannot be asked about it. Turning it off shows that it exists and can be undone. */
    g_autofree char *said = im_target_query(target, FIXED_MODE "false");

    if (said && !*said)
        apply(target, &(struct setting){"fixed performance mode", "off", "on", FIXED_MODE "true",
                                        FIXED_MODE "false", NULL, NULL});
    else
        note_failure(target, "turn fixed performance mode on: it needs Android 11");
}

/* What to put before a quoted command so that it may write the policy's files, or NULL. */
static const char *find_privilege(struct im_target *target, const char *policy) {
    /* Magisk's su, and that of Android's debug builds. On a board, su would ask for a password. */
    static const char *const on_phones[] = {"sh -c", "su -c", "su 0 sh -c", NULL};
    static const char *const elsewhere[] = {"sh -c", "sudo -n sh -c", NULL};
    const char *test =
        quote(target, PRINT("test -w %s/scaling_governor && echo writable", quote(target, policy)));

    for (const char *const *way = target->android ? on_phones : elsewhere; *way; way++) {
        g_autofree char *said = im_target_query(target, PRINT("%s %s", *way, test));

        if (said && g_str_has_suffix(said, "writable"))
            return *way;
    }
    return NULL;
}

struct policy {
    const char *folder, *cores, *privilege;
    const struct im_buf *files;
};

static bool write_policy(struct im_target *target, const struct policy *policy, const char *name,
                         const char *title, const char *value) {
    const char *old = im_files_text(policy->files, policy->folder, name);
    const char *path = quote(target, PRINT("%s/%s", policy->folder, name));
    const char *label = PRINT("%s of %s", title, policy->cores);

    if (!old || !value) {
        note_failure(target, PRINT("read %s", label));
        return false;
    }
    const char *old_word = quote(target, old), *new_word = quote(target, value);
    struct setting setting = {
        .label = label,
        .old = old,
        .new = value,
        .change =
            PRINT("%s %s", policy->privilege, quote(target, PRINT("echo %s >%s", new_word, path))),
        .undo =
            PRINT("%s %s", policy->privilege, quote(target, PRINT("echo %s >%s", old_word, path))),
        .is_new = PRINT("[ \"$(cat %s)\" = %s ]", path, new_word),
        .is_old = PRINT("[ \"$(cat %s)\" = %s ]", path, old_word),
    };

    return apply(target, &setting);
}

/* The upper limit stays: it may be the user's, or a passing one for heat that must not be kept. */
static bool fix_policy(struct im_target *target, struct policy *policy) {
    struct im_cpu_set cpus;

    im_cpu_set_parse(im_files_text(policy->files, policy->folder, "related_cpus"), &cpus);
    g_autofree char *list = im_cpu_set_text(&cpus, true);

    policy->cores = PRINT("%s %s", strpbrk(list, ",-") ? "cores" : "core", list);
    bool governed = write_policy(target, policy, "scaling_governor", "the governor", "performance");

    return write_policy(target, policy, "scaling_min_freq", "the lowest clock (kHz)",
                        im_files_text(policy->files, policy->folder, "scaling_max_freq")) &&
           governed;
}

static bool fix_clocks(struct im_target *target, struct im_error *err) {
    static const char *const paths[] = {POLICIES "/related_cpus", POLICIES "/scaling_governor",
                                        POLICIES "/scaling_m[ia][nx]_freq", NULL};
    IM_AUTO_BUF files = {0};

    if (!im_target_read(target, paths, &files, err))
        return false;
    g_auto(GStrv) folders = im_files_folders(&files, POLICIES "/scaling_governor");
    const char *privilege = *folders ? find_privilege(target, *folders) : NULL;

    if (!*folders)
        note_failure(target, "fix the clocks: the system offers no control of them");
    else if (!privilege)
        note_failure(target, PRINT("fix the governor and clocks: that needs root, through %s",
                                   target->android ? "su or 'adb root'" : "sudo with no password"));
    target->clocks_fixed = privilege != NULL;
    for (char **folder = folders; privilege && *folder; folder++) {
        if (!fix_policy(target, &(struct policy){*folder, NULL, privilege, &files}))
            target->clocks_fixed = false;
    }
    return true;
}

void im_target_quiet(struct im_target *target) {
    static const char *const animations[] = {"window_animation_scale", "transition_animation_scale",
                                             "animator_duration_scale"};

    if (!target->android || target->quieted)
        return;
    target->quieted = true;
    for (size_t i = 0; i < G_N_ELEMENTS(animations); i++)
        stop_animation(target, animations[i]);
    turn_screen_off(target);
}

bool im_target_stabilize(struct im_target *target, struct im_error *err) {
    json_t *done = json_array();

    im_json_set(target->facts, "stabilized", done);
    im_log_progress(-1, "Stabilizing %s", target->name);
    im_target_quiet(target);
    if (target->android)
        fix_performance_mode(target);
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
