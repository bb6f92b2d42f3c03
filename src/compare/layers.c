#include "compare/layers.h"

#include "compare/alignment.h"
#include "measure/profile.h"
#include "util/log.h"

enum { PASSES = 5 };

static const char pass_length[] = "0.2";

/* The first pass stays in the side's result, as its profile. */
static bool add_pass(struct im_target *target, struct im_side *side, GPtrArray *passes,
                     GPtrArray *scratch, struct im_error *err) {
    g_autoptr(im_settings) settings = im_settings_copy(side->subject->settings);
    struct im_result *result = passes->len ? im_case_start_result(side->subject) : side->result;
    bool has_length = settings->iterations > 0 || settings->time_s > 0;
    struct im_case subject = *side->subject;

    if (result != side->result) {
        result->figures = side->result->figures;
        g_ptr_array_add(scratch, result);
    }
    subject.settings = settings;
    if ((!has_length && !im_settings_set(settings, "time", pass_length, "--layers", err)) ||
        !im_profile_run(target, &subject, result, err))
        return false;
    g_ptr_array_add(passes, &result->profile->stages);
    return true;
}

static bool profile_all(struct im_target *target, struct im_side *sides, size_t count,
                        const GPtrArray *passes, GPtrArray *scratch, struct im_error *err) {
    for (size_t step = 0; step < PASSES * count; step++) {
        size_t pass = step / count, index = pass % 2 ? count - 1 - step % count : step % count;
        struct im_side *side = &sides[index];
        GPtrArray *own = passes->pdata[index];

        if (!side->subject || side->result->error || !(side->result->figures.iterations > 0) ||
            own->len < pass)
            continue;
        im_log_progress((double)step / (double)(PASSES * count), "Profiling %s",
                        side->variant->label);
        if (add_pass(target, side, own, scratch, err))
            continue;
        if (err->kind == IM_ERR_INTERRUPTED || im_target_lost(target))
            return false;
        im_result_warn(side->result, "not_profiled", "The layers could not be timed: %s",
                       err->message);
    }
    return true;
}

bool im_layers_explain(struct im_target *target, struct im_side *sides, size_t count,
                       struct im_arena *arena, struct im_error *err) {
    g_autoptr(GPtrArray) passes = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GPtrArray) scratch = im_results_new();
    const struct im_figures *before = &sides->result->figures;
    enum im_phase phase = sides->subject ? sides->subject->profiled_phase : IM_PHASE_BOTH;

    for (size_t i = 0; i < count; i++)
        g_ptr_array_add(passes, g_ptr_array_new());
    if (!profile_all(target, sides, count, passes, scratch, err))
        return false;
    for (size_t i = 1; i < count; i++) {
        const struct im_tally *tally = phase ? im_side_phase(&sides[i], phase) : &sides[i].tally;
        const GPtrArray *first = passes->pdata[0], *own = passes->pdata[i];

        if (first->len && own->len && sides[i].subject->profiled_phase == phase)
            sides[i].layers = im_align_layers(
                &(struct im_profiled){sides->subject->graph, first},
                &(struct im_profiled){sides[i].subject->graph, own},
                &(struct im_overall){tally->throughput ? 1e3 / before->throughput_fps
                                                       : im_result_phase_ms(sides->result, phase),
                                     im_tally_final_changes(tally).typical, tally->alpha},
                arena);
    }
    return true;
}
