/* A machine with our runner on it. This machine is a target like any other. One thread at a time
 * uses a target; the link stays alive however long that thread is busy elsewhere. */
#ifndef IM_TARGET_TARGET_H
#define IM_TARGET_TARGET_H

#include "options/settings.h"
#include "protocol/frame.h"
#include "result/result.h"
#include "target/link.h"
#include "util/json.h"

struct im_target;

#define IM_TARGET_NOT_CHECKED "not checked"

/* A target that could be opened. */
struct im_target_entry {
    char *name, *kind; /* "adb:SERIAL", as for --on, and "adb" */
    char *address;     /* what follows the colon, or NULL */
    /* adb's own word ("device", "offline", "unauthorized", ...), or "ready", "reachable",
     * "unreachable", "not attached" or IM_TARGET_NOT_CHECKED. */
    char *state;
    char *details; /* the model, or what is wrong; may be NULL */
    bool ready;
};

/* The targets of one kind, or with NULL of every kind whose tool works. The hosts of ~/.ssh/config
 * are named, not contacted. The array frees its struct im_target_entry. */
GPtrArray *im_targets_list(const char *kind, struct im_error *err);
/* The state of the target of --on. Logs in, but changes nothing there. */
struct im_target_entry *im_targets_check(const struct im_settings *settings);
void im_target_entry_free(struct im_target_entry *entry);
IM_DEFINE_AUTOPTR(im_target_entry, im_target_entry_free)

/* Connects, deploys the runner, takes the target's lock and applies --stabilize, by the settings of
 * IM_OPTIONS_TARGET. Keeps no pointer into them. */
struct im_target *im_target_open(const struct im_settings *settings, struct im_error *err);
/* Ends the workers and waits until the target's settings are restored. Accepts NULL. */
void im_target_close(struct im_target *target);
IM_DEFINE_AUTOPTR(im_target, im_target_close)

/* The steps of im_target_open(). The first connects and reads the facts. */
struct im_target *im_target_connect(const struct im_settings *settings, struct im_error *err);
/* Tries once. The lock is held until the target is closed. */
bool im_target_try_lock(struct im_target *target, bool *locked, struct im_error *err);
/* Waits for it, with a notice. */
bool im_target_lock(struct im_target *target, struct im_error *err);
/* Does what --stabilize can, and notes what it cannot. Fails only if the link does. */
bool im_target_stabilize(struct im_target *target, struct im_error *err);
/* The part of that which stops a phone's animations and steadies its screen. Does nothing
 * elsewhere. */
void im_target_quiet(struct im_target *target);
/* After Ctrl-C: ends the request that was cut short, and lets later ones through, for tidying. */
void im_target_ignore_interrupt(struct im_target *target);

/* A result's `target`: name, arch, cpu, os and so on. Borrowed. */
json_t *im_target_facts(const struct im_target *target);
/* "linux-x86_64", "linux-aarch64", "linux-armv7", "android-aarch64", "macos-aarch64", ... */
const char *im_target_platform(const struct im_target *target);
/* True once the link has failed; every later request fails too. */
bool im_target_lost(const struct im_target *target);

/* Makes `files` (relative to `folder`, ending with NULL) available on the target in the same
 * arrangement, and returns their folder there. Free it with g_free(). */
char *im_target_place(struct im_target *target, const char *folder, const char *const *files,
                      struct im_error *err);
/* The same, but as the folder `name` in the push folder, where people and their commands find it.
 */
char *im_target_push(struct im_target *target, const char *folder, const char *const *files,
                     const char *name, struct im_error *err);
/* The same for one file with these bytes. The path is valid until the target is closed. */
char *im_target_place_bytes(struct im_target *target, GBytes *bytes, struct im_error *err);

/* Keeps the bundle that im_target_push() put there as `name` from being evicted in this session,
 * and counts it as used. Fails only if the link does. */
bool im_target_use_bundle(struct im_target *target, const char *name, struct im_error *err);

/* Removes all that was deployed in the push folder of --push-dir or, without that option, in every
 * push folder that can be found. Leaves all else. Only closing may follow. */
bool im_target_clean(struct im_target *target, int64_t *removed_bytes, struct im_error *err);

/* Turns --cpus into a list such as "4,5,6,7". Free it with g_free(). */
char *im_target_cpus(const struct im_target *target, const char *wanted, struct im_error *err);

/* Runs a command with the target's `sh`, in the push folder (on this machine, in the working
 * folder), and appends the last 64 KiB of its stdout and stderr to `output`. Fails only if the link
 * does or `timeout_ns` (0: none) passes: the caller judges `status`. */
bool im_target_shell(struct im_target *target, const char *command, int64_t timeout_ns, int *status,
                     struct im_buf *output, struct im_error *err);

/* Starts a worker with `library_folder` first in its library path and with `env` ("NAME=VALUE")
 * added. Returns its number, or 0. */
uint16_t im_target_spawn(struct im_target *target, const char *library_folder,
                         const struct im_strings *env, struct im_error *err);
/* One request, with `fields` or NULL, to a worker or, for PAUSE, RESUME and CLOSE, about it. When
 * the worker crashes, or passes `timeout_ns` and is killed, the error is an IM_ERR_RUNTIME with the
 * signal or the limit and the worker's last output, and the target stays usable. Ctrl-C gives
 * IM_ERR_INTERRUPTED at once. */
bool im_target_ask(struct im_target *target, uint16_t worker, enum im_message type,
                   const struct im_buf *fields, int64_t timeout_ns, struct im_reply *reply,
                   struct im_error *err);

/* Waits as --cooldown and --cool-to say. */
bool im_target_cool_down(struct im_target *target, const struct im_settings *settings,
                         struct im_error *err);
/* A round's `before` or `after`; NULL when the target has no sensor that can be read. */
json_t *im_target_sense(struct im_target *target);
/* From the rounds' readings and from --stabilize: sets the energy figures, and warns of
 * throttling and of whatever could not be stabilized. */
void im_target_assess(const struct im_target *target, struct im_result *result);

#endif
