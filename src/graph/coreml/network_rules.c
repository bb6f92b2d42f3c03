/* The layers of a Core ML neural network. Its file states no shape but the model's own. */
#include <string.h>

#include "graph/coreml/rules.h"

enum { SEQUENCE = -5, CHANNELS = -3, HEIGHT = -2, WIDTH = -1 };

/* The file has weights as a flat run, rounded up to whole bytes. */
static void shape_weights(const struct im_step *step, size_t input, struct im_shape shape) {
    struct im_tensor *weights = im_layer_input(step->layer, input);
    int64_t wanted = im_shape_elements(&shape);
    int64_t held = weights ? im_shape_elements(&weights->shape) : IM_UNKNOWN;

    if (wanted > 0 && held >= wanted && held - wanted < 8 && weights->stored)
        weights->shape = shape;
}

static struct im_slide read_window(const struct im_step *step, enum im_operation_kind kind) {
    struct im_operation *window = im_step_operation(step, kind);
    struct im_list kernel = im_step_attribute(step, "kernelSize");
    struct im_list strides = im_step_attribute(step, "stride");
    struct im_list dilations = im_step_attribute(step, "dilationFactor");
    struct im_list pads = im_step_attribute(step, "paddingAmounts");
    struct im_slide slide = {.window = window, .data = step->in};

    window->spatial_rank = 2;
    window->kernel[0] = window->kernel[1] = 3;
    window->ceil_mode = im_step_says(step, "padding", "includeLastPixel");
    im_window_read(window, window->kernel, &kernel, 0, 1);
    im_window_read(window, window->strides, &strides, 0, 1);
    im_window_read(window, window->dilations, &dilations, 0, 1);
    im_window_read(window, window->pads_begin, &pads, 0, window->ceil_mode ? 1 : 2);
    im_window_read(window, window->pads_end, &pads, !window->ceil_mode, window->ceil_mode ? 1 : 2);
    if (im_step_says(step, "padding", "same"))
        slide.padding = im_step_says(step, "asymmetryMode", "TOP_LEFT_HEAVY")
                            ? IM_PADDING_SAME_LOWER
                            : IM_PADDING_SAME_UPPER;
    return slide;
}

static int64_t axis_number(const struct im_step *step, const char *prefix, const char *suffix,
                           int64_t fallback) {
    g_autofree char *name = g_strconcat(prefix, suffix, NULL);

    return im_layer_integer(step->layer, name, fallback);
}

static struct im_slide read_window_3d(const struct im_step *step, enum im_operation_kind kind) {
    static const char *const names[][3] = {
        {"Depth", "Front", "Back"}, {"Height", "Top", "Bottom"}, {"Width", "Left", "Right"}};
    struct im_operation *window = im_step_operation(step, kind);

    window->spatial_rank = 3;
    for (int i = 0; i < 3; i++) {
        window->kernel[i] = axis_number(step, "kernel", names[i][0], IM_UNKNOWN);
        window->strides[i] = axis_number(step, "stride", names[i][0], 1);
        window->dilations[i] = axis_number(step, "dilation", names[i][0], 1);
        window->pads_begin[i] = axis_number(step, "customPadding", names[i][1], 0);
        window->pads_end[i] = axis_number(step, "customPadding", names[i][2], 0);
    }
    return (struct im_slide){.window = window,
                             .padding = im_step_says(step, "paddingType", "SAME")
                                            ? IM_PADDING_SAME_UPPER
                                            : IM_PADDING_EXPLICIT,
                             .data = step->in};
}

