#include "profile/kinds.h"

#include <glib.h>
#include <string.h>

#include "graph/op_names.h"

static const enum im_kind kinds_of_classes[IM_CLASS_CALL + 1] = {
    [IM_CLASS_PORT] = IM_KIND_PORT,           [IM_CLASS_CONVOLUTION] = IM_KIND_PRODUCT,
    [IM_CLASS_MATMUL] = IM_KIND_PRODUCT,      [IM_CLASS_RECURRENT] = IM_KIND_RECURRENT,
    [IM_CLASS_POOL] = IM_KIND_POOL,           [IM_CLASS_REDUCE] = IM_KIND_POOL,
    [IM_CLASS_SOFTMAX] = IM_KIND_SOFTMAX,     [IM_CLASS_ELEMENTWISE] = IM_KIND_ELEMENTWISE,
    [IM_CLASS_QUANTIZE] = IM_KIND_QUANTIZE,   [IM_CLASS_CAST] = IM_KIND_CAST,
    [IM_CLASS_IDENTITY] = IM_KIND_IDENTITY,   [IM_CLASS_RESHAPE] = IM_KIND_RESHAPE,
    [IM_CLASS_TRANSPOSE] = IM_KIND_TRANSPOSE, [IM_CLASS_REORDER] = IM_KIND_REORDER,
    [IM_CLASS_CONCAT] = IM_KIND_CONCAT,       [IM_CLASS_SLICE] = IM_KIND_SLICE,
    [IM_CLASS_SPLIT] = IM_KIND_SLICE,         [IM_CLASS_PAD] = IM_KIND_PAD,
    [IM_CLASS_RESIZE] = IM_KIND_RESIZE,       [IM_CLASS_SHAPE] = IM_KIND_SHAPE,
};

/* The words that runtimes have for their own kernels, and batch normalization, which they run as a
 * multiplication and an addition. Each word has a blank on both sides. */
static const char *const words[] = {
    [IM_KIND_PRODUCT] = " deconvolution batchmatrixmultiply dynamicfullyconnected ",
    [IM_KIND_POOL] = " pooling maxpooling averagepooling globalaveragepooling reduce ",
    [IM_KIND_RECURRENT] = " rnnseq ",
    [IM_KIND_CONCAT] = " memoryoutput ",
    [IM_KIND_PAD] = " constantpad ",
    [IM_KIND_ELEMENTWISE] = (" eltwise subgraph negate powerstatic binaryelementwise"
                             " unaryelementwise squareroot reciprocalsquareroot approxgelu"
                             " batchnormalization batchnorminference "),
    [IM_KIND_RESHAPE] = " staticreshape staticexpanddims fusedims splitdims copy ",
    [IM_KIND_REORDER] = " reorder packlh ",
};

enum im_kind im_kind_of(const char *op) {
    g_autofree char *word = im_op_word(op);
    g_autofree char *spaced = g_strconcat(" ", word, " ", NULL);

    for (size_t kind = 0; kind < G_N_ELEMENTS(words); kind++) {
        if (words[kind] && strstr(words[kind], spaced))
            return (enum im_kind)kind;
    }
    return kinds_of_classes[im_op_class_of(op)];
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
