#include "target/assess.h"

#include <math.h>

/* A clock below this share of its earlier value has fallen. */
#define FALLEN 0.9

static void assess_energy(struct im_result *result) {
    double energy_mj = 0, inferences = 0, all_inferences = 0;

    for (guint i = 0; i < result->rounds->len; i++) {
        const struct im_round *round = &g_array_index(result->rounds, struct im_round, i);
        double power_w = im_json_get_number(round->after, "power_w");

        all_inferences += (double)round->count;
        if (!isnan(power_w)) {
            energy_mj += power_w * (double)round->wall_ns / 1e6;
            inferences += (double)round->count;
        }
    }
    if (inferences == 0 || inferences < all_inferences / 2)
        return;
    result->figures.energy_per_inference_mj = energy_mj / inferences;
    if (result->generation.new_tokens > 0)
        result->figures.energy_per_token_mj =
            energy_mj / inferences / (double)result->generation.new_tokens;
}

/* A sentence if some cluster's `key` is lower in `later`, else NULL. */
static char *describe_fall(const json_t *earlier, const json_t *later, const char *key,
                           const char *what) {
    const json_t *from = json_object_get(earlier, key), *to = json_object_get(later, key);

    for (size_t i = json_array_size(from); i-- > 0;) {
        double from_mhz = json_number_value(json_array_get(from, i));
        double to_mhz = json_number_value(json_array_get(to, i));

        if (to_mhz > 0 && to_mhz < FALLEN * from_mhz)
            return g_strdup_printf("%s fell from %.0f to %.0f MHz", what, from_mhz, to_mhz);
    }
    return NULL;
}

static char *find_throttling(const struct im_round *first, const struct im_round *round,
                             bool fixed_clocks) {
    const char *agent = im_json_get_text(round->after, "throttled_by");
    double after_c = im_json_get_number(round->after, "temperature_c");
    int64_t events = im_json_get_count(round->before, "throttle_events");

    if (agent || (agent = im_json_get_text(round->before, "throttled_by")))
        return g_strdup_printf("it was slowed by %s", agent);
    if (events >= 0 && im_json_get_count(round->after, "throttle_events") > events)
        return g_strdup("the CPU slowed itself for heat");
    char *fall =
        describe_fall(first->before, round->after, "clock_limits_mhz", "the clock's limit");

    if (!fall && (fixed_clocks || after_c >= IM_HOT_C))
        fall = describe_fall(first->before, round->after, "clocks_mhz", "the clock");
    if (!fall && after_c >= IM_WARM_C)
        fall = describe_fall(first->after, round->after, "clocks_mhz", "the clock");
    return fall;
}

void im_readings_assess(struct im_result *result, bool fixed_clocks) {
    double hottest_c = NAN;

    assess_energy(result);
    for (guint i = 0; i < result->rounds->len; i++) {
        const struct im_round *round = &g_array_index(result->rounds, struct im_round, i);
        g_autofree char *story = find_throttling(round - i, round, fixed_clocks);

        if (story) {
            im_result_warn(result, "throttling",
                           "The target throttled in round %u: %s. Let it rest with --cool-to or "
                           "--cooldown.",
                           i + 1, story);
            return;
        }
        hottest_c = fmax(hottest_c, im_json_get_number(round->after, "temperature_c"));
    }
    if (hottest_c >= IM_HOT_C)
        im_result_warn(result, "hot",
                       "The target reached %.0f C, where throttling is likely. Let it rest with "
                       "--cool-to or --cooldown.",
                       hottest_c);
}