static bool convolution(struct im_step *step) {
    bool spreads = im_step_size(step, "isDeconvolution") == 1;
    bool is_3d = im_layer_attribute(step->layer, "kernelDepth") != NULL;
    struct im_slide slide = (is_3d ? read_window_3d : read_window)(
        step, spreads ? IM_OPERATION_DECONVOLUTION : IM_OPERATION_CONVOLUTION);
    struct im_operation *window = slide.window;
    struct im_list sizes = im_step_attribute(step, "outputShape");
    int64_t wanted[IM_MAX_SPATIAL_RANK] = {IM_UNKNOWN, IM_UNKNOWN, IM_UNKNOWN};
    int64_t inputs = im_step_size(step, is_3d ? "inputChannels" : "kernelChannels");

    window->groups = MAX(im_step_size(step, "nGroups"), 1);
    window->output_channels = im_step_size(step, "outputChannels");
    slide.group_inputs = is_3d || spreads ? im_dim_divide(inputs, window->groups) : inputs;
    im_window_read(window, wanted, &sizes, 0, 1);
    slide.wanted = sizes.count != 0 ? wanted : NULL;

    struct im_shape weights =
        spreads ? IM_SHAPE(inputs, im_dim_divide(window->output_channels, window->groups))
                : IM_SHAPE(window->output_channels, slide.group_inputs);
    for (int i = 0; i < window->spatial_rank; i++)
        weights = im_shape_inserting(weights, -1, window->kernel[i]);
    shape_weights(step, 1, weights);
    return im_step_slide(step, &slide);
}

enum { GLOBAL = 1 }; /* the `detail` of a pool whose window is always its whole input */

static bool pool(struct im_step *step) {
    struct im_slide slide =
        (g_str_has_suffix(step->layer->op, "3d") ? read_window_3d
                                                 : read_window)(step, IM_OPERATION_POOLING);

    slide.global = step->op->detail == GLOBAL || im_step_size(step, "globalPooling") == 1;
    if (slide.global) {
        int rank = slide.window->spatial_rank;

        slide.window = im_step_operation(step, IM_OPERATION_POOLING);
        slide.window->spatial_rank = rank;
    }
    slide.window->variant =
        im_step_says(step, "type", "AVERAGE") ? "AVG" : im_layer_text(step->layer, "type", NULL);
    return im_step_slide(step, &slide);
}

static struct im_shape with_image(const struct im_shape *in, int64_t channels, int64_t height,
                                  int64_t width) {
    return im_shape_with(im_shape_with(im_shape_with(*in, CHANNELS, channels), HEIGHT, height),
                         WIDTH, width);
}

static int64_t image_elements(const struct im_shape *shape) {
    return im_shape_product(shape, shape->rank + CHANNELS, shape->rank);
}

static bool inner_product(struct im_step *step) {
    const struct im_shape *in = &step->in->shape;
    int64_t inputs = im_step_size(step, "inputChannels"),
            outputs = im_step_size(step, "outputChannels");

    shape_weights(step, 1, IM_SHAPE(outputs, inputs));
    if (in->rank < 4)
        return im_step_dense(step, inputs, outputs);
    im_step_operation(step, IM_OPERATION_FULLY_CONNECTED)->output_channels = outputs;
    step->out->shape = with_image(in, outputs, 1, 1);
    step->layer->macs = im_dim_multiply(im_shape_elements(in), outputs);
    return im_dim_check(image_elements(in), inputs, "the size differs from that of the weights",
                        step->err);
}

static bool batched_matmul(struct im_step *step) {
    int64_t inputs = im_step_size(step, "weightMatrixFirstDimension");
    int64_t outputs = im_step_size(step, "weightMatrixSecondDimension");

    if (!im_step_input(step, 1)->stored)
        return im_op_matmul(step);
    shape_weights(step, 1, IM_SHAPE(outputs, inputs));
    return im_step_dense(step, inputs, outputs);
}

static bool dot(struct im_step *step) {
    step->out->shape = with_image(&step->in->shape, 1, 1, 1);
    step->layer->macs = im_shape_elements(&step->in->shape);
    return true;
}

