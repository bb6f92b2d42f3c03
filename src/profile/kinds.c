#include "profile/kinds.h"

#include <glib.h>
#include <string.h>

#include "graph/graph.h"

/* Each word has a blank on both sides. */
static const char *const words[] = {
    [IM_KIND_PRODUCT] =
        " conv conv2d conv3d convolution groupconvolution depthwiseconv2d fusedconv"
        " nhwcconv nhwcfusedconv qlinearconv convinteger binaryconvolution"
        " convtranspose transposeconv conv3dtranspose deconvolution"
        " convolutionbackpropdata groupconvolutionbackpropdata"
        " convolution2dtransposebias matmul gemm fusedgemm fusedmatmul qgemm"
        " qlinearmatmul matmulinteger matmulintegertofloat dynamicquantizematmul"
        " matmulnbits fullyconnected batchmatmul batchmatrixmultiply dynamicfullyconnected ",
    [IM_KIND_POOL] = " pooling maxpool avgpool averagepool globalaveragepool globalmaxpool"
                     " maxpool2d averagepool2d l2pool2d maxpooling averagepooling nhwcmaxpool"
                     " globalaveragepooling qlinearaveragepool qlinearglobalaveragepool reduce"
                     " reducemean reducemax reducemin reducesum mean sum ",
    [IM_KIND_RECURRENT] = " lstm gru rnn lstmcell grucell rnncell lstmsequence grusequence"
                          " rnnsequence rnnseq dynamicquantizelstm unidirectionalsequencelstm ",
    [IM_KIND_SOFTMAX] = " softmax qlinearsoftmax ",
    [IM_KIND_CONCAT] = " concat concatenation qlinearconcat pack ",
    [IM_KIND_SLICE] = " slice stridedslice split splitv variadicsplit unpack ",
    [IM_KIND_RESIZE] = " resize upsample interpolate resizebilinear resizenearestneighbor ",
    [IM_KIND_PAD] = " pad padv2 mirrorpad constantpad ",
    [IM_KIND_ELEMENTWISE] =
        " eltwise subgraph add sub subtract mul multiply div divide neg negate"
        " negative abs exp log sqrt rsqrt square pow power powerstatic"
        " squareddifference max min maximum minimum relu relu6 relun1to1"
        " leakyrelu prelu elu selu gelu erf clip clamp sigmoid logistic tanh"
        " hardsigmoid hsigmoid hardswish hswish swish mish softplus round"
        " floor batchnormalization batchnorminference qlinearadd qlinearmul"
        " binaryelementwise unaryelementwise squareroot reciprocalsquareroot approxgelu ",
    [IM_KIND_QUANTIZE] = " quantize dequantize quantizelinear dequantizelinear fakequantize ",
    [IM_KIND_TRANSPOSE] = " transpose ",
    [IM_KIND_CAST] = " cast convert ",
    [IM_KIND_RESHAPE] = " reshape flatten squeeze unsqueeze expanddims staticreshape "
                        "staticexpanddims fusedims splitdims copy ",
    [IM_KIND_IDENTITY] = " identity dropout ",
    [IM_KIND_REORDER] = " reorder reorderinput reorderoutput memcpyfromhost memcpytohost packlh ",
    [IM_KIND_SHAPE] = " shape shapeof size ",
    [IM_KIND_PORT] = " parameter input result output const constant ",
};

char *im_kind_word(const char *op) {
    GString *word = g_string_new(NULL);

    for (const char *at = im_op_bare(op); *at && *at != '('; at++) {
        if (*at != '_' && *at != ' ')
            g_string_append_c(word, g_ascii_tolower(*at));
    }
    return g_string_free(word, FALSE);
}

enum im_kind im_kind_of(const char *op) {
    g_autofree char *word = im_kind_word(op);
    g_autofree char *spaced = g_strconcat(" ", word, " ", NULL);

    /* ONNX's Sum adds tensors; TFLite's SUM reduces one. */
    if (strcmp(op, "Sum") == 0)
        return IM_KIND_ELEMENTWISE;
    for (size_t kind = IM_KIND_OTHER + 1; kind < G_N_ELEMENTS(words); kind++) {
        if (strstr(words[kind], spaced))
            return (enum im_kind)kind;
    }
    return IM_KIND_OTHER;
}

enum im_kind im_kind_of_gpu_kernel(const char *name) {
    static const struct {
        const char *start;
        enum im_kind kind;
    } starts[] = {
        {"convert", IM_KIND_CAST},
        {"conv", IM_KIND_PRODUCT},
        {"depthwise_conv", IM_KIND_PRODUCT},
        {"batched_mat", IM_KIND_PRODUCT},
        {"fully_connected", IM_KIND_PRODUCT},
        {"pooling", IM_KIND_POOL},
        {"reduce", IM_KIND_POOL},
        {"concat", IM_KIND_CONCAT},
        {"resize", IM_KIND_RESIZE},
        {"softmax", IM_KIND_SOFTMAX},
    };
    /* Some releases put the node's number after its name. */
    g_autofree char *word = g_strndup(name, strcspn(name, " "));

    for (size_t i = 0; i < G_N_ELEMENTS(starts); i++) {
        if (g_str_has_prefix(word, starts[i].start))
            return starts[i].kind;
    }
    return im_kind_of(word);
}

bool im_kind_only_moves(enum im_kind kind) {
    return kind >= IM_KIND_TRANSPOSE && kind <= IM_KIND_REORDER;
}

const char *im_precision_name(enum im_dtype type) {
    static const char *const names[IM_DTYPE_COUNT] = {
        [IM_DTYPE_FLOAT16] = "f16", [IM_DTYPE_BFLOAT16] = "bf16", [IM_DTYPE_FLOAT32] = "f32",
        [IM_DTYPE_FLOAT64] = "f64", [IM_DTYPE_INT8] = "i8",       [IM_DTYPE_INT16] = "i16",
        [IM_DTYPE_INT32] = "i32",   [IM_DTYPE_INT64] = "i64",     [IM_DTYPE_UINT8] = "u8",
        [IM_DTYPE_UINT16] = "u16",  [IM_DTYPE_UINT32] = "u32",    [IM_DTYPE_UINT64] = "u64",
    };

    return names[type] ? names[type] : im_dtype_name(type);
}
