#include "evaluate/layers/copy.h"

#include "graph/expose.h"
#include "inputs/elements.h"
#include "measure/infer.h"
#include "measure/profile.h"
#include "measure/quantization.h"
#include "util/file.h"

struct feed {
    struct im_tensor tensor; /* the new input, with the shape of the next run */
    const struct im_tap *tap;
    double *values;
};

struct im_model_copy {
    struct im_arena *arena;
    struct im_case subject; /* shallow copies */
    struct im_settings settings;
    struct im_inputs inputs;
    struct im_exposure exposure;
    GHashTable *places; /* an exposed tensor to its place among the outputs, from 1 */
    GHashTable *feeds;  /* a tap to its struct feed */
    char *folder;       /* NULL while the model's own file serves */
    struct im_worker *worker;
    struct im_inferred inferred;
};

static void clear_feed(void *feed) {
    g_clear_pointer(&((struct feed *)feed)->values, g_free);
}

struct im_model_copy *im_model_copy_new(const struct im_case *original) {
    struct im_arena *arena = im_arena_new();
    struct im_model_copy *copy = im_arena_alloc(arena, sizeof *copy);

    *copy = (struct im_model_copy){.arena = arena,
                                   .subject = *original,
                                   .settings = *original->settings,
                                   .places = g_hash_table_new(NULL, NULL),
                                   .feeds = g_hash_table_new_full(NULL, NULL, NULL, clear_feed)};
    copy->subject.settings = &copy->settings;
    copy->settings.api = "sync";
    copy->settings.requests = IM_UNKNOWN;
    copy->settings.cache_dir = NULL; /* it would give the original for the copy */
    copy->settings.output_type = NULL;
    return copy;
}

void im_model_copy_free(struct im_model_copy *copy) {
    struct im_error ignored;

    if (!copy)
        return;
    im_worker_stop(copy->worker);
    im_inferred_clear(&copy->inferred);
    if (copy->folder)
        im_folder_remove(copy->folder, &ignored);
    g_free(copy->folder);
    g_hash_table_unref(copy->places);
    g_hash_table_unref(copy->feeds);
    im_arena_free(copy->arena);
}

void im_model_copy_expose(struct im_model_copy *copy, const struct im_tap *tap) {
    if (im_tensor_output_index(tap->tensor) >= 0 ||
        g_hash_table_contains(copy->places, tap->tensor))
        return;
    *IM_LIST_ADD(&copy->exposure.outputs, copy->arena) = tap->tensor;
    g_hash_table_insert(
        copy->places, (void *)tap->tensor,
        GSIZE_TO_POINTER(copy->subject.graph->output_count + copy->exposure.outputs.count));
}

bool im_model_copy_has_cut(const struct im_model_copy *copy, const struct im_tap *tap) {
    return g_hash_table_contains(copy->feeds, tap);
}

static void add_input(struct im_model_copy *copy, struct im_input input) {
    *IM_LIST_ADD(&copy->inputs, copy->arena) = input;
}

void im_model_copy_cut(struct im_model_copy *copy, const struct im_tap *tap) {
    if (im_model_copy_has_cut(copy, tap))
        return;
    if (copy->subject.inputs != &copy->inputs) {
        const struct im_inputs *own = copy->subject.inputs;

        copy->inputs = *own;
        copy->inputs.items = NULL;
        copy->inputs.count = 0;
        copy->inputs.proven = true; /* no search for other sizes */
        for (size_t i = 0; i < own->count; i++)
            add_input(copy, own->items[i]);
        copy->subject.inputs = &copy->inputs;
        copy->settings.input_type = NULL; /* it would round what is fed */
    }
    struct feed *feed = im_arena_alloc(copy->arena, sizeof *feed);
    struct im_cut cut = {
        .tensor = tap->tensor,
        .name = im_arena_printf(copy->arena, "infermeter_input_%zu", copy->exposure.cuts.count),
        .type = tap->tensor->type ? tap->tensor->type : tap->type,
        .shape = tap->shape};

    for (int axis = 0; axis < cut.shape.rank; axis++)
        cut.shape.dims[axis] = tap->varying_axes >> axis & 1 ? IM_UNKNOWN : cut.shape.dims[axis];
    feed->tap = tap;
    feed->tensor = (struct im_tensor){.name = cut.name, .type = cut.type, .shape = tap->shape};
    *IM_LIST_ADD(&copy->exposure.cuts, copy->arena) = cut;
    add_input(copy, (struct im_input){.tensor = &feed->tensor,
                                      .common_shape = cut.shape,
                                      .reshaped = tap->varying_axes != 0});
    g_hash_table_insert(copy->feeds, (void *)tap, feed);
}

