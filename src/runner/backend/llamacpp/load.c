/* From a request to llama.cpp's model and context. */
#include <stdlib.h>
#include <string.h>

#include "protocol/clock.h"
#include "runner/backend/llamacpp/model.h"
#include "runner/backend/process.h"

enum { ALL_LAYERS = 999 };

static bool check_request(struct im_model *model, const struct im_load_request *request,
                          struct im_error *err) {
    const struct {
        const char *flag, *value;
    } lacking[] = {
        {"--streams", request->streams},         {"--hint", request->hint},
        {"--precision", request->precision},     {"--pin", request->pin},
        {"--cache-dir", request->cache_dir},     {"--input-type", request->input_type},
        {"--output-type", request->output_type},
    };

    if (request->decoder.context <= 0)
        return im_fail(err, IM_ERR_USAGE,
                       "a GGUF model has no inputs to shape or fill; it is measured by generating\n"
                       "Use --prompt-tokens, --new-tokens, --depth and --tokens.");
    if (request->properties.size)
        return im_fail(err, IM_ERR_USAGE,
                       "llama.cpp has no property '%s'\nUse --threads, --prompt-batch, --ubatch, "
                       "--cache-type, --flash-attention and --gpu-layers.",
                       im_buf_text(&request->properties));
    for (size_t i = 0; i < IM_COUNT(lacking); i++) {
        if (lacking[i].value)
            im_model_ignore(model, lacking[i].flag, "llama.cpp has no such setting");
    }
    return true;
}

static bool fail_device(const struct im_library *library, const char *wanted,
                        struct im_error *err) {
    IM_AUTO_BUF devices = {0};
    IM_AUTO_BUF names = {0};

    im_llama_list_devices(library, &devices);
    for (struct im_field field = {0}; im_fields_next(&devices, &field);)
        im_list_add(&names, field.value);
    return im_fail(
        err, IM_ERR_RUNTIME,
        "this build of llama.cpp finds no device '%s'; it has: %s\nA GPU needs its "
        "driver, and a build for it, such as: infermeter runtimes install llamacpp-vulkan",
        wanted, im_buf_text(&names));
}

/* An empty list keeps llama.cpp from handing long prompts to a GPU that holds no layer. */
static bool choose_devices(const struct im_library *library, const struct im_load_request *request,
                           struct im_llama_model_start *start, struct im_error *err) {
    const struct im_llama_api *api = &((struct im_llama_library *)library->api)->api;
    const char *wanted = request->device           ? request->device
                         : request->gpu_layers > 0 ? "GPU"
                                                   : "CPU";
    bool on_cpu = im_same_word(wanted, "CPU");

    if (on_cpu && request->gpu_layers > 0)
        return im_fail(err, IM_ERR_USAGE, "--gpu-layers needs a GPU, but --device is CPU");
    start->n_gpu_layers = on_cpu                     ? 0
                          : request->gpu_layers >= 0 ? (int32_t)request->gpu_layers
                                                     : ALL_LAYERS;
    if (im_same_word(wanted, "GPU"))
        return api->llama_supports_gpu_offload() || fail_device(library, wanted, err);
    start->devices = (void **)im_allocate(2, sizeof *start->devices);
    for (size_t i = 0; !on_cpu && i < api->ggml_backend_dev_count(); i++) {
        if (im_same_word(wanted, api->ggml_backend_dev_name(api->ggml_backend_dev_get(i))))
            start->devices[0] = api->ggml_backend_dev_get(i);
    }
    return on_cpu || start->devices[0] || fail_device(library, wanted, err);
}

static bool load_weights(struct im_llama_model *self, const struct im_library *library,
                         const struct im_load_request *request, struct im_llama_choices *choices,
                         struct im_error *err) {
    struct im_llama_block parameters = self->api->llama_model_default_params();
    struct im_llama_model_start start;

    memcpy(&start, &parameters, sizeof start);
    bool chosen = choose_devices(library, request, &start, err);

    self->devices = start.devices;
    if (!chosen)
        return false;
    choices->on_gpu = !start.devices || start.devices[0];
    memcpy(&parameters, &start, sizeof start);
    self->model = self->api->llama_model_load_from_file(request->model, parameters);
    if (!self->model)
        return im_llama_fail(self->library, "it cannot load the model", err);
    return !self->api->llama_model_has_encoder(self->model) ||
           im_fail(err, IM_ERR_RUNTIME, "the model has an encoder; only decoders can be measured");
}

