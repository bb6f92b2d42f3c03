/* Operators that keep or broadcast their inputs' shapes: arithmetic, activations, normalization,
 * casts and quantization. */
#include <string.h>

#include "graph/onnx/infer.h"

static bool unary(const struct im_onnx_step *step) {
    return im_rule_elementwise(step->out, (enum im_arithmetic)step->detail, step->in, NULL,
                               step->err);
}

static bool combine(const struct im_onnx_step *step, enum im_arithmetic arithmetic) {
    /* Before operator set 7, the second operand was fitted to the first. */
    if (im_layer_integer(step->layer, "broadcast", 0))
        return im_onnx_same_shape(step);
    return im_rule_elementwise(step->out, arithmetic, step->in, im_onnx_input(step, 1), step->err);
}

static bool binary(const struct im_onnx_step *step) {
    return combine(step, (enum im_arithmetic)step->detail);
}

static bool is_dynamic_scale(const struct im_tensor *tensor) {
    return tensor->producer && im_layer_output(tensor->producer, 1) == tensor &&
           strcmp(tensor->producer->op, "DynamicQuantizeLinear") == 0;
}

/* Dynamic quantization multiplies the input's scale by the weights' scales. */
static bool multiply(const struct im_onnx_step *step) {
    if (is_dynamic_scale(step->in) || is_dynamic_scale(im_onnx_input(step, 1)))
        step->layer->setting_inputs = IM_INPUTS_FROM(0);
    return combine(step, IM_MULTIPLY);
}

static bool modulo(const struct im_onnx_step *step) {
    return combine(step, im_layer_integer(step->layer, "fmod", 0) ? IM_REMAINDER : IM_FLOOR_MODULO);
}

static bool fold(const struct im_onnx_step *step, enum im_arithmetic arithmetic, size_t index) {
    struct im_tensor so_far = *step->out;

    im_tensor_forget(step->out);
    step->out->type = so_far.type;
    return im_rule_elementwise(step->out, arithmetic, &so_far, im_onnx_input(step, index),
                               step->err);
}

static bool variadic(const struct im_onnx_step *step) {
    im_rule_identity(step->out, step->in);
    for (size_t i = 1; i < step->layer->input_count; i++) {
        if (!fold(step, (enum im_arithmetic)step->detail, i))
            return false;
    }
    return true;
}

static double clip_bound(const struct im_onnx_step *step, size_t index, const char *name) {
    struct im_value bound = im_value_at(im_layer_input(step->layer, index), 0);

    return bound.known ? bound.real : im_layer_real(step->layer, name, -1);
}

static bool clip(const struct im_onnx_step *step) {
    if (clip_bound(step, 1, "min") == 0 && clip_bound(step, 2, "max") == 6)
        im_operation_new(step->graph, step->layer, IM_OPERATION_ACTIVATION)->variant = "RELU6";
    if (step->layer->attribute_count > 0 || im_onnx_input(step, 1)->shape.rank > 0 ||
        im_onnx_input(step, 2)->shape.rank > 0 || !im_values_present(step->in))
        return im_onnx_same_shape(step);
    im_rule_identity(step->out, step->in);
    return (!im_onnx_has_input(step, 1) || fold(step, IM_MAXIMUM, 1)) &&
           (!im_onnx_has_input(step, 2) || fold(step, IM_MINIMUM, 2));
}

static bool where(const struct im_onnx_step *step) {
    step->out->type = im_onnx_input(step, 2)->type;
    return im_rule_select(step->out, step->in, im_onnx_input(step, 1), im_onnx_input(step, 2),
                          step->err);
}

static bool identity(const struct im_onnx_step *step) {
    im_onnx_pass_on(step->pass, step->out, step->in);
    return true;
}

static bool dropout(const struct im_onnx_step *step) {
    im_onnx_set_output(step, 1, step->opset >= 10 ? IM_DTYPE_BOOL : step->in->type,
                       step->in->shape);
    return im_onnx_same_shape(step);
}

static bool cast(const struct im_onnx_step *step) {
    step->out->type = im_onnx_has_input(step, 1)
                          ? im_onnx_input(step, 1)->type
                          : im_onnx_dtype(im_layer_integer(step->layer, "to", 0));
    return unary(step);
}

static enum im_dtype type_attribute(const struct im_onnx_step *step, const char *name,
                                    enum im_dtype fallback) {
    int64_t code = im_layer_integer(step->layer, name, 0);

    return code ? im_onnx_dtype(code) : fallback;
}

static bool like_input(const struct im_onnx_step *step) {
    step->out->type = type_attribute(step, "dtype", step->in->type);
    return im_onnx_same_shape(step);
}

