#include "graph/coreml/schema.h"

#include <stddef.h>

// clang-format off
#define FIELD(id, text, ...) {.number = (id), .name = (text), .type = __VA_ARGS__}
#define INTEGER(id, text) FIELD(id, text, IM_COREML_INTEGER)
#define INTEGERS(id, text) FIELD(id, text, IM_COREML_INTEGERS)
#define BOOL(id, text) FIELD(id, text, IM_COREML_BOOL)
#define FLOAT(id, text) FIELD(id, text, IM_COREML_FLOAT)
#define FLOATS(id, text) FIELD(id, text, IM_COREML_FLOATS)
#define TEXT(id, text) FIELD(id, text, IM_COREML_TEXT)
#define BORDERS(id, text) FIELD(id, text, IM_COREML_BORDERS)
#define WEIGHTS(id, text) FIELD(id, text, IM_COREML_WEIGHTS)
#define NETWORK(id, text) FIELD(id, text, IM_COREML_NETWORK)
#define ENUM(id, text, values) FIELD(id, text, IM_COREML_ENUM, .words = (values))
#define MESSAGE(id, text, inner) FIELD(id, text, IM_COREML_MESSAGE, .fields = (inner))
#define CHOICE(id, text, inner, of) \
    FIELD(id, text, IM_COREML_CHOICE, .fields = (inner), .words = (of))
#define FIELDS(name, ...) static const struct im_coreml_field name[] = {__VA_ARGS__, {0}}
// clang-format on

FIELDS(valid_padding_fields, BORDERS(1, "paddingAmounts"));
FIELDS(same_padding_fields, ENUM(1, "asymmetryMode", "BOTTOM_RIGHT_HEAVY TOP_LEFT_HEAVY"));
FIELDS(convolution_fields, INTEGER(1, "outputChannels"), INTEGER(2, "kernelChannels"),
       INTEGER(10, "nGroups"), INTEGERS(20, "kernelSize"), INTEGERS(30, "stride"),
       INTEGERS(40, "dilationFactor"), CHOICE(50, "valid", valid_padding_fields, "padding"),
       CHOICE(51, "same", same_padding_fields, "padding"), BOOL(60, "isDeconvolution"),
       BOOL(70, "hasBias"), WEIGHTS(90, "weights"), WEIGHTS(91, "bias"),
       INTEGERS(100, "outputShape"));
FIELDS(valid_complete_padding_fields, INTEGERS(10, "paddingAmounts"));
FIELDS(pooling_fields, ENUM(1, "type", "MAX AVERAGE L2"), INTEGERS(10, "kernelSize"),
       INTEGERS(20, "stride"), CHOICE(30, "valid", valid_padding_fields, "padding"),
       CHOICE(31, "same", same_padding_fields, "padding"),
       CHOICE(32, "includeLastPixel", valid_complete_padding_fields, "padding"),
       BOOL(50, "avgPoolExcludePadding"), BOOL(60, "globalPooling"));
FIELDS(activation_linear_fields, FLOAT(1, "alpha"), FLOAT(2, "beta"));
FIELDS(alpha_fields, FLOAT(1, "alpha"));
FIELDS(activation_prelu_fields, WEIGHTS(1, "alpha"));
FIELDS(activation_parametric_softplus_fields, WEIGHTS(1, "alpha"), WEIGHTS(2, "beta"));
FIELDS(activation_fields, CHOICE(5, "linear", activation_linear_fields, "type"),
       CHOICE(10, "ReLU", NULL, "type"), CHOICE(15, "leakyReLU", alpha_fields, "type"),
       CHOICE(20, "thresholdedReLU", alpha_fields, "type"),
       CHOICE(25, "PReLU", activation_prelu_fields, "type"), CHOICE(30, "tanh", NULL, "type"),
       CHOICE(31, "scaledTanh", activation_linear_fields, "type"),
       CHOICE(40, "sigmoid", NULL, "type"),
       CHOICE(41, "sigmoidHard", activation_linear_fields, "type"),
       CHOICE(50, "ELU", alpha_fields, "type"), CHOICE(60, "softsign", NULL, "type"),
       CHOICE(70, "softplus", NULL, "type"),
       CHOICE(71, "parametricSoftplus", activation_parametric_softplus_fields, "type"));
