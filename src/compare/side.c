#include "compare/side.h"

#include "measure/case_inputs.h"
#include "measure/length.h"
#include "measure/precision.h"
#include "measure/quality.h"
#include "stats/summary.h"
#include "util/interrupt.h"

void im_side_init(struct im_side *side, const struct im_variant *variant,
                  const struct im_criteria *criteria, size_t candidates) {
    struct im_error err = {0};

    *side =
        (struct im_side){.variant = variant,
                         .subject = im_case_new(variant->model, variant->settings, &err),
                         .outputs = g_ptr_array_new_with_free_func((GDestroyNotify)im_outputs_free),
                         .turns = im_rounds_new()};
    side->result = side->subject ? im_case_start_result(side->subject)
                                 : im_case_failed_result(variant->model, variant->settings, &err);
    im_tally_init(&side->tally, criteria, candidates);
    im_tally_init(&side->prefill, criteria, candidates);
    im_tally_init(&side->decode, criteria, candidates);
}

void im_side_clear(struct im_side *side) {
    im_case_free(side->subject);
    im_result_free(side->result);
    g_ptr_array_unref(side->outputs);
    g_array_unref(side->turns);
    im_tally_clear(&side->tally);
    im_tally_clear(&side->prefill);
    im_tally_clear(&side->decode);
}

void im_side_share_inputs(struct im_side *candidate, const struct im_side *baseline) {
    if (candidate->subject && baseline->subject &&
        !im_case_share_inputs(candidate->subject, baseline->subject))
        candidate->no_outputs = "the two sides were given different inputs";
}

struct im_turns im_side_turns(const struct im_side *side) {
    return (struct im_turns){side->turns, side->result->batch};
}

/* The reading after a set of processes has the power of whichever side ran first. */
static void take_own_power(const GArray *turns, json_t *after) {
    double energy_nj = 0, wall_ns = 0;
    const char *source = NULL;

    for (size_t i = 0; i < turns->len; i++) {
        const struct im_round *turn = &g_array_index(turns, struct im_round, i);

        energy_nj += im_json_get_number(turn->after, "power_w") * (double)turn->wall_ns;
        wall_ns += (double)turn->wall_ns;
        source = im_json_get_text(turn->after, "power_source");
    }
    json_object_del(after, "power_w");
    json_object_del(after, "power_source");
    if (after && energy_nj / wall_ns >= 0) {
        im_json_set_number(after, "power_w", energy_nj / wall_ns);
        im_json_set_text(after, "power_source", source);
    }
}

void im_side_keep_turns(struct im_side *side, json_t *before, json_t *after) {
    struct im_round all = {.process = side->result->rounds->len, .before = before, .after = after};

    for (size_t i = 0; i < side->turns->len; i++)
        im_round_extend(&all, &g_array_index(side->turns, struct im_round, i));
    take_own_power(side->turns, after);
    if (all.count)
        im_result_add_round(side->result, &all);
    im_round_clear(&all);
}

void im_side_finish(struct im_side *side, struct im_target *target) {
    struct im_result *result = side->result;
    struct im_error ignored; /* the times stand without the precision */
    g_autofree double *loads_ms = g_new(double, result->rounds->len + 1);

    for (guint i = 0; i < result->rounds->len; i++)
        loads_ms[i] = (double)g_array_index(result->rounds, struct im_round, i).load_ns / 1e6;
    /* The very first load also reads the runtime from disk, which would count against one side. */
    if (result->rounds->len)
        result->figures.load_ms = im_stats_median(loads_ms, result->rounds->len);
    /* Sharing the target only adds time too, and the first load had it alone. */
    if (result->rounds->len && side->loaded_beside)
        result->figures.load_ms = fmin(result->figures.load_ms, loads_ms[0]);
    if (target && result->rounds->len && !im_interrupted())
        im_precision_find(target, side->subject, result, &ignored);
    result->trim = im_length_resolve(side->variant->settings).trim;
    im_quality_finish(result, side->subject, target);
}
