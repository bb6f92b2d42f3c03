#include "report/evaluation/parts.h"
#include "util/text.h"

enum { NAMED_OUTPUTS = 3 };

static void append_kind(GString *text, const struct im_agreement *outputs,
                        enum im_output_kind kind) {
    static const char *const phrases[] = {
        [IM_OUTPUT_VALUES] = "plain values, by their cosine",
        [IM_OUTPUT_SCORES] = "scores, by top-1 and top-5 agreement",
        [IM_OUTPUT_CLASSES] = "classes, by the share that is equal",
        [IM_OUTPUT_EMBEDDING] = "an embedding, by the cosine after mean pooling",
        [IM_OUTPUT_FIRST_TOKEN] = "an embedding, by the first token's cosine",
        [IM_OUTPUT_SIGNAL] = "an image or a sound, by the signal-to-noise ratio",
        [IM_OUTPUT_BOXES] = "a detector's boxes, by those that match"};
    size_t count = 0;

    for (size_t i = 0; i < outputs->tensors.count; i++) {
        const struct im_tensor_agreement *tensor = &outputs->tensors.items[i];

        if (tensor->kind != kind || tensor->reason || ++count > NAMED_OUTPUTS)
            continue;
        g_string_append(text, count > 1 ? ", " : text->len ? "; " : "");
        g_string_append_printf(text, "'%s'", tensor->name ? tensor->name : "");
    }
    if (count > NAMED_OUTPUTS)
        g_string_append_printf(text, " and %zu more", count - NAMED_OUTPUTS);
    if (count)
        g_string_append_printf(text, " as %s", phrases[kind]);
}

char *im_agreement_kinds_text(const struct im_agreement *outputs) {
    g_autoptr(GString) text = g_string_new(NULL);

    for (enum im_output_kind kind = IM_OUTPUT_BOXES; kind > IM_OUTPUT_UNKNOWN; kind--)
        append_kind(text, outputs, kind);
    return text->len ? g_strdup_printf("%s%s. --output-kind chooses.", text->str,
                                       outputs->masked ? ", without the masked positions" : "")
                     : NULL;
}

static void add_outputs(struct im_remarks *remarks, const struct im_evaluated *model) {
    const struct im_agreement *outputs = model->outputs;

    if (outputs->reason)
        im_remarks_add(remarks, "Outputs", IM_INK_YELLOW, model->label,
                       g_strdup_printf("Not all could be compared: %s.", outputs->reason));
    if (MAX(outputs->figures.baseline_nan, outputs->figures.candidate_nan) > 0)
        im_remarks_add(
            remarks, "Outputs", IM_INK_YELLOW, model->label,
            g_strdup_printf("%jd values are NaN or infinite, against %jd in the reference.",
                            (intmax_t)outputs->figures.candidate_nan,
                            (intmax_t)outputs->figures.baseline_nan));
    im_remarks_add(remarks, "Compared", IM_INK_GREY, NULL, im_agreement_kinds_text(outputs));
}

static char *describe_runtime(const struct im_result *result) {
    const char *device = im_json_get_text(result->effective, "device");
    const char *precision = im_json_get_text(result->effective, "precision");
    const char *target = im_json_get_text(result->target, "name");

    return g_strdup_printf("%s %s%s%s%s%s, %s.", result->runtime.name,
                           result->runtime.version ? result->runtime.version : "",
                           device ? ", " : "", device ? device : "", precision ? " in " : "",
                           precision ? precision : "", target ? target : "local");
}

static void add_model(struct im_remarks *remarks, const struct im_evaluated *model) {
    const struct im_result *result = model->result;

    if (result->error) {
        im_remarks_add(remarks, "Failed", IM_INK_RED, model->label, g_strdup(result->error));
        return;
    }
    im_remarks_add(remarks, "Preprocessing", IM_INK_GREY, model->label,
                   g_strconcat(im_evaluated_preprocessing(model), ".", NULL));
    im_remarks_add(remarks, "Ran on", IM_INK_GREY, model->label, describe_runtime(result));
    for (size_t i = 0; i < result->warnings.count; i++) {
        if (!g_str_equal(result->warnings.items[i].code, "depends_on_values")) /* of the time */
            im_remarks_add_warnings(remarks, &(struct im_warnings){&result->warnings.items[i], 1},
                                    model->label);
    }
    for (size_t i = 0; i < result->notes.count; i++)
        im_remarks_add(remarks, "Note", IM_INK_GREY, model->label,
                       g_strdup(result->notes.items[i]));
}

GPtrArray *im_evaluation_remarks(const struct im_evaluation *evaluation) {
    struct im_remarks remarks = im_remarks_start();

    if (evaluation->labels)
        im_remarks_add(&remarks, "Labels", IM_INK_GREY, NULL,
                       g_strconcat(evaluation->labels, ".", NULL));
    for (size_t i = 0; i < evaluation->models.count; i++) {
        const struct im_evaluated *model = &evaluation->models.items[i];

        if (model->outputs)
            add_outputs(&remarks, model);
        for (size_t j = 0; model->layer_check && j < model->layer_check->notes.count; j++)
            im_remarks_add(&remarks, "Layers", IM_INK_GREY, model->label,
                           g_strdup(model->layer_check->notes.items[j]));
    }
    for (size_t i = 0; i < evaluation->models.count; i++)
        add_model(&remarks, &evaluation->models.items[i]);
    im_remarks_add_checks(&remarks, &evaluation->checks, &evaluation->criteria);
    for (size_t i = 0; i < evaluation->warnings.count; i++) {
        const struct im_warning *warning = &evaluation->warnings.items[i];
        bool mild = g_str_equal(warning->code, "equal_terms");

        im_remarks_add(&remarks, mild ? "Note" : "Warning", mild ? IM_INK_GREY : IM_INK_YELLOW,
                       NULL, g_strdup(warning->message));
    }
    return im_remarks_finish(&remarks, evaluation->models.count);
}
