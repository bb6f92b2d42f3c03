#include "target/phone.h"

#include <string.h>

#include "target/change.h"

#define FIXED_MODE "cmd power set-fixed-performance-mode-enabled "
#define WAKE_LOCKS "cmd power set-wakelock "
#define HOLDS_WAKE_LOCK WAKE_LOCKS "list | grep 'PARTIAL_WAKE_LOCK.*held=true' >/dev/null"
#define KERNEL_WAKE_LOCK "/sys/power/wake_lock"
#define KERNEL_WAKE_UNLOCK "/sys/power/wake_unlock"
/* AOSP prints mWakefulness=Awake, and Samsung getWakefulnessLocked()=Awake. */
#define WAKEFULNESS "dumpsys power | grep -E '^ *(mWakefulness|getWakefulnessLocked..)="
#define SCREEN_IS_ON WAKEFULNESS "(Awake|Dreaming)' >/dev/null"
/* These two keys, unlike the power key, do not toggle. */
#define PRESS_SLEEP "input keyevent 223"
#define PRESS_WAKE_UP "input keyevent 224"
/* The largest that Android takes: 24 days. */
#define LONGEST_SCREEN_TIMEOUT_MS "2147483647"

enum { FIXED_MODE_SDK = 30 };

static bool succeeds(struct im_target *target, const char *command) {
    g_autofree char *said = im_target_query(target, command);

    return said != NULL;
}

/* `table` is that of the `settings` tool: "global" or "system". */
static void put_setting(struct im_target *target, const char *table, const char *key,
                        const char *value) {
    const char *name = IM_TEXT(target, "%s %s", table, key);
    g_autofree char *old = im_target_query(target, IM_TEXT(target, "settings get %s", name));

    if (!old || !*old) {
        im_change_note_failure(target, IM_TEXT(target, "read %s", key));
        return;
    }
    const char *old_word = im_change_quote(target, old);
    struct im_device_change change = {
        .label = key,
        .old = old,
        .new = value,
        .command = IM_TEXT(target, "settings put %s %s", name, value),
        .undo = g_str_equal(old, "null") ? IM_TEXT(target, "settings delete %s", name)
                                         : IM_TEXT(target, "settings put %s %s", name, old_word),
        .is_new = IM_TEXT(target, "case $(settings get %s) in %s|%s.0) ;; *) false;; esac", name,
                          value, value),
        .is_old = IM_TEXT(target, "[ \"$(settings get %s)\" = %s ]", name, old_word),
    };

    im_change_make(target, &change);
}

/* Only recent phones have this command. It needs no root. */
static bool hold_android_wake_lock(struct im_target *target) {
    if (!succeeds(target, WAKE_LOCKS "list"))
        return false;
    struct im_device_change change = {
        .label = "a wake lock",
        .old = succeeds(target, HOLDS_WAKE_LOCK) ? "held" : "released",
        .new = "held",
        .command = WAKE_LOCKS "acquire PARTIAL_WAKE_LOCK",
        .undo = WAKE_LOCKS "release PARTIAL_WAKE_LOCK",
        .is_new = HOLDS_WAKE_LOCK,
        .is_old = "! " HOLDS_WAKE_LOCK,
    };

    return !im_change_try(target, &change);
}

static bool hold_kernel_wake_lock(struct im_target *target) {
    const char *privilege = im_change_find_privilege(target, KERNEL_WAKE_LOCK);

    if (!privilege)
        return false;
    const char *held =
        IM_TEXT(target, "%s 'cat " KERNEL_WAKE_LOCK "' | grep -w infermeter >/dev/null", privilege);
    struct im_device_change change = {
        .label = "a wake lock",
        .old = "released",
        .new = "held",
        .command = IM_TEXT(target, "%s 'echo infermeter >" KERNEL_WAKE_LOCK "'", privilege),
        .undo = IM_TEXT(target, "%s 'echo infermeter >" KERNEL_WAKE_UNLOCK "'", privilege),
        .is_new = held,
        /* A list that cannot be read does not show that the lock is gone. */
        .is_old = IM_TEXT(target,
                          "{ locks=$(%s 'cat " KERNEL_WAKE_LOCK
                          "') && ! echo $locks | grep -w infermeter >/dev/null; }",
                          privilege),
    };

    return !im_change_try(target, &change);
}

bool im_phone_hold_wake_lock(struct im_target *target) {
    if (target->android && !target->holds_wake_lock)
        target->holds_wake_lock = hold_android_wake_lock(target) || hold_kernel_wake_lock(target);
    return target->holds_wake_lock;
}

/* Off if a wake lock is held. Without one, only a lit screen or a cable keeps a phone running. */
static void steady_screen(struct im_target *target) {
    g_autofree char *state = im_target_query(target, WAKEFULNESS "[A-Z]'");

    if (!state) {
        im_change_note_failure(target, "read the state of the screen");
        return;
    }
    bool on = strstr(state, "=Awake") || strstr(state, "=Dreaming");
    bool held = im_phone_hold_wake_lock(target);
    struct im_device_change change = {
        .label = "the screen",
        .old = on ? "on" : "off",
        .new = on && !held ? "on" : "off",
        .command = PRESS_SLEEP,
        .undo = PRESS_WAKE_UP,
        .is_new = "! " SCREEN_IS_ON,
        .is_old = SCREEN_IS_ON,
    };

    if (held)
        im_strings_add(&target->stabilized, target->arena, "a wake lock: held");
    else if (on)
        put_setting(target, "system", "screen_off_timeout", LONGEST_SCREEN_TIMEOUT_MS);
    else if (!succeeds(target, "dumpsys power | grep mIsPowered=true"))
        im_change_note_failure(
            target, "keep the phone from suspending: unlock its screen, or connect it by USB");
    im_change_make(target, &change);
}

void im_target_quiet(struct im_target *target) {
    static const char *const animations[] = {"window_animation_scale", "transition_animation_scale",
                                             "animator_duration_scale"};

    if (!target->android || target->quieted)
        return;
    target->quieted = true;
    for (size_t i = 0; i < G_N_ELEMENTS(animations); i++)
        put_setting(target, "global", animations[i], "0");
    steady_screen(target);
}

void im_phone_fix_performance_mode(struct im_target *target) {
    static const struct im_device_change fix = {.label = "fixed performance mode",
                                                .old = "off",
                                                .new = "on",
                                                .command = FIXED_MODE "true",
                                                .undo = FIXED_MODE "false"};
    const char *sdk_text = im_json_get_text(target->facts, "sdk_version");
    int64_t sdk;

    if (!target->android)
        return;
    /* Android cannot be asked about it. Turning it off shows that it exists and can be undone. */
    const char *refusal = sdk_text && im_parse_int(sdk_text, &sdk) && sdk < FIXED_MODE_SDK
                              ? "it needs Android 11"
                              : im_change_refusal(target, fix.undo);

    if (refusal)
        im_change_note_failure(target,
                               IM_TEXT(target, "turn fixed performance mode on: %s", refusal));
    else
        im_change_make(target, &fix);
}