FIELDS(inner_product_fields, INTEGER(1, "inputChannels"), INTEGER(2, "outputChannels"),
       BOOL(10, "hasBias"), WEIGHTS(20, "weights"), WEIGHTS(21, "bias"));
FIELDS(embedding_fields, INTEGER(1, "inputDim"), INTEGER(2, "outputChannels"), BOOL(10, "hasBias"),
       WEIGHTS(20, "weights"), WEIGHTS(21, "bias"));
FIELDS(batchnorm_fields, INTEGER(1, "channels"), BOOL(5, "computeMeanVar"),
       BOOL(6, "instanceNormalization"), FLOAT(10, "epsilon"), WEIGHTS(15, "gamma"),
       WEIGHTS(16, "beta"), WEIGHTS(17, "mean"), WEIGHTS(18, "variance"));
FIELDS(mean_variance_normalize_fields, BOOL(1, "acrossChannels"), BOOL(2, "normalizeVariance"),
       FLOAT(3, "epsilon"));
FIELDS(l2normalize_fields, FLOAT(1, "epsilon"));
FIELDS(lrn_fields, FLOAT(1, "alpha"), FLOAT(2, "beta"), INTEGER(3, "localSize"), FLOAT(4, "k"));
FIELDS(crop_fields, BORDERS(1, "cropAmounts"), INTEGERS(5, "offset"));
FIELDS(padding_constant_fields, FLOAT(1, "value"));
FIELDS(padding_fields, CHOICE(1, "constant", padding_constant_fields, "type"),
       CHOICE(2, "reflection", NULL, "type"), CHOICE(3, "replication", NULL, "type"),
       BORDERS(10, "paddingAmounts"));
FIELDS(upsample_fields, INTEGERS(1, "scalingFactor"), FLOATS(7, "fractionalScalingFactor"),
       ENUM(5, "mode", "NN BILINEAR"),
       ENUM(6, "linearUpsampleMode", "DEFAULT ALIGN_CORNERS_TRUE ALIGN_CORNERS_FALSE"));
FIELDS(sampling_mode_fields,
       ENUM(1, "samplingMethod",
            "STRICT_ALIGN_ENDPOINTS_MODE ALIGN_ENDPOINTS_MODE UPSAMPLE_MODE ROI_ALIGN_MODE"));
FIELDS(resize_bilinear_fields, INTEGERS(1, "targetSize"), MESSAGE(2, "mode", sampling_mode_fields));
FIELDS(box_coordinates_mode_fields, ENUM(1, "boxMode",
                                         "CORNERS_HEIGHT_FIRST CORNERS_WIDTH_FIRST "
                                         "CENTER_SIZE_HEIGHT_FIRST CENTER_SIZE_WIDTH_FIRST"));
FIELDS(crop_resize_fields, INTEGERS(1, "targetSize"), BOOL(2, "normalizedCoordinates"),
       MESSAGE(3, "mode", sampling_mode_fields),
       MESSAGE(4, "boxIndicesMode", box_coordinates_mode_fields), FLOAT(5, "spatialScale"));
FIELDS(unary_function_fields, ENUM(1, "type", "SQRT RSQRT INVERSE POWER EXP LOG ABS THRESHOLD"),
       FLOAT(2, "alpha"), FLOAT(3, "epsilon"), FLOAT(4, "shift"), FLOAT(5, "scale"));
FIELDS(scale_fields, INTEGERS(1, "shapeScale"), WEIGHTS(2, "scale"), BOOL(3, "hasBias"),
       INTEGERS(4, "shapeBias"), WEIGHTS(5, "bias"));
FIELDS(bias_fields, INTEGERS(1, "shape"), WEIGHTS(2, "bias"));
FIELDS(dot_product_fields, BOOL(1, "cosineSimilarity"));
FIELDS(reduce_fields, ENUM(1, "mode", "SUM AVG PROD LOGSUM SUMSQUARE L1 L2 MAX MIN ARGMAX"),
       FLOAT(2, "epsilon"), ENUM(3, "axis", "CHW HW C H W"));
