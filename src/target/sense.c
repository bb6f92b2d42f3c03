/* Reading a target's sensors between rounds, and waiting for it to cool. */
#include <math.h>

#include "protocol/clock.h"
#include "target/assess.h"
#include "target/readings.h"
#include "target/state.h"
#include "util/interrupt.h"
#include "util/log.h"

/* Asking Android starts a process, and between short rounds that pause would let the clocks drop.
 */
#define THERMAL_REPORT_PERIOD_NS IM_NS_PER_S
#define COOLING_POLL_NS (IM_NS_PER_S / 2)
/* A target that has lost no more than COOLING_STEP_C in this long is as cool as it gets. */
#define COOLING_PATIENCE_NS (120 * IM_NS_PER_S)
#define COOLING_STEP_C 0.5

/* Later readings then open only the files that exist. */
static bool find_sensors(struct im_target *target, struct im_error *err) {
    IM_AUTO_BUF files = {0};

    if (!im_target_read(target, im_readings_paths, &files, err))
        return false;
    im_readings_request(&files, &target->sensor_paths);
    target->sensors_found = true;
    return true;
}

json_t *im_target_sense(struct im_target *target) {
    IM_AUTO_REPLY reply = {0};
    IM_AUTO_BUF data = {0};
    struct im_error ignored = {0};

    if (!target->sensors_found && !find_sensors(target, &ignored))
        return NULL;
    if (target->sensor_paths.size &&
        !im_link_ask(target->link, IM_MSG_SENSE, &target->sensor_paths, &reply, &ignored))
        return NULL;
    if (target->android && im_clock_ns() >= target->thermal_report_due_ns) {
        g_free(target->thermal_report);
        target->thermal_report = im_target_query(target, "dumpsys thermalservice");
        target->thermal_report_due_ns = im_clock_ns() + THERMAL_REPORT_PERIOD_NS;
    }
    im_fields_add(&data, "thermalservice", target->thermal_report);
    im_buf_append(&data, reply.data.data, reply.data.size);
    return im_readings_parse(&data, &target->topology);
}

static bool cool_to(struct im_target *target, double goal_c, struct im_error *err) {
    int64_t progress_ns = im_clock_ns();
    double lowest_c = INFINITY;

    for (;;) {
        g_autoptr(json_t) reading = im_target_sense(target);
        double now_c = im_json_get_number(reading, "temperature_c");

        if (isnan(now_c) && !im_target_lost(target) && !im_interrupted() &&
            !target->warned_of_no_thermometer) {
            im_log(IM_LOG_WARNING, "%s gives no temperature, so --cool-to does nothing there",
                   target->name);
            target->warned_of_no_thermometer = true;
        }
        if (!(now_c > goal_c))
            return im_interrupt_check(err);
        if (now_c < lowest_c - COOLING_STEP_C) {
            lowest_c = now_c;
            progress_ns = im_clock_ns();
        } else if (im_clock_ns() - progress_ns > COOLING_PATIENCE_NS) {
            return im_fail(err, IM_ERR_RUNTIME,
                           "%s has stopped cooling at %.1f C; raise --cool-to from %g",
                           target->name, now_c, goal_c);
        }
        im_log_progress(-1, "Cooling %s from %.1f to %g C", target->name, now_c, goal_c);
        if (!im_interrupt_sleep(COOLING_POLL_NS, err))
            return false;
    }
}

bool im_target_cool_down(struct im_target *target, const struct im_settings *settings,
                         struct im_error *err) {
    if (settings->cooldown_s > 0) {
        im_log_progress(-1, "Resting %s for %g s", target->name, settings->cooldown_s);
        if (!im_interrupt_sleep((int64_t)(settings->cooldown_s * 1e9), err))
            return false;
    }
    return isnan(settings->cool_to_c) || cool_to(target, settings->cool_to_c, err);
}

void im_target_assess(const struct im_target *target, struct im_result *result) {
    im_readings_assess(result, target->clocks_fixed);
    for (size_t i = 0; i < target->not_stabilized.count; i++)
        im_result_warn(result, "not_stabilized", "--stabilize could not %s.",
                       target->not_stabilized.items[i]);
}
