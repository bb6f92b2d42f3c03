/* ONNX Runtime's log and errors. The cause of a failure, such as a library that a provider lacks,
 * is often in the log alone, which by default goes to stderr, or on Android to logcat. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runner/backend/onnxruntime/model.h"

enum { KEPT_BYTES = 1500 };

struct im_ort_log *im_ort_log_new(void) {
    struct im_ort_log *log = im_allocate(1, sizeof *log);

    pthread_mutex_init(&log->lock, NULL);
    log->shown_severity = IM_ORT_LOG_ERRORS;
    return log;
}

/* After "Node placements" comes "... placed on [CPUExecutionProvider]. Number of nodes: 7" for each
 * provider. */
static void note_placement(struct im_ort_log *log, const char *message) {
    static const char label[] = "]. Number of nodes: ";
    const char *count = strstr(message, label);

    if (strcmp(message, "Node placements") == 0)
        log->nodes = log->cpu_nodes = 0;
    if (!count || !strstr(message, " placed on ["))
        return;
    size_t nodes = (size_t)strtol(count + strlen(label), NULL, 10);

    log->nodes += nodes;
    log->cpu_nodes += strstr(message, "[CPUExecutionProvider]") ? nodes : 0;
}

void im_ort_log_write(void *context, int severity, const char *category, const char *id,
                      const char *location, const char *message) {
    struct im_ort_log *log = context;
    IM_AUTO_BUF tidy = {0};

    (void)category, (void)id, (void)location;
    pthread_mutex_lock(&log->lock);
    if (severity >= log->shown_severity)
        fprintf(stderr, "ONNX Runtime: %s\n", message);
    if (severity == IM_ORT_LOG_ALL)
        note_placement(log, message);
    if (severity >= IM_ORT_LOG_ERRORS && log->errors.size < KEPT_BYTES) {
        im_message_tidy(message, &tidy);
        im_fields_add(&log->errors, "error", im_buf_text(&tidy));
    }
    pthread_mutex_unlock(&log->lock);
}

bool im_ort_log_quote(struct im_ort_log *log, struct im_error *err) {
    pthread_mutex_lock(&log->lock);
    for (struct im_field error = {0}; im_fields_next(&log->errors, &error);) {
        if (!strstr(err->message, error.value))
            im_error_append(err, "  %s", error.value);
    }
    im_buf_truncate(&log->errors, 0);
    pthread_mutex_unlock(&log->lock);
    return false;
}

bool im_ort_check(const struct im_ort_api *ort, void *status, struct im_error *err) {
    if (!status)
        return true;
    im_runtime_fail(err, "ONNX Runtime", ort->GetErrorMessage(status));
    ort->ReleaseStatus(status);
    return im_ort_log_quote(ort->log, err);
}
