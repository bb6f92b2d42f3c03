#include "report/graph/values.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_LISTED_ELEMENTS = 64, MAX_LISTED_SHAPES = 3, FORMAT_BYTES = 16 };

/* The fewest significant digits that give `value` again. */
static int shortest_digits(float value, char text[G_ASCII_DTOSTR_BUF_SIZE]) {
    int digits = 0;

    do {
        char format[FORMAT_BYTES];

        g_snprintf(format, sizeof format, "%%.%de", digits++);
        g_ascii_formatd(text, G_ASCII_DTOSTR_BUF_SIZE, format, value);
    } while (digits < FLT_DECIMAL_DIG && (float)g_ascii_strtod(text, NULL) != value);
    return digits;
}

void im_float_append(double value, GString *out) {
    char text[2 * G_ASCII_DTOSTR_BUF_SIZE];
    char format[FORMAT_BYTES];

    if (!(fabs(value) <= FLT_MAX)) {
        g_string_append(out, "null");
        return;
    }

    int digits = shortest_digits((float)value, text);
    int exponent = (int)g_ascii_strtoll(strchr(text, 'e') + 1, NULL, 10);
    g_snprintf(format, sizeof format, "%%.%df", MAX(1, digits - 1 - exponent));
    g_string_append(out, g_ascii_formatd(text, sizeof text, format, g_ascii_strtod(text, NULL)));
}

/* Files hold float32, whose digits as a double are noise. JSON has no word for infinity. */
static json_t *real_json(double value) {
    char text[G_ASCII_DTOSTR_BUF_SIZE];

    if (isnan(value))
        return json_string("nan");
    if (isinf(value))
        return json_string(value < 0 ? "-inf" : "inf");
    if (fabs(value) > FLT_MAX || (double)(float)value != value)
        return json_real(value);
    shortest_digits((float)value, text);
    return json_real(g_ascii_strtod(text, NULL));
}

static json_t *dim_names_json(const struct im_tensor *tensor) {
    json_t *names = json_array();

    for (int i = 0; i < tensor->shape.rank; i++)
        json_array_append_new(names, im_json_text(tensor->dim_names[i]));
    return names;
}

static bool has_dim_names(const struct im_tensor *tensor) {
    for (int i = 0; tensor->dim_names && i < tensor->shape.rank; i++) {
        if (tensor->dim_names[i])
            return true;
    }
    return false;
}

const char *im_container_name(const struct im_container *container) {
    static const char *const names[] = {
        [IM_CONTAINER_SEQUENCE] = "sequence",
        [IM_CONTAINER_MAP] = "map",
        [IM_CONTAINER_OPTIONAL] = "optional",
    };

    return names[container->kind];
}

json_t *im_tensor_json(const struct im_tensor *tensor) {
    json_t *object = json_object();

    im_json_set_text(object, "name", tensor->name);
    im_json_set_text(object, "type", im_tensor_type_name(tensor));
    im_json_set(object, "shape", im_json_shape(&tensor->shape));
    if (!tensor->producer && has_dim_names(tensor))
        im_json_set(object, "dim_names", dim_names_json(tensor));
    if (tensor->container)
        im_json_set_text(object, "container", im_container_name(tensor->container));
    if (tensor->scale != 0)
        im_json_set(object, "quantization",
                    json_pack("{sosI}", "scale", real_json(tensor->scale), "zero_point",
                              (json_int_t)tensor->zero_point));
    return object;
}

json_t *im_tensors_json(struct im_tensor *const *tensors, size_t count) {
    json_t *array = json_array();

    for (size_t i = 0; i < count; i++) {
        if (tensors[i])
            json_array_append_new(array, im_tensor_json(tensors[i]));
    }
    return array;
}

static json_t *stored_tensor_json(const struct im_tensor *tensor) {
    json_t *object = json_object();
    int64_t count = im_shape_elements(&tensor->shape);

    im_json_set_text(object, "type", im_dtype_name(tensor->type));
    im_json_set(object, "shape", im_json_shape(&tensor->shape));
    if ((tensor->integers || tensor->reals) && count <= MAX_LISTED_ELEMENTS) {
        json_t *values = json_array();

        for (int64_t i = 0; i < count; i++)
            json_array_append_new(values, tensor->integers ? json_integer(tensor->integers[i])
                                                           : real_json(tensor->reals[i]));
        im_json_set(object, "values", values);
    }
    return object;
}

static json_t *element_json(const struct im_attribute *attribute, size_t index) {
    switch (attribute->kind) {
    case IM_ATTRIBUTE_INTEGER:
        return json_integer(attribute->integers[index]);
    case IM_ATTRIBUTE_BOOL:
        return json_boolean(attribute->integers[index]);
    case IM_ATTRIBUTE_REAL:
        return real_json(attribute->reals[index]);
    default:
        return im_json_text(attribute->texts[index]);
    }
}

static json_t *attribute_json(const struct im_attribute *attribute) {
    if (attribute->kind == IM_ATTRIBUTE_TENSOR)
        return attribute->tensor ? stored_tensor_json(attribute->tensor) : NULL;
    if (attribute->kind == IM_ATTRIBUTE_GRAPH)
        return json_pack("{so}", "subgraph", im_json_text(attribute->graph->name));
    if (!attribute->is_list)
        return attribute->count > 0 ? element_json(attribute, 0) : NULL;

    json_t *array = json_array();
    for (size_t i = 0; i < attribute->count; i++)
        json_array_append_new(array, element_json(attribute, i));
    return array;
}

