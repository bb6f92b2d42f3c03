/* ONNX Runtime's inputs: tensors, and the sequences and maps that are made of them. */
#include <stdlib.h>
#include <string.h>

#include "runner/backend/onnxruntime/model.h"

bool im_ort_read_tensor_info(const struct im_ort_api *ort, const void *tensor, struct im_port *port,
                             struct im_error *err) {
    size_t rank = 0;
    int type = 0;

    if (!im_ort_check(ort, ort->GetTensorElementType(tensor, &type), err) ||
        !im_ort_check(ort, ort->GetDimensionsCount(tensor, &rank), err) ||
        !im_port_set_rank(port, (int64_t)rank, err))
        return false;
    port->type = im_onnx_dtype(type);
    return im_ort_check(ort, ort->GetDimensions(tensor, port->shape.dims, rank), err);
}

/* Finds the type of what a container holds; NULL if `info` is no container that we can fill. */
static bool open_container(const struct im_ort_api *ort, const void *info, struct im_ort_form *form,
                           void **inner, struct im_error *err) {
    const void *optional = NULL, *sequence = NULL, *map = NULL;
    int key_code = 0;

    if (form->kind != IM_ORT_TENSOR)
        return true;
    if ((ort->CastTypeInfoToOptionalTypeInfo &&
         !im_ort_check(ort, ort->CastTypeInfoToOptionalTypeInfo(info, &optional), err)) ||
        !im_ort_check(ort, ort->CastTypeInfoToSequenceTypeInfo(info, &sequence), err) ||
        !im_ort_check(ort, ort->CastTypeInfoToMapTypeInfo(info, &map), err))
        return false;
    if (optional)
        return im_ort_check(ort, ort->GetOptionalContainedTypeInfo(optional, inner), err);
    form->kind = map ? IM_ORT_MAP : IM_ORT_SEQUENCE;
    if (sequence)
        return im_ort_check(ort, ort->GetSequenceElementType(sequence, inner), err);
    if (map && !im_ort_check(ort, ort->GetMapKeyType(map, &key_code), err))
        return false;
    form->key_type = im_onnx_dtype(key_code);
    return !map || im_ort_check(ort, ort->GetMapValueType(map, inner), err);
}

/* The elements of a container run along a first axis of their own. */
static bool read_elements(const struct im_ort_api *ort, const void *tensor, struct im_port *port,
                          const struct im_ort_form *form, struct im_error *err) {
    struct im_shape *shape = &port->shape;
    size_t added = form->kind != IM_ORT_TENSOR;

    if (!im_ort_read_tensor_info(ort, tensor, port, err))
        return false;
    size_t rank = form->kind == IM_ORT_MAP ? 0 : (size_t)shape->rank;

    if (!im_port_set_rank(port, (int64_t)(rank + added), err))
        return false;
    memmove(shape->dims + added, shape->dims, rank * sizeof *shape->dims);
    shape->dims[0] = added ? IM_UNKNOWN : shape->dims[0];
    port->dim_names = (const char **)im_allocate(IM_MAX_RANK, sizeof(char *));
    if (!im_ort_check(ort, ort->GetSymbolicDimensions(tensor, port->dim_names + added, rank), err))
        return false;
    for (int a = 0; a < shape->rank; a++)
        port->dim_names[a] = im_duplicate(port->dim_names[a] ? port->dim_names[a] : "");
    return true;
}

/* Releases differ in who owns the type within an optional one, so none of these is released. */
static bool read_type(const struct im_ort_api *ort, void *info, struct im_port *port,
                      struct im_ort_form *form, struct im_error *err) {
    form->kind = IM_ORT_TENSOR;
    do {
        const void *tensor = NULL;
        void *inner = NULL;

        if (!im_ort_check(ort, ort->CastTypeInfoToTensorInfo(info, &tensor), err))
            return false;
        if (tensor)
            return read_elements(ort, tensor, port, form, err);
        if (!open_container(ort, info, form, &inner, err))
            return false;
        info = inner;
    } while (info);
    return true;
}

