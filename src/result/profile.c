#include "result/profile.h"

#include "result/peak.h"

const char *const im_bound_names[IM_BOUND_COUNT] = {
    [IM_BOUND_COMPUTE] = "compute", [IM_BOUND_MEMORY] = "memory", [IM_BOUND_OVERHEAD] = "overhead"};

/* clang-format off */
#define IM_MAPPED struct im_profile_row
static const struct im_mapping figures = {IM_MAPPING(
    {IM_FIELD(FLAG, inserted)},
    {IM_FIELD(FLAG, conversion)},
    {IM_FIELD(NUMBER, time_ms)},
    {IM_FIELD(NUMBER, share)},
    {IM_FIELD(COUNT, macs)},
    {IM_FIELD(NUMBER, gmacs_per_s)},
    {IM_FIELD(COUNT, bytes)},
    {IM_FIELD(NUMBER, limit_ms)},
    {IM_FIELD(NUMBER, efficiency)},
    {IM_FIELD(NUMBER, headroom_ms)},
    {IM_FIELD(WORD, bound), IM_WORDS(im_bound_names)},
    {IM_FIELD(TEXT, over_limit), .optional = true},
    {IM_FIELD(NUMBER, min_ms)},
    {IM_FIELD(NUMBER, median_ms)},
    {IM_FIELD(NUMBER, p90_ms)},
    {IM_FIELD(NUMBER, max_ms)},
    {IM_FIELD(NUMBER, stddev_ms)})};

#define NAMES                                                                                      \
    {IM_FIELD(COUNT, index)}, {IM_FIELD(TEXT, name)}, {IM_FIELD(TEXT, op)},                        \
    {IM_FIELD(TEXT, kernel)}, {IM_FIELD(TEXT, precision)}, {IM_FIELD(TEXT, device)},               \
    {IM_FIELD(TEXT, block), .optional = true}

const struct im_mapping im_stage_row_mapping = {.then = &figures, IM_MAPPING(
    NAMES,
    {IM_FIELD(TEXT, layout)},
    {IM_FIELD(LIST, layers), .inner = &im_texts_mapping, .nullable = true},
    {IM_FIELD(COUNT, parent)},
    {IM_FIELD(NUMBER, calls)},
    {IM_FIELD(TEXT, status), .optional = true},
    {IM_FIELD(NUMBER, cpu_ms), .optional = true})};

const struct im_mapping im_layer_row_mapping = {.then = &figures, IM_MAPPING(
    NAMES,
    {IM_MEMBER("fused", LIST, layers), .inner = &im_texts_mapping},
    {IM_FIELD(LIST, stages), .inner = &im_counts_mapping})};

const struct im_mapping im_operator_row_mapping = {.then = &figures, IM_MAPPING(
    {IM_FIELD(TEXT, op)},
    {IM_FIELD(COUNT, count)})};

static const struct im_mapping block_row = {.then = &figures, IM_MAPPING(
    {IM_FIELD(TEXT, name)},
    {IM_FIELD(COUNT, count)})};
#undef IM_MAPPED

#define IM_MAPPED struct im_finding
static const struct im_mapping finding = {IM_MAPPING(
    {IM_FIELD(TEXT, code)},
    {IM_FIELD(TEXT, message)},
    {IM_FIELD(TEXT, next_step)},
    {IM_FIELD(NUMBER, share)},
    {IM_FIELD(LIST, layers), .inner = &im_texts_mapping})};
#undef IM_MAPPED

#define IM_MAPPED struct im_profile
const struct im_mapping im_profile_mapping = {IM_MAPPING(
    {IM_FIELD(TEXT, phase), .optional = true},
    {IM_FIELD(NUMBER, total_ms)},
    {IM_FIELD(NUMBER, unattributed_ms)},
    {IM_FIELD(NUMBER, profiler_overhead_ms)},
    {IM_FIELD(NUMBER, profiled_latency_ms)},
    {IM_FIELD(COUNT, profiled_iterations)},
    {IM_FIELD(COUNT, stalled_iterations)},
    {IM_FIELD(NUMBER, conversion_ms)},
    {IM_FIELD(NUMBER, traced_share)},
    {IM_FIELD(NUMBER, limit_ms)},
    {IM_FIELD(NUMBER, limited_share)},
    {IM_FIELD(NUMBER, bandwidth_share), .optional = true},
    {IM_FIELD(POINTER, limits), .inner = &im_peak_mapping},
    {IM_FIELD(LIST, stages), .inner = &im_stage_row_mapping},
    {IM_FIELD(LIST, layers), .inner = &im_layer_row_mapping},
    {IM_FIELD(LIST, operators), .inner = &im_operator_row_mapping},
    {IM_FIELD(LIST, blocks), .inner = &block_row, .optional = true},
    {IM_FIELD(LIST, folded_layers), .inner = &im_texts_mapping},
    {IM_FIELD(LIST, findings), .inner = &finding})};
/* clang-format on */

struct im_profile *im_profile_new(struct im_arena *arena) {
    struct im_profile *profile = im_arena_alloc(arena, sizeof *profile);

    im_mapping_read(&im_profile_mapping, NULL, profile, arena);
    return profile;
}

struct im_profile_row im_profile_row_unknown(void) {
    struct im_profile_row row = {.count = IM_UNKNOWN};

    im_mapping_read(&im_stage_row_mapping, NULL, &row, NULL);
    return row;
}
