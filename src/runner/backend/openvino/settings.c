/* From infermeter's options to OpenVINO's device name and properties. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "runner/backend/cache.h"
#include "runner/backend/decoder_inputs.h"
#include "runner/backend/openvino/model.h"

/* The devices that pass the work on to others. */
static const char *const virtual_devices[] = {"AUTO", "BATCH", "HETERO", "MULTI"};

static char *in_capitals(const char *text) {
    char *copy = im_duplicate(text);

    for (char *c = copy; *c; c++)
        *c = (char)toupper((unsigned char)*c);
    return copy;
}

static bool is_of_kind(const char *device, const char *kind) {
    size_t length = strlen(kind);

    return strncmp(device, kind, length) == 0 && strchr(":.(", device[length]);
}

bool im_ov_device_is(const struct im_ov_model *model, const char *kind) {
    return is_of_kind(model->device, kind);
}

static bool is_virtual(const char *device) {
    for (size_t i = 0; i < IM_COUNT(virtual_devices); i++) {
        if (is_of_kind(device, virtual_devices[i]))
            return true;
    }
    return false;
}

void im_ov_blame_device(const struct im_ov_model *model, struct im_error *err) {
    IM_AUTO_BUF devices = {0};

    im_ov_list_devices(model->library, &devices);
    for (const char *next = model->device; *next; next += strspn(next, ":,")) {
        IM_AUTO_BUF name = {0};
        IM_AUTO_BUF present = {0};

        im_buf_append(&name, next, strcspn(next, ":,("));
        /* "AUTO:-GPU" leaves a device out. */
        bool found = *next == '-' || is_virtual(im_buf_text(&name));

        for (struct im_field field = {0}; im_fields_next(&devices, &field);) {
            found = found || is_of_kind(field.value, im_buf_text(&name));
            im_list_add(&present, field.value);
        }
        if (!found) {
            im_error_set(
                err, IM_ERR_RUNTIME,
                "OpenVINO finds no device '%s' here; it has: %s\nChoose one with --device, "
                "alone or behind AUTO:, MULTI:, HETERO: or BATCH:.",
                im_buf_text(&name), present.size ? im_buf_text(&present) : "none");
            return;
        }
        next += strcspn(next, ":,");
    }
}

static void put_default(struct im_ov_model *model, const char *key, const char *value) {
    if (!im_fields_get(&model->settings, key))
        im_fields_add(&model->settings, key, value);
}

static const char *spell_streams(const char *text) {
    return im_same_word(text, "auto") || strcmp(text, "0") == 0 ? "AUTO" : text;
}

static const char *spell_precision(const char *text) {
    const char *name = im_dtype_short_name(im_dtype_from_name(text));

    return name ? name : text;
}

/* `text` is one value, or one for each device, as in "CPU:2,GPU:1". */
static bool put_for_devices(struct im_ov_model *model, const char *key, const char *text,
                            const char *(*spell)(const char *), struct im_error *err) {
    const struct im_ov_api *ov = model->ov;
    bool ok = true;

    if (text && !strchr(text, ':')) {
        im_fields_put(&model->settings, key, spell(text));
        return true;
    }
    for (const char *next = text; ok && next && *next; next += strspn(next, ",")) {
        char *device = in_capitals(next);

        device[strcspn(device, ",")] = '\0';
        next += strlen(device);
        char *colon = strchr(device, ':');

        if (colon) {
            *colon = '\0';
            ok = im_ov_check(ov, ov->core_set_property(ov->core, device, key, spell(colon + 1)),
                             err);
        } else {
            ok = im_fail(err, IM_ERR_USAGE, "'%s' is not DEVICE:VALUE,DEVICE:VALUE", text);
        }
        free(device);
    }
    return ok;
}

static bool load_extension(const struct im_ov_api *ov, const char *path, struct im_error *err) {
    if (!ov->core_add_extension)
        return im_fail(err, IM_ERR_RUNTIME,
                       "this release of OpenVINO cannot load an extension from C\n"
                       "Try 'infermeter runtimes install openvino'.");
    return im_ov_check(ov, ov->core_add_extension(ov->core, path), err);
}

static bool take_properties(struct im_ov_model *model, const struct im_load_request *request,
                            struct im_error *err) {
    for (struct im_field field = {0}; im_fields_next(&request->properties, &field);) {
        /* OpenVINO would call the text as a function. */
        if (strcmp(field.key, "CACHE_ENCRYPTION_CALLBACKS") == 0)
            return im_fail(err, IM_ERR_USAGE, "%s takes functions, so it cannot be set", field.key);
        if (strcmp(field.key, "EXTENSION") != 0)
            im_fields_add(&model->settings, field.key, field.value);
        else if (!load_extension(model->ov, field.value, err))
            return false;
    }
    return true;
}

/* The defaults are benchmark_app's, so that the same flags give the same figures. */
static void choose_hint(struct im_ov_model *model, const struct im_load_request *request) {
    bool has_streams = request->streams || im_fields_get(&model->settings, "NUM_STREAMS");

    if (im_same_word(request->hint, "none")) {
        if (request->async && !has_streams)
            im_fields_put(&model->settings, "NUM_STREAMS", "AUTO");
        return;
    }
    if (request->hint) {
        char *hint = in_capitals(request->hint);

        im_fields_put(&model->settings, "PERFORMANCE_HINT", hint);
        free(hint);
    } else if (request->async && !has_streams && !im_ov_device_is(model, "MULTI")) {
        put_default(model, "PERFORMANCE_HINT", "THROUGHPUT");
    }
    /* Behind BATCH this would count slots where the hardware counts batches. */
    if (request->async && request->requests && !im_ov_device_is(model, "BATCH") &&
        im_fields_get(&model->settings, "PERFORMANCE_HINT") &&
        !im_fields_get(&model->settings, "PERFORMANCE_HINT_NUM_REQUESTS"))
        im_fields_put_int(&model->settings, "PERFORMANCE_HINT_NUM_REQUESTS", request->requests);
}

