/* Reads a Core ML model's description, and pipelines of models. */
#include <string.h>

#include "graph/coreml/coreml.h"
#include "graph/reader.h"
#include "util/file.h"
#include "util/json.h"

enum { MODEL_VERSION = 1, MODEL_DESCRIPTION = 2, MODEL_FIRST_TYPE = 200 };
enum { PIPELINE_CLASSIFIER = 200, PIPELINE_REGRESSOR = 201, PIPELINE = 202, ML_PROGRAM = 502 };
enum { NETWORK_REGRESSOR = 303, NETWORK_CLASSIFIER = 403, NETWORK = 500 };
enum { GLM_REGRESSOR = 300, GLM_CLASSIFIER = 400, GLM_WEIGHTS = 1, GLM_OFFSETS = 2 };
enum { WRAPPED_PIPELINE = 1, PIPELINE_MODELS = 1, PIPELINE_NAMES = 2 };
enum { NETWORK_ARRAY_MAPPING = 5, NETWORK_IMAGE_MAPPING = 6 };
enum { DESCRIPTION_INPUT = 1, DESCRIPTION_OUTPUT = 10, DESCRIPTION_FUNCTIONS = 20 };
enum { DESCRIPTION_DEFAULT_FUNCTION = 21 };
enum { FUNCTION_NAME = 1, FUNCTION_INPUT = 2, FUNCTION_OUTPUT = 3 };
enum { FEATURE_NAME = 1, FEATURE_TYPE = 3 };
enum { TYPE_INT64 = 1, TYPE_DOUBLE, TYPE_STRING, TYPE_IMAGE, TYPE_ARRAY };
enum { ARRAY_SHAPE = 1, ARRAY_DATA_TYPE = 2 };
enum { IMAGE_WIDTH = 1, IMAGE_HEIGHT = 2, IMAGE_COLOUR_SPACE = 3 };
enum { COLOUR_GREY = 10, COLOUR_GREY_FLOAT16 = 40 };
enum { MANIFEST_LIMIT_BYTES = 1 << 20 };

/* Where a model, or the default one of its functions, lists its features. */
struct description {
    struct im_pb_bytes message, function;
    uint32_t input_field, output_field;
};

struct model {
    struct description description;
    uint32_t type;
    struct im_pb_bytes body;
};

static struct description read_description(struct im_pb_bytes message) {
    struct im_pb_bytes name = im_pb_find(message, DESCRIPTION_DEFAULT_FUNCTION).bytes;
    struct im_pb_reader reader = im_pb_open(message);

    for (struct im_pb_field field; name.size > 0 && im_pb_next(&reader, &field);) {
        struct im_pb_bytes own = im_pb_find(field.bytes, FUNCTION_NAME).bytes;

        if (field.number == DESCRIPTION_FUNCTIONS && own.size == name.size &&
            memcmp(own.data, name.data, name.size) == 0)
            return (struct description){.message = field.bytes,
                                        .function = name,
                                        .input_field = FUNCTION_INPUT,
                                        .output_field = FUNCTION_OUTPUT};
    }
    return (struct description){
        .message = message, .input_field = DESCRIPTION_INPUT, .output_field = DESCRIPTION_OUTPUT};
}

static bool open_model(struct im_pb_bytes message, struct model *model, struct im_error *err) {
    struct im_pb_reader reader = im_pb_open(message);

    *model = (struct model){.description =
                                read_description(im_pb_find(message, MODEL_DESCRIPTION).bytes)};
    for (struct im_pb_field field; im_pb_next(&reader, &field);) {
        if (field.number >= MODEL_FIRST_TYPE) {
            model->type = field.number;
            model->body = field.bytes;
        }
    }
    return im_pb_finish(&reader, err) &&
           (model->type != 0 || im_fail(err, IM_ERR_FILE, "a Core ML model has no content"));
}

static bool is_network(const struct model *model) {
    return model->type == NETWORK || model->type == NETWORK_REGRESSOR ||
           model->type == NETWORK_CLASSIFIER;
}

static enum im_dtype array_type(uint64_t code) {
    switch (code) {
    case 0x10010:
        return IM_DTYPE_FLOAT16;
    case 0x10020:
        return IM_DTYPE_FLOAT32;
    case 0x10040:
        return IM_DTYPE_FLOAT64;
    case 0x20008:
        return IM_DTYPE_INT8;
    case 0x20020:
        return IM_DTYPE_INT32;
    default:
        return IM_DTYPE_UNKNOWN;
    }
}

