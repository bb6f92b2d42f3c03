/* Reading, reshaping and compiling a model. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "protocol/clock.h"
#include "runner/backend/files.h"
#include "runner/backend/openvino/model.h"

enum { MAX_SETTINGS = 32 };

/* Properties are variadic arguments, and OpenVINO reads no more of them than it is told. */
#define FOUR(words, at) (words)[at], (words)[(at) + 1], (words)[(at) + 2], (words)[(at) + 3]
#define SIXTEEN(words, at)                                                                         \
    FOUR(words, at), FOUR(words, (at) + 4), FOUR(words, (at) + 8), FOUR(words, (at) + 12)
#define ALL(words) SIXTEEN(words, 0), SIXTEEN(words, 16), SIXTEEN(words, 32), SIXTEEN(words, 48)

/* From `source`, or from the file if that is NULL: then a cached model is not even read. */
static bool compile(struct im_ov_model *model, const void *source, const char *path,
                    struct im_error *err) {
    const struct im_ov_api *ov = model->ov;
    const char *words[2 * MAX_SETTINGS] = {NULL};
    size_t count = 0;

    for (struct im_field field = {0}; im_fields_next(&model->settings, &field);) {
        if (count == IM_COUNT(words))
            return im_fail(err, IM_ERR_USAGE, "OpenVINO can be given at most %d properties",
                           MAX_SETTINGS);
        words[count++] = field.key;
        words[count++] = field.value;
    }
    int status = source ? ov->core_compile_model(ov->core, source, model->device, count,
                                                 &model->compiled, ALL(words))
                        : ov->core_compile_model_from_file(ov->core, path, model->device, count,
                                                           &model->compiled, ALL(words));

    if (im_ov_check(ov, status, err))
        return true;
    if (strstr(err->message, "nsupported property"))
        im_error_append(err, "'infermeter properties MODEL' lists the device's properties.");
    im_ov_blame_device(model, err);
    return false;
}

/* Each device writes its own kind of blob, so only the name tells. */
bool im_ov_is_blob(const struct im_load_request *request) {
    return im_same_word(strrchr(request->model, '.'), ".blob");
}

/* The C interface takes no properties with a blob, so they go to the device. */
static bool import(struct im_ov_model *model, const struct im_load_request *request,
                   struct im_error *err) {
    const struct im_ov_api *ov = model->ov;
    IM_AUTO_BUF blob = {0};

    for (struct im_field field = {0}; im_fields_next(&model->settings, &field);) {
        if (!im_ov_check(ov, ov->core_set_property(ov->core, model->device, field.key, field.value),
                         err)) {
            im_ov_blame_device(model, err);
            return false;
        }
    }
    if (request->input_type || request->output_type)
        im_model_ignore(&model->base, request->input_type ? "--input-type" : "--output-type",
                        "a blob is compiled already");
    if (!im_slurp(open(request->model, O_RDONLY | O_CLOEXEC), &blob))
        return im_fail(err, IM_ERR_FILE, "cannot read %s", request->model);
    if (im_ov_check(ov,
                    ov->core_import_model(ov->core, im_buf_text(&blob), blob.size, model->device,
                                          &model->compiled),
                    err))
        return true;
    im_error_append(err, "A blob runs only on the device and the release of OpenVINO that compiled "
                         "it; choose them with --device and --runtime openvino@VERSION.");
    im_ov_blame_device(model, err);
    return false;
}

static bool read_inputs(const struct im_ov_api *ov, const void *source, struct im_port *ports,
                        size_t count, struct im_error *err) {
    for (size_t i = 0; i < count; i++) {
        void *handle;

        if (!im_ov_check(ov, ov->model_const_input_by_index(source, i, &handle), err) ||
            !im_ov_read_port(ov, handle, &ports[i], err))
            return false;
    }
    return true;
}

/* A tensor may have several names, of which OpenVINO shows one. Gives `count` for none. */
static size_t find_input(const struct im_ov_api *ov, const void *source,
                         const struct im_port *ports, size_t count, const char *any_name) {
    size_t index = 0;
    void *handle;

    if (ov->model_const_input_by_name(source, any_name, &handle) != 0)
        return count;
    char *name = im_ov_port_name(ov, handle);

    while (index < count && strcmp(ports[index].name, name) != 0)
        index++;
    free(name);
    ov->output_const_port_free(handle);
    return index;
}