static bool random_tensor(const struct im_onnx_step *step) {
    struct im_list shape = im_onnx_list(step, 0, "shape");

    im_onnx_set_output(step, 0, type_attribute(step, "dtype", IM_DTYPE_FLOAT32),
                       im_list_to_shape(&shape));
    return true;
}

static bool multinomial(const struct im_onnx_step *step) {
    int64_t samples = im_layer_integer(step->layer, "sample_size", 1);

    im_onnx_set_output(step, 0, type_attribute(step, "dtype", IM_DTYPE_INT32),
                       IM_SHAPE(im_onnx_input_dim(step, 0, 0), MAX(samples, IM_UNKNOWN)));
    return true;
}

static bool softmax(const struct im_onnx_step *step) {
    step->operation->beta = 1;
    return im_onnx_same_shape(step);
}

static bool local_response(const struct im_onnx_step *step) {
    struct im_operation *operation = step->operation;

    operation->kernel[0] = im_onnx_size(step, "size");
    operation->alpha = im_layer_real(step->layer, "alpha", 0.0001F);
    operation->beta = im_layer_real(step->layer, "beta", 0.75);
    operation->kappa = im_layer_real(step->layer, "bias", 1);
    operation->is_scaled = true;
    return im_onnx_same_shape(step);
}

static bool channel_norm(const struct im_onnx_step *step) {
    const struct im_tensor *mean = im_onnx_input(step, 3);

    for (size_t i = 1; i < step->layer->output_count; i++)
        im_onnx_set_output(step, i, mean->type, mean->shape);
    return im_onnx_same_shape(step) &&
           im_dim_check(im_onnx_input_dim(step, 0, 1), im_onnx_input_dim(step, 1, 0),
                        "the input's channels differ from the weights'", step->err);
}

static bool layer_norm(const struct im_onnx_step *step) {
    struct im_shape statistics = step->in->shape;
    int axis;

    if (!im_onnx_axis(step, statistics.rank, -1, &axis))
        return false;
    for (int i = 0; i < statistics.rank; i++)
        statistics.dims[i] = axis < 0 ? IM_UNKNOWN : i < axis ? statistics.dims[i] : 1;
    for (size_t i = 1; i < step->layer->output_count; i++)
        im_onnx_set_output(step, i, type_attribute(step, "stash_type", IM_DTYPE_FLOAT32),
                           statistics);
    return im_onnx_same_shape(step);
}

/* These give the type of their scale. */
static bool rms_norm(const struct im_onnx_step *step) {
    step->out->type = im_onnx_input(step, 1)->type;
    return im_onnx_same_shape(step);
}

static bool skip_layer_norm(const struct im_onnx_step *step) {
    struct im_shape statistics = step->in->shape;

    statistics.dims[MAX(statistics.rank - 1, 0)] = 1;
    im_onnx_set_output(step, 1, IM_DTYPE_FLOAT32, statistics);
    im_onnx_set_output(step, 2, IM_DTYPE_FLOAT32, statistics);
    im_onnx_set_output(step, 3, step->in->type, step->in->shape);
    return im_onnx_same_shape(step);
}

static bool split_gelu(const struct im_onnx_step *step) {
    struct im_shape *shape = &step->out->shape;

    *shape = step->in->shape;
    if (shape->rank > 0)
        shape->dims[shape->rank - 1] = im_dim_divide(im_shape_dim(shape, -1), 2);
    return true;
}

static bool quantize(const struct im_onnx_step *step) {
    step->out->type = im_onnx_has_input(step, 2)
                          ? im_onnx_input(step, 2)->type
                          : type_attribute(step, "output_dtype", IM_DTYPE_UINT8);
    return im_onnx_same_shape(step);
}

static bool dequantize(const struct im_onnx_step *step) {
    step->out->type = type_attribute(step, "output_dtype", im_onnx_input(step, 1)->type);
    return im_onnx_same_shape(step);
}

static bool quantize_dynamically(const struct im_onnx_step *step) {
    im_onnx_set_output(step, 1, IM_DTYPE_FLOAT32, im_shape_of_rank(0));
    im_onnx_set_output(step, 2, IM_DTYPE_UINT8, im_shape_of_rank(0));
    return im_onnx_same_shape(step);
}

/* Each operand is followed by its scale and zero point. */
static bool quantized_binary(const struct im_onnx_step *step) {
    return im_rule_elementwise(step->out, IM_ARITHMETIC_NONE, step->in, im_onnx_input(step, 3),
                               step->err);
}

static bool quantized_where(const struct im_onnx_step *step) {
    step->out->type = im_onnx_input(step, 1)->type;
    return im_shape_broadcast(&step->out->shape, &im_onnx_input(step, 1)->shape,
                              &im_onnx_input(step, 4)->shape, step->err) &&
           im_shape_broadcast(&step->out->shape, &step->out->shape, &step->in->shape, step->err);
}