/* A link will not do, as ONNX Runtime refuses one that leads out of the model's folder. */
static bool copy_weights(const struct im_model_copy *copy, const char *name, struct im_error *err) {
    g_autofree char *folder = g_path_get_dirname(copy->subject.path);
    g_autofree char *from = g_build_filename(folder, name, NULL);
    g_autofree char *to = g_build_filename(copy->folder, name, NULL);
    g_autofree char *parent = g_path_get_dirname(to);
    g_autoptr(GBytes) bytes = im_file_map(from, err);

    return bytes && im_folder_make(parent, err) &&
           im_file_replace(to, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), err);
}

static bool write_files(struct im_model_copy *copy, struct im_error *err) {
    const struct im_graph *graph = copy->subject.graph;
    g_autofree char *name = g_path_get_basename(copy->subject.path);
    g_autoptr(GBytes) bytes = im_file_map(copy->subject.path, err);
    g_autoptr(GError) failure = NULL;
    IM_AUTO_BUF changed = {0};

    if (!bytes || !im_graph_expose(graph, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes),
                                   &copy->exposure, &changed, err))
        return false;
    copy->folder = g_dir_make_tmp("infermeter-layers-XXXXXX", &failure);
    if (!copy->folder)
        return im_fail(err, IM_ERR_FILE, "%s", failure->message);
    for (size_t i = 0; i < graph->external_file_count; i++) {
        if (!copy_weights(copy, graph->external_files[i], err))
            return false;
    }
    copy->subject.path = im_arena_printf(copy->arena, "%s/%s", copy->folder, name);
    copy->settings.signature = NULL;
    return im_file_replace(copy->subject.path, changed.data, changed.size, err);
}

bool im_model_copy_start(struct im_model_copy *copy, struct im_target *target,
                         struct im_result *result, struct im_error *err) {
    if ((copy->exposure.outputs.count || copy->exposure.cuts.count) && !write_files(copy, err))
        return false;
    copy->worker = im_worker_start(target, &copy->subject, IM_WORKER_STREAM, result, err);
    return copy->worker != NULL;
}

struct im_stages *im_model_copy_stages(struct im_model_copy *copy, struct im_target *target,
                                       struct im_error *err) {
    g_autoptr(im_result) unused = im_case_start_result(&copy->subject);

    g_clear_pointer(&copy->worker, im_worker_stop);
    im_inferred_clear(&copy->inferred);
    return im_profile_finalized(target, &copy->subject, unused, err);
}

void im_model_copy_feed(struct im_model_copy *copy, const struct im_tap *tap,
                        const struct im_shape *shape, double *values) {
    struct feed *feed = g_hash_table_lookup(copy->feeds, tap);

    clear_feed(feed);
    feed->values = values;
    feed->tensor.shape = *shape;
}

