#include "evaluate/layers/layers.h"

#include "evaluate/layers/findings.h"
#include "evaluate/stream.h"
#include "graph/expose.h"
#include "util/log.h"
#include "util/text.h"

enum { DEFAULT_SAMPLES = 32, DEFAULT_MEMORY_MB = 128, BYTES_PER_MB = 1000 * 1000 };

static void clear_side(struct im_study_side *side) {
    im_stages_free(side->stages);
    im_result_free(side->result);
    im_dataset_free(side->dataset);
    im_case_free(side->subject);
}

#define AUTO_SIDE __attribute__((cleanup(clear_side))) struct im_study_side

static bool open_side(const struct im_evaluate_model *model, const struct im_case *reference,
                      struct im_study_side *side, struct im_error *err) {
    side->subject = im_stream_case_new(model->model, model->settings, reference, err);
    side->dataset = side->subject ? im_dataset_open(side->subject->inputs, err) : NULL;
    side->result = side->dataset ? im_case_start_result(side->subject) : NULL;
    return side->result != NULL;
}

bool im_layers_check(const struct im_evaluate_model *models, size_t count,
                     const struct im_layer_options *options, struct im_error *err) {
    if (!options->wanted)
        return (options->samples <= 0 && options->memory_mb <= 0) ||
               im_fail(err, IM_ERR_USAGE, "--layer-samples and --layer-memory need --layers");
    if (count < 2)
        return im_fail(
            err, IM_ERR_USAGE,
            "--layers needs something to compare\nName a second model, or add --vary, as "
            "in --vary runtime=onnxruntime,openvino.");
    for (size_t i = 0; i < count; i++) {
        struct im_error later; /* a model that cannot be read fails in the evaluation */
        g_autoptr(im_case) subject =
            im_stream_case_new(models[i].model, models[i].settings, NULL, &later);

        if (subject && !im_graph_can_expose(subject->graph))
            return im_fail(err, IM_ERR_USAGE,
                           "--layers cannot look inside %s\nIt takes ONNX, TFLite and OpenVINO IR: "
                           "name the model that this one was made from, or convert it.",
                           models[i].model);
    }
    return true;
}

static size_t sets_for(const struct im_dataset *dataset, const struct im_layer_options *options) {
    size_t samples = options->samples > 0 ? (size_t)options->samples : DEFAULT_SAMPLES;
    size_t batch = im_dataset_set(dataset, 0).batch;

    return MIN((samples + batch - 1) / batch, dataset->set_count);
}

/* `study` has its reference, and is a copy for this candidate. */
static bool study_candidate(struct im_study study, const struct im_evaluate_model *model,
                            struct im_evaluation *evaluation, struct im_evaluated *evaluated,
                            struct im_error *err) {
    g_autoptr(im_arena) arena = im_arena_new();
    g_autoptr(GHashTable) unfused_there = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) unfused_here = g_hash_table_new(NULL, NULL);
    AUTO_SIDE candidate = {0};

    study.arena = arena;
    study.sides[IM_STUDY_CANDIDATE] = &candidate;
    study.unfused[IM_STUDY_REFERENCE] = unfused_there;
    study.unfused[IM_STUDY_CANDIDATE] = unfused_here;
    if (!open_side(model, study.sides[IM_STUDY_REFERENCE]->subject, &candidate, err) ||
        !im_study_probe(&study, &candidate, err) || !im_study_run(&study, err))
        return false;
    im_findings_record(&study, evaluation, evaluated);
    return true;
}

static void record_failure(struct im_evaluation *evaluation, const char *label,
                           const struct im_error *err) {
    g_autofree char *reason = im_text_one_line(err->message);

    evaluation->layers_failed = true;
    evaluation->partial |= err->kind == IM_ERR_INTERRUPTED;
    im_warnings_add(&evaluation->warnings, evaluation->arena, "layers_failed",
                    "The layers of %s were not compared: %s", label, reason);
}

void im_layers_evaluate(struct im_target *target, const struct im_evaluate_model *models,
                        const struct im_layer_options *options, struct im_evaluation *evaluation) {
    AUTO_SIDE reference = {0};
    struct im_study study = {
        .target = target,
        .sides[IM_STUDY_REFERENCE] = &reference,
        .most_bytes = (size_t)(options->memory_mb > 0 ? options->memory_mb : DEFAULT_MEMORY_MB) *
                      BYTES_PER_MB};
    struct im_error err = {0};
    bool probed =
        open_side(models, NULL, &reference, &err) && im_study_probe(&study, &reference, &err);

    if (probed)
        study.set_count = sets_for(reference.dataset, options);
    else
        record_failure(evaluation, models->label, &err);
    for (size_t i = 1; probed && i < evaluation->models.count && !evaluation->partial; i++) {
        struct im_evaluated *evaluated = &evaluation->models.items[i];

        if (!evaluated->result->error &&
            !study_candidate(study, &models[i], evaluation, evaluated, &err))
            record_failure(evaluation, evaluated->label, &err);
    }
    im_log_progress(-1, "%s", "");
    im_evaluation_judge(evaluation);
}
