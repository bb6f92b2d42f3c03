#include "compare/layers.h"

#include "compare/alignment.h"
#include "measure/profile.h"
#include "util/log.h"

enum { PASSES = 5 };

static const char pass_length[] = "0.2";

/* The first pass stays in the side's result, as its profile. */
static bool add_pass(struct im_target *target, struct im_side *side, json_t *passes,
                     struct im_error *err) {
    g_autoptr(im_settings) settings = im_settings_copy(side->subject->settings);
    g_autoptr(json_t) figures = im_result_to_json(side->result, IM_WITHOUT_SAMPLES);
    g_autoptr(im_result) scratch =
        json_array_size(passes) ? im_result_from_json(figures, err) : NULL;
    struct im_result *result = scratch ? scratch : side->result;
    struct im_case subject = *side->subject;

    subject.settings = settings;
    bool has_length = settings->iterations > 0 || settings->time_s > 0;

    if ((!has_length && !im_settings_set(settings, "time", pass_length, "--layers", err)) ||
        !im_profile_run(target, &subject, result, err))
        return false;
    json_array_append(passes, json_object_get(result->extra, "stages"));
    return true;
}

static bool profile_all(struct im_target *target, struct im_side *sides, size_t count,
                        json_t *passes, struct im_error *err) {
    for (size_t step = 0; step < PASSES * count; step++) {
        size_t pass = step / count, index = pass % 2 ? count - 1 - step % count : step % count;
        struct im_side *side = &sides[index];
        json_t *own = json_array_get(passes, index);

        if (side->result->error || side->result->iterations <= 0 || json_array_size(own) < pass)
            continue;
        im_log_progress((double)step / (double)(PASSES * count), "Profiling %s",
                        side->variant->label);
        if (add_pass(target, side, own, err))
            continue;
        if (err->kind == IM_ERR_INTERRUPTED || im_target_lost(target))
            return false;
        im_result_warn(side->result, "not_profiled", "The layers could not be timed: %s",
                       err->message);
    }
    return true;
}

bool im_layers_explain(struct im_target *target, struct im_side *sides, size_t count,
                       struct im_error *err) {
    g_autoptr(json_t) passes = json_array();

    for (size_t i = 0; i < count; i++)
        json_array_append_new(passes, json_array());
    if (!profile_all(target, sides, count, passes, err))
        return false;
    for (size_t i = 1; i < count; i++) {
        if (!json_array_size(json_array_get(passes, 0)) ||
            !json_array_size(json_array_get(passes, i)))
            continue;
        double before_ms = sides[i].tally.throughput ? 1e3 / sides->result->throughput_fps
                                                     : sides->result->latency.median_ms;

        sides[i].layers = im_align_layers(
            &(struct im_profiled){sides->subject->graph, json_array_get(passes, 0)},
            &(struct im_profiled){sides[i].subject->graph, json_array_get(passes, i)},
            &(struct im_overall){before_ms, im_tally_final_change(&sides[i].tally),
                                 sides[i].tally.alpha});
    }
    return true;
}
