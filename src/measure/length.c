#include "measure/length.h"

#include <math.h>

enum { ROUNDS_WHEN_RELOADING = 5 };

static const struct im_length steady = {.warmup = IM_UNKNOWN, .trim = IM_UNKNOWN};
static const struct im_length modelbench = {
    .rounds = 20, .iterations = 50, .warmup = 1, .trim = 10, .reload = true};

struct im_length im_length_resolve(const struct im_settings *settings) {
    struct im_length length = g_strcmp0(settings->method, "modelbench") == 0 ? modelbench : steady;

    if (settings->iterations > 0 || settings->time_s > 0) {
        length.iterations = MAX(settings->iterations, 0);
        length.time_ns = settings->time_s > 0 ? llround(settings->time_s * 1e9) : 0;
        length.rounds = MAX(length.rounds, 1);
    }
    if (im_settings_has(settings, "reload")) {
        length.reload = settings->reload;
        length.one_process = !settings->reload;
    }
    if (settings->rounds > 0)
        length.rounds = settings->rounds;
    else if (length.reload && length.rounds == 0)
        length.rounds = ROUNDS_WHEN_RELOADING;
    if (settings->warmup >= 0 || settings->no_warmup)
        length.warmup = MAX(settings->warmup, 0);
    if (settings->trim >= 0)
        length.trim = settings->trim;
    if (settings->rate_hz > 0)
        length.period_ns = llround(MIN(1e9 / settings->rate_hz, 1e13));
    return length;
}