json_t *im_attributes_json(const struct im_layer *layer) {
    json_t *object = json_object();

    for (size_t i = 0; i < layer->attribute_count; i++)
        im_json_set(object, layer->attributes[i].name, attribute_json(&layer->attributes[i]));
    return object;
}

static int append_bytes(const char *bytes, size_t size, void *out) {
    g_string_append_len(out, bytes, (gssize)size);
    return 0;
}

void im_json_append_line(json_t *value, GString *out) {
    /* In ASCII, no control character of any kind can reach a terminal. */
    json_dump_callback(value, append_bytes, out,
                       JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    json_decref(value);
}

/* "[1,3,?,?]" */
static void append_dims(const struct im_shape *shape, GString *out) {
    IM_AUTO_BUF text = {0};

    im_shape_print(shape, &text);
    g_string_append(out, im_buf_text(&text));
}

void im_named_shape_append(const struct im_tensor *tensor, GString *out) {
    if (!has_dim_names(tensor)) {
        append_dims(&tensor->shape, out);
        return;
    }
    for (int i = 0; i < tensor->shape.rank; i++) {
        g_string_append_c(out, i == 0 ? '[' : ',');
        if (tensor->shape.dims[i] >= 0)
            g_string_append_printf(out, "%" PRId64, tensor->shape.dims[i]);
        else
            g_string_append(out, tensor->dim_names[i] ? tensor->dim_names[i] : "?");
    }
    g_string_append_c(out, ']');
}

void im_output_shapes_append(struct im_tensor *const *outputs, size_t count, GString *out) {
    size_t listed = 0;

    for (size_t i = 0; i < count; i++) {
        if (!outputs[i])
            continue;
        if (listed == MAX_LISTED_SHAPES) {
            g_string_append_printf(out, " +%zu", count - i);
            return;
        }
        g_string_append(out, listed++ > 0 ? " " : "");
        append_dims(&outputs[i]->shape, out);
    }
}

void im_stage_shapes_append(const struct im_stage *stage, GString *out) {
    for (size_t i = 0; i < MIN(stage->output_count, MAX_LISTED_SHAPES); i++) {
        g_string_append(out, i > 0 ? " " : "");
        append_dims(&stage->outputs[i].shape, out);
    }
    if (stage->output_count > MAX_LISTED_SHAPES)
        g_string_append_printf(out, " +%zu", stage->output_count - MAX_LISTED_SHAPES);
}

static bool all_equal(const int64_t *values, int count, int64_t value) {
    for (int i = 0; i < count; i++) {
        if (values[i] != value)
            return false;
    }
    return true;
}

static void append_sizes(const char *label, const int64_t *values, int count, GString *out) {
    g_string_append(out, label);
    for (int i = 0; i < count; i++) {
        g_string_append(out, i > 0 ? "x" : "");
        if (values[i] < 0)
            g_string_append_c(out, '?');
        else
            g_string_append_printf(out, "%" PRId64, values[i]);
    }
}

static void append_unless_one(const char *label, const int64_t *values, int count, GString *out) {
    if (!all_equal(values, count, 1) && !all_equal(values, count, IM_UNKNOWN))
        append_sizes(label, values, all_equal(values, count, values[0]) ? 1 : count, out);
}

void im_layer_details_append(const struct im_layer *layer, GString *out) {
    const struct im_operation *operation = layer->operation;

    if (im_layer_inner_count(layer) >= 0)
        g_string_append_printf(out, "%" PRId64 " inner layers", im_layer_inner_count(layer));
    if (!operation)
        return;

    size_t start = out->len;
    int rank = operation->spatial_rank;
    if (operation->kind == IM_OPERATION_CONVOLUTION || operation->kind == IM_OPERATION_POOLING ||
        operation->kind == IM_OPERATION_DECONVOLUTION) {
        if (!all_equal(operation->kernel, rank, IM_UNKNOWN))
            append_sizes("", operation->kernel, rank, out);
        append_unless_one(" stride ", operation->strides, rank, out);
        append_unless_one(" dilation ", operation->dilations, rank, out);
        if (operation->groups > 1)
            append_sizes(" groups ", &operation->groups, 1, out);
    }
    if (operation->fused_activation)
        g_string_append_printf(out, "%s+%s", out->len > start ? " " : "",
                               operation->fused_activation);
}

bool im_layer_is_constant(const struct im_layer *layer) {
    for (size_t i = 0; i < layer->output_count; i++) {
        if (layer->outputs[i] && !layer->outputs[i]->constant)
            return false;
    }
    return layer->output_count > 0;
}

enum im_operation_kind im_layer_kind(const struct im_layer *layer) {
    return layer->operation ? layer->operation->kind : IM_OPERATION_OTHER;
}

int64_t im_layer_inner_count(const struct im_layer *layer) {
    int64_t count = IM_UNKNOWN;

    for (size_t i = 0; i < layer->attribute_count; i++) {
        if (layer->attributes[i].kind == IM_ATTRIBUTE_GRAPH)
            count = MAX(count, 0) + (int64_t)layer->attributes[i].graph->layer_count;
    }
    return count;
}

int64_t im_known_part(int64_t sum, bool complete) {
    return complete || sum > 0 ? sum : IM_UNKNOWN;
}
