/* What an operator does, in words that hold for every format. Each operator's row in its format's
 * table gives these, so that no other code needs a list of operators' names. */
#ifndef IM_GRAPH_CLASSES_H
#define IM_GRAPH_CLASSES_H

enum im_op_class {
    IM_CLASS_OTHER,       /* none of those below, or an unknown operator */
    IM_CLASS_PORT,        /* stands for an input, an output or a weight, and does no work */
    IM_CLASS_CONVOLUTION, /* also a deconvolution */
    IM_CLASS_MATMUL,
    IM_CLASS_ATTENTION,
    IM_CLASS_RECURRENT,
    IM_CLASS_POOL,
    IM_CLASS_REDUCE,
    IM_CLASS_TOP_K,
    IM_CLASS_NORMALIZE,
    IM_CLASS_SOFTMAX,
    IM_CLASS_ELEMENTWISE, /* arithmetic, comparisons and activations */
    IM_CLASS_SELECT,      /* picks each element from one of two tensors */
    IM_CLASS_QUANTIZE,    /* or dequantizes */
    IM_CLASS_CAST,
    IM_CLASS_IDENTITY,
    IM_CLASS_RESHAPE, /* also flattens, squeezes and unsqueezes */
    IM_CLASS_TRANSPOSE,
    IM_CLASS_REORDER, /* a runtime's own change of memory layout or device */
    IM_CLASS_EXPAND,  /* broadcasts or tiles */
    IM_CLASS_CONCAT,
    IM_CLASS_SLICE,
    IM_CLASS_SPLIT,
    IM_CLASS_PAD,
    IM_CLASS_RESIZE,
    IM_CLASS_GATHER,     /* reads a table at indices along one axis */
    IM_CLASS_GATHER_ND,  /* the same, with an index for each of several axes */
    IM_CLASS_SCATTER,    /* writes into a table at indices along one axis */
    IM_CLASS_SCATTER_ND, /* the same, with an index for each of several axes */
    IM_CLASS_EMBEDDING,  /* looks up rows; which input holds the indices differs by operator */
    IM_CLASS_ONE_HOT,
    IM_CLASS_SHAPE, /* reads only the shape of its input */
    IM_CLASS_FILL,  /* makes a tensor of a given shape */
    IM_CLASS_RANGE,
    IM_CLASS_BRANCH,
    IM_CLASS_LOOP,
    IM_CLASS_CALL,
};

/* What an elementwise operator or a reduction computes, where shape inference can follow it. */
enum im_arithmetic {
    IM_ARITHMETIC_NONE, /* gives no values */
    IM_ADD,
    IM_SUBTRACT,
    IM_MULTIPLY,
    IM_DIVIDE, /* integers round towards zero */
    IM_FLOOR_DIVIDE,
    IM_REMAINDER, /* has the dividend's sign */
    IM_FLOOR_MODULO,
    IM_POWER,
    IM_MINIMUM,
    IM_MAXIMUM,
    IM_EQUAL,
    IM_NOT_EQUAL,
    IM_LESS,
    IM_LESS_OR_EQUAL,
    IM_GREATER,
    IM_GREATER_OR_EQUAL,
    IM_AND,
    IM_OR,
    IM_XOR,
    /* These ignore the second operand. */
    IM_COPY,
    IM_NOT,
    IM_NEGATE,
    IM_ABSOLUTE,
    IM_FLOOR,
    IM_CEILING,
    IM_ROUND, /* halves go to the even neighbour */
    IM_SQUARE_ROOT,
    IM_RECIPROCAL,
};

#endif
