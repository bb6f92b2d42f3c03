/* Operators that keep or broadcast their inputs' shapes: arithmetic, activations, normalization,
 * casts and quantization. */
#include <string.h>

#include "graph/onnx/rules.h"

static bool combine(struct im_step *step, enum im_arithmetic arithmetic) {
    /* Before operator set 7, the second operand was fitted to the first. */
    if (im_layer_integer(step->layer, "broadcast", 0))
        return im_op_same_shape(step);
    return im_rule_elementwise(step->out, arithmetic, step->in, im_step_input(step, 1), step->err);
}

static bool binary(struct im_step *step) {
    return combine(step, step->op->arithmetic);
}

static bool is_dynamic_scale(const struct im_tensor *tensor) {
    return tensor->producer && im_layer_output(tensor->producer, 1) == tensor &&
           strcmp(tensor->producer->op, "DynamicQuantizeLinear") == 0;
}

/* Dynamic quantization multiplies the input's scale by the weights' scales. */
static bool multiply(struct im_step *step) {
    if (is_dynamic_scale(step->in) || is_dynamic_scale(im_step_input(step, 1)))
        step->layer->setting_inputs = IM_INPUTS_FROM(0);
    return combine(step, IM_MULTIPLY);
}

static bool modulo(struct im_step *step) {
    return combine(step, im_layer_integer(step->layer, "fmod", 0) ? IM_REMAINDER : IM_FLOOR_MODULO);
}

static bool fold(const struct im_step *step, enum im_arithmetic arithmetic, size_t index) {
    struct im_tensor so_far = *step->out;

    im_tensor_forget(step->out);
    step->out->type = so_far.type;
    return im_rule_elementwise(step->out, arithmetic, &so_far, im_step_input(step, index),
                               step->err);
}

static bool variadic(struct im_step *step) {
    im_rule_identity(step->out, step->in);
    for (size_t i = 1; i < step->layer->input_count; i++) {
        if (!fold(step, step->op->arithmetic, i))
            return false;
    }
    return true;
}

static double clip_bound(const struct im_step *step, size_t index, const char *name) {
    struct im_value bound = im_value_at(im_layer_input(step->layer, index), 0);

    return bound.known ? bound.real : im_layer_real(step->layer, name, -1);
}

static bool clip(struct im_step *step) {
    if (clip_bound(step, 1, "min") == 0 && clip_bound(step, 2, "max") == 6)
        im_step_operation(step, IM_OPERATION_ACTIVATION)->variant = "RELU6";
    if (step->layer->attribute_count > 0 || im_step_input(step, 1)->shape.rank > 0 ||
        im_step_input(step, 2)->shape.rank > 0 || !im_values_present(step->in))
        return im_op_same_shape(step);
    im_rule_identity(step->out, step->in);
    return (!im_step_has_input(step, 1) || fold(step, IM_MAXIMUM, 1)) &&
           (!im_step_has_input(step, 2) || fold(step, IM_MINIMUM, 2));
}

static bool where(struct im_step *step) {
    step->out->type = im_step_input(step, 2)->type;
    return im_op_select(step);
}

static bool dropout(struct im_step *step) {
    im_step_operation(step, IM_OPERATION_IDENTITY);
    im_step_set_output(step, 1, im_onnx_opset(step) >= 10 ? IM_DTYPE_BOOL : step->in->type,
                       step->in->shape);
    return im_op_same_shape(step);
}

static bool cast(struct im_step *step) {
    step->out->type = im_step_has_input(step, 1)
                          ? im_step_input(step, 1)->type
                          : im_onnx_dtype(im_layer_integer(step->layer, "to", 0));
    return im_op_unary(step);
}

static enum im_dtype type_attribute(const struct im_step *step, const char *name,
                                    enum im_dtype fallback) {
    int64_t code = im_layer_integer(step->layer, name, 0);

    return code ? im_onnx_dtype(code) : fallback;
}

static bool like_input(struct im_step *step) {
    step->out->type = type_attribute(step, "dtype", step->in->type);
    return im_op_same_shape(step);
}