/* Fills model->shapes, and `common` with those to compile for. Inputs that the file leaves unnamed
 * take the unclaimed shapes in order. */
static bool assign_shapes(struct im_ov_model *model, const void *source,
                          const struct im_port *ports, size_t count,
                          const struct im_load_request *request, struct im_shape *common,
                          struct im_error *err) {
    size_t unnamed = 0, taken = 0, next = 0;

    for (size_t i = 0; i < count; i++) {
        common[i] = model->shapes[i] = ports[i].shape;
        unnamed += !*ports[i].name;
    }
    for (struct im_field field = {0}; im_fields_next(&request->shapes, &field);) {
        size_t index = find_input(model->ov, source, ports, count, field.key);

        if (index == count && taken < unnamed) {
            while (*ports[next].name)
                next++;
            index = next++;
            taken++;
        }
        if (index == count) {
            im_model_warn(&model->base, "setting_ignored",
                          "the shape for '%s' has no effect: OpenVINO sees no such input",
                          field.key);
            continue;
        }
        im_shape_parse(field.value, &model->shapes[index]);
        if (!im_shapes_find(&request->common_shapes, field.key, &common[index]))
            common[index] = model->shapes[index];
    }
    return taken == 0 || taken == unnamed ||
           im_fail(err, IM_ERR_RUNTIME,
                   "the file does not name its input tensors, so they can only be reshaped all "
                   "together\nConvert the model again with a newer OpenVINO.");
}

static bool apply_shapes(struct im_ov_model *model, const void *source, const struct im_port *ports,
                         size_t count, const struct im_shape *common, struct im_error *err) {
    const struct im_ov_api *ov = model->ov;
    struct im_ov_partial_shape *shapes = im_allocate(count, sizeof *shapes);
    struct im_ov_range *ranges = im_allocate(count, IM_MAX_RANK * sizeof *ranges);
    size_t *indexes = im_allocate(count, sizeof *indexes), changed = 0;
    bool only_closes = true;

    for (size_t i = 0; i < count; i++) {
        const struct im_shape *given = &common[i];
        struct im_ov_range *dims = ranges + i * IM_MAX_RANK;

        if (im_shape_equal(given, &ports[i].shape))
            continue;
        for (int axis = 0; axis < given->rank; axis++)
            dims[axis] = (struct im_ov_range){given->dims[axis], given->dims[axis]};
        shapes[changed] = (struct im_ov_partial_shape){{given->rank, given->rank}, dims};
        indexes[changed++] = i;
        only_closes = only_closes && im_shape_fits(&ports[i].shape, given);
    }
    bool applied =
        !changed ||
        im_ov_check(ov, ov->model_reshape_by_port_indexes(source, indexes, shapes, changed), err);

    free(shapes);
    free(ranges);
    free(indexes);
    /* Reshaping checks even the branches that these shapes never take. */
    if (!applied && only_closes)
        im_model_warn(&model->base, "dynamic_shapes",
                      "OpenVINO could not fix the model's shapes, so it runs with dynamic ones, "
                      "which is often slower. Check --shape.");
    return applied || only_closes || im_context(err, "the model does not take these input shapes");
}

static bool reshape(struct im_ov_model *model, const void *source,
                    const struct im_load_request *request, struct im_error *err) {
    size_t count = 0;

    if (!im_ov_check(model->ov, model->ov->model_inputs_size(source, &count), err))
        return false;
    struct im_port *ports = im_allocate(count, sizeof *ports);
    struct im_shape *common = im_allocate(count, sizeof *common);

    model->shapes = im_allocate(count, sizeof *model->shapes);
    bool ok = read_inputs(model->ov, source, ports, count, err) &&
              assign_shapes(model, source, ports, count, request, common, err) &&
              apply_shapes(model, source, ports, count, common, err);

    for (size_t i = 0; i < count; i++)
        free(ports[i].name);
    free(ports);
    free(common);
    return ok;
}

/* The inputs and the outputs have the same calls under other names. */
struct side {
    const char *flag, *type;
    int (*count)(const void *source, size_t *count);
    int (*get_info)(const void *steps, size_t index, void **info);
    int (*get_tensor)(const void *info, void **tensor);
    int (*set_type)(void *tensor, int type);
    void (*free_tensor)(void *tensor);
    void (*free_info)(void *info);
};

