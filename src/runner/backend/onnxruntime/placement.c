/* How much of a model an execution provider took. */
#include <string.h>

#include "runner/backend/onnxruntime/model.h"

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
    size_t on_cpu = 0, total = 0;
    struct im_error unknown;

    if (im_ort_on_cpu(model))
        return true;
    if (!model->ort->Session_GetEpGraphAssignmentInfo ||
        !count_nodes(model, &on_cpu, &total, &unknown)) {
        im_model_warn(&model->base, "placement_unknown",
                      "ONNX Runtime %s does not say which nodes %s took and which stay on the CPU; "
                      "'infermeter profile' shows it",
                      model->library->version, model->provider);
        return true;
    }
    if (total && on_cpu == total)
        return im_fail(err, IM_ERR_RUNTIME,
                       "the %s provider takes no node of this model, so all of it would run on the "
                       "CPU\nUse --device CPU to measure that.",
                       model->provider);
    if (on_cpu)
        im_model_warn(&model->base, "device_fallback",
                      "%zu of %zu nodes run on the CPU and not on %s; 'infermeter profile' shows "
                      "which",
                      on_cpu, total, model->provider);
    return true;
}