static bool find_cache_type(const char *name, size_t length, int32_t *type, struct im_error *err) {
    static const struct {
        const char *name;
        int32_t number; /* as in GGUF files, so it never changes */
    } types[] = {{"f32", 0},  {"f16", 1},  {"bf16", 30}, {"q8_0", 8},   {"q5_1", 7},
                 {"q5_0", 6}, {"q4_1", 3}, {"q4_0", 2},  {"iq4_nl", 20}};
    IM_AUTO_BUF names = {0};

    for (size_t i = 0; i < IM_COUNT(types); i++) {
        if (strlen(types[i].name) == length && strncmp(types[i].name, name, length) == 0) {
            *type = types[i].number;
            return true;
        }
        im_list_add(&names, types[i].name);
    }
    return im_fail(err, IM_ERR_USAGE, "llama.cpp has no cache type '%.*s'; it has: %s", (int)length,
                   name, im_buf_text(&names));
}

/* "q8_0", or "q8_0/f16" for keys and values. */
static bool choose_cache_types(const char *text, struct im_llama_context_hooks *hooks,
                               struct im_error *err) {
    const char *slash = strchr(text, '/'), *values = slash ? slash + 1 : text;

    return find_cache_type(text, strcspn(text, "/"), &hooks->type_k, err) &&
           find_cache_type(values, strlen(values), &hooks->type_v, err);
}

static void set_flash_attention(struct im_llama_block *parameters,
                                const struct im_llama_layout *layout, const char *text) {
    bool on;

    if (!im_parse_switch(text, &on))
        return;
    if (layout->flash_attention_is_bool)
        parameters->bytes[layout->flash_attention] = on;
    else
        memcpy(parameters->bytes + layout->flash_attention, &(int32_t){on}, sizeof(int32_t));
}

static bool make_context(struct im_llama_model *self, const struct im_load_request *request,
                         struct im_llama_choices *choices, struct im_error *err) {
    const struct im_llama_layout *layout = &self->library->layout;
    struct im_llama_block parameters = self->api->llama_context_default_params();
    struct im_llama_context_start start;
    struct im_llama_context_hooks hooks;

    memcpy(&start, &parameters, sizeof start);
    memcpy(&hooks, parameters.bytes + layout->hooks, sizeof hooks);
    start.n_ctx = (uint32_t)request->decoder.context;
    start.n_batch = request->prompt_batch ? (uint32_t)request->prompt_batch : start.n_batch;
    start.n_ubatch = request->ubatch ? (uint32_t)request->ubatch : start.n_ubatch;
    if (request->cache_type && !choose_cache_types(request->cache_type, &hooks, err))
        return false;
    if (request->profile) {
        hooks.cb_eval = im_llama_nodes_observe;
        hooks.cb_eval_user_data = self->nodes = im_llama_nodes_new(self->api);
    }
    memcpy(&parameters, &start, sizeof start);
    memcpy(parameters.bytes + layout->hooks, &hooks, sizeof hooks);
    set_flash_attention(&parameters, layout, request->flash_attention);
    choices->type_k = hooks.type_k;
    choices->type_v = hooks.type_v;
    self->context = self->api->llama_init_from_model(self->model, parameters);
    if (!self->context)
        return im_llama_fail(self->library, "it cannot make a context", err);
    uint32_t batch = self->api->llama_n_batch(self->context);

    self->batch = batch < start.n_batch ? batch : start.n_batch;
    return true;
}

/* Without a pool, a build that lacks OpenMP, as Android's does, starts its threads for each token.
 */
static void start_threads(const struct im_llama_model *self, int32_t threads) {
    const struct im_llama_api *api = self->api;
    void *cpu =
        api->ggml_backend_dev_backend_reg(api->ggml_backend_dev_by_type(IM_GGML_DEVICE_CPU));
    void *address = api->ggml_backend_reg_get_proc_address(cpu, "ggml_threadpool_new");
    void *(*new_pool)(struct im_llama_block *);
    struct im_llama_block parameters = {0};

    memcpy((void *)&new_pool, (const void *)&address, sizeof address);
    api->ggml_threadpool_params_init(&parameters, threads);
    if (new_pool)
        api->llama_attach_threadpool(self->context, new_pool(&parameters), NULL);
    api->llama_set_n_threads(self->context, threads, threads);
}

struct im_model *im_llama_load(const struct im_library *library,
                               const struct im_load_request *request, struct im_error *err) {
    struct im_llama_library *shared = library->api;
    struct im_llama_model *self = shared->model = im_allocate(1, sizeof *self);
    /* The library's own default is 4 on any machine. Its makers' tools take a thread a core. */
    struct im_llama_choices choices = {
        .threads = (int32_t)(request->threads ? request->threads : im_process_core_count())};
    int64_t start_ns = im_clock_ns();

    self->library = shared;
    self->api = &shared->api;
    self->base.slot_count = self->base.group = 1;
    if (!check_request(&self->base, request, err) ||
        !load_weights(self, library, request, &choices, err) ||
        !make_context(self, request, &choices, err))
        return NULL;
    start_threads(self, choices.threads);
    self->base.load_ns = im_clock_ns() - start_ns;
    shared->loaded = true;
    im_buf_truncate(&shared->errors, 0);
    return im_llama_report(self, request, &choices, err) ? &self->base : NULL;
}
