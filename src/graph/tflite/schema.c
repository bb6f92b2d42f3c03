#include "graph/tflite/schema.h"

#include <glib.h>

// clang-format off
static const char *const operator_names[] = {
    "ADD", "AVERAGE_POOL_2D", "CONCATENATION", "CONV_2D", "DEPTHWISE_CONV_2D", "DEPTH_TO_SPACE",
    "DEQUANTIZE", "EMBEDDING_LOOKUP", "FLOOR", "FULLY_CONNECTED", "HASHTABLE_LOOKUP",
    "L2_NORMALIZATION", "L2_POOL_2D", "LOCAL_RESPONSE_NORMALIZATION", "LOGISTIC", "LSH_PROJECTION",
    "LSTM", "MAX_POOL_2D", "MUL", "RELU", "RELU_N1_TO_1", "RELU6", "RESHAPE", "RESIZE_BILINEAR",
    "RNN", "SOFTMAX", "SPACE_TO_DEPTH", "SVDF", "TANH", "CONCAT_EMBEDDINGS", "SKIP_GRAM", "CALL",
    "CUSTOM", "EMBEDDING_LOOKUP_SPARSE", "PAD", "UNIDIRECTIONAL_SEQUENCE_RNN", "GATHER",
    "BATCH_TO_SPACE_ND", "SPACE_TO_BATCH_ND", "TRANSPOSE", "MEAN", "SUB", "DIV", "SQUEEZE",
    "UNIDIRECTIONAL_SEQUENCE_LSTM", "STRIDED_SLICE", "BIDIRECTIONAL_SEQUENCE_RNN", "EXP", "TOPK_V2",
    "SPLIT", "LOG_SOFTMAX", "DELEGATE", "BIDIRECTIONAL_SEQUENCE_LSTM", "CAST", "PRELU", "MAXIMUM",
    "ARG_MAX", "MINIMUM", "LESS", "NEG", "PADV2", "GREATER", "GREATER_EQUAL", "LESS_EQUAL",
    "SELECT", "SLICE", "SIN", "TRANSPOSE_CONV", "SPARSE_TO_DENSE", "TILE", "EXPAND_DIMS", "EQUAL",
    "NOT_EQUAL", "LOG", "SUM", "SQRT", "RSQRT", "SHAPE", "POW", "ARG_MIN", "FAKE_QUANT",
    "REDUCE_PROD", "REDUCE_MAX", "PACK", "LOGICAL_OR", "ONE_HOT", "LOGICAL_AND", "LOGICAL_NOT",
    "UNPACK", "REDUCE_MIN", "FLOOR_DIV", "REDUCE_ANY", "SQUARE", "ZEROS_LIKE", "FILL", "FLOOR_MOD",
    "RANGE", "RESIZE_NEAREST_NEIGHBOR", "LEAKY_RELU", "SQUARED_DIFFERENCE", "MIRROR_PAD", "ABS",
    "SPLIT_V", "UNIQUE", "CEIL", "REVERSE_V2", "ADD_N", "GATHER_ND", "COS", "WHERE", "RANK", "ELU",
    "REVERSE_SEQUENCE", "MATRIX_DIAG", "QUANTIZE", "MATRIX_SET_DIAG", "ROUND", "HARD_SWISH", "IF",
    "WHILE", "NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5", "SCATTER_ND", "SELECT_V2",
    "DENSIFY", "SEGMENT_SUM", "BATCH_MATMUL", "PLACEHOLDER_FOR_GREATER_OP_CODES", "CUMSUM",
    "CALL_ONCE", "BROADCAST_TO", "RFFT2D", "CONV_3D", "IMAG", "REAL", "COMPLEX_ABS", "HASHTABLE",
    "HASHTABLE_FIND", "HASHTABLE_IMPORT", "HASHTABLE_SIZE", "REDUCE_ALL", "CONV_3D_TRANSPOSE",
    "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE", "BROADCAST_ARGS", "RANDOM_STANDARD_NORMAL",
    "BUCKETIZE", "RANDOM_UNIFORM", "MULTINOMIAL", "GELU", "DYNAMIC_UPDATE_SLICE", "RELU_0_TO_1",
    "UNSORTED_SEGMENT_PROD", "UNSORTED_SEGMENT_MAX", "UNSORTED_SEGMENT_SUM", "ATAN2",
    "UNSORTED_SEGMENT_MIN", "SIGN", "BITCAST", "BITWISE_XOR", "RIGHT_SHIFT", "STABLEHLO_LOGISTIC",
    "STABLEHLO_ADD", "STABLEHLO_DIVIDE", "STABLEHLO_MULTIPLY", "STABLEHLO_MAXIMUM",
    "STABLEHLO_RESHAPE", "STABLEHLO_CLAMP", "STABLEHLO_CONCATENATE", "STABLEHLO_BROADCAST_IN_DIM",
    "STABLEHLO_CONVOLUTION", "STABLEHLO_SLICE", "STABLEHLO_CUSTOM_CALL", "STABLEHLO_REDUCE",
    "STABLEHLO_ABS", "STABLEHLO_AND", "STABLEHLO_COSINE", "STABLEHLO_EXPONENTIAL",
    "STABLEHLO_FLOOR", "STABLEHLO_LOG", "STABLEHLO_MINIMUM", "STABLEHLO_NEGATE", "STABLEHLO_OR",
    "STABLEHLO_POWER", "STABLEHLO_REMAINDER", "STABLEHLO_RSQRT", "STABLEHLO_SELECT",
    "STABLEHLO_SUBTRACT", "STABLEHLO_TANH", "STABLEHLO_SCATTER", "STABLEHLO_COMPARE",
    "STABLEHLO_CONVERT", "STABLEHLO_DYNAMIC_SLICE", "STABLEHLO_DYNAMIC_UPDATE_SLICE",
    "STABLEHLO_PAD", "STABLEHLO_IOTA", "STABLEHLO_DOT_GENERAL", "STABLEHLO_REDUCE_WINDOW",
    "STABLEHLO_SORT", "STABLEHLO_WHILE", "STABLEHLO_GATHER", "STABLEHLO_TRANSPOSE", "DILATE",
    "STABLEHLO_RNG_BIT_GENERATOR", "REDUCE_WINDOW", "STABLEHLO_COMPOSITE", "STABLEHLO_SHIFT_LEFT",
    "STABLEHLO_CBRT", "STABLEHLO_CASE",
};
// clang-format on