FIELDS(load_constant_fields, INTEGERS(1, "shape"), WEIGHTS(2, "data"));
FIELDS(reshape_fields, INTEGERS(1, "targetShape"), ENUM(2, "mode", "CHANNEL_FIRST CHANNEL_LAST"));
FIELDS(flatten_fields, ENUM(1, "mode", "CHANNEL_FIRST CHANNEL_LAST"));
FIELDS(permute_fields, INTEGERS(1, "axis"));
FIELDS(concat_fields, BOOL(100, "sequenceConcat"));
FIELDS(split_fields, INTEGER(1, "nOutputs"));
FIELDS(sequence_repeat_fields, INTEGER(1, "nRepetitions"));
FIELDS(reorganize_data_fields, ENUM(1, "mode", "SPACE_TO_DEPTH DEPTH_TO_SPACE PIXEL_SHUFFLE"),
       INTEGER(2, "blockSize"));
FIELDS(slice_fields, INTEGER(1, "startIndex"), INTEGER(2, "endIndex"), INTEGER(3, "stride"),
       ENUM(4, "axis", "CHANNEL_AXIS HEIGHT_AXIS WIDTH_AXIS"));
FIELDS(simple_recurrent_fields, INTEGER(1, "inputVectorSize"), INTEGER(2, "outputVectorSize"),
       BOOL(15, "sequenceOutput"), BOOL(20, "hasBiasVector"), WEIGHTS(30, "weightMatrix"),
       WEIGHTS(31, "recursionMatrix"), WEIGHTS(32, "biasVector"), BOOL(100, "reverseInput"));
FIELDS(gru_fields, INTEGER(1, "inputVectorSize"), INTEGER(2, "outputVectorSize"),
       BOOL(15, "sequenceOutput"), BOOL(20, "hasBiasVectors"),
       WEIGHTS(30, "updateGateWeightMatrix"), WEIGHTS(31, "resetGateWeightMatrix"),
       WEIGHTS(32, "outputGateWeightMatrix"), WEIGHTS(50, "updateGateRecursionMatrix"),
       WEIGHTS(51, "resetGateRecursionMatrix"), WEIGHTS(52, "outputGateRecursionMatrix"),
       WEIGHTS(70, "updateGateBiasVector"), WEIGHTS(71, "resetGateBiasVector"),
       WEIGHTS(72, "outputGateBiasVector"), BOOL(100, "reverseInput"));
FIELDS(lstm_fields, BOOL(10, "sequenceOutput"), BOOL(20, "hasBiasVectors"), BOOL(30, "forgetBias"),
       BOOL(40, "hasPeepholeVectors"), BOOL(50, "coupledInputAndForgetGate"),
       FLOAT(60, "cellClipThreshold"));
FIELDS(lstmweight_fields, WEIGHTS(1, "inputGateWeightMatrix"), WEIGHTS(2, "forgetGateWeightMatrix"),
       WEIGHTS(3, "blockInputWeightMatrix"), WEIGHTS(4, "outputGateWeightMatrix"),
       WEIGHTS(20, "inputGateRecursionMatrix"), WEIGHTS(21, "forgetGateRecursionMatrix"),
       WEIGHTS(22, "blockInputRecursionMatrix"), WEIGHTS(23, "outputGateRecursionMatrix"),
       WEIGHTS(40, "inputGateBiasVector"), WEIGHTS(41, "forgetGateBiasVector"),
       WEIGHTS(42, "blockInputBiasVector"), WEIGHTS(43, "outputGateBiasVector"),
       WEIGHTS(60, "inputGatePeepholeVector"), WEIGHTS(61, "forgetGatePeepholeVector"),
       WEIGHTS(62, "outputGatePeepholeVector"));
FIELDS(uni_directional_lstm_fields, INTEGER(1, "inputVectorSize"), INTEGER(2, "outputVectorSize"),
       MESSAGE(15, "params", lstm_fields), MESSAGE(20, "weightParams", lstmweight_fields),
       BOOL(100, "reverseInput"));
FIELDS(bi_directional_lstm_fields, INTEGER(1, "inputVectorSize"), INTEGER(2, "outputVectorSize"),
       MESSAGE(15, "params", lstm_fields), MESSAGE(20, "weightParams", lstmweight_fields));