/* `type` is the runtime's, which may be wider than the file's. */
static GBytes *take_bytes(struct feed *feed, enum im_dtype type) {
    g_autofree double *values = g_steal_pointer(&feed->values);
    size_t count = (size_t)im_shape_elements(&feed->tensor.shape);
    size_t size = im_element_bytes(type, count);
    const struct im_tap *tap = feed->tap;

    if (!values)
        return NULL;
    uint8_t *bytes = g_malloc(size);

    for (size_t i = 0; i < count; i++) {
        if (type == IM_DTYPE_FLOAT32 && G_BYTE_ORDER == G_LITTLE_ENDIAN)
            ((float *)(void *)bytes)[i] = (float)values[i];
        else
            im_element_write(bytes, type, i,
                             tap->scale > 0 ? values[i] / tap->scale + (double)tap->zero_point
                                            : values[i]);
    }
    return g_bytes_new_take(bytes, size);
}

static bool value_of(struct im_model_copy *copy, struct im_infer_port port,
                     struct im_dataset *dataset, const struct im_dataset_set *set,
                     struct im_infer_value *value, struct im_error *err) {
    size_t index = (size_t)(port.input - im_case_fed(&copy->subject)->items);

    if (index < dataset->inputs->count) {
        *value = (struct im_infer_value){
            &set->shapes[index],
            im_dataset_bytes(dataset, set, &dataset->inputs->items[index], port.type, err)};
        return value->bytes != NULL;
    }
    struct feed *feed = (struct feed *)port.input->tensor;

    *value = (struct im_infer_value){&feed->tensor.shape, take_bytes(feed, port.type)};
    return value->bytes ||
           im_fail(err, IM_ERR_RUNTIME, "a tensor has another shape in each of the models");
}

bool im_model_copy_run(struct im_model_copy *copy, struct im_dataset *dataset, size_t set,
                       struct im_error *err) {
    size_t count = im_infer_port_count(copy->worker);
    g_autofree struct im_infer_value *values = g_new0(struct im_infer_value, count + 1);
    struct im_dataset_set chosen = im_dataset_set(dataset, set);
    bool ok = true;

    for (size_t i = 0; ok && i < count; i++)
        ok = value_of(copy, im_infer_port(copy->worker, i), dataset, &chosen, &values[i], err);
    ok = ok && (im_worker_infer(copy->worker, values, 1, &copy->inferred, err) ||
                im_context(err, "running %s", copy->subject.model));
    for (size_t i = 0; i < count; i++)
        g_clear_pointer(&values[i].bytes, g_bytes_unref);
    if (!ok || !copy->folder)
        return ok;
    size_t wanted = copy->subject.graph->output_count + copy->exposure.outputs.count;

    return copy->inferred.sets->tensors.count == wanted ||
           im_fail(err, IM_ERR_RUNTIME, "the runtime gave %zu of the %zu tensors of %s",
                   copy->inferred.sets->tensors.count, wanted, copy->subject.model);
}

/* Runtimes keep the order of a copy's outputs, but not always their names. */
static const struct im_output *find_output(const struct im_model_copy *copy,
                                           const struct im_tensor *tensor) {
    const struct im_outputs *outputs = copy->inferred.sets;
    int64_t own = im_tensor_output_index(tensor);
    size_t place =
        own >= 0 ? (size_t)own + 1 : GPOINTER_TO_SIZE(g_hash_table_lookup(copy->places, tensor));

    if (copy->folder)
        return place ? &outputs->tensors.items[place - 1] : NULL;
    for (size_t i = 0; i < outputs->tensors.count; i++) {
        if (im_outputs_source(outputs, i, copy->subject.graph) == tensor)
            return &outputs->tensors.items[i];
    }
    return NULL;
}

bool im_model_copy_read(const struct im_model_copy *copy, const struct im_tap *tap,
                        struct im_output *output) {
    const struct im_output *found = find_output(copy, tap->tensor);

    if (!found || im_output_count(found) <= 0)
        return false;
    *output = *found;
    output->scale = im_dtype_is_float(found->type) ? 0 : tap->scale;
    output->zero_point = tap->zero_point;
    return im_dtype_is_float(found->type) || tap->scale > 0;
}
