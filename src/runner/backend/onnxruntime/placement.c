/* How much of a model an execution provider took. */
#include <string.h>

#include "runner/backend/onnxruntime/dialects.h"
#include "runner/backend/onnxruntime/model.h"

/* The record of 1.24 leaves out what a provider took before changing layouts, which for WebGPU is
 * nearly all. So it serves only where the log cannot. */
static bool uses_record(const struct im_ort_model *model) {
    return im_ort_dialect(model->provider)->slowed_by_log &&
           model->ort->Session_GetEpGraphAssignmentInfo;
}

bool im_ort_record_placement(struct im_ort_model *model, struct im_error *err) {
    const struct im_ort_api *ort = model->ort;

    ort->log->shown_severity =
        (int)im_fields_get_int(&model->session_settings, "log_severity_level", IM_ORT_LOG_ERRORS);
    if (im_ort_on_cpu(model))
        return true;
    if (uses_record(model))
        return im_ort_add_config(model, "session.record_ep_graph_assignment_info", "1", err);
    if (im_ort_dialect(model->provider)->slowed_by_log)
        return true;
    /* Only the session's fullest log tells. Inferences keep their own severity. */
    return im_ort_check(ort, ort->SetSessionLogSeverityLevel(model->options, IM_ORT_LOG_ALL),
                        err) &&
           im_ort_check(ort, ort->CreateRunOptions(&model->run_options), err) &&
           im_ort_check(
               ort,
               ort->RunOptionsSetRunLogSeverityLevel(model->run_options, ort->log->shown_severity),
               err);
}

static bool count_nodes(const struct im_ort_model *model, size_t *on_cpu, size_t *total,
                        struct im_error *err) {
    const struct im_ort_api *ort = model->ort;
    const void *const *parts, *const *nodes;
    size_t part_count, count;
    const char *name;

    if (!im_ort_check(
            ort, ort->Session_GetEpGraphAssignmentInfo(model->session, &parts, &part_count), err))
        return false;
    for (size_t i = 0; i < part_count; i++) {
        if (!im_ort_check(ort, ort->EpAssignedSubgraph_GetEpName(parts[i], &name), err) ||
            !im_ort_check(ort, ort->EpAssignedSubgraph_GetNodes(parts[i], &nodes, &count), err))
            return false;
        *total += count;
        *on_cpu += strcmp(name, "CPUExecutionProvider") == 0 ? count : 0;
    }
    return true;
}

bool im_ort_check_placement(struct im_ort_model *model, struct im_error *err) {
    struct im_ort_log *log = model->ort->log;
    size_t on_cpu = 0, total = 0;

    if (im_ort_on_cpu(model))
        return true;
    if (!uses_record(model)) {
        on_cpu = log->cpu_nodes;
        total = log->nodes;
    } else if (!count_nodes(model, &on_cpu, &total, err)) {
        return false;
    }
    /* A provider that cannot start logs why, and leaves the whole model to the CPU. */
    if (!total && log->errors.size) {
        im_error_set(err, IM_ERR_RUNTIME, "the %s provider did not start", model->provider);
        return im_ort_log_quote(log, err);
    }
    if (!total)
        im_model_warn(&model->base, "placement_unknown",
                      "ONNX Runtime %s does not say which nodes %s took and which stay on the CPU; "
                      "'infermeter profile' shows it",
                      model->library->version, model->provider);
    return im_model_check_placement(&model->base, model->provider, on_cpu, total, err) ||
           im_ort_log_quote(log, err);
}