FIELDS(custom_fields, TEXT(10, "className"), WEIGHTS(20, "weights"));
FIELDS(branch_fields, NETWORK(1, "ifBranch"), NETWORK(2, "elseBranch"));
FIELDS(loop_fields, INTEGER(1, "maxLoopIterations"), TEXT(2, "conditionVar"),
       NETWORK(3, "conditionNetwork"), NETWORK(4, "bodyNetwork"));
FIELDS(range_static_fields, FLOAT(1, "endValue"), FLOAT(2, "startValue"),
       FLOAT(3, "stepSizeValue"));
FIELDS(range_dynamic_fields, FLOAT(2, "startValue"), FLOAT(3, "stepSizeValue"));
FIELDS(clip_fields, FLOAT(1, "minVal"), FLOAT(2, "maxVal"));
FIELDS(gelu_fields, ENUM(1, "mode", "EXACT TANH_APPROXIMATION SIGMOID_APPROXIMATION"));
FIELDS(other_alpha_fields, FLOAT(2, "alpha"));
FIELDS(tile_fields, INTEGERS(1, "reps"));
FIELDS(axis_fields, INTEGER(1, "axis"));
FIELDS(
    scatter_fields, INTEGER(1, "axis"),
    ENUM(2, "mode",
         "SCATTER_UPDATE SCATTER_ADD SCATTER_SUB SCATTER_MUL SCATTER_DIV SCATTER_MAX SCATTER_MIN"));
FIELDS(
    scatter_nd_fields,
    ENUM(1, "mode",
         "SCATTER_UPDATE SCATTER_ADD SCATTER_SUB SCATTER_MUL SCATTER_DIV SCATTER_MAX SCATTER_MIN"));
FIELDS(reverse_fields, INTEGERS(1, "reverseDim"));
FIELDS(reverse_seq_fields, INTEGER(1, "batchAxis"), INTEGER(2, "sequenceAxis"));
FIELDS(split_nd_fields, INTEGER(1, "axis"), INTEGER(2, "numSplits"), INTEGERS(3, "splitSizes"));
FIELDS(concat_nd_fields, INTEGER(1, "axis"), BOOL(2, "interleave"));
FIELDS(axes_fields, INTEGERS(1, "axes"));
FIELDS(slice_static_fields, INTEGERS(1, "beginIds"), INTEGERS(2, "beginMasks"),
       INTEGERS(3, "endIds"), INTEGERS(4, "endMasks"), INTEGERS(5, "strides"),
       INTEGERS(6, "squeezeMasks"));
FIELDS(slice_dynamic_fields, INTEGERS(2, "beginMasks"), INTEGERS(3, "endIds"),
       INTEGERS(4, "endMasks"), INTEGERS(5, "strides"), INTEGERS(6, "squeezeMasks"));
FIELDS(sliding_windows_fields, INTEGER(1, "axis"), INTEGER(2, "windowSize"), INTEGER(3, "step"));
FIELDS(top_k_fields, INTEGER(1, "axis"), INTEGER(2, "K"), BOOL(3, "useBottomK"));
FIELDS(arg_min_fields, INTEGER(1, "axis"), BOOL(2, "removeDim"));
FIELDS(embedding_nd_fields, INTEGER(1, "vocabSize"), INTEGER(2, "embeddingSize"),
       BOOL(3, "hasBias"), WEIGHTS(20, "weights"), WEIGHTS(21, "bias"));
FIELDS(batched_mat_mul_fields, BOOL(1, "transposeA"), BOOL(2, "transposeB"),
       INTEGER(5, "weightMatrixFirstDimension"), INTEGER(6, "weightMatrixSecondDimension"),
       BOOL(7, "hasBias"), WEIGHTS(8, "weights"), WEIGHTS(9, "bias"));
FIELDS(fill_static_fields, FLOAT(1, "value"), INTEGERS(2, "targetShape"));
FIELDS(broadcast_to_static_fields, INTEGERS(1, "targetShape"));
FIELDS(squeeze_fields, INTEGERS(1, "axes"), BOOL(2, "squeezeAll"));
FIELDS(constant_padding_fields, FLOAT(1, "value"), INTEGERS(2, "padAmounts"),
       BOOL(3, "padToGivenOutputSizeMode"));
