/* A comparison as JSON and back. */
#include "judge/comparison.h"

/* clang-format off */
#define IM_MAPPED struct im_change
static const struct im_mapping change = {IM_MAPPING(
    {IM_FIELD(NUMBER, ratio)},
    {IM_MEMBER("interval", ENDS, low)},
    {IM_FIELD(WORD, verdict), IM_WORDS(im_verdict_names)})};
#undef IM_MAPPED

#define IM_MAPPED struct im_layer_change
static const struct im_mapping layer = {.then = &change, IM_MAPPING(
    {IM_FIELD(TEXT, name)},
    {IM_FIELD(TEXT, op)},
    {IM_FIELD(WORD, status), IM_WORDS(im_layer_status_names)},
    {IM_FIELD(NUMBER, baseline_ms)},
    {IM_FIELD(NUMBER, candidate_ms)},
    {IM_FIELD(NUMBER, change_ms)},
    {IM_FIELD(TEXT, baseline_kernel)},
    {IM_FIELD(TEXT, candidate_kernel)},
    {IM_FIELD(LIST, layers), .inner = &im_texts_mapping},
    {IM_FIELD(LIST, added), .inner = &im_texts_mapping},
    {IM_FIELD(LIST, removed), .inner = &im_texts_mapping})};
#undef IM_MAPPED

#define IM_MAPPED struct im_candidate
static const struct im_mapping judged = {.then = &change, IM_MAPPING(
    {IM_FIELD(WORD, gate), IM_WORDS(im_gate_names)},
    {IM_MEMBER("metric", WORD, basis), IM_WORDS(im_time_basis_names)},
    {IM_FIELD(NUMBER, baseline_ms)},
    {IM_FIELD(POINTER, mean), .inner = &change},
    {IM_FIELD(POINTER, tail), .inner = &change},
    {IM_FIELD(POINTER, prefill), .inner = &change, .section = "phases", .optional = true},
    {IM_FIELD(POINTER, decode), .inner = &change, .section = "phases", .optional = true},
    {IM_FIELD(POINTER, outputs), .inner = &im_agreement_mapping},
    {IM_FIELD(LIST, warnings), .inner = &im_warning_mapping})};

static const struct im_mapping side = {.then = &judged, IM_MAPPING(
    {IM_FIELD(TEXT, label)},
    {IM_FIELD(TEXT, error)},
    {IM_FIELD(NUMBER, candidate_ms)},
    {IM_FIELD(COUNT, rank)},
    {IM_FIELD(COUNT, pairs)},
    {IM_FIELD(NUMBER, time_needed_s)},
    {IM_FIELD(LIST, layers), .inner = &layer, .nullable = true})};

#define CASE_NAMES                                                                                 \
    {IM_FIELD(TEXT, label)}, {IM_FIELD(TEXT, model)}, {IM_FIELD(TEXT, target)},                    \
    {IM_FIELD(TEXT, runtime)}, {IM_FIELD(PAIRS, settings)}, {IM_FIELD(TEXT, error)}

static const struct im_mapping unmatched = {IM_MAPPING(CASE_NAMES)};
static const struct im_mapping saved_case = {.then = &judged, IM_MAPPING(
    CASE_NAMES,
    {IM_MEMBER("current_ms", NUMBER, candidate_ms)},
    {IM_FIELD(COUNT, baseline_processes)},
    {IM_FIELD(COUNT, current_processes)})};
#undef IM_MAPPED

#define IM_MAPPED struct im_comparison
#define CRITERION(kind, field) IM_MEMBER(#field, kind, criteria.field)
static const struct im_mapping common = {IM_MAPPING(
    {IM_FIELD(TEXT, summary)},
    {CRITERION(NUMBER, confidence)},
    {CRITERION(NUMBER, tolerance)},
    {CRITERION(NUMBER, fail_if_slower)},
    {CRITERION(FLAG, allow_undecided)},
    {CRITERION(FLAG, allow_missing)},
    {IM_FIELD(WORD, gate), IM_WORDS(im_gate_names)},
    {IM_FIELD(LIST, checks), .inner = &im_check_mapping},
    {IM_FIELD(LIST, warnings), .inner = &im_warning_mapping})};

static const struct im_mapping of_compare = {IM_MAPPING(
    {IM_FIELD(NUMBER, duration_s)},
    {IM_FIELD(TEXT, baseline_label)},
    {IM_FIELD(COUNT, baseline_rank)},
    {IM_FIELD(LIST, candidates), .inner = &side})};

static const struct im_mapping of_diff = {IM_MAPPING(
    {IM_MEMBER("cases", LIST, candidates), .inner = &saved_case},
    {IM_MEMBER("new", LIST, added), .inner = &unmatched},
    {IM_FIELD(LIST, missing), .inner = &unmatched})};
/* clang-format on */

json_t *im_comparison_to_json(const struct im_comparison *comparison) {
    json_t *document = im_mapping_write(&common, comparison, im_json_document());

    im_json_set(document, "gate_tripped", json_boolean(comparison->gate == IM_GATE_TRIPPED));
    if (comparison->of_saved)
        return im_mapping_write(&of_diff, comparison, document);
    im_mapping_write(&of_compare, comparison, document);
    for (size_t i = 0; i < comparison->candidates.count; i++)
        im_json_set(json_array_get(json_object_get(document, "candidates"), i), "result",
                    im_result_to_json(comparison->candidates.items[i].result, IM_WITH_SAMPLES));
    im_json_set(document, "baseline", im_result_to_json(comparison->baseline, IM_WITH_SAMPLES));
    return document;
}

bool im_comparison_recognize(const json_t *document) {
    return json_is_array(json_object_get(document, "candidates")) ||
           (json_is_array(json_object_get(document, "cases")) &&
            json_object_get(document, "confidence"));
}

static struct im_result *read_result(struct im_comparison *comparison, const json_t *document,
                                     struct im_error *err) {
    struct im_result *result = im_result_from_json(document, err);

    if (result)
        g_ptr_array_add(comparison->results, result);
    return result;
}

static void name_all(struct im_candidates *list) {
    for (size_t i = 0; i < list->count; i++)
        list->items[i].label = list->items[i].label ? list->items[i].label : "unnamed";
}

struct im_comparison *im_comparison_from_json(const json_t *document, struct im_error *err) {
    const json_t *sides = json_object_get(document, "candidates");
    g_autoptr(im_comparison) comparison =
        im_comparison_new(&(struct im_criteria)IM_CRITERIA_DEFAULT, !sides);

    im_mapping_read(&common, document, comparison, comparison->arena);
    im_mapping_read(sides ? &of_compare : &of_diff, document, comparison, comparison->arena);
    if (json_is_true(json_object_get(document, "gate_tripped")))
        comparison->gate = IM_GATE_TRIPPED;
    name_all(&comparison->candidates);
    name_all(&comparison->added);
    name_all(&comparison->missing);
    if (sides && !(comparison->baseline =
                       read_result(comparison, json_object_get(document, "baseline"), err)))
        return NULL;
    for (size_t i = 0; sides && i < comparison->candidates.count; i++) {
        comparison->candidates.items[i].result =
            read_result(comparison, json_object_get(json_array_get(sides, i), "result"), err);
        if (!comparison->candidates.items[i].result)
            return NULL;
    }
    return g_steal_pointer(&comparison);
}
