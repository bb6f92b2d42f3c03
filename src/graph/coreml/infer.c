/* Pipelines of models, and what neural networks and programs share. */
#include <math.h>

#include "graph/coreml/rules.h"
#include "graph/pass/bodies.h"

bool im_coreml_lrn(struct im_step *step) {
    struct im_operation *lrn = im_step_operation(step, IM_OPERATION_LRN);
    double kappa = im_step_value(step, 3).real;

    lrn->variant = "CROSS_MAP";
    lrn->kernel[0] = MAX(im_step_item(step, 0), IM_UNKNOWN);
    lrn->alpha = im_step_value(step, 1).real;
    lrn->beta = im_step_value(step, 2).real;
    lrn->kappa = kappa == 0 ? 1 : kappa;
    lrn->is_scaled = true;
    return im_op_unary(step);
}

bool im_coreml_reshape(struct im_step *step) {
    struct im_list target = im_step_list(step, 0);
    bool same_rank = target.count == step->in->shape.rank;

    for (int i = 0; !same_rank && i < target.count; i++) {
        if (target.items[i] == 0)
            target.items[i] = IM_UNKNOWN_ITEM;
    }
    im_step_operation(step, IM_OPERATION_RESHAPE);
    return im_rule_reshape(step->out, step->in, &target, true, step->err);
}

bool im_coreml_resize(struct im_step *step) {
    step->out->shape = im_shape_with(im_shape_with(step->in->shape, -2, im_step_item(step, 0)), -1,
                                     im_step_item(step, 1));
    return true;
}

static int64_t scale_size(int64_t size, struct im_value factor) {
    double scaled = floor((double)size * factor.real);

    return size >= 0 && factor.known && scaled >= 0 && scaled < 0x1p53 ? (int64_t)scaled
                                                                       : IM_UNKNOWN;
}

void im_coreml_scale_image(const struct im_step *step, struct im_value height,
                           struct im_value width) {
    const struct im_shape *in = &step->in->shape;

    step->out->shape =
        im_shape_with(im_shape_with(*in, -2, scale_size(im_shape_dim(in, -2), height)), -1,
                      scale_size(im_shape_dim(in, -1), width));
}

bool im_coreml_upsample(struct im_step *step) {
    im_coreml_scale_image(step, im_step_value(step, 0), im_step_value(step, 1));
    return true;
}

bool im_coreml_windows(struct im_step *step) {
    int64_t axis = im_step_item(step, 0), size = im_step_item(step, 1);
    int64_t length = im_shape_dim(&step->in->shape, axis);
    int64_t count = size > 0 && length >= size
                        ? im_dim_add(im_dim_divide(length - size, im_step_item(step, 2)), 1)
                        : IM_UNKNOWN;

    step->out->shape = im_shape_inserting(im_shape_with(step->in->shape, axis, size),
                                          axis < 0 && length >= 0 ? axis - 1 : axis, count);
    if (axis < 0 && length < 0)
        step->out->shape = im_shape_of_rank(step->out->shape.rank);
    return true;
}

/* The older networks work on [sequence, batch, channels, height, width] alone. */
static struct im_shape widen_to_rank_5(struct im_shape shape) {
    for (bool is_vector = shape.rank <= 2; shape.rank >= 0 && shape.rank < 5;) {
        if (is_vector) {
            shape = im_shape_inserting(im_shape_inserting(shape, -1, 1), -1, 1);
            is_vector = false;
        } else {
            shape = im_shape_inserting(shape, 0, 1);
        }
    }
    return shape;
}

static bool run_graph(struct im_pass *pass, struct im_graph *graph, bool stated_holds);

static bool run_model(struct im_step *step) {
    struct im_graph *body = im_step_body(step, 0);

    step->ran_bodies = true;
    im_step_bind(step, body, 0);
    if (!run_graph(step->pass, body, step->stated_holds))
        return false;
    im_step_take_results(step, body);
    return true;
}

static bool linear_model(struct im_step *step) {
    step->layer->macs = im_shape_elements(&im_step_input(step, step->operand_count - 1)->shape);
    return true;
}

static const struct im_op model_ops[] = {
    {"neuralNetwork neuralNetworkClassifier neuralNetworkRegressor mlProgram pipeline "
     "pipelineClassifier pipelineRegressor",
     run_model, NULL, 0},
    {"glmClassifier glmRegressor", linear_model, NULL, 0},
    {"treeEnsembleRegressor treeEnsembleClassifier oneHotEncoder imputer featureVectorizer "
     "dictVectorizer scaler categoricalMapping normalizer arrayFeatureExtractor identity "
     "nonMaximumSuppression classConfidenceThresholding",
     im_op_stated, NULL, 0},
    {0},
};

static bool run_network(struct im_pass *pass, struct im_graph *graph, bool stated_holds) {
    const struct im_coreml_kind *kind = graph->reader_data;
    g_autofree struct im_shape *given = g_new(struct im_shape, graph->input_count + 1);

    for (size_t i = 0; i < graph->input_count; i++) {
        struct im_tensor *input = graph->inputs[i];

        if (stated_holds)
            im_tensor_use_stated(input);
        given[i] = input->shape;
        if (input->type == IM_DTYPE_UINT8 ? kind->rank_5_images : kind->rank_5_arrays)
            input->shape = widen_to_rank_5(input->shape);
    }

    bool ran = im_pass_run(pass, &im_coreml_network_rules, graph, stated_holds);
    for (size_t i = 0; i < graph->input_count; i++) {
        stated_holds &= !graph->inputs[i]->stated_shape ||
                        im_shape_equal(&given[i], graph->inputs[i]->stated_shape);
        graph->inputs[i]->shape = given[i];
    }
    /* Core ML hands an output over with the rank that the description gives it. */
    for (size_t i = 0; ran && i < graph->output_count; i++) {
        struct im_tensor *output = graph->outputs[i];
        const struct im_shape *stated = output->stated_shape;
        int64_t elements = im_shape_elements(&output->shape);

        if (stated && (elements >= 0 ? elements == im_shape_elements(stated) : stated_holds))
            output->shape = *stated;
    }
    return ran;
}

static bool run_graph(struct im_pass *pass, struct im_graph *graph, bool stated_holds) {
    static const struct im_dialect model_rules = {.ops = model_ops};
    const struct im_coreml_kind *kind = graph->reader_data;

    if (kind->dialect == IM_COREML_NEURAL_NETWORK)
        return run_network(pass, graph, stated_holds);
    return im_pass_run(pass,
                       kind->dialect == IM_COREML_PROGRAM ? &im_coreml_program_rules : &model_rules,
                       graph, stated_holds);
}

bool im_coreml_infer(struct im_graph *graph, struct im_error *err) {
    IM_AUTO_PASS pass = im_pass_start(err);

    return run_graph(&pass, graph, true);
}