static void choose_threads(struct im_ov_model *model, const struct im_load_request *request) {
    static const char reason[] = "in OpenVINO it applies to the CPU only";
    bool has_threads = im_ov_device_is(model, "CPU") || is_virtual(model->device);

    if (request->threads && has_threads)
        im_fields_put_int(&model->settings, "INFERENCE_NUM_THREADS", request->threads);
    else if (request->threads)
        im_model_ignore(&model->base, "--threads", reason);
    if (request->pin && has_threads)
        im_fields_put(&model->settings, "ENABLE_CPU_PINNING",
                      im_same_word(request->pin, "yes") ? "YES" : "NO");
    else if (request->pin)
        im_model_ignore(&model->base, "--pin", reason);
}

/* Appends our entry in the folder, or nothing, which turns the cache off. */
static bool place_cache(struct im_ov_model *model, const struct im_load_request *request,
                        const char *folder, struct im_buf *out, struct im_error *err) {
    /* A model from the cache has forgotten which layers its nodes came from. */
    if (!*folder || request->profile || request->finalize)
        return true;
    im_cache_entry(model->library, request, folder, out);
    model->caches = true;
    return im_cache_prepare(folder, err);
}

/* The devices behind a virtual one may each name a cache, as in "{CPU:{CACHE_DIR:path}}". */
static bool place_inner_caches(struct im_ov_model *model, const struct im_load_request *request,
                               const char *key, struct im_error *err) {
    const char *text = im_fields_get(&model->settings, "DEVICE_PROPERTIES");
    IM_AUTO_BUF changed = {0};

    if (!text)
        return true;
    for (const char *value; (value = strstr(text, key));) {
        IM_AUTO_BUF place = {0};

        value += strlen(key);
        value += strspn(value, "\": ");
        im_buf_append(&changed, text, (size_t)(value - text));
        im_buf_append(&place, value, strcspn(value, "\",}"));
        if (!place_cache(model, request, im_buf_text(&place), &changed, err))
            return false;
        text = value + place.size;
    }
    im_buf_printf(&changed, "%s", text);
    im_fields_put(&model->settings, "DEVICE_PROPERTIES", im_buf_text(&changed));
    return true;
}

static bool choose_cache(struct im_ov_model *model, const struct im_load_request *request,
                         struct im_error *err) {
    static const char *const keys[] = {"CACHE_DIR", "CACHE_PATH"};

    if (request->cache_dir)
        im_fields_put(&model->settings, "CACHE_DIR", request->cache_dir);
    for (size_t i = 0; i < IM_COUNT(keys); i++) {
        const char *place = im_fields_get(&model->settings, keys[i]);
        IM_AUTO_BUF entry = {0};

        if (place && !place_cache(model, request, place, &entry, err))
            return false;
        if (place)
            im_fields_put(&model->settings, keys[i], im_buf_text(&entry));
        if (!place_inner_caches(model, request, keys[i], err))
            return false;
    }
    return true;
}

bool im_ov_configure(struct im_ov_model *model, const struct im_load_request *request,
                     struct im_error *err) {
    if (im_decoder_is_wanted(request) && (request->input_type || request->output_type))
        return im_fail(err, IM_ERR_USAGE,
                       "a model that generates takes tokens and gives logits in its own types\n"
                       "Leave --input-type and --output-type out.");
    if (im_fields_get(&request->decoder.traits, "cache_length") || request->model_bytes)
        return im_fail(err, IM_ERR_USAGE,
                       "OpenVINO cannot run a language model that was made for LiteRT\n"
                       "Use --runtime litert, or export the model as OpenVINO IR.");
    if (request->signature)
        return im_fail(err, IM_ERR_USAGE,
                       "OpenVINO runs only the first subgraph of a TFLite model\nLeave --signature "
                       "out, or use --runtime litert.");
    model->device = in_capitals(request->device ? request->device : "CPU");
    if (!take_properties(model, request, err) ||
        !put_for_devices(model, "NUM_STREAMS", request->streams, spell_streams, err) ||
        !put_for_devices(model, "INFERENCE_PRECISION_HINT", request->precision, spell_precision,
                         err))
        return false;
    choose_hint(model, request);
    choose_threads(model, request);
    /* Otherwise AUTO runs on the CPU until the device that it chose is ready. */
    if (im_ov_device_is(model, "AUTO"))
        put_default(model, "ENABLE_STARTUP_FALLBACK", "NO");
    /* The throughput hint lets a GPU batch inferences unasked, and a lone one would wait. */
    if ((!request->async || request->batch) && !im_ov_device_is(model, "BATCH") &&
        (strstr(model->device, "GPU") || strcmp(model->device, "AUTO") == 0))
        put_default(model, "ALLOW_AUTO_BATCHING", "NO");
    /* Now and then BATCH misses that a batch is whole, and sleeps for this long; by default 1 s. */
    if (im_ov_device_is(model, "BATCH"))
        put_default(model, "AUTO_BATCH_TIMEOUT", "20");
    if (request->profile)
        im_fields_put(&model->settings, "PERF_COUNT", "YES");
    return choose_cache(model, request, err);
}
