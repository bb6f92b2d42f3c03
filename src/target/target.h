/* A machine with our runner on it. This machine is a target like any other. One thread at a time
 * uses a target; the link stays alive however long that thread is busy elsewhere. */
#ifndef IM_TARGET_TARGET_H
#define IM_TARGET_TARGET_H

#include "base/json.h"
#include "common/frame.h"
#include "core/result.h"
#include "core/settings.h"
#include "target/link.h"

struct im_target;

/* Connects, deploys the runner and takes the target's lock, by the settings of IM_OPTIONS_TARGET.
 * Keeps no pointer into them. */
struct im_target *im_target_open(const struct im_settings *settings, struct im_error *err);
/* Ends the workers and waits until the target's settings are restored. Accepts NULL. */
void im_target_close(struct im_target *target);
IM_DEFINE_AUTOPTR(im_target, im_target_close)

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
/* The same for one file with these bytes. The path is valid until the target is closed. */
char *im_target_place_bytes(struct im_target *target, GBytes *bytes, struct im_error *err);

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