static bool read_array_type(struct im_pb_bytes array, struct im_tensor *tensor,
                            struct im_error *err) {
    g_autoptr(GArray) dims = g_array_new(FALSE, FALSE, sizeof(int64_t));
    struct im_pb_reader reader = im_pb_open(array);

    tensor->type = array_type(im_pb_find(array, ARRAY_DATA_TYPE).value);
    for (struct im_pb_field field; im_pb_next(&reader, &field);) {
        if (field.number == ARRAY_SHAPE && !im_pb_append_integers(&field, dims, err))
            return false;
    }
    if (dims->len > 0)
        tensor->shape.rank = 0;
    for (guint i = 0; i < dims->len; i++) {
        if (!im_tensor_add_dimension(tensor, g_array_index(dims, int64_t, i), err))
            return false;
    }
    return im_pb_finish(&reader, err);
}

static int64_t image_size(struct im_pb_bytes image, uint32_t number) {
    int64_t size = (int64_t)im_pb_find(image, number).value;

    return size > 0 ? size : IM_UNKNOWN;
}

static void read_image_type(struct im_pb_bytes image, struct im_tensor *tensor) {
    uint64_t colours = im_pb_find(image, IMAGE_COLOUR_SPACE).value;
    int64_t channels = colours == COLOUR_GREY || colours == COLOUR_GREY_FLOAT16 ? 1 : 3;

    tensor->type = colours == COLOUR_GREY_FLOAT16 ? IM_DTYPE_FLOAT16 : IM_DTYPE_UINT8;
    tensor->shape = (struct im_shape){
        4, {1, channels, image_size(image, IMAGE_HEIGHT), image_size(image, IMAGE_WIDTH)}};
}

/* A dictionary or sequence has neither a type nor a shape. */
static bool read_feature_type(struct im_pb_bytes feature, struct im_tensor *tensor,
                              struct im_error *err) {
    static const enum im_dtype scalars[] = {[TYPE_INT64] = IM_DTYPE_INT64,
                                            [TYPE_DOUBLE] = IM_DTYPE_FLOAT64,
                                            [TYPE_STRING] = IM_DTYPE_STRING};
    struct im_pb_reader reader = im_pb_open(im_pb_find(feature, FEATURE_TYPE).bytes);

    for (struct im_pb_field field; im_pb_next(&reader, &field);) {
        if (field.number == TYPE_ARRAY)
            return read_array_type(field.bytes, tensor, err);
        if (field.number == TYPE_IMAGE) {
            read_image_type(field.bytes, tensor);
        } else if (field.number < G_N_ELEMENTS(scalars)) {
            tensor->type = scalars[field.number];
            tensor->shape.rank = 0;
        }
    }
    return im_pb_finish(&reader, err);
}

/* `get` says how a feature's name becomes a tensor. */
static bool read_features(struct im_coreml_scope *scope, struct im_pb_bytes description,
                          uint32_t number,
                          struct im_tensor *(*get)(struct im_coreml_scope *, struct im_pb_bytes),
                          GPtrArray *tensors, struct im_error *err) {
    struct im_pb_reader reader = im_pb_open(description);

    for (struct im_pb_field field; im_pb_next(&reader, &field);) {
        if (field.number != number)
            continue;
        if (tensors->len == IM_MAX_LAYERS)
            return im_fail(err, IM_ERR_FILE, "a model has more than the limit of %d features",
                           IM_MAX_LAYERS);

        struct im_tensor *tensor = get(scope, im_pb_find(field.bytes, FEATURE_NAME).bytes);
        g_ptr_array_add(tensors, tensor);
        if (!tensor->stored && !read_feature_type(field.bytes, tensor, err))
            return false;
    }
    return im_pb_finish(&reader, err);
}

/* A classifier's label and probabilities come from no layer. */
static struct im_tensor *get_classifier_output(struct im_coreml_scope *scope,
                                               struct im_pb_bytes name) {
    struct im_tensor *tensor = im_coreml_find(scope, name);

    if (!tensor) {
        tensor = im_coreml_define(scope, name);
        tensor->constant = true;
    }
    return tensor;
}

static void add_weights(struct im_coreml_scope *scope, const struct im_layer *layer, int64_t count,
                        const char *role, GPtrArray *inputs) {
    struct im_tensor *tensor = im_builder_new_tensor(scope->builder, NULL);

    tensor->name =
        im_arena_printf(scope->arena, "%.200s/%s", *layer->name ? layer->name : layer->op, role);
    tensor->stored = true;
    if (count >= 0) {
        tensor->type = IM_DTYPE_FLOAT64;
        tensor->shape = (struct im_shape){.rank = 1, .dims = {count}};
    }
    g_ptr_array_add(inputs, tensor);
}