static bool random_tensor(struct im_step *step) {
    struct im_list shape = im_step_list(step, IM_AT_OR_NAMED(0, "shape"));

    im_step_set_output(step, 0, type_attribute(step, "dtype", IM_DTYPE_FLOAT32),
                       im_list_to_shape(&shape));
    return true;
}

static bool multinomial(struct im_step *step) {
    int64_t samples = im_layer_integer(step->layer, "sample_size", 1);

    im_step_set_output(step, 0, type_attribute(step, "dtype", IM_DTYPE_INT32),
                       IM_SHAPE(im_step_input_dim(step, 0, 0), MAX(samples, IM_UNKNOWN)));
    return true;
}

static bool local_response(struct im_step *step) {
    struct im_operation *operation = im_step_operation(step, IM_OPERATION_LRN);

    operation->kernel[0] = im_step_size(step, "size");
    operation->alpha = im_layer_real(step->layer, "alpha", 0.0001F);
    operation->beta = im_layer_real(step->layer, "beta", 0.75);
    operation->kappa = im_layer_real(step->layer, "bias", 1);
    operation->is_scaled = true;
    return im_op_same_shape(step);
}

static bool channel_norm(struct im_step *step) {
    const struct im_tensor *mean = im_step_input(step, 3);

    for (size_t i = 1; i < step->layer->output_count; i++)
        im_step_set_output(step, i, mean->type, mean->shape);
    return im_op_same_shape(step) &&
           im_dim_check(im_step_input_dim(step, 0, 1), im_step_input_dim(step, 1, 0),
                        "the input's channels differ from the weights'", step->err);
}

static bool layer_norm(struct im_step *step) {
    struct im_shape statistics = step->in->shape;
    int axis;

    if (!im_step_axis(step, statistics.rank, -1, &axis))
        return false;
    for (int i = 0; i < statistics.rank; i++)
        statistics.dims[i] = axis < 0 ? IM_UNKNOWN : i < axis ? statistics.dims[i] : 1;
    for (size_t i = 1; i < step->layer->output_count; i++)
        im_step_set_output(step, i, type_attribute(step, "stash_type", IM_DTYPE_FLOAT32),
                           statistics);
    return im_op_same_shape(step);
}

/* The output has the type of the scale. */
static bool rms_norm(struct im_step *step) {
    step->out->type = im_step_input(step, 1)->type;
    return im_op_same_shape(step);
}

static bool skip_layer_norm(struct im_step *step) {
    struct im_shape statistics = step->in->shape;

    statistics.dims[MAX(statistics.rank - 1, 0)] = 1;
    im_step_set_output(step, 1, IM_DTYPE_FLOAT32, statistics);
    im_step_set_output(step, 2, IM_DTYPE_FLOAT32, statistics);
    im_step_set_output(step, 3, step->in->type, step->in->shape);
    return im_op_same_shape(step);
}

static bool split_gelu(struct im_step *step) {
    struct im_shape *shape = &step->out->shape;

    *shape = step->in->shape;
    if (shape->rank > 0)
        shape->dims[shape->rank - 1] = im_dim_divide(im_shape_dim(shape, -1), 2);
    return true;
}

static bool quantize(struct im_step *step) {
    step->out->type = im_step_has_input(step, 2)
                          ? im_step_input(step, 2)->type
                          : type_attribute(step, "output_dtype", IM_DTYPE_UINT8);
    return im_op_same_shape(step);
}

static bool dequantize(struct im_step *step) {
    step->out->type = type_attribute(step, "output_dtype", im_step_input(step, 1)->type);
    return im_op_same_shape(step);
}

static bool quantize_dynamically(struct im_step *step) {
    im_step_set_output(step, 1, IM_DTYPE_FLOAT32, im_shape_of_rank(0));
    im_step_set_output(step, 2, IM_DTYPE_UINT8, im_shape_of_rank(0));
    return im_op_same_shape(step);
}