/* `detail` is the number of gates. */
static bool recurrent(struct im_step *step) {
    const struct im_shape *in = &step->in->shape;
    int64_t size = im_step_size(step, "outputVectorSize"),
            directions = g_str_has_prefix(step->layer->op, "bi") ? 2 : 1;
    int64_t per_gate =
        im_dim_multiply(im_dim_add(im_step_size(step, "inputVectorSize"), size), size);
    size_t first_weights = 1;

    while (first_weights < step->operand_count && !im_step_input(step, first_weights)->stored)
        first_weights++;
    im_step_ignore_states(step, first_weights);
    step->layer->macs =
        im_dim_multiply(im_dim_multiply(im_shape_product(in, 0, in->rank + CHANNELS), per_gate),
                        step->op->detail * directions);
    im_step_shape_outputs(step, im_shape_with(with_image(in, size, 1, 1), SEQUENCE, 1));
    step->out->shape = with_image(in, im_dim_multiply(size, directions), 1, 1);
    if (im_step_size(step, "sequenceOutput") != 1)
        step->out->shape = im_shape_with(step->out->shape, SEQUENCE, 1);
    return true;
}

static bool activation(struct im_step *step) {
    static const struct {
        const char *type, *variant;
    } kinds[] = {
        {.type = "ReLU", .variant = "RELU"},
        {.type = "leakyReLU", .variant = "LEAKY_RELU"},
        {.type = "PReLU", .variant = "PRELU"},
        {.type = "tanh", .variant = "TANH"},
        {.type = "sigmoid", .variant = "LOGISTIC"},
        {.type = "sigmoidHard", .variant = "HARD_SIGMOID"},
        {.type = "ELU", .variant = "ELU"},
        {.type = "softsign", .variant = "SOFTSIGN"},
        {.type = "softplus", .variant = "SOFT_RELU"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (im_step_says(step, "type", kinds[i].type))
            im_step_operation(step, IM_OPERATION_ACTIVATION)->variant = kinds[i].variant;
    }
    return im_op_unary(step);
}

static bool load_constant(struct im_step *step) {
    struct im_list sizes = im_step_list(step, step->op->sizes);
    struct im_shape shape = im_list_to_shape(&sizes);

    shape_weights(step, 0, shape);
    while (strcmp(step->layer->op, "loadConstant") == 0 && shape.rank >= 0 && shape.rank < 5)
        shape = im_shape_inserting(shape, 0, 1);
    im_rule_view(step->out, step->in, shape);
    return im_op_constant(step);
}

/* Gives `axis` the size in `sizes`. */
static bool set_dimension(struct im_step *step) {
    step->out->shape = im_shape_with(step->in->shape, im_step_item(step, step->op->axis),
                                     im_step_item(step, step->op->sizes));
    return true;
}

static bool flatten(struct im_step *step) {
    im_step_operation(step, IM_OPERATION_RESHAPE);
    step->out->shape = with_image(&step->in->shape, image_elements(&step->in->shape), 1, 1);
    return true;
}

static bool reshape_image(struct im_step *step) {
    struct im_list target = im_step_list(step, step->op->sizes);
    struct im_shape sizes = im_list_to_shape(&target);

    im_step_operation(step, IM_OPERATION_RESHAPE);
    step->out->shape = with_image(&step->in->shape, im_shape_dim(&sizes, CHANNELS),
                                  im_shape_dim(&sizes, HEIGHT), im_shape_dim(&sizes, WIDTH));
    if (sizes.rank == 4)
        step->out->shape = im_shape_with(step->out->shape, SEQUENCE, sizes.dims[0]);
    return im_dim_check(im_shape_elements(&step->in->shape), im_shape_elements(&step->out->shape),
                        "the numbers of elements differ", step->err);
}

/* The order is of [sequence, channels, height, width]: the batch stays. */
static bool permute(struct im_step *step) {
    struct im_list order = im_step_list(step, step->op->axes);
    struct im_list all = {.count = 5, .items = {0, 1}};

    for (int i = 0; i < 4; i++) {
        int64_t axis = im_list_item(&order, i, i);

        all.items[i + (i > 0)] = axis > 0 && axis < 4 ? axis + 1 : axis;
    }
    return step->in->shape.rank != 5 || im_rule_transpose(step->out, step->in, &all, step->err);
}

static bool concat_images(struct im_step *step) {
    return im_rule_concat(step->out, step->layer->inputs, step->operand_count,
                          im_step_size(step, "sequenceConcat") == 1 ? SEQUENCE : CHANNELS,
                          step->err);
}

static bool crop(struct im_step *step) {
    struct im_list margins = im_step_list(step, step->op->sizes);
    const struct im_shape *sizes = &im_step_input(step, step->operand_count > 1)->shape;

    step->out->shape = step->in->shape;
    for (int axis = HEIGHT; axis <= WIDTH; axis++) {
        int64_t size = im_shape_dim(sizes, axis);
        int64_t margin = im_dim_add(im_list_item(&margins, 2 * (axis - HEIGHT), 0),
                                    im_list_item(&margins, 2 * (axis - HEIGHT) + 1, 0));

        step->out->shape = im_shape_with(step->out->shape, axis,
                                         size < 0 || margin < 0 ? IM_UNKNOWN : size - margin);
    }
    return true;
}

static bool constant_pad(struct im_step *step) {
    return step->operand_count != 1 || im_step_size(step, "padToGivenOutputSizeMode") == 1 ||
           im_op_pad(step);
}

static bool upsample(struct im_step *step) {
    const struct im_attribute *fractions =
        im_layer_attribute(step->layer, "fractionalScalingFactor");
    struct im_list factors = im_step_list(step, step->op->sizes);

    if (fractions && fractions->count == 2)
        im_coreml_scale_image(step, im_value_real(fractions->reals[0]),
                              im_value_real(fractions->reals[1]));
    else
        im_coreml_scale_image(step, im_value_of_dim(im_list_item(&factors, 0, 1)),
                              im_value_of_dim(im_list_item(&factors, 1, 1)));
    return true;
}

static bool resize(struct im_step *step) {
    struct im_list sizes = im_step_list(step, step->op->sizes);

    step->out->shape = with_image(&step->in->shape, im_shape_dim(&step->in->shape, CHANNELS),
                                  im_list_item(&sizes, 0, 1), im_list_item(&sizes, 1, 1));
    return true;
}

static bool reorganize(struct im_step *step) {
    step->out->shape =
        im_shape_shuffle(&step->in->shape, im_step_size(step, "blockSize"),
                         !im_step_says(step, "mode", "SPACE_TO_DEPTH"), CHANNELS, HEIGHT, 2);
    return true;
}

static bool reduce_image(struct im_step *step) {
    const char *axes = im_layer_text(step->layer, "axis", "CHW");

    step->out->shape = step->in->shape;
    for (int axis = CHANNELS; axis <= WIDTH; axis++) {
        if (strchr(axes, "CHW"[axis - CHANNELS]))
            step->out->shape = im_shape_with(step->out->shape, axis, 1);
    }
    return true;
}

static bool reduce(struct im_step *step) {
    struct im_list axes = im_step_attribute(step, "axes");

    axes.count *= im_step_size(step, "reduceAll") != 1;
    return im_rule_reduce(step->out, step->in, &axes, im_step_size(step, "keepDims") == 1,
                          IM_ARITHMETIC_NONE, step->err);
}

static bool find_extreme(struct im_step *step) {
    int64_t axis = im_step_item(step, step->op->axis);

    step->out->shape = im_step_size(step, "removeDim") == 1
                           ? im_shape_without(step->in->shape, axis)
                           : im_shape_with(step->in->shape, axis, 1);
    return true;
}

static bool slice_image(struct im_step *step) {
    struct im_list starts = im_step_list(step, step->op->starts),
                   ends = im_step_list(step, step->op->ends);
    struct im_list steps = im_step_list(step, step->op->steps);
    int axis = im_step_says(step, "axis", "CHANNEL_AXIS")  ? CHANNELS
               : im_step_says(step, "axis", "HEIGHT_AXIS") ? HEIGHT
                                                           : WIDTH;

    return im_rule_slice(step->out, step->in, &starts, &ends, &IM_LIST(axis), &steps, step->err);
}

static bool repeat_sequence(struct im_step *step) {
    step->out->shape = im_shape_with(step->in->shape, SEQUENCE,
                                     im_dim_multiply(im_shape_dim(&step->in->shape, SEQUENCE),
                                                     im_step_size(step, "nRepetitions")));
    return true;
}

static bool reshape_like(struct im_step *step) {
    im_step_operation(step, IM_OPERATION_RESHAPE);
    return im_op_same_shape(step);
}

/* Such a layer takes its settings from further inputs if it has any, and the file's are stale. */
static bool with_one_input(struct im_step *step) {
    return step->operand_count != 1 ||
           (step->op->op_class == IM_CLASS_EXPAND  ? im_op_tile
            : step->op->op_class == IM_CLASS_TOP_K ? im_op_top_k
                                                   : im_op_one_hot)(step);
}

static const struct im_slice_masks masks = {
    .open_start = "beginMasks", .open_end = "endMasks", .dropped = "squeezeMasks"};

// clang-format off
static const struct im_op ops[] = {
    IM_OP("convolution convolution3d", CONVOLUTION, convolution),
    IM_OP("innerProduct", MATMUL, inner_product),
    IM_OP("batchedMatmul", MATMUL, batched_matmul, .transpose_a = IM_NAMED("transposeA"),
          .transpose_b = IM_NAMED("transposeB")),
    IM_OP("dot", MATMUL, dot),
    IM_OP("simpleRecurrent", RECURRENT, recurrent, .detail = 1),
    IM_OP("gru", RECURRENT, recurrent, .detail = 3),
    IM_OP("uniDirectionalLSTM biDirectionalLSTM", RECURRENT, recurrent, .detail = 4),

    IM_OP("pooling pooling3d", POOL, pool),
    IM_OP("globalPooling3d", POOL, pool, .detail = GLOBAL),
    IM_OP("lrn", NORMALIZE, im_coreml_lrn, .sizes = IM_NAMED("localSize")),
    IM_OP("batchnorm mvn l2normalize layerNormalization", NORMALIZE, im_op_same_shape),
    IM_OP("softmax softmaxND", SOFTMAX, im_op_softmax),
    IM_OP("activation", ELEMENTWISE, activation),
    IM_ACTIVATION("tanh", "TANH"),
    IM_ACTIVATION("gelu", "GELU"),
    IM_OP("copy", IDENTITY, im_op_identity),
    IM_OP("loadConstant loadConstantND", PORT, load_constant, .sizes = IM_NAMED("shape")),

    IM_ARITHMETIC("addBroadcastable", im_op_elementwise, IM_ADD),
    IM_ARITHMETIC("subtractBroadcastable", im_op_elementwise, IM_SUBTRACT),
    IM_ARITHMETIC("multiplyBroadcastable", im_op_elementwise, IM_MULTIPLY),
    IM_ARITHMETIC("floorDivBroadcastable", im_op_elementwise, IM_FLOOR_DIVIDE),
    IM_OP("add multiply average max min equal notEqual lessThan lessEqual greaterThan greaterEqual "
          "logicalOr logicalXor logicalAnd modBroadcastable minBroadcastable maxBroadcastable "
          "powBroadcastable divideBroadcastable", ELEMENTWISE, im_op_elementwise),
    IM_OP("whereBroadcastable", SELECT, im_op_elementwise),
    IM_OP("unary scale bias clip ceil floor sign round exp2 sin cos tan asin acos atan sinh cosh "
          "asinh acosh atanh erf logicalNot clampedReLU", ELEMENTWISE, im_op_same_shape),
    IM_OP("scatter scatterAlongAxis", SCATTER, im_op_same_shape),
    IM_OP("scatterND", SCATTER_ND, im_op_same_shape),
    IM_OP("reverse reverseSeq fillLike randomNormalLike randomUniformLike randomBernoulliLike "
          "matrixBandPart lowerTriangular upperTriangular cumSum argSort", OTHER, im_op_same_shape),

    IM_OP("embedding", EMBEDDING, set_dimension, .axis = IM_FIXED(CHANNELS),
          .sizes = IM_NAMED("outputChannels")),
    IM_OP("embeddingND", EMBEDDING, set_dimension, .axis = IM_FIXED(-1),
          .sizes = IM_NAMED("embeddingSize")),
    IM_OP("categoricalDistribution", OTHER, set_dimension, .axis = IM_FIXED(-1),
          .sizes = IM_NAMED("numSamples")),
    IM_OP("sliceBySize", SLICE, set_dimension, .axis = IM_NAMED("axis"), .sizes = IM_NAMED("size")),
    IM_OP("flatten", RESHAPE, flatten),
    IM_OP("reshape", RESHAPE, reshape_image, .sizes = IM_NAMED("targetShape")),
    IM_OP("permute", TRANSPOSE, permute, .axes = IM_NAMED("axis")),
    IM_OP("concat", CONCAT, concat_images),
    IM_OP("split", SPLIT, im_op_split, .axis = IM_FIXED(CHANNELS)),
    IM_OP("slice", SLICE, slice_image, .starts = IM_NAMED("startIndex"),
          .ends = IM_NAMED("endIndex"), .steps = IM_NAMED("stride")),
    IM_OP("crop", SLICE, crop, .sizes = IM_NAMED("cropAmounts")),
    IM_OP("padding", PAD, im_op_pad, .sizes = IM_NAMED("paddingAmounts")),
    IM_OP("upsample", RESIZE, upsample, .sizes = IM_NAMED("scalingFactor")),
    IM_OP("resizeBilinear", RESIZE, resize, .sizes = IM_NAMED("targetSize")),
    IM_OP("reorganizeData", OTHER, reorganize),
    IM_OP("reduce", REDUCE, reduce_image),
    IM_OP("sequenceRepeat", EXPAND, repeat_sequence),

    IM_OP("getShape", SHAPE, im_op_shape),
    IM_OP("reshapeStatic", RESHAPE, im_op_reshape, .sizes = IM_NAMED("targetShape")),
    IM_OP("reshapeDynamic", RESHAPE, im_op_reshape, .sizes = IM_AT(1)),
    IM_OP("rankPreservingReshape", RESHAPE, im_coreml_reshape, .sizes = IM_NAMED("targetShape")),
    IM_OP("reshapeLike", RESHAPE, reshape_like, .data = IM_AT(1), .settings = IM_INPUT(1)),
    IM_OP("flattenTo2D", RESHAPE, im_op_flatten, .axis = IM_NAMED("axis")),
    IM_OP("squeeze", RESHAPE, im_op_squeeze, .axes = IM_NAMED("axes")),
    IM_OP("expandDims", RESHAPE, im_op_unsqueeze, .axes = IM_NAMED("axes")),
    IM_OP("transpose", TRANSPOSE, im_op_transpose, .axes = IM_NAMED("axes")),
    IM_OP("concatND", CONCAT, im_op_concat, .axis = IM_NAMED("axis")),
    IM_OP("stack", CONCAT, im_op_stack, .axis = IM_NAMED("axis")),
    IM_OP("splitND", SPLIT, im_op_split, .axis = IM_NAMED("axis"), .sizes = IM_NAMED("splitSizes")),
    IM_OP("sliceStatic", SLICE, im_op_strided_slice, .starts = IM_NAMED("beginIds"),
          .ends = IM_NAMED("endIds"), .steps = IM_NAMED("strides"), .masks = &masks),
    IM_OP("gather", GATHER, im_op_gather, .indices = IM_AT(1), .axis = IM_NAMED("axis")),
    IM_OP("gatherND", GATHER_ND, im_op_gather_nd, .indices = IM_AT(1)),
    IM_OP("gatherAlongAxis", GATHER, im_op_same_shape, .data = IM_AT(1)),
    IM_OP("constantPad", PAD, constant_pad, .sizes = IM_NAMED("padAmounts")),
    IM_OP("tile", EXPAND, with_one_input, .sizes = IM_NAMED("reps")),
    IM_OP("topK", TOP_K, with_one_input, .sizes = IM_NAMED("K"), .axis = IM_NAMED("axis")),
    IM_OP("oneHot", ONE_HOT, with_one_input, .sizes = IM_NAMED("oneHotVectorSize"),
          .axis = IM_NAMED("axis")),
    IM_OP("slidingWindows", OTHER, im_coreml_windows, .axis = IM_NAMED("axis"),
          .sizes = IM_NAMED("windowSize"), .steps = IM_NAMED("step")),
    IM_OP("broadcastToLike", EXPAND, im_op_elementwise),
    IM_OP("broadcastToStatic", EXPAND, im_op_expand, .sizes = IM_NAMED("targetShape")),
    IM_OP("broadcastToDynamic", EXPAND, im_op_expand, .sizes = IM_AT(1)),
    IM_OP("fillStatic", FILL, im_op_fill, .sizes = IM_NAMED("targetShape"),
          .value = IM_NAMED("value")),
    IM_OP("randomNormalStatic randomUniformStatic randomBernoulliStatic", FILL, im_op_fill,
          .sizes = IM_NAMED("outputShape")),
    IM_OP("fillDynamic randomNormalDynamic randomUniformDynamic randomBernoulliDynamic", FILL,
          im_op_fill, .sizes = IM_AT(0)),
    IM_OP("rangeStatic", RANGE, im_op_range, .starts = IM_NAMED("startValue"),
          .ends = IM_NAMED("endValue"), .steps = IM_NAMED("stepSizeValue")),
    IM_OP("argMin argMax", REDUCE, find_extreme, .axis = IM_NAMED("axis")),
    IM_OP("reduceL1 reduceL2 reduceMax reduceMin reduceSum reduceProd reduceMean reduceLogSum "
          "reduceSumSquare reduceLogSumExp", REDUCE, reduce),
    IM_OP("branch", BRANCH, im_op_stated),
    IM_OP("loop", LOOP, im_op_stated),
    IM_OP("loopBreak loopContinue cropResize rangeDynamic sliceDynamic whereNonZero "
          "NonMaximumSuppression", OTHER, im_op_stated),
    {0},
};
// clang-format on

/* The older networks work on [sequence, batch, channels, height, width] alone. */
static struct im_shape widen_to_rank_5(struct im_shape shape) {
    if (shape.rank <= 2)
        shape = im_shape_inserting(im_shape_inserting(shape, -1, 1), -1, 1);
    while (shape.rank >= 0 && shape.rank < 5)
        shape = im_shape_inserting(shape, 0, 1);
    return shape;
}

static bool is_widened(const struct im_step *step, const struct im_tensor *tensor) {
    const struct im_coreml_kind *kind = step->layer->reader_data;

    return tensor->stated_shape && !tensor->stored &&
           (tensor->type == IM_DTYPE_UINT8 ? kind->rank_5_images : kind->rank_5_arrays);
}

/* Core ML hands an output over with the rank that the description gives it. */
static void narrow(const struct im_step *step, struct im_tensor *output) {
    int64_t elements = im_shape_elements(&output->shape);

    /* A network has no scalars. */
    if (output->shape.rank == 0)
        output->shape = IM_SHAPE(1);
    if (output->stated_shape && output->shape.rank != output->stated_shape->rank &&
        (elements >= 0 ? elements == im_shape_elements(output->stated_shape)
                       : step->pass->stated_holds))
        output->shape = *output->stated_shape;
}

static bool apply_with_rank(struct im_step *step) {
    const struct im_layer *layer = step->layer;
    g_autofree struct im_shape *given = g_new(struct im_shape, layer->input_count + 1);

    for (size_t i = 0; i < layer->input_count; i++) {
        given[i] = layer->inputs[i]->shape;
        if (is_widened(step, layer->inputs[i]))
            layer->inputs[i]->shape = widen_to_rank_5(given[i]);
    }

    bool applied = step->op->apply(step);
    for (size_t i = layer->input_count; i-- > 0;) {
        if (is_widened(step, layer->inputs[i]))
            layer->inputs[i]->shape = given[i];
    }
    for (size_t i = 0; i < layer->output_count; i++)
        narrow(step, layer->outputs[i]);
    return applied;
}

const struct im_dialect im_coreml_network_rules = {.tables = IM_TABLES(ops),
                                                   .apply = apply_with_rank};