static bool convert_side(const struct im_ov_api *ov, const void *source, const void *steps,
                         const struct side *side, struct im_error *err) {
    enum im_dtype type = im_dtype_from_name(side->type);
    size_t count = 0;
    int code = im_ov_type_code(ov, type);

    if (!side->type)
        return true;
    /* Some types of less than a byte crash 2024.6. */
    if (code == IM_OV_TYPE_CODES || im_dtype_bits(type) < 8)
        return im_fail(err, IM_ERR_RUNTIME, "%s: OpenVINO cannot convert tensors of type %s",
                       side->flag, side->type);
    bool ok = im_ov_check(ov, side->count(source, &count), err);

    for (size_t i = 0; ok && i < count; i++) {
        void *info = NULL, *tensor = NULL;

        ok = im_ov_check(ov, side->get_info(steps, i, &info), err) &&
             im_ov_check(ov, side->get_tensor(info, &tensor), err) &&
             im_ov_check(ov, side->set_type(tensor, code), err);
        side->free_tensor(tensor);
        side->free_info(info);
    }
    return ok;
}

/* Replaces `*source` with a model that converts its inputs or outputs. */
static bool convert(const struct im_ov_api *ov, void **source,
                    const struct im_load_request *request, struct im_error *err) {
    const struct side inputs = {
        .flag = "--input-type",
        .type = request->input_type,
        .count = ov->model_inputs_size,
        .get_info = ov->preprocess_prepostprocessor_get_input_info_by_index,
        .get_tensor = ov->preprocess_input_info_get_tensor_info,
        .set_type = ov->preprocess_input_tensor_info_set_element_type,
        .free_tensor = ov->preprocess_input_tensor_info_free,
        .free_info = ov->preprocess_input_info_free,
    };
    const struct side outputs = {
        .flag = "--output-type",
        .type = request->output_type,
        .count = ov->model_outputs_size,
        .get_info = ov->preprocess_prepostprocessor_get_output_info_by_index,
        .get_tensor = ov->preprocess_output_info_get_tensor_info,
        .set_type = ov->preprocess_output_set_element_type,
        .free_tensor = ov->preprocess_output_tensor_info_free,
        .free_info = ov->preprocess_output_info_free,
    };
    void *steps = NULL, *converted = NULL;
    bool ok = im_ov_check(ov, ov->preprocess_prepostprocessor_create(*source, &steps), err) &&
              convert_side(ov, *source, steps, &inputs, err) &&
              convert_side(ov, *source, steps, &outputs, err) &&
              im_ov_check(ov, ov->preprocess_prepostprocessor_build(steps, &converted), err);

    ov->preprocess_prepostprocessor_free(steps);
    ov->model_free(*source);
    *source = converted;
    return ok;
}

static bool read_and_adapt(struct im_ov_model *model, const struct im_load_request *request,
                           void **source, struct im_error *err) {
    const struct im_ov_api *ov = model->ov;

    return im_ov_check(ov, ov->core_read_model(ov->core, request->model, NULL, source), err) &&
           reshape(model, *source, request, err) &&
           ((!request->input_type && !request->output_type) || convert(ov, source, request, err));
}

bool im_ov_list_inputs(struct im_ov_model *model, const struct im_load_request *request,
                       struct im_error *err) {
    const struct im_ov_api *ov = model->ov;
    struct im_model *base = &model->base;
    void *source;

    if (!im_ov_check(ov, ov->core_read_model(ov->core, request->model, NULL, &source), err))
        return strstr(err->message, "Available frontends") &&
               im_advise(err, "If the format's frontend is not among those, remove this copy of "
                              "OpenVINO and install it again, with 'infermeter runtimes'.");
    if (!im_ov_check(ov, ov->model_inputs_size(source, &base->input_count), err))
        return false;
    base->inputs = im_allocate(base->input_count, sizeof *base->inputs);
    return read_inputs(ov, source, base->inputs, base->input_count, err);
}

bool im_ov_compile(struct im_ov_model *model, const struct im_load_request *request,
                   struct im_error *err) {
    bool adapts = request->shapes.size || request->input_type || request->output_type;
    int64_t start_ns = im_clock_ns();
    void *source = NULL;
    bool ok = im_ov_is_blob(request) ? import(model, request, err)
                                     : (!adapts || read_and_adapt(model, request, &source, err)) &&
                                           compile(model, source, request->model, err);

    model->base.load_ns = im_clock_ns() - start_ns;
    if (source)
        model->ov->model_free(source);
    return ok;
}
