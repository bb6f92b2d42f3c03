/* The classic models, and the rules that neural networks and programs share. */
#include <math.h>

#include "graph/coreml/rules.h"

bool im_coreml_lrn(struct im_step *step) {
    struct im_operation *lrn = im_step_operation(step, IM_OPERATION_LRN);
    double kappa = im_step_value(step, IM_NAMED("k")).real;

    lrn->variant = "CROSS_MAP";
    lrn->kernel[0] = MAX(im_step_item(step, step->op->sizes), IM_UNKNOWN);
    lrn->alpha = im_step_value(step, IM_NAMED("alpha")).real;
    lrn->beta = im_step_value(step, IM_NAMED("beta")).real;
    lrn->kappa = kappa == 0 ? 1 : kappa;
    lrn->is_scaled = true;
    return im_op_unary(step);
}

bool im_coreml_reshape(struct im_step *step) {
    struct im_list target = im_step_list(step, step->op->sizes);
    bool same_rank = target.count == step->in->shape.rank;

    for (int i = 0; !same_rank && i < target.count; i++) {
        if (target.items[i] == 0)
            target.items[i] = IM_UNKNOWN_ITEM;
    }
    im_step_operation(step, IM_OPERATION_RESHAPE);
    return im_rule_reshape(step->out, step->in, &target, true, step->err);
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

bool im_coreml_windows(struct im_step *step) {
    int64_t axis = im_step_item(step, step->op->axis), size = im_step_item(step, step->op->sizes);
    int64_t length = im_shape_dim(&step->in->shape, axis);
    int64_t count =
        size > 0 && length >= size
            ? im_dim_add(im_dim_divide(length - size, im_step_item(step, step->op->steps)), 1)
            : IM_UNKNOWN;

    step->out->shape = im_shape_inserting(im_shape_with(step->in->shape, axis, size),
                                          axis < 0 && length >= 0 ? axis - 1 : axis, count);
    if (axis < 0 && length < 0)
        step->out->shape = im_shape_of_rank(step->out->shape.rank);
    return true;
}

static bool linear_model(struct im_step *step) {
    step->layer->macs = im_shape_elements(&im_step_input(step, step->operand_count - 1)->shape);
    return true;
}

static const struct im_op model_ops[] = {
    IM_OP("glmClassifier glmRegressor", MATMUL, linear_model),
    IM_OP("treeEnsembleRegressor treeEnsembleClassifier oneHotEncoder imputer featureVectorizer "
          "dictVectorizer scaler categoricalMapping normalizer arrayFeatureExtractor identity "
          "nonMaximumSuppression classConfidenceThresholding",
          OTHER, im_op_stated),
    {0},
};

static const struct im_dialect model_rules = {.tables = IM_TABLES(model_ops)};

static const struct im_dialect *choose_dialect(const struct im_layer *layer) {
    const struct im_coreml_kind *kind = layer->reader_data;

    return kind->dialect == IM_COREML_NEURAL_NETWORK ? &im_coreml_network_rules
           : kind->dialect == IM_COREML_PROGRAM      ? &im_coreml_program_rules
                                                     : &model_rules;
}

bool im_coreml_infer(struct im_graph *graph, struct im_error *err) {
    static const struct im_dialect mixed = {.choose = choose_dialect};

    return im_pass_infer(&mixed, graph, err);
}
