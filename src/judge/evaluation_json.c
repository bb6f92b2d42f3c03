/* An evaluation as JSON. */
#include "judge/evaluation.h"

const char *const im_accuracy_verdict_names[] = {"unproven", "worse", "better"};

/* clang-format off */
#define IM_MAPPED struct im_accuracy_change
static const struct im_mapping change = {IM_MAPPING(
    {IM_FIELD(NUMBER, top1)},
    {IM_MEMBER("interval", ENDS, low)},
    {IM_FIELD(COUNT, lost)},
    {IM_FIELD(COUNT, gained)},
    {IM_FIELD(NUMBER, p_value)},
    {IM_FIELD(WORD, verdict), IM_WORDS(im_accuracy_verdict_names)})};
#undef IM_MAPPED

#define IM_MAPPED struct im_accuracy
static const struct im_mapping accuracy = {IM_MAPPING(
    {IM_FIELD(TEXT, output)},
    {IM_FIELD(COUNT, samples)},
    {IM_FIELD(COUNT, correct)},
    {IM_FIELD(NUMBER, top1)},
    {IM_MEMBER("top1_interval", ENDS, top1_low)},
    {IM_FIELD(NUMBER, top5)},
    {IM_MEMBER("top5_interval", ENDS, top5_low)},
    {IM_FIELD(POINTER, change), .inner = &change})};
#undef IM_MAPPED

#define IM_MAPPED struct im_class_score
static const struct im_mapping class_score = {IM_MAPPING(
    {IM_FIELD(COUNT, index)},
    {IM_FIELD(TEXT, name)},
    {IM_FIELD(NUMBER, score)},
    {IM_FIELD(NUMBER, probability)})};
#undef IM_MAPPED

#define IM_MAPPED struct im_prediction
static const struct im_mapping prediction = {IM_MAPPING(
    {IM_FIELD(TEXT, input)},
    {IM_FIELD(LIST, classes), .inner = &class_score})};
#undef IM_MAPPED

#define IM_MAPPED struct im_evaluated
static const struct im_mapping model = {IM_MAPPING(
    {IM_FIELD(TEXT, label)},
    {IM_FIELD(WORD, gate), IM_WORDS(im_gate_names)},
    {IM_FIELD(POINTER, accuracy), .inner = &accuracy},
    {IM_FIELD(POINTER, outputs), .inner = &im_agreement_mapping},
    {IM_FIELD(LIST, predictions), .inner = &prediction, .nullable = true},
    {IM_FIELD(TEXT, error_source)},
    {IM_FIELD(POINTER, layer_check), .inner = &im_layer_check_mapping},
    {IM_FIELD(LIST, layers), .inner = &im_layer_error_mapping, .nullable = true})};
#undef IM_MAPPED

#define IM_MAPPED struct im_evaluation
static const struct im_mapping whole = {IM_MAPPING(
    {IM_FIELD(TEXT, summary)},
    {IM_FIELD(COUNT, samples)},
    {IM_FIELD(COUNT, all_samples)},
    {IM_FIELD(FLAG, partial)},
    {IM_FIELD(TEXT, labels)},
    {IM_MEMBER("confidence", NUMBER, criteria.confidence)},
    {IM_FIELD(WORD, gate), IM_WORDS(im_gate_names)},
    {IM_FIELD(LIST, checks), .inner = &im_check_mapping},
    {IM_FIELD(LIST, warnings), .inner = &im_warning_mapping},
    {IM_FIELD(NUMBER, duration_s)},
    {IM_FIELD(LIST, models), .inner = &model})};
/* clang-format on */

json_t *im_evaluation_to_json(const struct im_evaluation *evaluation) {
    /* Of a result's keys, those that do not speak of time. */
    static const char *const keys[] = {"error",    "model",  "runtime",  "target",
                                       "settings", "inputs", "warnings", "notes"};
    json_t *document = im_mapping_write(&whole, evaluation, im_json_document());

    for (size_t i = 0; i < evaluation->models.count; i++) {
        const struct im_evaluated *evaluated = &evaluation->models.items[i];
        json_t *object = json_array_get(json_object_get(document, "models"), i);
        g_autoptr(json_t) result = im_result_to_json(evaluated->result, IM_WITHOUT_SAMPLES);

        im_json_set_text(object, "preprocessing", im_evaluated_preprocessing(evaluated));
        for (size_t k = 0; k < G_N_ELEMENTS(keys); k++)
            im_json_set(object, keys[k], json_incref(json_object_get(result, keys[k])));
    }
    return document;
}