static bool quantized_binary(struct im_step *step) {
    return im_rule_elementwise(step->out, IM_ARITHMETIC_NONE, step->in, im_step_input(step, 3),
                               step->err);
}

static bool quantized_where(struct im_step *step) {
    step->out->type = im_step_input(step, 1)->type;
    return im_shape_broadcast(&step->out->shape, &im_step_input(step, 1)->shape,
                              &im_step_input(step, 4)->shape, step->err) &&
           im_shape_broadcast(&step->out->shape, &step->out->shape, &step->in->shape, step->err);
}

#define COMPARE(names, computes)                                                                   \
    IM_OP(names, ELEMENTWISE, binary, .arithmetic = (computes), .type = IM_DTYPE_BOOL)

// clang-format off
const struct im_op im_onnx_elementwise_ops[] = {
    IM_ARITHMETIC("Abs", im_op_unary, IM_ABSOLUTE),
    IM_ARITHMETIC("Ceil", im_op_unary, IM_CEILING),
    IM_ARITHMETIC("Floor", im_op_unary, IM_FLOOR),
    IM_ARITHMETIC("Neg", im_op_unary, IM_NEGATE),
    IM_ARITHMETIC("Not", im_op_unary, IM_NOT),
    IM_ARITHMETIC("Reciprocal", im_op_unary, IM_RECIPROCAL),
    IM_ARITHMETIC("Round", im_op_unary, IM_ROUND),
    IM_ARITHMETIC("Sqrt", im_op_unary, IM_SQUARE_ROOT),
    IM_ARITHMETIC("Add", binary, IM_ADD),
    IM_ARITHMETIC("Sub", binary, IM_SUBTRACT),
    IM_ARITHMETIC("Mul", multiply, IM_MULTIPLY),
    IM_ARITHMETIC("Div", binary, IM_DIVIDE),
    IM_ARITHMETIC("Mod", modulo, IM_FLOOR_MODULO),
    IM_ARITHMETIC("Pow", binary, IM_POWER),
    IM_ARITHMETIC("Sum", variadic, IM_ADD),
    IM_ARITHMETIC("Max", variadic, IM_MAXIMUM),
    IM_ARITHMETIC("Min", variadic, IM_MINIMUM),
    IM_OP("Mean", ELEMENTWISE, variadic),
    IM_OP("BitShift BitwiseAnd BitwiseOr BitwiseXor StringConcat", ELEMENTWISE, binary),
    COMPARE("And", IM_AND),
    COMPARE("Or", IM_OR),
    COMPARE("Xor", IM_XOR),
    COMPARE("Equal", IM_EQUAL),
    COMPARE("Greater", IM_GREATER),
    COMPARE("GreaterOrEqual", IM_GREATER_OR_EQUAL),
    COMPARE("Less", IM_LESS),
    COMPARE("LessOrEqual", IM_LESS_OR_EQUAL),
    IM_OP("Where", SELECT, where, .settings = IM_INPUT(0)),
    IM_OP("IsInf IsNaN RegexFullMatch", ELEMENTWISE, im_op_same_shape, .type = IM_DTYPE_BOOL),
    IM_ONNX_OP("Clip", ELEMENTWISE, clip),
    IM_ONNX_OP("CumProd CumSum", OTHER, im_op_same_shape),
    IM_OP("Acos Acosh Asin Asinh Atan Atanh BitwiseNot Cos Cosh Erf Exp Expm1 Log Log1p Sign Sin "
          "Sinh Tan com.microsoft::BiasAdd", ELEMENTWISE, im_op_same_shape),
    IM_OP("LogCumSumExp Hardmax com.microsoft::Inverse", OTHER, im_op_same_shape),

    IM_ACTIVATION("Celu", "CELU"),
    IM_ACTIVATION("Elu", "ELU"),
    IM_ACTIVATION("Gelu com.microsoft::FastGelu com.microsoft::Gelu", "GELU"),
    IM_ACTIVATION("HardSigmoid", "HARD_SIGMOID"),
    IM_ACTIVATION("HardSwish", "HARD_SWISH"),
    IM_ACTIVATION("LeakyRelu", "LEAKY_RELU"),
    IM_ACTIVATION("Mish", "MISH"),
    IM_ACTIVATION("PRelu", "PRELU"),
    IM_ACTIVATION("Relu", "RELU"),
    IM_ACTIVATION("Selu", "SELU"),
    IM_ACTIVATION("Sigmoid", "LOGISTIC"),
    IM_ACTIVATION("Softplus", "SOFT_RELU"),
    IM_ACTIVATION("Softsign", "SOFTSIGN"),
    IM_ACTIVATION("Swish", "SWISH"),
    IM_ACTIVATION("Tanh", "TANH"),
    IM_OP("GeGLU Shrink SwiGLU ThresholdedRelu com.microsoft::BiasGelu com.microsoft::QuickGelu",
          ELEMENTWISE, im_op_same_shape),
    IM_OP("com.microsoft::BiasSplitGelu", ELEMENTWISE, split_gelu),
    IM_OP("Softmax", SOFTMAX, im_op_softmax),
    IM_OP("LogSoftmax com.microsoft::BiasSoftmax", SOFTMAX, im_op_same_shape),

    IM_OP("LRN", NORMALIZE, local_response, .variant = "CROSS_MAP"),
    IM_OP("BatchNormalization InstanceNormalization", NORMALIZE, channel_norm),
    IM_OP("LayerNormalization", NORMALIZE, layer_norm),
    IM_OP("RMSNormalization SimplifiedLayerNormalization", NORMALIZE, rms_norm),
    IM_OP("com.microsoft::SkipLayerNormalization com.microsoft::SkipSimplifiedLayerNormalization",
          NORMALIZE, skip_layer_norm),
    IM_OP("GroupNormalization LpNormalization MeanVarianceNormalization com.microsoft::GroupNorm "
          "com.microsoft::SkipGroupNorm", NORMALIZE, im_op_same_shape),

    IM_OP("Identity", IDENTITY, im_op_identity),
    IM_OP("MemcpyFromHost MemcpyToHost", REORDER, im_op_identity),
    IM_ONNX_OP("Dropout", IDENTITY, dropout),
    IM_OP("BitCast", OTHER, cast),
    IM_ONNX_OP("Cast CastLike", CAST, cast, .arithmetic = IM_COPY),
    IM_OP("Bernoulli", OTHER, like_input),
    IM_OP("EyeLike RandomNormalLike RandomUniformLike", OTHER, like_input, .settings = IM_INPUT(0)),
    IM_OP("RandomNormal RandomUniform", FILL, random_tensor),
    IM_OP("Multinomial", OTHER, multinomial),

    IM_ONNX_OP("QuantizeLinear com.microsoft::QuantizeLinear", QUANTIZE, quantize),
    IM_ONNX_OP("DequantizeLinear com.microsoft::DequantizeLinear", QUANTIZE, dequantize),
    IM_OP("DynamicQuantizeLinear", QUANTIZE, quantize_dynamically, .type = IM_DTYPE_UINT8),
    IM_ONNX_OP("com.microsoft::QLinearLeakyRelu com.microsoft::QLinearSigmoid", ELEMENTWISE,
               im_op_same_shape),
    IM_ONNX_OP("com.microsoft::QLinearSoftmax", SOFTMAX, im_op_same_shape),
    IM_OP("com.microsoft::QLinearAdd com.microsoft::QLinearMul", ELEMENTWISE, quantized_binary,
          .settings = IM_ONNX_SCALES),
    IM_OP("com.microsoft::QLinearWhere", SELECT, quantized_where,
          .settings = ~(IM_INPUT(1) | IM_INPUT(4))),

    IM_OP("ai.onnx.ml::Binarizer ai.onnx.ml::Imputer", OTHER, im_op_same_shape),
    IM_OP("ai.onnx.ml::Normalizer ai.onnx.ml::Scaler", NORMALIZE, im_op_same_shape,
          .type = IM_DTYPE_FLOAT32),
    {0},
};
// clang-format on
