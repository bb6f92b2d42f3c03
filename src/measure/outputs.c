#include "measure/outputs.h"

#include <math.h>
#include <string.h>

#include "inputs/elements.h"
#include "judge/fingerprint.h"
#include "measure/load.h"
#include "measure/quantization.h"
#include "measure/sound.h"
#include "protocol/fields.h"

bool im_outputs_read(struct im_outputs_cursor *cursor, const struct im_graph *graph,
                     struct im_outputs *outputs, struct im_error *err) {
    const struct im_buf *data = &cursor->reply->data;
    struct im_field *field = &cursor->field;
    struct im_output *tensor = NULL;
    int64_t size;

    while (im_fields_next(&cursor->reply->fields, field) && strcmp(field->key, "set_end") != 0) {
        if (strcmp(field->key, "output") == 0) {
            tensor = IM_LIST_ADD(&outputs->tensors, outputs->arena);
            *tensor = (struct im_output){.name = field->value, .shape.rank = IM_UNKNOWN};
        } else if (tensor && strcmp(field->key, "type") == 0) {
            tensor->type = im_dtype_from_name(field->value);
        } else if (tensor && strcmp(field->key, "shape") == 0) {
            im_shape_parse(field->value, &tensor->shape);
        } else if (tensor && strcmp(field->key, "bytes") == 0) {
            if (!im_parse_int(field->value, &size) || (uint64_t)size > data->size - cursor->offset)
                return im_fail(err, IM_ERR_RUNTIME, "the runner sent outputs that are not whole");
            tensor->bytes = size ? data->data + cursor->offset : NULL;
            tensor->size = (size_t)size;
            cursor->offset += tensor->size;
        }
    }
    im_outputs_find_scales(outputs, graph);
    return true;
}

struct im_outputs *im_outputs_fetch(struct im_worker *worker, size_t set, struct im_error *err) {
    g_autoptr(im_outputs) outputs = g_new0(struct im_outputs, 1);
    IM_AUTO_BUF fields = {0};

    outputs->arena = im_arena_new();
    im_fields_add_int(&fields, "set", (int64_t)set);
    if (!im_worker_request(worker, IM_MSG_OUTPUTS, &fields, im_worker_patience_ns(worker),
                           &outputs->reply, err))
        return NULL;
    if (!im_outputs_read(&(struct im_outputs_cursor){.reply = &outputs->reply},
                         worker->subject->graph, outputs, err))
        return NULL;
    outputs->shape = im_case_set(worker->subject, set)->group;
    outputs->sound_s = im_sound_seconds(worker->subject, set, outputs);
    return g_steal_pointer(&outputs);
}

void im_outputs_free(struct im_outputs *outputs) {
    if (!outputs)
        return;
    im_reply_clear(&outputs->reply);
    im_arena_free(outputs->arena);
    g_free(outputs);
}

int64_t im_output_count(const struct im_output *output) {
    int64_t count = im_shape_elements(&output->shape);
    bool readable = count >= 0 && im_element_supported(output->type) &&
                    (size_t)count / 8 <= output->size &&
                    im_element_bytes(output->type, (size_t)count) == output->size;

    return readable ? count : IM_UNKNOWN;
}

double im_output_value(const struct im_output *output, size_t index) {
    return im_element_read(output->bytes, output->type, index);
}

double *im_output_reals(const struct im_output *output) {
    size_t count = (size_t)MAX(im_output_count(output), 0);
    double *reals = g_new0(double, count + 1);

    im_elements_read(output->bytes, output->type, count, reals);
    for (size_t i = 0; output->scale > 0 && i < count; i++)
        reals[i] = (reals[i] - (double)output->zero_point) * output->scale;
    return reals;
}

static void open_differences(struct im_shape *shape, const struct im_shape *other) {
    shape->rank = shape->rank == other->rank ? shape->rank : IM_UNKNOWN;
    for (int a = 0; a < shape->rank; a++)
        shape->dims[a] = shape->dims[a] == other->dims[a] ? shape->dims[a] : IM_UNKNOWN;
}

static void list_tensors(const struct im_outputs *outputs, struct im_tensor_infos *listed,
                         struct im_arena *arena) {
    for (size_t i = 0; i < outputs->tensors.count; i++) {
        const struct im_output *output = &outputs->tensors.items[i];

        if (i < listed->count)
            open_differences(&listed->items[i].shape, &output->shape);
        else
            *IM_LIST_ADD(listed, arena) =
                (struct im_tensor_info){.name = im_arena_strdup(arena, output->name),
                                        .type = output->type ? im_dtype_name(output->type) : NULL,
                                        .shape = output->shape};
    }
}

/* The sets come in order, of `count`. */
static void add_sound(const struct im_outputs *outputs, size_t set, size_t count,
                      struct im_result *result) {
    result->figures.sound_s =
        (set ? result->figures.sound_s : 0) + outputs->sound_s / (double)count;
    for (size_t i = 0; set == 0 && i < result->shapes.count; i++)
        result->shapes.items[i].figures.sound_s = 0;
    if (result->shapes.count) {
        struct im_shape_figures *shape = &result->shapes.items[outputs->shape];

        shape->figures.sound_s += outputs->sound_s / (double)shape->sets;
    }
}

static void add_set(const struct im_outputs *outputs, struct im_fingerprint *fingerprint,
                    struct im_result *result) {
    list_tensors(outputs, &result->outputs, result->arena);
    if (result->shapes.count)
        list_tensors(outputs, &result->shapes.items[outputs->shape].outputs, result->arena);
    for (size_t i = 0; i < outputs->tensors.count; i++) {
        const struct im_output *output = &outputs->tensors.items[i];

        for (int64_t j = 0, count = im_output_count(output); j < count; j++)
            im_fingerprint_add(fingerprint, i, im_output_value(output, (size_t)j));
    }
}

static void keep_fingerprint(const struct im_fingerprint *fingerprint, struct im_result *result) {
    g_autofree char *text = im_fingerprint_text(fingerprint, &result->inputs);

    result->output_fingerprint = im_arena_strdup(result->arena, text);
    result->figures.nan_outputs = (double)fingerprint->nan_count;
}

void im_outputs_record(struct im_outputs *const *sets, size_t count, struct im_result *result) {
    struct im_fingerprint fingerprint = {0};

    for (size_t i = 0; i < count; i++) {
        add_set(sets[i], &fingerprint, result);
        add_sound(sets[i], i, count, result);
    }
    keep_fingerprint(&fingerprint, result);
}

bool im_outputs_fetch_record(struct im_worker *worker, const struct im_case *subject,
                             struct im_result *result, struct im_error *err) {
    struct im_fingerprint fingerprint = {0};

    for (size_t set = 0; set < im_case_set_count(subject); set++) {
        g_autoptr(im_outputs) outputs = im_outputs_fetch(worker, set, err);

        if (!outputs)
            return err->kind == IM_ERR_RUNTIME;
        add_set(outputs, &fingerprint, result);
        add_sound(outputs, set, im_case_set_count(subject), result);
    }
    keep_fingerprint(&fingerprint, result);
    return true;
}
