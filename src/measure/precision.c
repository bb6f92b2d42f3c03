#include "measure/precision.h"

#include <string.h>

#include "measure/profile.h"
#include "profile/kinds.h"

enum { QUANTIZED_BITS = 8, FEWEST_WEIGHTS = 32 };

/* Past this, the answer is not worth another load and inference; nor is it for a decoder. */
static const double longest_ms = 5000;

static bool may_be_quantized(const struct im_graph *graph) {
    for (size_t i = 0; i < graph->tensor_count; i++) {
        const struct im_tensor *tensor = graph->tensors[i];

        if ((tensor->stored && im_dtype_is_integer(tensor->type) &&
             im_dtype_bits(tensor->type) <= QUANTIZED_BITS &&
             im_shape_elements(&tensor->shape) >= FEWEST_WEIGHTS) ||
            (tensor->producer && strcmp(tensor->producer->op, "FakeQuantize") == 0))
            return true;
    }
    return graph->opaque;
}

/* Of the convolutions and matrix products: by their MACs, or by their number where those are
 * unknown. `otherwise` if there are none. */
static const char *precision_of_work(const struct im_stages *stages, const char *otherwise) {
    double work[IM_DTYPE_COUNT] = {0};
    enum im_dtype most = IM_DTYPE_UNKNOWN;

    for (size_t i = 0; i < stages->count; i++) {
        const struct im_stage *stage = stages->items[i];
        enum im_dtype type = im_dtype_from_name(stage->precision);

        if (im_kind_of(stage->op) != IM_KIND_PRODUCT)
            continue;
        work[type] += (double)MAX(stage->macs, 1);
        most = work[type] > work[most] ? type : most;
    }
    return work[most] > 0 ? im_precision_name(most) : otherwise;
}

bool im_precision_find(struct im_target *target, const struct im_case *subject,
                       struct im_result *result, struct im_error *err) {
    if (!result->effective || result->error || !may_be_quantized(subject->graph))
        return true;
    g_autofree char *floats = g_strdup(im_json_get_text(result->effective, "precision"));
    g_autoptr(im_result) unused = im_case_start_result(subject);
    struct im_error failure = {0};
    g_autoptr(im_stages) stages =
        subject->generation ||
                result->figures.load_ms + result->figures.first_inference_ms > longest_ms
            ? NULL
            : im_profile_finalized(target, subject, unused, &failure);
    const char *found = stages ? precision_of_work(stages, floats) : NULL;

    if (failure.kind == IM_ERR_INTERRUPTED || im_target_lost(target)) {
        *err = failure;
        return false;
    }
    if (floats && g_strcmp0(floats, found) != 0)
        im_json_set_text(result->effective, "float_precision", floats);
    if (found)
        im_json_set_text(result->effective, "precision", found);
    else
        json_object_del(result->effective, "precision");
    return true;
}
