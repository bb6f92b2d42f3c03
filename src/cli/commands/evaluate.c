#include "evaluate/evaluate.h"

#include "cli/gates.h"
#include "compare/variants.h"
#include "evaluate/layers/layers.h"
#include "evaluate/stream.h"
#include "measure/session.h"
#include "measure/terms.h"
#include "report/evaluation/formats.h"
#include "util/interrupt.h"

struct own {
    struct im_evaluate_options evaluate;
    struct im_layer_options layers;
    struct im_output_limits limits;
    struct im_strings vary;
    bool reload;
};

#define AT(member) offsetof(struct own, member)

/* clang-format off */
static const struct im_option options[] = {
    IM_LABEL_OPTIONS(AT(evaluate.scoring)),
    {.name = "vary", .value = "OPTION=V1,V2", .offset = AT(vary), .type = IM_OPTION_LIST,
     .help = "Evaluate these values of an option; the first is the reference. May be repeated."},
    {.name = "top", .value = "N", .offset = AT(evaluate.top), .type = IM_OPTION_COUNT, .max = 1000,
     .help = "Print the N best classes of each sample. Default: 5, for one model on up to 10."},
    {.name = "save-outputs", .value = "DIR", .offset = AT(evaluate.save_outputs),
     .type = IM_OPTION_PATH, .help = "Write each output as a .npy file, with a row for each sample."},
    {.name = "layers", .offset = AT(layers.wanted), .type = IM_OPTION_FLAG,
     .help = "Show the error after each layer, and find the layers where it enters."},
    {.name = "layer-samples", .value = "N", .offset = AT(layers.samples), .type = IM_OPTION_COUNT,
     .min = 1, .max = INT32_MAX, .help = "Compare the layers on N samples, evenly spread. Default: 32."},
    {.name = "layer-memory", .value = "MB", .offset = AT(layers.memory_mb), .type = IM_OPTION_COUNT,
     .min = 1, .max = 1000,
     .help = "Expose no more inner tensors at a time than fit in this. Default: 128."},
    IM_OUTPUT_OPTIONS(AT(limits), AT(evaluate.scoring.outputs)),
    {.name = "require", .value = "FIELD<=VALUE", .type = IM_OPTION_LIST,
     .offset = AT(evaluate.criteria.require), .check = im_requirement_check,
     .help = "Exit with 3 unless this holds, such as 'top1>=70%', 'top1_loss<=1%' or "
             "'mean_cosine>=0.99'; with 4 if that cannot be shown. May be repeated."},
    {.name = "allow-undecided", .type = IM_OPTION_FLAG,
     .offset = AT(evaluate.criteria.allow_undecided),
     .help = "Let a gate pass that the evidence cannot decide."},
    IM_CONFIDENCE_OPTION(AT(evaluate.criteria), "accuracy and its paired test"),
    {.name = "reload", .type = IM_OPTION_FLAG, .offset = AT(reload),
     .help = "Keep only one model loaded at a time."},
    {0},
};
/* clang-format on */

static bool check_requirements(const struct im_criteria *criteria, size_t models,
                               struct im_error *err) {
    for (size_t i = 0; i < criteria->require.count; i++) {
        const struct im_metric *metric = im_criteria_requirement(criteria, i).metric;

        if (!metric->of_quality)
            return im_fail(err, IM_ERR_USAGE,
                           "--require %s: 'evaluate' times nothing; use 'infermeter bench' or "
                           "'compare'",
                           criteria->require.items[i]);
        if (models == 1 && (metric->against_baseline || metric == IM_METRIC(top1_loss)))
            return im_fail(err, IM_ERR_USAGE,
                           "%s needs a reference: name a second model, or add --vary OPTION=V1,V2",
                           criteria->require.items[i]);
    }
    return true;
}

static bool same_path(const char *a, const char *b) {
    g_autofree char *first = g_canonicalize_filename(a, NULL);
    g_autofree char *second = g_canonicalize_filename(b, NULL);

    return g_str_equal(first, second);
}

static bool spare_inputs(const struct im_call *call, struct im_error *err) {
    const struct im_evaluate_options *own = &((const struct own *)call->own)->evaluate;

    for (size_t i = 0; i < call->settings->input.count; i++) {
        const char *input = call->settings->input.items[i];

        if (own->save_outputs && same_path(own->save_outputs, input))
            return im_fail(err, IM_ERR_USAGE,
                           "--save-outputs %s would add to the data set; name another folder",
                           input);
    }
    return im_call_spares_data(call, &own->scoring, err);
}

