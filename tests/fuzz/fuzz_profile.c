/* An input is a model, the runtime's graph, the kind of its times and the times, with PARTING
 * between them. It is taken for one warm-up and two inferences. */
#include <math.h>
#include <string.h>

#include "profile/capture.h"
#include "profile/summary.h"
#include "profile/times.h"

#define PARTING "\n@@@@\n"

enum { MODEL, GRAPH, KIND, TIMES, PARTS };

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void check_totals(struct im_stages *stages) {
    g_autoptr(im_result) result = im_result_new();
    struct im_peak_rate rate = {.type = "f32", .gmacs_per_s = 50, .level = "memory", .gb_per_s = 9};
    struct im_peak peak = {.compute = {&rate, 1}, .bandwidth = {&rate, 1}};
    double rest_ms;

    im_profile_summarize(stages, 1, result);
    im_limits_add(stages, &(struct im_limits){peak, peak}, result);
    rest_ms = result->profile->total_ms;
    double tolerance_ms = 1e-6 + rest_ms * 1e-9;

    for (size_t i = 0; i < result->profile->layers.count; i++)
        rest_ms -= result->profile->layers.items[i].time_ms;
    g_assert(fabs(rest_ms) <= tolerance_ms);
}

static void trace(const struct im_buf *parts) {
    struct im_error err = {0};
    g_autoptr(im_graph) source =
        im_graph_parse(parts[MODEL].data, parts[MODEL].size, "model", &err);
    struct im_capture capture = {
        .graph_kind = parts[GRAPH].size ? "onnx" : "none",
        .graph = &parts[GRAPH],
        .times_kind = im_buf_text(&parts[KIND]),
        .times = &parts[TIMES],
        .warmup = 1,
        .inferences = 2,
    };
    g_autoptr(im_stages) stages = source && im_graph_infer(source, &err)
                                      ? im_stages_from_capture(source, &capture, &err)
                                      : NULL;

    if (!stages) {
        g_assert(*err.message);
        return;
    }
    im_stages_remove_pauses(stages, &(struct im_inferences){.latencies_ms = (double[]){1, 3},
                                                            .input_groups = (uint64_t[]){0, 0}});
    im_stages_remove_profiler_cost(stages, 1, 0.5);
    check_totals(stages);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    struct im_buf parts[PARTS] = {0};
    size_t part = 0, start = 0, length = strlen(PARTING);

    for (size_t at = 0; part < TIMES && at + length <= size; at++) {
        if (at >= start && memcmp(bytes + at, PARTING, length) == 0) {
            im_buf_append(&parts[part++], bytes + start, at - start);
            start = at + length;
        }
    }
    if (part == TIMES) {
        im_buf_append(&parts[TIMES], bytes + start, size - start);
        trace(parts);
    }
    for (size_t i = 0; i < PARTS; i++)
        im_buf_free(&parts[i]);
    return 0;
}
