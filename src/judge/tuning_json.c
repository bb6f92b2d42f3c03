/* What `tune` found as JSON, and the results in such a document. */
#include "judge/tuning.h"

/* clang-format off */
#define IM_MAPPED struct im_tuned
static const struct im_mapping named = {IM_MAPPING(
    {IM_FIELD(TEXT, label)},
    {IM_FIELD(TEXT, command)})};
static const struct im_mapping judged = {.then = &named, IM_MAPPING(
    {IM_FIELD(WORD, outcome), IM_WORDS(im_tuned_outcome_names)},
    {IM_FIELD(TEXT, reason)})};
static const struct im_mapping measured = {.then = &judged, IM_MAPPING(
    {IM_FIELD(NUMBER, figure)},
    {IM_FIELD(POINTER, outputs), .inner = &im_agreement_mapping})};
#undef IM_MAPPED

#define IM_MAPPED struct im_tuning
static const struct im_mapping of_best = {IM_MAPPING(
    {IM_MEMBER("ratio", NUMBER, time.ratio)},
    {IM_MEMBER("interval", ENDS, time.low)},
    {IM_MEMBER("verdict", WORD, time.verdict), IM_WORDS(im_verdict_names)},
    {IM_MEMBER("goal_ratio", NUMBER, cost.ratio)},
    {IM_MEMBER("goal_interval", ENDS, cost.low)},
    {IM_FIELD(FLAG, confirmed)},
    {IM_FIELD(COUNT, pairs)},
    {IM_FIELD(TEXT, python)},
    {IM_FIELD(TEXT, cpp)})};
static const struct im_mapping whole = {IM_MAPPING(
    {IM_FIELD(TEXT, summary)},
    {IM_FIELD(WORD, goal), .words = im_tune_goal_names, .word_count = IM_TUNE_ENERGY + 1},
    {IM_MEMBER("require", LIST, criteria.require), .inner = &im_texts_mapping},
    {IM_MEMBER("confidence", NUMBER, criteria.confidence)},
    {IM_MEMBER("tolerance", NUMBER, criteria.tolerance)},
    {IM_FIELD(WORD, gate), IM_WORDS(im_gate_names)},
    {IM_FIELD(NUMBER, duration_s)},
    {IM_FIELD(LIST, warnings), .inner = &im_warning_mapping})};
/* clang-format on */

static json_t *result_json(const struct im_result *result) {
    return result ? im_result_to_json(result, IM_WITH_SAMPLES) : NULL;
}

static json_t *candidate_json(const struct im_tuned *candidate) {
    json_t *object =
        im_mapping_write(candidate->result ? &measured : &judged, candidate, json_object());

    if (candidate->result)
        im_json_set(object, "result", result_json(candidate->result));
    if (candidate->race_result)
        im_json_set(object, "race_result", result_json(candidate->race_result));
    return object;
}

static json_t *add_list(json_t *document, const char *key) {
    json_t *list = json_array();

    im_json_set(document, key, list);
    return list;
}

static void add_findings(const struct im_tuning *tuning, json_t *document) {
    im_json_set(document, "best",
                tuning->best ? im_mapping_write(&of_best, tuning, candidate_json(tuning->best))
                             : NULL);
    json_t *frontier = add_list(document, "frontier"), *rejected = add_list(document, "rejected");
    json_t *skipped = add_list(document, "skipped");

    for (size_t i = 0; i < tuning->candidates.count; i++) {
        const struct im_tuned *candidate = &tuning->candidates.items[i];

        json_array_append_new(candidate->on_frontier ? frontier
                              : candidate->result    ? rejected
                                                     : skipped,
                              candidate_json(candidate));
    }
    im_json_set(document, "baseline", result_json(tuning->baseline));
}

json_t *im_tuning_to_json(const struct im_tuning *tuning) {
    json_t *document = im_mapping_write(&whole, tuning, im_json_document());
    json_t *space = tuning->planned ? add_list(document, "space") : NULL;

    im_json_set_text(document, "metric", tuning->metric->key);
    im_json_set_count(document, "tried", (int64_t)im_tuning_tried(tuning));
    for (size_t i = 0; space && i < tuning->candidates.count; i++)
        json_array_append_new(
            space, im_mapping_write(&named, &tuning->candidates.items[i], json_object()));
    if (!space)
        add_findings(tuning, document);
    return document;
}

static void add_saved(json_t *results, json_t *result) {
    const json_t *id = json_object_get(result, "id");

    for (size_t i = 0; i < json_array_size(results); i++) {
        if (json_equal(json_object_get(json_array_get(results, i), "id"), id))
            return;
    }
    if (json_is_object(result))
        json_array_append(results, result);
}

json_t *im_tuning_saved_results(const json_t *document) {
    static const char *const lists[] = {"frontier", "rejected"};
    json_t *candidate;
    size_t index;

    if (!json_is_array(json_object_get(document, "frontier")))
        return NULL;
    json_t *results = json_array();

    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        json_array_foreach (json_object_get(document, lists[i]), index, candidate) {
            add_saved(results, json_object_get(candidate, "result"));
            add_saved(results, json_object_get(candidate, "race_result"));
        }
    }
    add_saved(results, json_object_get(document, "baseline"));
    return results;
}