static bool settle_shape(struct im_port *port, const struct im_ort_form *form,
                         const struct im_load_request *request, struct im_error *err) {
    IM_AUTO_BUF own = {0};
    struct im_shape given;
    bool rank_open = port->shape.rank == (form->kind == IM_ORT_SEQUENCE);

    if (!im_shapes_find(&request->shapes, port->name, &given))
        return im_port_close_shape(port, request, err);
    /* ONNX Runtime shows an unknown rank as a scalar. */
    if (rank_open || im_shape_fits(&port->shape, &given)) {
        port->shape = given;
        return true;
    }
    im_shape_print(&port->shape, &own);
    return im_fail(err, IM_ERR_RUNTIME,
                   "input '%s' is fixed at %s, and ONNX Runtime cannot make it %s\n"
                   "Export the model with that dimension open, or try --runtime openvino, which "
                   "reshapes models.",
                   port->name, im_buf_text(&own), im_fields_get(&request->shapes, port->name));
}

bool im_ort_read_inputs(struct im_ort_model *model, const struct im_load_request *request,
                        struct im_error *err) {
    const struct im_ort_api *ort = model->ort;
    struct im_model *base = &model->base;

    if (!im_ort_check(ort, ort->SessionGetInputCount(model->session, &base->input_count), err))
        return false;
    base->inputs = im_allocate(base->input_count, sizeof *base->inputs);
    model->forms = im_allocate(base->input_count, sizeof *model->forms);
    model->input_names = (char **)im_allocate(base->input_count, sizeof(char *));
    for (size_t i = 0; i < base->input_count; i++) {
        struct im_port *port = &base->inputs[i];
        void *info = NULL;

        if (!im_ort_check(ort,
                          ort->SessionGetInputName(model->session, i, ort->allocator, &port->name),
                          err) ||
            !im_ort_check(ort, ort->SessionGetInputTypeInfo(model->session, i, &info), err) ||
            !read_type(ort, info, port, &model->forms[i], err))
            return false;
        if (port->type == IM_DTYPE_UNKNOWN)
            return im_fail(err, IM_ERR_RUNTIME,
                           "input '%s' is of a type that infermeter cannot fill, such as a "
                           "sequence of maps",
                           port->name);
        model->input_names[i] = port->name;
        for (struct im_field key = {0}; im_fields_next(&request->map_keys, &key);) {
            if (strcmp(key.key, port->name) == 0)
                im_buf_append(&model->forms[i].keys, key.value, strlen(key.value) + 1);
        }
    }
    bool ok = im_model_check_shape_names(base, request, err);

    for (size_t i = 0; ok && !request->inputs_only && i < base->input_count; i++)
        ok = settle_shape(&base->inputs[i], &model->forms[i], request, err);
    return ok;
}

static bool create_tensor(const struct im_ort_api *ort, enum im_dtype type, const int64_t *dims,
                          int rank, void **value, struct im_error *err) {
    return im_ort_check(ort,
                        ort->CreateTensorAsOrtValue(ort->allocator, dims, (size_t)rank,
                                                    im_onnx_type_code(type), value),
                        err);
}

void im_ort_release(const struct im_ort_api *ort, void **value) {
    if (*value)
        ort->ReleaseValue(*value);
    *value = NULL;
}

/* A container copies its elements, and so is made only when they come. */
bool im_ort_create_inputs(const struct im_ort_model *model, struct im_ort_slot *slot,
                          const struct im_shape *shapes, struct im_error *err) {
    for (size_t i = 0; i < model->base.input_count; i++) {
        const struct im_port *port = &model->base.inputs[i];

        slot->shapes[i] = shapes[i];
        im_ort_release(model->ort, &slot->inputs[i]);
        if (model->forms[i].kind == IM_ORT_TENSOR &&
            !create_tensor(model->ort, port->type, shapes[i].dims, shapes[i].rank, &slot->inputs[i],
                           err))
            return im_context(err, "input '%s'", port->name);
    }
    return true;
}

static bool fill(const struct im_ort_api *ort, void *value, enum im_dtype type, const void *bytes,
                 size_t size, struct im_error *err) {
    void *data;

    if (type != IM_DTYPE_STRING)
        return im_ort_check(ort, ort->GetTensorMutableData(value, &data), err) &&
               im_tensor_fill(data, size, bytes, size, err);
    size_t count;
    const char **strings = im_strings_split(bytes, size, &count);
    bool ok = im_ort_check(ort, ort->FillStringTensor(value, strings, count), err);

    free((void *)strings);
    return ok;
}

