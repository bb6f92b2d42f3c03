/* Puts the bundle on every remote target at once. */
#include "bundle/bundle.h"
#include "experiment/steps/steps.h"
#include "target/target.h"
#include "util/interrupt.h"
#include "util/log.h"

struct delivery {
    const struct im_plan_target *target;
    const char *folder, *name;
    const json_t *manifest;
    GThread *thread;
    struct im_error err;
    bool done;
};

static void *deliver(void *context) {
    struct delivery *delivery = context;
    struct im_error *err = &delivery->err;
    g_autoptr(im_settings) settings = im_plan_target_settings(delivery->target, err);
    g_autoptr(im_target) target = settings ? im_target_open(settings, err) : NULL;

    if (!target)
        return NULL;
    g_auto(GStrv) paths = im_bundle_paths(delivery->manifest, im_target_platform(target));
    g_autofree char *placed =
        im_target_push(target, delivery->folder, (const char *const *)paths, delivery->name, err);

    delivery->done = placed != NULL;
    return NULL;
}

static json_t *check_bundle(const char *folder, struct im_error *err) {
    if (!im_bundle_is_at(folder)) {
        im_fail(err, IM_ERR_FILE, "there is no bundle at %s; run the step 'package' first", folder);
        return NULL;
    }
    json_t *manifest = im_bundle_verify(folder, err);

    if (!manifest)
        im_advise(err, "Run the step 'package' again.");
    return manifest;
}

enum im_step_outcome im_step_deploy(struct im_step_call *step, struct im_error *err) {
    if (im_step_skips_bundle(step))
        return IM_STEP_DONE;
    g_autofree char *folder = im_step_bundle_folder(step->experiment);
    g_autoptr(json_t) manifest = check_bundle(folder, err);
    guint count = step->plan->targets->len, failed = 0, delivered = 0;
    g_autofree struct delivery *deliveries = g_new0(struct delivery, count);

    if (!manifest)
        return IM_STEP_FAILED;
    for (guint i = 0; i < count; i++) {
        deliveries[i] =
            (struct delivery){im_plan_target(step->plan, i), folder,
                              step->experiment->package.bundle_name, .manifest = manifest};
        if (!im_plan_target_is_local(deliveries[i].target) && !deliveries[i].target->unplugged)
            deliveries[i].thread = g_thread_new("deploy", deliver, &deliveries[i]);
    }
    for (struct delivery *next = deliveries; next < deliveries + count; next++) {
        if (!next->thread)
            continue;
        g_thread_join(next->thread);
        if (next->done)
            g_string_append_printf(step->summary, "%s%s", delivered++ ? ", " : "the bundle is on ",
                                   next->target->name);
        else if (next->err.kind != IM_ERR_INTERRUPTED)
            im_log(IM_LOG_ERROR, "deploying to %s: %s", next->target->name, next->err.message);
        failed += !next->done;
    }
    if (!im_interrupt_check(err))
        return IM_STEP_FAILED;
    if (failed == 0 && delivered == 0)
        g_string_append(step->summary, "nothing to copy to this machine");
    if (failed == 0)
        return IM_STEP_DONE;
    im_fail(err, IM_ERR_TARGET, "%u of %u targets did not get the bundle", failed, count);
    return IM_STEP_PARTLY;
}