FIELDS(random_normal_like_fields, FLOAT(2, "mean"), FLOAT(3, "stdDev"));
FIELDS(random_normal_static_fields, FLOAT(2, "mean"), FLOAT(3, "stdDev"),
       INTEGERS(4, "outputShape"));
FIELDS(random_uniform_like_fields, FLOAT(2, "minVal"), FLOAT(3, "maxVal"));
FIELDS(random_uniform_static_fields, FLOAT(2, "minVal"), FLOAT(3, "maxVal"),
       INTEGERS(4, "outputShape"));
FIELDS(random_bernoulli_like_fields, FLOAT(2, "prob"));
FIELDS(random_bernoulli_static_fields, FLOAT(2, "prob"), INTEGERS(3, "outputShape"));
FIELDS(categorical_distribution_fields, INTEGER(2, "numSamples"), BOOL(3, "isLogits"),
       FLOAT(4, "eps"), FLOAT(5, "temperature"));
FIELDS(reduce_axes_fields, INTEGERS(1, "axes"), BOOL(2, "keepDims"), BOOL(3, "reduceAll"));
FIELDS(matrix_band_part_fields, INTEGER(1, "numLower"), INTEGER(2, "numUpper"));
FIELDS(lower_triangular_fields, INTEGER(1, "k"));
FIELDS(layer_normalization_fields, INTEGERS(1, "normalizedShape"), FLOAT(2, "eps"),
       WEIGHTS(3, "gamma"), WEIGHTS(4, "beta"));
FIELDS(non_maximum_suppression_fields, FLOAT(1, "iouThreshold"), FLOAT(2, "scoreThreshold"),
       INTEGER(3, "maxBoxes"), BOOL(4, "perClassSuppression"));
FIELDS(one_hot_fields, INTEGER(1, "oneHotVectorSize"), INTEGER(2, "axis"), FLOAT(3, "onValue"),
       FLOAT(4, "offValue"));
FIELDS(cum_sum_fields, INTEGER(1, "axis"), BOOL(2, "excludeFinalSum"), BOOL(3, "reverse"));
FIELDS(arg_sort_fields, INTEGER(1, "axis"), BOOL(2, "descending"));
FIELDS(pooling_3d_fields, ENUM(1, "type", "MAX AVERAGE"), INTEGER(2, "kernelDepth"),
       INTEGER(3, "kernelHeight"), INTEGER(4, "kernelWidth"), INTEGER(5, "strideDepth"),
       INTEGER(6, "strideHeight"), INTEGER(7, "strideWidth"),
       ENUM(15, "paddingType", "CUSTOM VALID SAME"), INTEGER(8, "customPaddingFront"),
       INTEGER(9, "customPaddingBack"), INTEGER(10, "customPaddingTop"),
       INTEGER(11, "customPaddingBottom"), INTEGER(12, "customPaddingLeft"),
       INTEGER(13, "customPaddingRight"), BOOL(14, "countExcludePadding"));
FIELDS(global_pooling_3d_fields, ENUM(1, "type", "MAX AVERAGE"));
FIELDS(slice_by_size_fields, INTEGER(2, "size"), INTEGER(3, "axis"));
FIELDS(convolution_3d_fields, INTEGER(1, "outputChannels"), INTEGER(2, "inputChannels"),
       INTEGER(10, "nGroups"), INTEGER(20, "kernelDepth"), INTEGER(21, "kernelHeight"),
       INTEGER(22, "kernelWidth"), INTEGER(31, "strideDepth"), INTEGER(32, "strideHeight"),
       INTEGER(33, "strideWidth"), INTEGER(40, "dilationDepth"), INTEGER(41, "dilationHeight"),
       INTEGER(42, "dilationWidth"), BOOL(50, "hasBias"), WEIGHTS(60, "weights"),
       WEIGHTS(61, "bias"), ENUM(70, "paddingType", "CUSTOM VALID SAME"),
       INTEGER(80, "customPaddingFront"), INTEGER(81, "customPaddingBack"),
       INTEGER(82, "customPaddingTop"), INTEGER(83, "customPaddingBottom"),
       INTEGER(84, "customPaddingLeft"), INTEGER(85, "customPaddingRight"),
       BOOL(86, "isDeconvolution"), INTEGERS(87, "outputShape"));

