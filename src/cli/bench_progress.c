#include "cli/bench_progress.h"

#include <math.h>
#include <unistd.h>

#include "cli/command.h"
#include "protocol/clock.h"
#include "report/results.h"
#include "util/log.h"
#include "util/text.h"

#define TICK_NS (250 * IM_NS_PER_MS)

/* A round reports only when it ends, so a thread moves the bar by the clock meanwhile. */
struct display {
    struct im_bench_observer observer;
    GThread *ticker;
    GMutex lock;
    GCond changed;
    GString *text;
    double fraction, next_fraction;
    int64_t step_start_ns, step_ns;
    bool ended;
};

static void *tick(void *context) {
    struct display *display = context;

    g_mutex_lock(&display->lock);
    while (!display->ended) {
        if (display->step_ns > TICK_NS) {
            double done =
                (double)(im_clock_ns() - display->step_start_ns) / (double)display->step_ns;

            im_log_progress(display->fraction +
                                MIN(done, 1) * (display->next_fraction - display->fraction),
                            "%s", display->text->str);
        }
        g_cond_wait_until(&display->changed, &display->lock,
                          g_get_monotonic_time() + TICK_NS / IM_NS_PER_US);
    }
    g_mutex_unlock(&display->lock);
    return NULL;
}

static void update(const struct im_bench_progress *progress, void *context) {
    struct display *display = context;
    const struct im_result *result = progress->result;

    g_mutex_lock(&display->lock);
    g_string_printf(display->text, "%s: %s", result->model.name, progress->phase);
    if (result->figures.iterations > 0)
        g_string_append_printf(display->text, ", median %s after %s",
                               im_format_ms(result->figures.median_ms).text,
                               im_format_count(result->figures.iterations).text);
    if (!isnan(result->figures.trimmed_low_ms)) {
        g_string_append_c(display->text, '\n');
        im_result_write_trimmed(result, &(struct im_style){0}, display->text);
    }
    display->fraction = progress->fraction;
    display->next_fraction = progress->next_fraction;
    display->step_start_ns = im_clock_ns();
    display->step_ns = progress->step_ns;
    im_log_progress(progress->fraction, "%s", display->text->str);
    g_mutex_unlock(&display->lock);
}

struct im_bench_observer *im_bench_progress_new(void) {
    if (!im_cli_style(STDERR_FILENO).width)
        return NULL;
    struct display *display = g_new0(struct display, 1);

    display->observer = (struct im_bench_observer){update, display};
    display->text = g_string_new(NULL);
    g_mutex_init(&display->lock);
    g_cond_init(&display->changed);
    display->ticker = g_thread_new("progress", tick, display);
    return &display->observer;
}

void im_bench_progress_free(struct im_bench_observer *observer) {
    if (!observer)
        return;
    struct display *display = observer->context;

    g_mutex_lock(&display->lock);
    display->ended = true;
    g_cond_signal(&display->changed);
    g_mutex_unlock(&display->lock);
    g_thread_join(display->ticker);
    im_log_progress(-1, "%s", "");
    g_cond_clear(&display->changed);
    g_mutex_clear(&display->lock);
    g_string_free(display->text, TRUE);
    g_free(display);
}