// clang-format off
#define SLOT(number, text, ...) {.slot = (number), .name = (text), .type = IM_TFLITE_##__VA_ARGS__}
#define OPTIONS(...) ((const struct im_tflite_option[]){__VA_ARGS__, {0}})
#define ACTIVATION_SLOT(number) SLOT(number, "fused_activation_function", ACTIVATION)

/* The tables of options, by their numbers in the schema's two unions. */
static const struct im_tflite_option *const options[] = {
    [1] = /* Conv2D */ OPTIONS(SLOT(0, "padding", PADDING), SLOT(1, "stride_w", INT32),
        SLOT(2, "stride_h", INT32), ACTIVATION_SLOT(3),
        SLOT(4, "dilation_w_factor", INT32, .absent = 1),
        SLOT(5, "dilation_h_factor", INT32, .absent = 1)),
    [2] = /* DepthwiseConv2D */ OPTIONS(SLOT(0, "padding", PADDING), SLOT(1, "stride_w", INT32),
        SLOT(2, "stride_h", INT32), SLOT(3, "depth_multiplier", INT32), ACTIVATION_SLOT(4),
        SLOT(5, "dilation_w_factor", INT32, .absent = 1),
        SLOT(6, "dilation_h_factor", INT32, .absent = 1)),
    [3] = /* ConcatEmbeddings */ OPTIONS(SLOT(0, "num_channels", INT32),
        SLOT(1, "num_columns_per_channel", INT32_LIST),
        SLOT(2, "embedding_dim_per_channel", INT32_LIST)),
    [4] = /* LSHProjection */ OPTIONS(SLOT(0, "type", INT8)),
    [5] = /* Pool2D */ OPTIONS(SLOT(0, "padding", PADDING), SLOT(1, "stride_w", INT32),
        SLOT(2, "stride_h", INT32), SLOT(3, "filter_width", INT32), SLOT(4, "filter_height", INT32),
        ACTIVATION_SLOT(5)),
    [6] = /* SVDF */ OPTIONS(SLOT(0, "rank", INT32), ACTIVATION_SLOT(1),
        SLOT(2, "asymmetric_quantize_inputs", BOOL)),
    [7] = /* RNN */ OPTIONS(ACTIVATION_SLOT(0), SLOT(1, "asymmetric_quantize_inputs", BOOL)),
    [8] = /* FullyConnected */ OPTIONS(ACTIVATION_SLOT(0), SLOT(1, "weights_format", INT8),
        SLOT(2, "keep_num_dims", BOOL), SLOT(3, "asymmetric_quantize_inputs", BOOL)),
    [9] = /* Softmax */ OPTIONS(SLOT(0, "beta", FLOAT)),
    [10] = /* Concatenation */ OPTIONS(SLOT(0, "axis", INT32), ACTIVATION_SLOT(1)),
    [11] = /* Add */ OPTIONS(ACTIVATION_SLOT(0)),
    [12] = /* L2Norm */ OPTIONS(ACTIVATION_SLOT(0)),
    [13] = /* LocalResponseNormalization */ OPTIONS(SLOT(0, "radius", INT32),
        SLOT(1, "bias", FLOAT), SLOT(2, "alpha", FLOAT), SLOT(3, "beta", FLOAT)),
    [14] = /* LSTM */ OPTIONS(ACTIVATION_SLOT(0), SLOT(1, "cell_clip", FLOAT),
        SLOT(2, "proj_clip", FLOAT), SLOT(3, "kernel_type", INT8),
        SLOT(4, "asymmetric_quantize_inputs", BOOL)),
    [15] = /* ResizeBilinear */ OPTIONS(SLOT(2, "align_corners", BOOL),
        SLOT(3, "half_pixel_centers", BOOL)),
    [16] = /* Call */ OPTIONS(SLOT(0, "subgraph", SUBGRAPH)),
    [17] = /* Reshape */ OPTIONS(SLOT(0, "new_shape", INT32_LIST)),
    [18] = /* SkipGram */ OPTIONS(SLOT(0, "ngram_size", INT32), SLOT(1, "max_skip_size", INT32),
        SLOT(2, "include_all_ngrams", BOOL)),
    [19] = /* SpaceToDepth */ OPTIONS(SLOT(0, "block_size", INT32)),
    [20] = /* EmbeddingLookupSparse */ OPTIONS(SLOT(0, "combiner", INT8)),
    [21] = /* Mul */ OPTIONS(ACTIVATION_SLOT(0)),
    [23] = /* Gather */ OPTIONS(SLOT(0, "axis", INT32), SLOT(1, "batch_dims", INT32)),
    [27] = /* Reducer */ OPTIONS(SLOT(0, "keep_dims", BOOL)),
    [28] = /* Sub */ OPTIONS(ACTIVATION_SLOT(0)),
    [29] = /* Div */ OPTIONS(ACTIVATION_SLOT(0)),
    [30] = /* Squeeze */ OPTIONS(SLOT(0, "squeeze_dims", INT32_LIST)),
    [31] = /* SequenceRNN */ OPTIONS(SLOT(0, "time_major", BOOL), ACTIVATION_SLOT(1),
        SLOT(2, "asymmetric_quantize_inputs", BOOL)),
    [32] = /* StridedSlice */ OPTIONS(SLOT(0, "begin_mask", INT32), SLOT(1, "end_mask", INT32),
        SLOT(2, "ellipsis_mask", INT32), SLOT(3, "new_axis_mask", INT32),
        SLOT(4, "shrink_axis_mask", INT32), SLOT(5, "offset", BOOL)),
    [35] = /* Split */ OPTIONS(SLOT(0, "num_splits", INT32)),
    [37] = /* Cast */ OPTIONS(SLOT(0, "in_data_type", TENSOR_TYPE),
        SLOT(1, "out_data_type", TENSOR_TYPE)),
    [40] = /* ArgMax */ OPTIONS(SLOT(0, "output_type", TENSOR_TYPE)),
    [49] = /* TransposeConv */ OPTIONS(SLOT(0, "padding", PADDING), SLOT(1, "stride_w", INT32),
        SLOT(2, "stride_h", INT32), ACTIVATION_SLOT(3)),
    [50] = /* SparseToDense */ OPTIONS(SLOT(0, "validate_indices", BOOL)),
    [55] = /* Shape */ OPTIONS(SLOT(0, "out_type", TENSOR_TYPE)),
    [57] = /* ArgMin */ OPTIONS(SLOT(0, "output_type", TENSOR_TYPE)),
    [58] = /* FakeQuant */ OPTIONS(SLOT(0, "min", FLOAT), SLOT(1, "max", FLOAT),
        SLOT(2, "num_bits", INT32), SLOT(3, "narrow_range", BOOL)),
    [59] = /* Pack */ OPTIONS(SLOT(0, "values_count", INT32), SLOT(1, "axis", INT32)),
    [61] = /* OneHot */ OPTIONS(SLOT(0, "axis", INT32)),
    [64] = /* Unpack */ OPTIONS(SLOT(0, "num", INT32), SLOT(1, "axis", INT32)),
    [69] = /* BidirectionalSequenceLSTM */ OPTIONS(ACTIVATION_SLOT(0), SLOT(1, "cell_clip", FLOAT),
        SLOT(2, "proj_clip", FLOAT), SLOT(3, "merge_outputs", BOOL),
        SLOT(4, "time_major", BOOL, .absent = 1), SLOT(5, "asymmetric_quantize_inputs", BOOL)),
    [70] = /* BidirectionalSequenceRNN */ OPTIONS(SLOT(0, "time_major", BOOL), ACTIVATION_SLOT(1),
        SLOT(2, "merge_outputs", BOOL), SLOT(3, "asymmetric_quantize_inputs", BOOL)),
    [71] = /* UnidirectionalSequenceLSTM */ OPTIONS(ACTIVATION_SLOT(0), SLOT(1, "cell_clip", FLOAT),
        SLOT(2, "proj_clip", FLOAT), SLOT(3, "time_major", BOOL),
        SLOT(4, "asymmetric_quantize_inputs", BOOL), SLOT(5, "diagonal_recurrent_tensors", BOOL)),
    [74] = /* ResizeNearestNeighbor */ OPTIONS(SLOT(0, "align_corners", BOOL),
        SLOT(1, "half_pixel_centers", BOOL)),
    [75] = /* LeakyRelu */ OPTIONS(SLOT(0, "alpha", FLOAT)),
    [77] = /* MirrorPad */ OPTIONS(SLOT(0, "mode", MIRROR_MODE)),
    [79] = /* SplitV */ OPTIONS(SLOT(0, "num_splits", INT32)),
    [80] = /* Unique */ OPTIONS(SLOT(0, "idx_out_type", TENSOR_TYPE, .absent = 2)),
    [87] = /* ReverseSequence */ OPTIONS(SLOT(0, "seq_dim", INT32), SLOT(1, "batch_dim", INT32)),
    [92] = /* If */ OPTIONS(SLOT(0, "then_subgraph_index", SUBGRAPH),
        SLOT(1, "else_subgraph_index", SUBGRAPH)),
    [93] = /* While */ OPTIONS(SLOT(0, "cond_subgraph_index", SUBGRAPH),
        SLOT(1, "body_subgraph_index", SUBGRAPH)),
    [94] = /* DepthToSpace */ OPTIONS(SLOT(0, "block_size", INT32)),
    [101] = /* BatchMatMul */ OPTIONS(SLOT(0, "adj_x", BOOL), SLOT(1, "adj_y", BOOL),
        SLOT(2, "asymmetric_quantize_inputs", BOOL)),
    [102] = /* Cumsum */ OPTIONS(SLOT(0, "exclusive", BOOL), SLOT(1, "reverse", BOOL)),
    [103] = /* CallOnce */ OPTIONS(SLOT(0, "init_subgraph_index", SUBGRAPH)),
    [106] = /* Conv3D */ OPTIONS(SLOT(0, "padding", PADDING), SLOT(1, "stride_d", INT32),
        SLOT(2, "stride_w", INT32), SLOT(3, "stride_h", INT32), ACTIVATION_SLOT(4),
        SLOT(5, "dilation_d_factor", INT32, .absent = 1),
        SLOT(6, "dilation_w_factor", INT32, .absent = 1),
        SLOT(7, "dilation_h_factor", INT32, .absent = 1)),
    [107] = /* Hashtable */ OPTIONS(SLOT(0, "table_id", INT32), SLOT(1, "key_dtype", TENSOR_TYPE),
        SLOT(2, "value_dtype", TENSOR_TYPE)),
    [111] = /* VarHandle */ OPTIONS(SLOT(0, "container", TEXT), SLOT(1, "shared_name", TEXT)),
    [114] = /* Random */ OPTIONS(SLOT(0, "seed", INT64), SLOT(1, "seed2", INT64)),
    [115] = /* Bucketize */ OPTIONS(SLOT(0, "boundaries", FLOAT_LIST)),
    [116] = /* Gelu */ OPTIONS(SLOT(0, "approximate", BOOL)),
    [IM_TFLITE_SECOND_UNION + 1] = /* StablehloConcatenate */ OPTIONS(SLOT(0, "dimension", INT64)),
    [IM_TFLITE_SECOND_UNION + 2] = /* StablehloBroadcastInDim */ OPTIONS(
        SLOT(0, "broadcast_dimensions", INT64_LIST)),
    [IM_TFLITE_SECOND_UNION + 3] = /* StablehloSlice */ OPTIONS(
        SLOT(0, "start_indices", INT64_LIST), SLOT(1, "limit_indices", INT64_LIST),
        SLOT(2, "strides", INT64_LIST)),
    [IM_TFLITE_SECOND_UNION + 5] = /* StablehloCustomCall */ OPTIONS(
        SLOT(0, "call_target_name", TEXT), SLOT(1, "has_side_effect", BOOL),
        SLOT(3, "api_version", INT32), SLOT(4, "called_computations", INT32_LIST)),
    [IM_TFLITE_SECOND_UNION + 6] = /* StablehloReduce */ OPTIONS(SLOT(0, "dimensions", INT64_LIST),
        SLOT(1, "body_subgraph_index", SUBGRAPH)),
    [IM_TFLITE_SECOND_UNION + 10] = /* StablehloPad */ OPTIONS(
        SLOT(0, "edge_padding_low", INT64_LIST), SLOT(1, "edge_padding_high", INT64_LIST),
        SLOT(2, "interior_padding", INT64_LIST)),
    [IM_TFLITE_SECOND_UNION + 11] = /* StablehloIota */ OPTIONS(SLOT(0, "iota_dimension", INT64)),
    [IM_TFLITE_SECOND_UNION + 12] = /* StablehloDotGeneral */ OPTIONS(
        SLOT(0, "lhs_batching_dimensions", INT64_LIST),
        SLOT(1, "rhs_batching_dimensions", INT64_LIST),
        SLOT(2, "lhs_contracting_dimensions", INT64_LIST),
        SLOT(3, "rhs_contracting_dimensions", INT64_LIST)),
    [IM_TFLITE_SECOND_UNION + 15] = /* StablehloWhile */ OPTIONS(
        SLOT(0, "cond_subgraph_index", SUBGRAPH), SLOT(1, "body_subgraph_index", SUBGRAPH)),
    [IM_TFLITE_SECOND_UNION + 17] = /* StablehloTranspose */ OPTIONS(
        SLOT(0, "permutation", INT64_LIST)),
    [IM_TFLITE_SECOND_UNION + 21] = /* StableHLOComposite */ OPTIONS(SLOT(0, "name", TEXT),
        SLOT(1, "decomposition_subgraph_index", SUBGRAPH), SLOT(4, "version", INT32)),
};
// clang-format on

