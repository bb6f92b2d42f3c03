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

/* Sorted by table. */
static const struct im_tflite_option options[] = {
    {1, 0, "padding", IM_TFLITE_PADDING, 0}, /* Conv2D */
    {1, 1, "stride_w", IM_TFLITE_INT32, 0},
    {1, 2, "stride_h", IM_TFLITE_INT32, 0},
    {1, 3, "fused_activation_function", IM_TFLITE_ACTIVATION, 0},
    {1, 4, "dilation_w_factor", IM_TFLITE_INT32, 1},
    {1, 5, "dilation_h_factor", IM_TFLITE_INT32, 1},
    {2, 0, "padding", IM_TFLITE_PADDING, 0}, /* DepthwiseConv2D */
    {2, 1, "stride_w", IM_TFLITE_INT32, 0},
    {2, 2, "stride_h", IM_TFLITE_INT32, 0},
    {2, 3, "depth_multiplier", IM_TFLITE_INT32, 0},
    {2, 4, "fused_activation_function", IM_TFLITE_ACTIVATION, 0},
    {2, 5, "dilation_w_factor", IM_TFLITE_INT32, 1},
    {2, 6, "dilation_h_factor", IM_TFLITE_INT32, 1},
    {3, 0, "num_channels", IM_TFLITE_INT32, 0}, /* ConcatEmbeddings */
    {3, 1, "num_columns_per_channel", IM_TFLITE_INT32_LIST, 0},
    {3, 2, "embedding_dim_per_channel", IM_TFLITE_INT32_LIST, 0},
    {4, 0, "type", IM_TFLITE_INT8, 0},       /* LSHProjection */
    {5, 0, "padding", IM_TFLITE_PADDING, 0}, /* Pool2D */
    {5, 1, "stride_w", IM_TFLITE_INT32, 0},
    {5, 2, "stride_h", IM_TFLITE_INT32, 0},
    {5, 3, "filter_width", IM_TFLITE_INT32, 0},
    {5, 4, "filter_height", IM_TFLITE_INT32, 0},
    {5, 5, "fused_activation_function", IM_TFLITE_ACTIVATION, 0},
    {6, 0, "rank", IM_TFLITE_INT32, 0}, /* SVDF */
    {6, 1, "fused_activation_function", IM_TFLITE_ACTIVATION, 0},
    {6, 2, "asymmetric_quantize_inputs", IM_TFLITE_BOOL, 0},
    {7, 0, "fused_activation_function", IM_TFLITE_ACTIVATION, 0}, /* RNN */
    {7, 1, "asymmetric_quantize_inputs", IM_TFLITE_BOOL, 0},
    {8, 0, "fused_activation_function", IM_TFLITE_ACTIVATION, 0}, /* FullyConnected */
    {8, 1, "weights_format", IM_TFLITE_INT8, 0},
    {8, 2, "keep_num_dims", IM_TFLITE_BOOL, 0},
    {8, 3, "asymmetric_quantize_inputs", IM_TFLITE_BOOL, 0},
    {9, 0, "beta", IM_TFLITE_FLOAT, 0},  /* Softmax */
    {10, 0, "axis", IM_TFLITE_INT32, 0}, /* Concatenation */
    {10, 1, "fused_activation_function", IM_TFLITE_ACTIVATION, 0},
    {11, 0, "fused_activation_function", IM_TFLITE_ACTIVATION, 0}, /* Add */
    {12, 0, "fused_activation_function", IM_TFLITE_ACTIVATION, 0}, /* L2Norm */
    {13, 0, "radius", IM_TFLITE_INT32, 0},                         /* LocalResponseNormalization */
    {13, 1, "bias", IM_TFLITE_FLOAT, 0},
    {13, 2, "alpha", IM_TFLITE_FLOAT, 0},
    {13, 3, "beta", IM_TFLITE_FLOAT, 0},
    {14, 0, "fused_activation_function", IM_TFLITE_ACTIVATION, 0}, /* LSTM */
    {14, 1, "cell_clip", IM_TFLITE_FLOAT, 0},
    {14, 2, "proj_clip", IM_TFLITE_FLOAT, 0},
    {14, 3, "kernel_type", IM_TFLITE_INT8, 0},
    {14, 4, "asymmetric_quantize_inputs", IM_TFLITE_BOOL, 0},
    {15, 2, "align_corners", IM_TFLITE_BOOL, 0}, /* ResizeBilinear */
    {15, 3, "half_pixel_centers", IM_TFLITE_BOOL, 0},
    {16, 0, "subgraph", IM_TFLITE_SUBGRAPH, 0},    /* Call */
    {17, 0, "new_shape", IM_TFLITE_INT32_LIST, 0}, /* Reshape */
    {18, 0, "ngram_size", IM_TFLITE_INT32, 0},     /* SkipGram */
    {18, 1, "max_skip_size", IM_TFLITE_INT32, 0},
    {18, 2, "include_all_ngrams", IM_TFLITE_BOOL, 0},
    {19, 0, "block_size", IM_TFLITE_INT32, 0},                     /* SpaceToDepth */
    {20, 0, "combiner", IM_TFLITE_INT8, 0},                        /* EmbeddingLookupSparse */
    {21, 0, "fused_activation_function", IM_TFLITE_ACTIVATION, 0}, /* Mul */
    {23, 0, "axis", IM_TFLITE_INT32, 0},                           /* Gather */
    {23, 1, "batch_dims", IM_TFLITE_INT32, 0},
    {27, 0, "keep_dims", IM_TFLITE_BOOL, 0},                       /* Reducer */
    {28, 0, "fused_activation_function", IM_TFLITE_ACTIVATION, 0}, /* Sub */
    {29, 0, "fused_activation_function", IM_TFLITE_ACTIVATION, 0}, /* Div */
    {30, 0, "squeeze_dims", IM_TFLITE_INT32_LIST, 0},              /* Squeeze */
    {31, 0, "time_major", IM_TFLITE_BOOL, 0},                      /* SequenceRNN */
    {31, 1, "fused_activation_function", IM_TFLITE_ACTIVATION, 0},
    {31, 2, "asymmetric_quantize_inputs", IM_TFLITE_BOOL, 0},
    {32, 0, "begin_mask", IM_TFLITE_INT32, 0}, /* StridedSlice */
    {32, 1, "end_mask", IM_TFLITE_INT32, 0},
    {32, 2, "ellipsis_mask", IM_TFLITE_INT32, 0},
    {32, 3, "new_axis_mask", IM_TFLITE_INT32, 0},
    {32, 4, "shrink_axis_mask", IM_TFLITE_INT32, 0},
    {32, 5, "offset", IM_TFLITE_BOOL, 0},
    {35, 0, "num_splits", IM_TFLITE_INT32, 0},         /* Split */
    {37, 0, "in_data_type", IM_TFLITE_TENSOR_TYPE, 0}, /* Cast */
    {37, 1, "out_data_type", IM_TFLITE_TENSOR_TYPE, 0},
    {40, 0, "output_type", IM_TFLITE_TENSOR_TYPE, 0}, /* ArgMax */
    {49, 0, "padding", IM_TFLITE_PADDING, 0},         /* TransposeConv */
    {49, 1, "stride_w", IM_TFLITE_INT32, 0},
    {49, 2, "stride_h", IM_TFLITE_INT32, 0},
    {49, 3, "fused_activation_function", IM_TFLITE_ACTIVATION, 0},
    {50, 0, "validate_indices", IM_TFLITE_BOOL, 0},   /* SparseToDense */
    {55, 0, "out_type", IM_TFLITE_TENSOR_TYPE, 0},    /* Shape */
    {57, 0, "output_type", IM_TFLITE_TENSOR_TYPE, 0}, /* ArgMin */
    {58, 0, "min", IM_TFLITE_FLOAT, 0},               /* FakeQuant */
    {58, 1, "max", IM_TFLITE_FLOAT, 0},
    {58, 2, "num_bits", IM_TFLITE_INT32, 0},
    {58, 3, "narrow_range", IM_TFLITE_BOOL, 0},
    {59, 0, "values_count", IM_TFLITE_INT32, 0}, /* Pack */
    {59, 1, "axis", IM_TFLITE_INT32, 0},
    {61, 0, "axis", IM_TFLITE_INT32, 0}, /* OneHot */
    {64, 0, "num", IM_TFLITE_INT32, 0},  /* Unpack */
    {64, 1, "axis", IM_TFLITE_INT32, 0},
    {69, 0, "fused_activation_function", IM_TFLITE_ACTIVATION, 0}, /* BidirectionalSequenceLSTM */
    {69, 1, "cell_clip", IM_TFLITE_FLOAT, 0},
    {69, 2, "proj_clip", IM_TFLITE_FLOAT, 0},
    {69, 3, "merge_outputs", IM_TFLITE_BOOL, 0},
    {69, 4, "time_major", IM_TFLITE_BOOL, 1},
    {69, 5, "asymmetric_quantize_inputs", IM_TFLITE_BOOL, 0},
    {70, 0, "time_major", IM_TFLITE_BOOL, 0}, /* BidirectionalSequenceRNN */
    {70, 1, "fused_activation_function", IM_TFLITE_ACTIVATION, 0},
    {70, 2, "merge_outputs", IM_TFLITE_BOOL, 0},
    {70, 3, "asymmetric_quantize_inputs", IM_TFLITE_BOOL, 0},
    {71, 0, "fused_activation_function", IM_TFLITE_ACTIVATION, 0}, /* UnidirectionalSequenceLSTM */
    {71, 1, "cell_clip", IM_TFLITE_FLOAT, 0},
    {71, 2, "proj_clip", IM_TFLITE_FLOAT, 0},
    {71, 3, "time_major", IM_TFLITE_BOOL, 0},
    {71, 4, "asymmetric_quantize_inputs", IM_TFLITE_BOOL, 0},
    {71, 5, "diagonal_recurrent_tensors", IM_TFLITE_BOOL, 0},
    {74, 0, "align_corners", IM_TFLITE_BOOL, 0}, /* ResizeNearestNeighbor */
    {74, 1, "half_pixel_centers", IM_TFLITE_BOOL, 0},
    {75, 0, "alpha", IM_TFLITE_FLOAT, 0},              /* LeakyRelu */
    {77, 0, "mode", IM_TFLITE_MIRROR_MODE, 0},         /* MirrorPad */
    {79, 0, "num_splits", IM_TFLITE_INT32, 0},         /* SplitV */
    {80, 0, "idx_out_type", IM_TFLITE_TENSOR_TYPE, 2}, /* Unique */
    {87, 0, "seq_dim", IM_TFLITE_INT32, 0},            /* ReverseSequence */
    {87, 1, "batch_dim", IM_TFLITE_INT32, 0},
    {92, 0, "then_subgraph_index", IM_TFLITE_SUBGRAPH, 0}, /* If */
    {92, 1, "else_subgraph_index", IM_TFLITE_SUBGRAPH, 0},
    {93, 0, "cond_subgraph_index", IM_TFLITE_SUBGRAPH, 0}, /* While */
    {93, 1, "body_subgraph_index", IM_TFLITE_SUBGRAPH, 0},
    {94, 0, "block_size", IM_TFLITE_INT32, 0}, /* DepthToSpace */
    {101, 0, "adj_x", IM_TFLITE_BOOL, 0},      /* BatchMatMul */
    {101, 1, "adj_y", IM_TFLITE_BOOL, 0},
    {101, 2, "asymmetric_quantize_inputs", IM_TFLITE_BOOL, 0},
    {102, 0, "exclusive", IM_TFLITE_BOOL, 0}, /* Cumsum */
    {102, 1, "reverse", IM_TFLITE_BOOL, 0},
    {103, 0, "init_subgraph_index", IM_TFLITE_SUBGRAPH, 0}, /* CallOnce */
    {106, 0, "padding", IM_TFLITE_PADDING, 0},              /* Conv3D */
    {106, 1, "stride_d", IM_TFLITE_INT32, 0},
    {106, 2, "stride_w", IM_TFLITE_INT32, 0},
    {106, 3, "stride_h", IM_TFLITE_INT32, 0},
    {106, 4, "fused_activation_function", IM_TFLITE_ACTIVATION, 0},
    {106, 5, "dilation_d_factor", IM_TFLITE_INT32, 1},
    {106, 6, "dilation_w_factor", IM_TFLITE_INT32, 1},
    {106, 7, "dilation_h_factor", IM_TFLITE_INT32, 1},
    {107, 0, "table_id", IM_TFLITE_INT32, 0}, /* Hashtable */
    {107, 1, "key_dtype", IM_TFLITE_TENSOR_TYPE, 0},
    {107, 2, "value_dtype", IM_TFLITE_TENSOR_TYPE, 0},
    {111, 0, "container", IM_TFLITE_TEXT, 0}, /* VarHandle */
    {111, 1, "shared_name", IM_TFLITE_TEXT, 0},
    {114, 0, "seed", IM_TFLITE_INT64, 0}, /* Random */
    {114, 1, "seed2", IM_TFLITE_INT64, 0},
    {115, 0, "boundaries", IM_TFLITE_FLOAT_LIST, 0},                  /* Bucketize */
    {116, 0, "approximate", IM_TFLITE_BOOL, 0},                       /* Gelu */
    {IM_TFLITE_SECOND_UNION + 1, 0, "dimension", IM_TFLITE_INT64, 0}, /* StablehloConcatenate */
    {IM_TFLITE_SECOND_UNION + 2, 0, "broadcast_dimensions", IM_TFLITE_INT64_LIST,
     0}, /* StablehloBroadcastInDim */
    {IM_TFLITE_SECOND_UNION + 3, 0, "start_indices", IM_TFLITE_INT64_LIST, 0}, /* StablehloSlice */
    {IM_TFLITE_SECOND_UNION + 3, 1, "limit_indices", IM_TFLITE_INT64_LIST, 0},
    {IM_TFLITE_SECOND_UNION + 3, 2, "strides", IM_TFLITE_INT64_LIST, 0},
    {IM_TFLITE_SECOND_UNION + 5, 0, "call_target_name", IM_TFLITE_TEXT,
     0}, /* StablehloCustomCall */
    {IM_TFLITE_SECOND_UNION + 5, 1, "has_side_effect", IM_TFLITE_BOOL, 0},
    {IM_TFLITE_SECOND_UNION + 5, 3, "api_version", IM_TFLITE_INT32, 0},
    {IM_TFLITE_SECOND_UNION + 5, 4, "called_computations", IM_TFLITE_INT32_LIST, 0},
    {IM_TFLITE_SECOND_UNION + 6, 0, "dimensions", IM_TFLITE_INT64_LIST, 0}, /* StablehloReduce */
    {IM_TFLITE_SECOND_UNION + 6, 1, "body_subgraph_index", IM_TFLITE_SUBGRAPH, 0},
    {IM_TFLITE_SECOND_UNION + 10, 0, "edge_padding_low", IM_TFLITE_INT64_LIST,
     0}, /* StablehloPad */
    {IM_TFLITE_SECOND_UNION + 10, 1, "edge_padding_high", IM_TFLITE_INT64_LIST, 0},
    {IM_TFLITE_SECOND_UNION + 10, 2, "interior_padding", IM_TFLITE_INT64_LIST, 0},
    {IM_TFLITE_SECOND_UNION + 11, 0, "iota_dimension", IM_TFLITE_INT64, 0}, /* StablehloIota */
    {IM_TFLITE_SECOND_UNION + 12, 0, "lhs_batching_dimensions", IM_TFLITE_INT64_LIST,
     0}, /* StablehloDotGeneral */
    {IM_TFLITE_SECOND_UNION + 12, 1, "rhs_batching_dimensions", IM_TFLITE_INT64_LIST, 0},
    {IM_TFLITE_SECOND_UNION + 12, 2, "lhs_contracting_dimensions", IM_TFLITE_INT64_LIST, 0},
    {IM_TFLITE_SECOND_UNION + 12, 3, "rhs_contracting_dimensions", IM_TFLITE_INT64_LIST, 0},
    {IM_TFLITE_SECOND_UNION + 15, 0, "cond_subgraph_index", IM_TFLITE_SUBGRAPH,
     0}, /* StablehloWhile */
    {IM_TFLITE_SECOND_UNION + 15, 1, "body_subgraph_index", IM_TFLITE_SUBGRAPH, 0},
    {IM_TFLITE_SECOND_UNION + 17, 0, "permutation", IM_TFLITE_INT64_LIST,
     0},                                                         /* StablehloTranspose */
    {IM_TFLITE_SECOND_UNION + 21, 0, "name", IM_TFLITE_TEXT, 0}, /* StableHLOComposite */
    {IM_TFLITE_SECOND_UNION + 21, 1, "decomposition_subgraph_index", IM_TFLITE_SUBGRAPH, 0},
    {IM_TFLITE_SECOND_UNION + 21, 4, "version", IM_TFLITE_INT32, 0},
};