/* Of the classic models, only linear ones are looked into. The others get weights of unknown size.
 */
static void add_classic_weights(struct im_coreml_scope *scope, const struct model *model,
                                const struct im_layer *layer, GPtrArray *inputs) {
    static const char *const weightless[] = {"featureVectorizer",
                                             "dictVectorizer",
                                             "oneHotEncoder",
                                             "identity",
                                             "normalizer",
                                             "categoricalMapping",
                                             "arrayFeatureExtractor",
                                             "nonMaximumSuppression",
                                             NULL};
    struct im_pb_reader reader = im_pb_open(model->body);
    size_t weight_bytes = 0;

    if (g_strv_contains(weightless, layer->op))
        return;
    if (model->type != GLM_REGRESSOR && model->type != GLM_CLASSIFIER) {
        add_weights(scope, layer, IM_UNKNOWN, "weights", inputs);
        return;
    }
    for (struct im_pb_field field; im_pb_next(&reader, &field);)
        weight_bytes += field.number == GLM_WEIGHTS ? im_pb_find(field.bytes, 1).bytes.size : 0;
    add_weights(scope, layer,
                (int64_t)(im_pb_find(model->body, GLM_OFFSETS).bytes.size / sizeof(double)),
                "offset", inputs);
    add_weights(scope, layer, (int64_t)(weight_bytes / sizeof(double)), "weights", inputs);
}

static bool add_classic_model(struct im_coreml_scope *scope, const struct model *model,
                              const char *name, struct im_error *err) {
    static const struct im_coreml_kind classic = {.dialect = IM_COREML_MODELS};
    const struct description *description = &model->description;
    const struct im_coreml_field *type = im_coreml_field(im_coreml_model_types, model->type);
    const char *op = type ? type->name : im_arena_printf(scope->arena, "model%u", model->type);
    struct im_layer *layer = im_builder_add_layer(scope->builder, name, op, 0, 0, err);
    g_autoptr(GPtrArray) inputs = g_ptr_array_new();
    g_autoptr(GPtrArray) outputs = g_ptr_array_new();

    if (!layer ||
        !read_features(scope, description->message, description->input_field, im_coreml_use, inputs,
                       err) ||
        !read_features(scope, description->message, description->output_field, im_coreml_define,
                       outputs, err))
        return false;
    add_classic_weights(scope, model, layer, inputs);
    layer->reader_data = &classic;
    layer->inputs = im_coreml_keep(scope, inputs, &layer->input_count);
    layer->outputs = im_coreml_keep(scope, outputs, &layer->output_count);
    return true;
}

static bool read_model(struct im_coreml_scope *scope, const struct model *model, const char *name,
                       GPtrArray *outputs, struct im_error *err);

/* Its layers join the pipeline's, and its outputs are there for the models after it. */
static bool read_member(struct im_coreml_scope *pipeline, struct im_pb_bytes message,
                        const char *name, struct im_error *err) {
    g_autoptr(im_coreml_scope) scope = im_coreml_scope_enter(pipeline, err);
    g_autoptr(GPtrArray) outputs = g_ptr_array_new();
    struct model model;

    if (!scope || !open_model(message, &model, err) ||
        !read_model(scope, &model, name, outputs, err))
        return false;
    for (guint i = 0; i < outputs->len; i++) {
        struct im_tensor *output = outputs->pdata[i];

        g_hash_table_insert(pipeline->tensors, (char *)output->name, output);
    }
    return true;
}

static bool read_pipeline(struct im_coreml_scope *scope, struct im_pb_bytes pipeline,
                          struct im_error *err) {
    struct im_pb_reader reader = im_pb_open(pipeline), names = reader;

    for (struct im_pb_field field; im_pb_next(&reader, &field);) {
        const char *name = NULL;

        if (field.number != PIPELINE_MODELS)
            continue;
        for (struct im_pb_field text; !name && im_pb_next(&names, &text);)
            name = text.number == PIPELINE_NAMES ? im_pb_text(scope->arena, text.bytes) : NULL;
        if (!read_member(scope, field.bytes, name, err))
            return false;
    }
    return im_pb_finish(&reader, err);
}

