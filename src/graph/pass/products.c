/* The shared rules with MACs, and pools. */
#include "graph/pass/ops.h"

bool im_op_matmul(struct im_step *step) {
    const struct im_tensor *weights = im_step_input(step, 1);
    bool transposed = im_step_item(step, step->op->transpose_b) == 1;

    if (weights->constant && !step->in->constant && weights->shape.rank == 2)
        im_step_operation(step, IM_OPERATION_FULLY_CONNECTED)->output_channels =
            weights->shape.dims[!transposed];
    return im_shape_matmul(&step->out->shape, &step->layer->macs, &step->in->shape,
                           im_step_item(step, step->op->transpose_a) == 1, &weights->shape,
                           transposed, step->err);
}

bool im_op_einsum(struct im_step *step) {
    im_shape_einsum(&step->out->shape, &step->layer->macs,
                    im_layer_text(step->layer, "equation", ""), step->layer->inputs,
                    step->operand_count);
    return true;
}

bool im_step_attend(struct im_step *step, const struct im_shape *query, const struct im_shape *key,
                    const struct im_shape *value) {
    struct im_shape scores;
    int64_t score_macs, mix_macs;

    if (!im_shape_matmul(&scores, &score_macs, query, false, key, true, step->err) ||
        !im_shape_matmul(&step->out->shape, &mix_macs, &scores, false, value, false, step->err))
        return false;
    step->layer->macs = im_dim_add(score_macs, mix_macs);
    return true;
}

bool im_op_attention(struct im_step *step) {
    return im_step_attend(step, &step->in->shape, &im_step_input(step, 1)->shape,
                          &im_step_input(step, 2)->shape);
}

bool im_step_dense(struct im_step *step, int64_t inputs, int64_t outputs) {
    im_step_operation(step, IM_OPERATION_FULLY_CONNECTED)->output_channels = outputs;
    return im_shape_matmul(&step->out->shape, &step->layer->macs, &step->in->shape, false,
                           &IM_SHAPE(MAX(inputs, IM_UNKNOWN), MAX(outputs, IM_UNKNOWN)), false,
                           step->err);
}

void im_step_ignore_states(const struct im_step *step, size_t end) {
    for (size_t i = 1; i < MIN(end, 31); i++) {
        if (im_step_input(step, i)->constant)
            step->layer->setting_inputs |= IM_INPUT(i);
    }
}

int64_t im_recurrent_macs(const struct im_tensor *input, int64_t weight_count) {
    return im_dim_multiply(im_shape_product(&input->shape, 0, input->shape.rank - 1), weight_count);
}

void im_window_read(const struct im_operation *window, int64_t *values, const struct im_list *list,
                    int first, int stride) {
    for (int i = 0; i < window->spatial_rank; i++) {
        int64_t item = im_list_item(list, first + i * stride, values[i]);

        values[i] = MAX(item, IM_UNKNOWN);
    }
}

static int64_t window_macs(const struct im_slide *slide, const struct im_shape *out) {
    const struct im_operation *window = slide->window;
    int64_t macs = window->kind == IM_OPERATION_CONVOLUTION
                       ? im_dim_multiply(im_shape_elements(out), slide->group_inputs)
                       : im_dim_multiply(im_shape_elements(&slide->data->shape),
                                         im_dim_divide(window->output_channels, window->groups));

    for (int i = 0; i < window->spatial_rank; i++)
        macs = im_dim_multiply(macs, window->kernel[i]);
    return macs;
}

bool im_step_slide(struct im_step *step, const struct im_slide *slide) {
    struct im_operation *window = slide->window;
    bool pools = window->kind == IM_OPERATION_POOLING;
    int rank = window->spatial_rank;
    struct im_shape in = slide->data->shape;

    step->layer->macs = pools ? 0 : IM_UNKNOWN;
    if (rank == 0 || in.rank < 0)
        return true;
    if (in.rank <= rank)
        return im_fail(step->err, IM_ERR_FILE, "%d dimensions are too few for the window", in.rank);

    struct im_shape out = in;
    int first = in.rank - rank - slide->channels_last;
    int channels = slide->channels_last ? in.rank - 1 : first - 1;
    for (int i = 0; slide->global && i < rank; i++) {
        window->kernel[i] = in.dims[first + i];
        out.dims[first + i] = 1;
    }
    if (window->kind == IM_OPERATION_DECONVOLUTION)
        im_window_spread(window, slide->padding, in.dims + first, slide->extra, slide->wanted,
                         out.dims + first);
    else if (!slide->global &&
             !im_window_slide(window, slide->padding, in.dims + first, out.dims + first, step->err))
        return false;
    if (!pools) {
        out.dims[channels] = MAX(window->output_channels, IM_UNKNOWN);
        step->layer->macs = window_macs(slide, &out);
    }
    step->out->shape = out;
    return pools ||
           im_dim_check(in.dims[channels], im_dim_multiply(slide->group_inputs, window->groups),
                        "the channels differ from those of the weights", step->err);
}