const struct im_coreml_field im_coreml_layer_types[] = {
    MESSAGE(100, "convolution", convolution_fields),
    MESSAGE(120, "pooling", pooling_fields),
    MESSAGE(130, "activation", activation_fields),
    MESSAGE(140, "innerProduct", inner_product_fields),
    MESSAGE(150, "embedding", embedding_fields),
    MESSAGE(160, "batchnorm", batchnorm_fields),
    MESSAGE(165, "mvn", mean_variance_normalize_fields),
    MESSAGE(170, "l2normalize", l2normalize_fields),
    MESSAGE(175, "softmax", NULL),
    MESSAGE(180, "lrn", lrn_fields),
    MESSAGE(190, "crop", crop_fields),
    MESSAGE(200, "padding", padding_fields),
    MESSAGE(210, "upsample", upsample_fields),
    MESSAGE(211, "resizeBilinear", resize_bilinear_fields),
    MESSAGE(212, "cropResize", crop_resize_fields),
    MESSAGE(220, "unary", unary_function_fields),
    MESSAGE(230, "add", alpha_fields),
    MESSAGE(231, "multiply", alpha_fields),
    MESSAGE(240, "average", NULL),
    MESSAGE(245, "scale", scale_fields),
    MESSAGE(250, "bias", bias_fields),
    MESSAGE(260, "max", NULL),
    MESSAGE(261, "min", NULL),
    MESSAGE(270, "dot", dot_product_fields),
    MESSAGE(280, "reduce", reduce_fields),
    MESSAGE(290, "loadConstant", load_constant_fields),
    MESSAGE(300, "reshape", reshape_fields),
    MESSAGE(301, "flatten", flatten_fields),
    MESSAGE(310, "permute", permute_fields),
    MESSAGE(320, "concat", concat_fields),
    MESSAGE(330, "split", split_fields),
    MESSAGE(340, "sequenceRepeat", sequence_repeat_fields),
    MESSAGE(345, "reorganizeData", reorganize_data_fields),
    MESSAGE(350, "slice", slice_fields),
    MESSAGE(400, "simpleRecurrent", simple_recurrent_fields),
    MESSAGE(410, "gru", gru_fields),
    MESSAGE(420, "uniDirectionalLSTM", uni_directional_lstm_fields),
    MESSAGE(430, "biDirectionalLSTM", bi_directional_lstm_fields),
    MESSAGE(500, "custom", custom_fields),
    MESSAGE(600, "copy", NULL),
    MESSAGE(605, "branch", branch_fields),
    MESSAGE(615, "loop", loop_fields),
    MESSAGE(620, "loopBreak", NULL),
    MESSAGE(625, "loopContinue", NULL),
    MESSAGE(635, "rangeStatic", range_static_fields),
    MESSAGE(640, "rangeDynamic", range_dynamic_fields),
    MESSAGE(660, "clip", clip_fields),
    MESSAGE(665, "ceil", NULL),
    MESSAGE(670, "floor", NULL),
    MESSAGE(680, "sign", NULL),
    MESSAGE(685, "round", NULL),
    MESSAGE(700, "exp2", NULL),
    MESSAGE(710, "sin", NULL),
    MESSAGE(715, "cos", NULL),
    MESSAGE(720, "tan", NULL),
    MESSAGE(730, "asin", NULL),
    MESSAGE(735, "acos", NULL),
    MESSAGE(740, "atan", NULL),
    MESSAGE(750, "sinh", NULL),
    MESSAGE(755, "cosh", NULL),
    MESSAGE(760, "tanh", NULL),
    MESSAGE(770, "asinh", NULL),
    MESSAGE(775, "acosh", NULL),
    MESSAGE(780, "atanh", NULL),
    MESSAGE(790, "erf", NULL),
    MESSAGE(795, "gelu", gelu_fields),
    MESSAGE(815, "equal", alpha_fields),
    MESSAGE(820, "notEqual", alpha_fields),
    MESSAGE(825, "lessThan", other_alpha_fields),
    MESSAGE(827, "lessEqual", other_alpha_fields),
    MESSAGE(830, "greaterThan", other_alpha_fields),
    MESSAGE(832, "greaterEqual", other_alpha_fields),
    MESSAGE(840, "logicalOr", NULL),
    MESSAGE(845, "logicalXor", NULL),
    MESSAGE(850, "logicalNot", NULL),
    MESSAGE(855, "logicalAnd", NULL),
    MESSAGE(865, "modBroadcastable", NULL),
    MESSAGE(870, "minBroadcastable", NULL),
    MESSAGE(875, "maxBroadcastable", NULL),
    MESSAGE(880, "addBroadcastable", NULL),
    MESSAGE(885, "powBroadcastable", NULL),
    MESSAGE(890, "divideBroadcastable", NULL),
    MESSAGE(895, "floorDivBroadcastable", NULL),
    MESSAGE(900, "multiplyBroadcastable", NULL),
    MESSAGE(905, "subtractBroadcastable", NULL),
    MESSAGE(920, "tile", tile_fields),
    MESSAGE(925, "stack", axis_fields),
    MESSAGE(930, "gather", axis_fields),
    MESSAGE(935, "scatter", scatter_fields),
    MESSAGE(940, "gatherND", NULL),
    MESSAGE(945, "scatterND", scatter_nd_fields),
    MESSAGE(950, "softmaxND", axis_fields),
    MESSAGE(952, "gatherAlongAxis", axis_fields),
    MESSAGE(954, "scatterAlongAxis", scatter_fields),
    MESSAGE(960, "reverse", reverse_fields),
    MESSAGE(965, "reverseSeq", reverse_seq_fields),
    MESSAGE(975, "splitND", split_nd_fields),
    MESSAGE(980, "concatND", concat_nd_fields),
    MESSAGE(985, "transpose", axes_fields),
    MESSAGE(995, "sliceStatic", slice_static_fields),
    MESSAGE(1000, "sliceDynamic", slice_dynamic_fields),
    MESSAGE(1005, "slidingWindows", sliding_windows_fields),
    MESSAGE(1015, "topK", top_k_fields),
    MESSAGE(1020, "argMin", arg_min_fields),
    MESSAGE(1025, "argMax", arg_min_fields),
    MESSAGE(1040, "embeddingND", embedding_nd_fields),
    MESSAGE(1045, "batchedMatmul", batched_mat_mul_fields),
    MESSAGE(1065, "getShape", NULL),
    MESSAGE(1070, "loadConstantND", load_constant_fields),
    MESSAGE(1080, "fillLike", padding_constant_fields),
    MESSAGE(1085, "fillStatic", fill_static_fields),
    MESSAGE(1090, "fillDynamic", padding_constant_fields),
    MESSAGE(1100, "broadcastToLike", NULL),
    MESSAGE(1105, "broadcastToStatic", broadcast_to_static_fields),
    MESSAGE(1110, "broadcastToDynamic", NULL),
    MESSAGE(1120, "squeeze", squeeze_fields),
    MESSAGE(1125, "expandDims", axes_fields),
    MESSAGE(1130, "flattenTo2D", axis_fields),
    MESSAGE(1135, "reshapeLike", NULL),
    MESSAGE(1140, "reshapeStatic", broadcast_to_static_fields),
    MESSAGE(1145, "reshapeDynamic", NULL),
    MESSAGE(1150, "rankPreservingReshape", broadcast_to_static_fields),
    MESSAGE(1155, "constantPad", constant_padding_fields),
    MESSAGE(1170, "randomNormalLike", random_normal_like_fields),
    MESSAGE(1175, "randomNormalStatic", random_normal_static_fields),
    MESSAGE(1180, "randomNormalDynamic", random_normal_like_fields),
    MESSAGE(1190, "randomUniformLike", random_uniform_like_fields),
    MESSAGE(1195, "randomUniformStatic", random_uniform_static_fields),
    MESSAGE(1200, "randomUniformDynamic", random_uniform_like_fields),
    MESSAGE(1210, "randomBernoulliLike", random_bernoulli_like_fields),
    MESSAGE(1215, "randomBernoulliStatic", random_bernoulli_static_fields),
    MESSAGE(1220, "randomBernoulliDynamic", random_bernoulli_like_fields),
    MESSAGE(1230, "categoricalDistribution", categorical_distribution_fields),
    MESSAGE(1250, "reduceL1", reduce_axes_fields),
    MESSAGE(1255, "reduceL2", reduce_axes_fields),
    MESSAGE(1260, "reduceMax", reduce_axes_fields),
    MESSAGE(1265, "reduceMin", reduce_axes_fields),
    MESSAGE(1270, "reduceSum", reduce_axes_fields),
    MESSAGE(1275, "reduceProd", reduce_axes_fields),
    MESSAGE(1280, "reduceMean", reduce_axes_fields),
    MESSAGE(1285, "reduceLogSum", reduce_axes_fields),
    MESSAGE(1290, "reduceSumSquare", reduce_axes_fields),
    MESSAGE(1295, "reduceLogSumExp", reduce_axes_fields),
    MESSAGE(1313, "whereNonZero", NULL),
    MESSAGE(1315, "matrixBandPart", matrix_band_part_fields),
    MESSAGE(1320, "lowerTriangular", lower_triangular_fields),
    MESSAGE(1325, "upperTriangular", lower_triangular_fields),
    MESSAGE(1330, "whereBroadcastable", NULL),
    MESSAGE(1350, "layerNormalization", layer_normalization_fields),
    MESSAGE(1400, "NonMaximumSuppression", non_maximum_suppression_fields),
    MESSAGE(1450, "oneHot", one_hot_fields),
    MESSAGE(1455, "cumSum", cum_sum_fields),
    MESSAGE(1460, "clampedReLU", activation_linear_fields),
    MESSAGE(1461, "argSort", arg_sort_fields),
    MESSAGE(1465, "pooling3d", pooling_3d_fields),
    MESSAGE(1466, "globalPooling3d", global_pooling_3d_fields),
    MESSAGE(1470, "sliceBySize", slice_by_size_fields),
    MESSAGE(1471, "convolution3d", convolution_3d_fields),
    {0}};

