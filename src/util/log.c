#include "util/log.h"

#include <glib.h>

static void (*current_sink)(enum im_log_level, const char *, double);
static bool (*current_asker)(const char *);
static GMutex sink_lock;

void im_log_set_sink(void (*sink)(enum im_log_level level, const char *text, double fraction)) {
    current_sink = sink;
}

void im_log_set_asker(bool (*asker)(const char *question)) {
    current_asker = asker;
}

bool im_log_ask(const char *question) {
    g_mutex_lock(&sink_lock);
    bool agreed = current_asker && current_asker(question);

    g_mutex_unlock(&sink_lock);
    return agreed;
}

IM_PRINTF(3, 0)
static void emit(enum im_log_level level, double fraction, const char *format, va_list arguments) {
    if (!current_sink)
        return;
    g_autofree char *text = g_strdup_vprintf(format, arguments);

    g_mutex_lock(&sink_lock);
    current_sink(level, text, fraction);
    g_mutex_unlock(&sink_lock);
}

void im_log(enum im_log_level level, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    emit(level, -1, format, arguments);
    va_end(arguments);
}

void im_log_progress(double fraction, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    emit(IM_LOG_PROGRESS, fraction, format, arguments);
    va_end(arguments);
}