static size_t element_size(const struct im_port *element, const char *bytes) {
    size_t size = 0;

    if (element->type != IM_DTYPE_STRING)
        return (size_t)im_port_bytes(element);
    for (int64_t i = im_shape_elements(&element->shape); i > 0; i--)
        size += strlen(bytes + size) + 1;
    return size;
}

static bool create_sequence(const struct im_ort_api *ort, const struct im_port *whole,
                            const char *bytes, void **value, struct im_error *err) {
    struct im_port element = {.type = whole->type, .shape.rank = whole->shape.rank - 1};
    size_t count = (size_t)whole->shape.dims[0];
    void **parts = (void **)im_allocate(count, sizeof *parts);
    bool ok = true;

    memcpy(element.shape.dims, whole->shape.dims + 1, (size_t)element.shape.rank * sizeof(int64_t));
    for (size_t i = 0; ok && i < count; i++) {
        size_t size = element_size(&element, bytes);

        ok = create_tensor(ort, element.type, element.shape.dims, element.shape.rank, &parts[i],
                           err) &&
             fill(ort, parts[i], element.type, bytes, size, err);
        bytes += size;
    }
    ok = ok && im_ort_check(ort, ort->CreateValue(parts, count, IM_ORT_SEQUENCE, value), err);
    for (size_t i = 0; i < count; i++)
        im_ort_release(ort, &parts[i]);
    free((void *)parts);
    return ok;
}

/* Past those that were given, a key is the number of its element. */
static void write_keys(const struct im_ort_form *form, int64_t count, struct im_buf *out) {
    size_t at = 0;

    for (int64_t i = 0; i < count; i++) {
        const char *given = at < form->keys.size ? im_buf_text(&form->keys) + at : NULL;
        int64_t number = given ? strtoll(given, NULL, 10) : i;

        at += given ? strlen(given) + 1 : 0;
        if (form->key_type != IM_DTYPE_STRING)
            im_buf_append(out, &number, sizeof number);
        else if (given)
            im_buf_printf(out, "%s%c", given, '\0');
        else
            im_buf_printf(out, "%lld%c", (long long)number, '\0');
    }
}

static bool create_map(const struct im_ort_api *ort, const struct im_port *whole,
                       const struct im_ort_form *form, const void *bytes, size_t size, void **value,
                       struct im_error *err) {
    enum { KEYS, VALUES, PARTS };
    enum im_dtype key_type = form->key_type == IM_DTYPE_STRING ? IM_DTYPE_STRING : IM_DTYPE_INT64;
    int64_t count = im_shape_elements(&whole->shape);
    void *parts[PARTS] = {NULL};
    IM_AUTO_BUF keys = {0};

    write_keys(form, count, &keys);
    bool ok = create_tensor(ort, key_type, &count, 1, &parts[KEYS], err) &&
              fill(ort, parts[KEYS], key_type, keys.data, keys.size, err) &&
              create_tensor(ort, whole->type, &count, 1, &parts[VALUES], err) &&
              fill(ort, parts[VALUES], whole->type, bytes, size, err) &&
              im_ort_check(ort, ort->CreateValue(parts, PARTS, IM_ORT_MAP, value), err);

    im_ort_release(ort, &parts[KEYS]);
    im_ort_release(ort, &parts[VALUES]);
    return ok;
}

bool im_ort_set_input(struct im_model *base, size_t slot, size_t index, const void *bytes,
                      size_t size, struct im_error *err) {
    const struct im_ort_model *model = (struct im_ort_model *)base;
    const struct im_ort_form *form = &model->forms[index];
    void **value = &model->slots[slot].inputs[index];

    if (form->kind == IM_ORT_TENSOR)
        return fill(model->ort, *value, base->inputs[index].type, bytes, size, err);
    struct im_port whole = {.type = base->inputs[index].type,
                            .shape = model->slots[slot].shapes[index]};

    im_ort_release(model->ort, value);
    return form->kind == IM_ORT_MAP ? create_map(model->ort, &whole, form, bytes, size, value, err)
                                    : create_sequence(model->ort, &whole, bytes, value, err);
}