const struct im_coreml_field im_coreml_model_types[] = {
    MESSAGE(200, "pipelineClassifier", NULL),
    MESSAGE(201, "pipelineRegressor", NULL),
    MESSAGE(202, "pipeline", NULL),
    MESSAGE(300, "glmRegressor", NULL),
    MESSAGE(301, "supportVectorRegressor", NULL),
    MESSAGE(302, "treeEnsembleRegressor", NULL),
    MESSAGE(303, "neuralNetworkRegressor", NULL),
    MESSAGE(304, "bayesianProbitRegressor", NULL),
    MESSAGE(400, "glmClassifier", NULL),
    MESSAGE(401, "supportVectorClassifier", NULL),
    MESSAGE(402, "treeEnsembleClassifier", NULL),
    MESSAGE(403, "neuralNetworkClassifier", NULL),
    MESSAGE(404, "kNearestNeighborsClassifier", NULL),
    MESSAGE(500, "neuralNetwork", NULL),
    MESSAGE(501, "itemSimilarityRecommender", NULL),
    MESSAGE(502, "mlProgram", NULL),
    MESSAGE(555, "customModel", NULL),
    MESSAGE(556, "linkedModel", NULL),
    MESSAGE(560, "classConfidenceThresholding", NULL),
    MESSAGE(600, "oneHotEncoder", NULL),
    MESSAGE(601, "imputer", NULL),
    MESSAGE(602, "featureVectorizer", NULL),
    MESSAGE(603, "dictVectorizer", NULL),
    MESSAGE(604, "scaler", NULL),
    MESSAGE(606, "categoricalMapping", NULL),
    MESSAGE(607, "normalizer", NULL),
    MESSAGE(609, "arrayFeatureExtractor", NULL),
    MESSAGE(610, "nonMaximumSuppression", NULL),
    MESSAGE(900, "identity", NULL),
    MESSAGE(2000, "textClassifier", NULL),
    MESSAGE(2001, "wordTagger", NULL),
    MESSAGE(2002, "visionFeaturePrint", NULL),
    MESSAGE(2003, "soundAnalysisPreprocessing", NULL),
    MESSAGE(2004, "gazetteer", NULL),
    MESSAGE(2005, "wordEmbedding", NULL),
    MESSAGE(2006, "audioFeaturePrint", NULL),
    MESSAGE(3000, "serializedModel", NULL),
    {0}};
