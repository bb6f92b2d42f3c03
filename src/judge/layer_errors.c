#include "judge/layer_errors.h"

const char *const im_matched_by_names[3] = {"name", "values", "place"};

// clang-format off
#define IM_MAPPED struct im_layer_error
const struct im_mapping im_layer_error_mapping = {IM_MAPPING(
    {IM_FIELD(TEXT, name)}, {IM_FIELD(TEXT, op)},
    {IM_FIELD(NUMBER, cosine)}, {IM_FIELD(NUMBER, sqnr_db)}, {IM_FIELD(NUMBER, own_sqnr_db)},
    {IM_FIELD(NUMBER, error_share)}, {IM_FIELD(NUMBER, worst_cosine)},
    {IM_FIELD(NUMBER, max_abs_diff)}, {IM_FIELD(COUNT, not_finite)},
    {IM_FIELD(TEXT, tensor)}, {IM_FIELD(LIST, covers), .inner = &im_texts_mapping},
    {IM_FIELD(TEXT, candidate_name)}, {IM_FIELD(TEXT, candidate_tensor)},
    {IM_FIELD(WORD, matched_by), IM_WORDS(im_matched_by_names)},
    {IM_FIELD(FLAG, transposed)}, {IM_FIELD(FLAG, fusion_changed)},
    {IM_FIELD(FLAG, clipped_next)})};
#undef IM_MAPPED

#define IM_MAPPED struct im_layer_check
const struct im_mapping im_layer_check_mapping = {IM_MAPPING(
    {IM_FIELD(TEXT, summary)}, {IM_FIELD(COUNT, samples)},
    {IM_FIELD(FLAG, replayed)}, {IM_FIELD(FLAG, fusion_changed)},
    {IM_FIELD(NUMBER, output_sqnr_db)}, {IM_FIELD(NUMBER, exposed_output_sqnr_db)},
    {IM_FIELD(LIST, notes), .inner = &im_texts_mapping})};
#undef IM_MAPPED
// clang-format on

static int largest_share_first(const void *a, const void *b) {
    double x = (*(struct im_layer_error *const *)a)->error_share;
    double y = (*(struct im_layer_error *const *)b)->error_share;

    return (x < y) - (x > y);
}

GPtrArray *im_layer_errors_ranked(const struct im_layer_errors *layers, size_t most) {
    const double least_share = 0.0005; /* less shows as 0.0% */
    GPtrArray *ranked = g_ptr_array_new();

    for (size_t i = 0; i < layers->count; i++) {
        if (layers->items[i].error_share >= least_share)
            g_ptr_array_add(ranked, &layers->items[i]);
    }
    g_ptr_array_sort(ranked, largest_share_first);
    g_ptr_array_set_size(ranked, (int)MIN(ranked->len, most));
    return ranked;
}
