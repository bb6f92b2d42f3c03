/* Starts the queues, and shows how far each has come. */
#include <math.h>

#include "experiment/run/run.h"
#include "protocol/clock.h"
#include "util/log.h"
#include "util/text.h"

enum { REDRAW_US = 250000, MOST_QUEUES_SHOWN = 12 };

/* NaN before its first run has ended. */
static double pace_s(const struct im_queue *queue) {
    return queue->done ? (double)(queue->latest_ns - queue->start_ns) / 1e9 / (double)queue->done
                       : NAN;
}

/* A queue without a pace of its own is given `usual_pace_s`. */
static double time_left_s(const struct im_queue *queue, double usual_pace_s) {
    double each_s = queue->done ? pace_s(queue) : usual_pace_s;
    double into_run_s = queue->start_ns ? (double)(im_clock_ns() - queue->latest_ns) / 1e9 : 0;

    if (queue->ended || queue->done == queue->pending->len)
        return 0;
    return (double)(queue->pending->len - queue->done) * each_s - MIN(into_run_s, each_s);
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

static void print_queue(const struct im_queue *queue, GString *out) {
    g_string_append_printf(out, "\n  %s: %zu/%u", queue->target->name, queue->done,
                           queue->pending->len);
    if (queue->failed)
        g_string_append_printf(out, ", %zu failed", queue->failed);
    if (queue->ended || queue->done == queue->pending->len) {
        g_string_append(out, ", done");
    } else if (!queue->start_ns) {
        g_string_append(out, ", waiting");
    } else {
        print_time_left(time_left_s(queue, NAN), out);
        g_string_append_printf(out, "  %s", queue->doing);
    }
}

static void show_progress(const struct im_run *run) {
    g_autoptr(GString) text = g_string_new(NULL);
    double usual_pace_s = NAN, remote_s = 0, local_s = 0;
    size_t done = 0, total = 0;

    for (const struct im_queue *queue = run->queues; queue < run->queues + run->queue_count;
         queue++) {
        usual_pace_s = fmax(usual_pace_s, pace_s(queue));
        done += queue->done;
        total += queue->pending->len;
    }
    for (const struct im_queue *queue = run->queues; queue < run->queues + run->queue_count;
         queue++) {
        if (im_plan_target_is_local(queue->target))
            local_s += time_left_s(queue, usual_pace_s);
        else
            remote_s = fmax(remote_s, time_left_s(queue, usual_pace_s));
    }
    g_string_printf(text, "%zu/%zu runs", done, total);
    print_time_left(done ? remote_s + local_s : NAN, text);
    for (size_t i = 0; i < MIN(run->queue_count, MOST_QUEUES_SHOWN); i++)
        print_queue(&run->queues[i], text);
    if (run->queue_count > MOST_QUEUES_SHOWN)
        g_string_append_printf(text, "\n  and %zu more", run->queue_count - MOST_QUEUES_SHOWN);
    im_log_progress((double)done / (double)MAX(total, 1), "%s", text->str);
}

static void run_together(struct im_run *run, struct im_queue *const *queues, size_t count) {
    g_autofree GThread **threads = g_new(GThread *, count);

    g_mutex_lock(&run->lock);
    for (size_t i = 0; i < count; i++) {
        queues[i]->start_ns = queues[i]->latest_ns = im_clock_ns();
        threads[i] = g_thread_new("queue", im_queue_run, queues[i]);
    }
    for (size_t i = 0; i < count; i++) {
        while (!queues[i]->ended) {
            show_progress(run);
            g_cond_wait_until(&run->queue_ended, &run->lock, g_get_monotonic_time() + REDRAW_US);
        }
    }
    g_mutex_unlock(&run->lock);
    for (size_t i = 0; i < count; i++)
        g_thread_join(threads[i]);
}

void im_run_schedule(struct im_run *run) {
    g_autoptr(GPtrArray) remote = g_ptr_array_new();

    for (struct im_queue *queue = run->queues; queue < run->queues + run->queue_count; queue++) {
        if (!im_plan_target_is_local(queue->target))
            g_ptr_array_add(remote, queue);
    }
    run_together(run, (struct im_queue *const *)remote->pdata, remote->len);
    /* Driving other targets would disturb the figures of this machine. */
    for (struct im_queue *queue = run->queues; queue < run->queues + run->queue_count; queue++) {
        if (im_plan_target_is_local(queue->target) && !run->store_failure.kind)
            run_together(run, &queue, 1);
    }
    im_log_progress(-1, "%s", "");
}