static const enum im_dtype tensor_types[] = {
    IM_DTYPE_FLOAT32,   IM_DTYPE_FLOAT16,     IM_DTYPE_INT32,       IM_DTYPE_UINT8,
    IM_DTYPE_INT64,     IM_DTYPE_STRING,      IM_DTYPE_BOOL,        IM_DTYPE_INT16,
    IM_DTYPE_COMPLEX64, IM_DTYPE_INT8,        IM_DTYPE_FLOAT64,     IM_DTYPE_COMPLEX128,
    IM_DTYPE_UINT64,    IM_DTYPE_UNKNOWN,     IM_DTYPE_UNKNOWN,     IM_DTYPE_UINT32,
    IM_DTYPE_UINT16,    IM_DTYPE_INT4,        IM_DTYPE_BFLOAT16,    IM_DTYPE_INT2,
    IM_DTYPE_UINT4,     IM_DTYPE_FLOAT8_E4M3, IM_DTYPE_FLOAT8_E5M2,
};

#define ITEM_AT(items, index) ((uint64_t)(index) < G_N_ELEMENTS(items) ? (items)[index] : NULL)

const struct im_tflite_option *im_tflite_options(unsigned table) {
    return ITEM_AT(options, table);
}

const char *im_tflite_operator_name(int64_t code) {
    return ITEM_AT(operator_names, code);
}

const char *im_tflite_enum_name(enum im_tflite_field_type type, int64_t value) {
    static const char *const paddings[] = {"SAME", "VALID"};
    static const char *const mirror_modes[] = {"REFLECT", "SYMMETRIC"};
    static const char *const activations[] = {"NONE",  "RELU", "RELU_N1_TO_1",
                                              "RELU6", "TANH", "SIGN_BIT"};

    switch (type) {
    case IM_TFLITE_PADDING:
        return ITEM_AT(paddings, value);
    case IM_TFLITE_ACTIVATION:
        return ITEM_AT(activations, value);
    case IM_TFLITE_MIRROR_MODE:
        return ITEM_AT(mirror_modes, value);
    default:
        return im_dtype_name(im_tflite_dtype(value));
    }
}

enum im_dtype im_tflite_dtype(int64_t code) {
    return (uint64_t)code < G_N_ELEMENTS(tensor_types) ? tensor_types[code] : IM_DTYPE_UNKNOWN;
}
