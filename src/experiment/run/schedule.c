/* Starts the lanes, and shows how far each has come. */
#include <math.h>

#include "experiment/run/run.h"
#include "protocol/clock.h"
#include "util/log.h"
#include "util/text.h"

enum { REDRAW_US = 250000, MOST_LANES_SHOWN = 12 };

/* NaN before its first run has ended. */
static double pace_s(const struct im_lane *lane) {
    return lane->done ? (double)(lane->latest_ns - lane->start_ns) / 1e9 / (double)lane->done : NAN;
}

/* A lane without a pace of its own is given `usual_pace_s`. */
static double time_left_s(const struct im_lane *lane, double usual_pace_s) {
    double each_s = lane->done ? pace_s(lane) : usual_pace_s;
    double into_run_s = lane->start_ns ? (double)(im_clock_ns() - lane->latest_ns) / 1e9 : 0;

    if (lane->ended || lane->done == lane->pending->len)
        return 0;
    return (double)(lane->pending->len - lane->done) * each_s - MIN(into_run_s, each_s);
}

static void print_time_left(double seconds, GString *out) {
    if (isnan(seconds))
        return;
    if (seconds < 90)
        g_string_append_printf(out, ", %.0f s left", ceil(seconds));
    else if (seconds < 90 * 60)
        g_string_append_printf(out, ", %.0f min left", seconds / 60);
    else
        g_string_append_printf(out, ", %.1f h left", seconds / 3600);
}

static void print_lane(const struct im_lane *lane, GString *out) {
    g_string_append_printf(out, "\n  %s: %zu/%u", lane->target->name, lane->done,
                           lane->pending->len);
    if (lane->failed)
        g_string_append_printf(out, ", %zu failed", lane->failed);
    if (lane->ended || lane->done == lane->pending->len) {
        g_string_append(out, ", done");
    } else if (!lane->start_ns) {
        g_string_append(out, ", waiting");
    } else {
        print_time_left(time_left_s(lane, NAN), out);
        g_string_append_printf(out, "  %s", lane->doing);
    }
}

static void show_progress(const struct im_run *run) {
    g_autoptr(GString) text = g_string_new(NULL);
    double usual_pace_s = NAN, remote_s = 0, local_s = 0;
    size_t done = 0, total = 0;

    for (const struct im_lane *lane = run->lanes; lane < run->lanes + run->lane_count; lane++) {
        usual_pace_s = fmax(usual_pace_s, pace_s(lane));
        done += lane->done;
        total += lane->pending->len;
    }
    for (const struct im_lane *lane = run->lanes; lane < run->lanes + run->lane_count; lane++) {
        if (im_plan_target_is_local(lane->target))
            local_s += time_left_s(lane, usual_pace_s);
        else
            remote_s = fmax(remote_s, time_left_s(lane, usual_pace_s));
    }
    g_string_printf(text, "%zu/%zu runs", done, total);
    print_time_left(done ? remote_s + local_s : NAN, text);
    for (size_t i = 0; i < MIN(run->lane_count, MOST_LANES_SHOWN); i++)
        print_lane(&run->lanes[i], text);
    if (run->lane_count > MOST_LANES_SHOWN)
        g_string_append_printf(text, "\n  and %zu more", run->lane_count - MOST_LANES_SHOWN);
    im_log_progress((double)done / (double)MAX(total, 1), "%s", text->str);
}

static void run_together(struct im_run *run, struct im_lane *const *lanes, size_t count) {
    g_autofree GThread **threads = g_new(GThread *, count);

    g_mutex_lock(&run->lock);
    for (size_t i = 0; i < count; i++) {
        lanes[i]->start_ns = lanes[i]->latest_ns = im_clock_ns();
        threads[i] = g_thread_new("lane", im_lane_run, lanes[i]);
    }
    for (size_t i = 0; i < count; i++) {
        while (!lanes[i]->ended) {
            show_progress(run);
            g_cond_wait_until(&run->lane_ended, &run->lock, g_get_monotonic_time() + REDRAW_US);
        }
    }
    g_mutex_unlock(&run->lock);
    for (size_t i = 0; i < count; i++)
        g_thread_join(threads[i]);
}

void im_run_schedule(struct im_run *run) {
    g_autoptr(GPtrArray) remote = g_ptr_array_new();

    for (struct im_lane *lane = run->lanes; lane < run->lanes + run->lane_count; lane++) {
        if (!im_plan_target_is_local(lane->target))
            g_ptr_array_add(remote, lane);
    }
    run_together(run, (struct im_lane *const *)remote->pdata, remote->len);
    /* Driving other targets would disturb the figures of this machine. */
    for (struct im_lane *lane = run->lanes; lane < run->lanes + run->lane_count; lane++) {
        if (im_plan_target_is_local(lane->target) && !run->store_failure.kind)
            run_together(run, &lane, 1);
    }
    im_log_progress(-1, "%s", "");
}