#define SAME(op)                                                                                   \
    { .name = (op), .rule = im_onnx_same_shape }
#define STEERED(op, function)                                                                      \
    { .name = (op), .rule = (function), .settings = IM_INPUTS_FROM(1) }
#define ACTIVATION(op, title)                                                                      \
    {                                                                                              \
        .name = (op), .rule = im_onnx_same_shape, .kind = IM_OPERATION_ACTIVATION,                 \
        .variant = (title)                                                                         \
    }
#define COMPUTE(op, function, arithmetic)                                                          \
    { .name = (op), .rule = (function), .detail = (arithmetic) }
#define COMPARE(op, arithmetic)                                                                    \
    { .name = (op), .rule = binary, .detail = (arithmetic), .type = IM_DTYPE_BOOL }

const struct im_onnx_operator im_onnx_elementwise_operators[] = {
    COMPUTE("Abs", unary, IM_ABSOLUTE),
    COMPUTE("Ceil", unary, IM_CEILING),
    COMPUTE("Floor", unary, IM_FLOOR),
    COMPUTE("Neg", unary, IM_NEGATE),
    COMPUTE("Not", unary, IM_NOT),
    COMPUTE("Reciprocal", unary, IM_RECIPROCAL),
    COMPUTE("Round", unary, IM_ROUND),
    COMPUTE("Sqrt", unary, IM_SQUARE_ROOT),
    COMPUTE("Add", binary, IM_ADD),
    COMPUTE("Sub", binary, IM_SUBTRACT),
    COMPUTE("Div", binary, IM_DIVIDE),
    COMPUTE("Pow", binary, IM_POWER),
    COMPUTE("BitShift", binary, IM_ARITHMETIC_NONE),
    COMPUTE("BitwiseAnd", binary, IM_ARITHMETIC_NONE),
    COMPUTE("BitwiseOr", binary, IM_ARITHMETIC_NONE),
    COMPUTE("BitwiseXor", binary, IM_ARITHMETIC_NONE),
    COMPUTE("StringConcat", binary, IM_ARITHMETIC_NONE),
    COMPUTE("Sum", variadic, IM_ADD),
    COMPUTE("Max", variadic, IM_MAXIMUM),
    COMPUTE("Min", variadic, IM_MINIMUM),
    COMPUTE("Mean", variadic, IM_ARITHMETIC_NONE),
    COMPARE("And", IM_AND),
    COMPARE("Or", IM_OR),
    COMPARE("Xor", IM_XOR),
    COMPARE("Equal", IM_EQUAL),
    COMPARE("Greater", IM_GREATER),
    COMPARE("GreaterOrEqual", IM_GREATER_OR_EQUAL),
    COMPARE("Less", IM_LESS),
    COMPARE("LessOrEqual", IM_LESS_OR_EQUAL),
    {.name = "Mul", .rule = multiply},
    {.name = "Mod", .rule = modulo},
    {.name = "Where", .rule = where, .settings = IM_INPUT(0)},
    {.name = "IsInf", .rule = im_onnx_same_shape, .type = IM_DTYPE_BOOL},
    {.name = "IsNaN", .rule = im_onnx_same_shape, .type = IM_DTYPE_BOOL},
    {.name = "RegexFullMatch", .rule = im_onnx_same_shape, .type = IM_DTYPE_BOOL},
    STEERED("Clip", clip),
    STEERED("CumProd", im_onnx_same_shape),
    STEERED("CumSum", im_onnx_same_shape),
    SAME("Acos"),
    SAME("Acosh"),
    SAME("Asin"),
    SAME("Asinh"),
    SAME("Atan"),
    SAME("Atanh"),
    SAME("BitwiseNot"),
    SAME("Cos"),
    SAME("Cosh"),
    SAME("Erf"),
    SAME("Exp"),
    SAME("Expm1"),
    SAME("Log"),
    SAME("Log1p"),
    SAME("LogCumSumExp"),
    SAME("Sign"),
    SAME("Sin"),
    SAME("Sinh"),
    SAME("Tan"),
    SAME("com.microsoft::BiasAdd"),
    SAME("com.microsoft::Inverse"),

    ACTIVATION("Celu", "CELU"),
    ACTIVATION("Elu", "ELU"),
    ACTIVATION("Gelu", "GELU"),
    ACTIVATION("HardSigmoid", "HARD_SIGMOID"),
    ACTIVATION("HardSwish", "HARD_SWISH"),
    ACTIVATION("LeakyRelu", "LEAKY_RELU"),
    ACTIVATION("Mish", "MISH"),
    ACTIVATION("PRelu", "PRELU"),
    ACTIVATION("Relu", "RELU"),
    ACTIVATION("Selu", "SELU"),
    ACTIVATION("Sigmoid", "LOGISTIC"),
    ACTIVATION("Softplus", "SOFT_RELU"),
    ACTIVATION("Softsign", "SOFTSIGN"),
    ACTIVATION("Swish", "SWISH"),
    ACTIVATION("Tanh", "TANH"),
    ACTIVATION("com.microsoft::FastGelu", "GELU"),
    ACTIVATION("com.microsoft::Gelu", "GELU"),
    {.name = "Softmax", .rule = softmax, .kind = IM_OPERATION_SOFTMAX},
    {.name = "com.microsoft::BiasSplitGelu", .rule = split_gelu},
    SAME("GeGLU"),
    SAME("Hardmax"),
    SAME("LogSoftmax"),
    SAME("Shrink"),
    SAME("SwiGLU"),
    SAME("ThresholdedRelu"),
    SAME("com.microsoft::BiasGelu"),
    SAME("com.microsoft::BiasSoftmax"),
    SAME("com.microsoft::QuickGelu"),

    {.name = "LRN", .rule = local_response, .kind = IM_OPERATION_LRN, .variant = "CROSS_MAP"},
    {.name = "BatchNormalization", .rule = channel_norm},
    {.name = "InstanceNormalization", .rule = channel_norm},
    {.name = "LayerNormalization", .rule = layer_norm},
    {.name = "RMSNormalization", .rule = rms_norm},
    {.name = "SimplifiedLayerNormalization", .rule = rms_norm},
    {.name = "com.microsoft::SkipLayerNormalization", .rule = skip_layer_norm},
    {.name = "com.microsoft::SkipSimplifiedLayerNormalization", .rule = skip_layer_norm},
    SAME("GroupNormalization"),
    SAME("LpNormalization"),
    SAME("MeanVarianceNormalization"),
    SAME("com.microsoft::GroupNorm"),
    SAME("com.microsoft::SkipGroupNorm"),

    {.name = "Identity", .rule = identity, .kind = IM_OPERATION_IDENTITY},
    {.name = "MemcpyFromHost", .rule = identity},
    {.name = "MemcpyToHost", .rule = identity},
    {.name = "Dropout",
     .rule = dropout,
     .settings = IM_INPUTS_FROM(1),
     .kind = IM_OPERATION_IDENTITY},
    COMPUTE("BitCast", cast, IM_ARITHMETIC_NONE),
    COMPUTE("Cast", cast, IM_COPY),
    {.name = "CastLike", .rule = cast, .settings = IM_INPUT(1), .detail = IM_COPY},
    {.name = "Bernoulli", .rule = like_input},
    {.name = "EyeLike", .rule = like_input, .settings = IM_INPUT(0)},
    {.name = "RandomNormalLike", .rule = like_input, .settings = IM_INPUT(0)},
    {.name = "RandomUniformLike", .rule = like_input, .settings = IM_INPUT(0)},
    {.name = "RandomNormal", .rule = random_tensor},
    {.name = "RandomUniform", .rule = random_tensor},
    {.name = "Multinomial", .rule = multinomial},

    STEERED("QuantizeLinear", quantize),
    STEERED("DequantizeLinear", dequantize),
    {.name = "DynamicQuantizeLinear", .rule = quantize_dynamically, .type = IM_DTYPE_UINT8},
    STEERED("com.microsoft::QuantizeLinear", quantize),
    STEERED("com.microsoft::DequantizeLinear", dequantize),
    STEERED("com.microsoft::QLinearLeakyRelu", im_onnx_same_shape),
    STEERED("com.microsoft::QLinearSigmoid", im_onnx_same_shape),
    STEERED("com.microsoft::QLinearSoftmax", im_onnx_same_shape),
    {.name = "com.microsoft::QLinearAdd",
     .rule = quantized_binary,
     .settings = ~(IM_INPUT(0) | IM_INPUT(3))},
    {.name = "com.microsoft::QLinearMul",
     .rule = quantized_binary,
     .settings = ~(IM_INPUT(0) | IM_INPUT(3))},
    {.name = "com.microsoft::QLinearWhere",
     .rule = quantized_where,
     .settings = ~(IM_INPUT(1) | IM_INPUT(4))},

    SAME("ai.onnx.ml::Binarizer"),
    SAME("ai.onnx.ml::Imputer"),
    {.name = "ai.onnx.ml::Normalizer", .rule = im_onnx_same_shape, .type = IM_DTYPE_FLOAT32},
    {.name = "ai.onnx.ml::Scaler", .rule = im_onnx_same_shape, .type = IM_DTYPE_FLOAT32},
    {0},
};