static bool read_layers(struct im_coreml_scope *scope, const struct model *model, const char *name,
                        struct im_error *err) {
    if (is_network(model)) {
        struct im_coreml_kind kind = {
            .dialect = IM_COREML_NEURAL_NETWORK,
            .rank_5_arrays = im_pb_find(model->body, NETWORK_ARRAY_MAPPING).value == 0,
            .rank_5_images = im_pb_find(model->body, NETWORK_IMAGE_MAPPING).value == 0,
        };

        scope->kind = im_arena_copy(scope->arena, &kind, sizeof kind);
        return im_coreml_read_network(scope, model->body, err);
    }
    if (model->type == ML_PROGRAM)
        return im_coreml_read_program(scope, model->body, model->description.function, err);
    if (model->type == PIPELINE)
        return read_pipeline(scope, model->body, err);
    if (model->type == PIPELINE_CLASSIFIER || model->type == PIPELINE_REGRESSOR)
        return read_pipeline(scope, im_pb_find(model->body, WRAPPED_PIPELINE).bytes, err);
    return add_classic_model(scope, model, name, err);
}

static bool read_model(struct im_coreml_scope *scope, const struct model *model, const char *name,
                       GPtrArray *outputs, struct im_error *err) {
    const struct description *description = &model->description;
    bool is_whole = scope->pipeline_depth == 0;
    g_autoptr(GPtrArray) inputs = g_ptr_array_new();

    if (!read_features(scope, description->message, description->input_field,
                       is_whole ? im_coreml_define : im_coreml_use, inputs, err))
        return false;
    for (guint i = 0; is_whole && i < inputs->len; i++)
        im_builder_add_input(scope->builder, inputs->pdata[i]);
    return read_layers(scope, model, name, err) &&
           read_features(scope, description->message, description->output_field,
                         model->type == NETWORK_CLASSIFIER ? get_classifier_output : im_coreml_use,
                         outputs, err);
}

static bool parse(struct im_graph *graph, const uint8_t *bytes, size_t size,
                  const char *path G_GNUC_UNUSED, struct im_error *err) {
    g_autoptr(im_coreml_scope) scope = im_coreml_scope_new(im_builder_new(graph), NULL);
    g_autoptr(GPtrArray) outputs = g_ptr_array_new();
    struct model model;

    if (!open_model((struct im_pb_bytes){bytes, size}, &model, err) ||
        !read_model(scope, &model, NULL, outputs, err))
        return false;
    for (guint i = 0; i < outputs->len; i++)
        im_builder_add_output(scope->builder, outputs->pdata[i]);
    return im_builder_finish(scope->builder, err);
}

/* ONNX starts alike, but has no field with so high a number. */
static bool recognise(const uint8_t *bytes, size_t size) {
    struct im_pb_reader reader = im_pb_open((struct im_pb_bytes){bytes, size});
    struct im_pb_field field = {0};

    if (!im_pb_next(&reader, &field) || field.number != MODEL_VERSION || field.wire != IM_PB_VARINT)
        return false;
    while (im_pb_next(&reader, &field) && field.number < MODEL_FIRST_TYPE)
        continue;
    return reader.state != IM_PB_CORRUPT && field.wire == IM_PB_BYTES &&
           im_coreml_field(im_coreml_model_types, field.number);
}

/* The path under Data that a package's manifest gives for its model. */
static char *read_manifest(const char *folder) {
    g_autofree char *path = g_build_filename(folder, "Manifest.json", NULL);
    struct im_error ignored = {0};
    g_autofree char *text = g_file_test(path, G_FILE_TEST_IS_REGULAR)
                                ? im_file_read_text(path, MANIFEST_LIMIT_BYTES, &ignored)
                                : NULL;
    g_autoptr(json_t) manifest = text ? im_json_parse(text, strlen(text), path, &ignored) : NULL;
    const char *root = im_json_get_text(manifest, "rootModelIdentifier");
    const json_t *entries = json_object_get(manifest, "itemInfoEntries");
    const char *item = root ? im_json_get_text(json_object_get(entries, root), "path") : NULL;

    return item && !strstr(item, "..") ? g_strdup(item) : NULL;
}

static char *find_in_folder(const char *folder) {
    g_autofree char *item = read_manifest(folder);
    g_autofree char *path =
        g_build_filename(folder, "Data", item ? item : "com.apple.CoreML/model.mlmodel", NULL);

    return item || g_file_test(path, G_FILE_TEST_EXISTS) ? g_steal_pointer(&path) : NULL;
}

const struct im_reader im_reader_coreml = {
    .format = "coreml",
    .title = "Core ML",
    .recognise = recognise,
    .parse = parse,
    .infer = im_coreml_infer,
    .find_in_folder = find_in_folder,
};