/* The cases lend their settings to the models. One that cannot be read is left for later. */
static GPtrArray *equalize_terms(struct im_evaluate_model *models, size_t count,
                                 const struct im_target *target, struct im_warnings *warnings,
                                 struct im_arena *arena) {
    GPtrArray *subjects = g_ptr_array_new_with_free_func((GDestroyNotify)im_case_free);
    struct im_error ignored;

    for (size_t i = 0; count > 1 && i < count; i++)
        g_ptr_array_add(subjects,
                        im_stream_case_new(models[i].model, models[i].settings, NULL, &ignored));
    im_terms_equalize((struct im_case **)subjects->pdata, subjects->len, target, warnings, arena);
    for (size_t i = 0; i < subjects->len; i++) {
        if (subjects->pdata[i])
            models[i].settings = ((struct im_case *)subjects->pdata[i])->settings;
    }
    return subjects;
}

static struct im_evaluation *evaluate(const struct im_call *call, const GPtrArray *variants,
                                      struct im_error *err) {
    const struct own *own = call->own;
    g_autofree struct im_evaluate_model *models = g_new(struct im_evaluate_model, variants->len);
    struct im_warnings terms = {0};
    IM_AUTO_SESSION session = {0};

    for (size_t i = 0; i < variants->len; i++) {
        const struct im_variant *variant = variants->pdata[i];

        models[i] = (struct im_evaluate_model){variant->label, variant->model, variant->settings};
    }
    if (!im_layers_check(models, variants->len, &own->layers, err) ||
        !im_session_rest(&session, call->settings, err))
        return NULL;
    GPtrArray *subjects =
        equalize_terms(models, variants->len, session.target, &terms, call->arena);
    struct im_evaluation *evaluation =
        im_evaluate(session.target, models, variants->len, &own->evaluate, err);

    if (evaluation && !evaluation->partial && own->layers.wanted)
        im_layers_evaluate(session.target, models, &own->layers, evaluation);
    for (size_t i = 0; evaluation && i < terms.count; i++)
        im_warnings_add(&evaluation->warnings, evaluation->arena, terms.items[i].code, "%s",
                        terms.items[i].message);
    g_ptr_array_unref(subjects);
    return evaluation;
}

static int finish(const struct im_call *call, const struct im_evaluation *evaluation) {
    struct im_error err = {0};
    int status = evaluation->layers_failed ? IM_EXIT_FAILED : IM_EXIT_OK;

    for (size_t i = 0; i < evaluation->models.count; i++) {
        const struct im_result *result = evaluation->models.items[i].result;
        int own_status = result->error ? im_cli_fail_result(result) : IM_EXIT_OK;

        status = MAX(status, own_status);
    }
    if (!im_call_write(call, evaluation, &err)) {
        im_cli_fail(&err);
        status = IM_EXIT_FAILED;
    }
    return im_cli_finish_gate(call, &evaluation->checks, &evaluation->criteria, status);
}

static int run(struct im_call *call) {
    struct own *own = call->own;
    struct im_error err = {0};

    if (own->reload)
        im_settings_set(call->settings, "reload", "true", NULL, &err);
    g_autoptr(GPtrArray) variants =
        im_variants_expand(&call->operands, &own->vary, call->settings, IM_TO_EVALUATE, &err);

    im_output_limits_add(&own->limits, &own->evaluate.criteria, call->arena);
    if (!variants || !check_requirements(&own->evaluate.criteria, variants->len, &err) ||
        !spare_inputs(call, &err))
        return im_cli_fail(&err);
    im_interrupt_catch();
    g_autoptr(im_evaluation) evaluation = evaluate(call, variants, &err);
    int status = evaluation ? finish(call, evaluation) : im_cli_fail(&err);

    return im_interrupted() ? IM_EXIT_INTERRUPTED : status;
}

static const struct im_format *const formats[] = {&im_format_evaluation_text,
                                                  &im_format_evaluation_json,
                                                  &im_format_evaluation_markdown,
                                                  &im_format_evaluation_csv,
                                                  &im_format_evaluation_html,
                                                  &im_format_evaluation_xlsx,
                                                  NULL};

const struct im_command im_command_evaluate = {
    .name = "evaluate",
    .operands = "MODEL...",
    .summary = "is it still right, on real data?",
    .details = "Runs each model on every sample of --input, and holds its outputs against those of "
               "the first model and against the labels. Nothing is timed.\n"
               "\n"
               "  infermeter evaluate model.onnx int8.onnx --input val/ --preprocess imagenet\n"
               "  infermeter evaluate model.tflite --input x.npy --labels y.npy --on adb\n"
               "  infermeter evaluate model.xml --input val/ --vary precision=f32,bf16\n"
               "  infermeter evaluate model.onnx --input cat.jpg --preprocess imagenet --top 3\n",
    .section = IM_SECTION_MAIN,
    .position = 3,
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .takes_models = true,
    .groups = IM_OPTIONS_ALL & ~IM_OPTIONS_LENGTH,
    .own_options = options,
    .own_defaults = &(const struct own){.evaluate = {IM_CRITERIA_DEFAULT, .top = IM_UNKNOWN},
                                        .limits = {NAN, NAN, NAN}},
    .own_bytes = sizeof(struct own),
    .formats = formats,
    .run = run,
};