static const enum im_dtype tensor_types[] = {
    IM_DTYPE_FLOAT32,   IM_DTYPE_FLOAT16,     IM_DTYPE_INT32,       IM_DTYPE_UINT8,
    IM_DTYPE_INT64,     IM_DTYPE_STRING,      IM_DTYPE_BOOL,        IM_DTYPE_INT16,
    IM_DTYPE_COMPLEX64, IM_DTYPE_INT8,        IM_DTYPE_FLOAT64,     IM_DTYPE_COMPLEX128,
    IM_DTYPE_UINT64,    IM_DTYPE_UNKNOWN,     IM_DTYPE_UNKNOWN,     IM_DTYPE_UINT32,
    IM_DTYPE_UINT16,    IM_DTYPE_INT4,        IM_DTYPE_BFLOAT16,    IM_DTYPE_INT2,
    IM_DTYPE_UINT4,     IM_DTYPE_FLOAT8_E4M3, IM_DTYPE_FLOAT8_E5M2,
};

#define NAME_AT(names, index) ((uint64_t)(index) < G_N_ELEMENTS(names) ? (names)[index] : NULL)

const struct im_tflite_option *im_tflite_options(unsigned table, size_t *count) {
    size_t first = 0;

    while (first < G_N_ELEMENTS(options) && options[first].table < table)
        first++;
    *count = 0;
    while (first + *count < G_N_ELEMENTS(options) && options[first + *count].table == table)
        ++*count;
    return options + first;
}

const char *im_tflite_operator_name(int64_t code) {
    return NAME_AT(operator_names, code);
}

const char *im_tflite_enum_name(enum im_tflite_field_type type, int64_t value) {
    static const char *const paddings[] = {"SAME", "VALID"};
    static const char *const mirror_modes[] = {"REFLECT", "SYMMETRIC"};
    static const char *const activations[] = {"NONE",  "RELU", "RELU_N1_TO_1",
                                              "RELU6", "TANH", "SIGN_BIT"};

    switch (type) {
    case IM_TFLITE_PADDING:
        return NAME_AT(paddings, value);
    case IM_TFLITE_ACTIVATION:
        return NAME_AT(activations, value);
    case IM_TFLITE_MIRROR_MODE:
        return NAME_AT(mirror_modes, value);
    default:
        return im_dtype_name(im_tflite_dtype(value));
    }
}

enum im_dtype im_tflite_dtype(int64_t code) {
    return (uint64_t)code < G_N_ELEMENTS(tensor_types) ? tensor_types[code] : IM_DTYPE_UNKNOWN;
}
