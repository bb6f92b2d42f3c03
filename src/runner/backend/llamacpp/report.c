/* The settings in force, from llama.cpp's getters, and from its log where it has none. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runner/backend/llamacpp/model.h"

/* What follows the first `phrase` in the text, past any blanks; NULL if it is not there. */
static const char *after(const char *text, const char *phrase) {
    const char *found = text ? strstr(text, phrase) : NULL;

    return found ? found + strlen(phrase) + strspn(found + strlen(phrase), " ") : NULL;
}

static const char *log_of(const struct im_llama_model *self) {
    return im_buf_text(&self->library->log);
}

/* Sets the value in force, which is NULL if it could not be read. */
static void confirm(struct im_llama_model *self, const char *flag, const char *key,
                    const char *requested, const char *effective) {
    im_model_effective(&self->base, key, effective);
    if (requested && !effective)
        im_model_warn(&self->base, "setting_unconfirmed",
                      "%s %s was passed on, but llama.cpp does not say whether it is in force.",
                      flag, requested);
    else if (requested && strcmp(requested, effective) != 0)
        im_model_warn(&self->base, "setting_differs",
                      "%s %s was requested, but the runtime uses %s. The figures are for %s.", flag,
                      requested, effective, effective);
}

/* llama.cpp cuts a batch down to the context, which changes nothing: no feed is longer. */
static void confirm_batch(struct im_llama_model *self, const char *flag, const char *key,
                          int64_t requested, int64_t effective, int64_t longest_feed) {
    char wanted[24], used[24];

    snprintf(wanted, sizeof wanted, "%" PRId64, requested);
    snprintf(used, sizeof used, "%" PRId64, effective);
    confirm(self, flag, key, requested && effective < longest_feed ? wanted : NULL, used);
}

static const char *flash_attention_in_force(const char *log) {
    /* How builds have worded what "auto" came to. The word for it follows. */
    static const char *const verdicts[] = {": Flash Attention was auto, set to",
                                           ": Flash Attention not supported, set to"};
    const char *stated = after(after(log, ": flash_attn "), "=");

    if (strstr(log, ": Flash Attention enabled"))
        return "on";
    for (size_t i = 0; i < IM_COUNT(verdicts); i++)
        stated = after(log, verdicts[i]) ? after(log, verdicts[i]) : stated;
    if (stated && (im_starts_with(stated, "enabled") || im_starts_with(stated, "1")))
        return "on";
    if (stated && (im_starts_with(stated, "disabled") || im_starts_with(stated, "0")))
        return "off";
    return NULL;
}

/* Appends "f16", or "q8_0/f16" where keys and values differ. */
static void print_types(const char *keys, const char *values, struct im_buf *out) {
    int key_length = (int)strcspn(keys, ")"), value_length = (int)strcspn(values, ")");

    im_buf_printf(out, "%.*s", key_length, keys);
    if (key_length != value_length || strncmp(keys, values, (size_t)key_length) != 0)
        im_buf_printf(out, "/%.*s", value_length, values);
}

static int64_t cache_bytes(const struct im_llama_model *self, const struct im_load_request *request,
                           const char *trait, int32_t type) {
    return im_fields_get_int(&request->decoder.traits, trait, 0) * request->decoder.context /
           self->api->ggml_blck_size(type) * (int64_t)self->api->ggml_type_size(type);
}

static void report_cache(struct im_llama_model *self, const struct im_load_request *request,
                         const struct im_llama_choices *choices) {
    const char *keys = after(log_of(self), " K ("), *values = after(keys, " V (");
    IM_AUTO_BUF requested = {0};
    IM_AUTO_BUF effective = {0};

    print_types(self->api->ggml_type_name(choices->type_k),
                self->api->ggml_type_name(choices->type_v), &requested);
    if (values)
        print_types(keys, values, &effective);
    confirm(self, "--cache-type", "cache_type",
            request->cache_type ? im_buf_text(&requested) : NULL,
            values ? im_buf_text(&effective) : NULL);
    self->base.decoder.cache_bytes = cache_bytes(self, request, "cache_keys", choices->type_k) +
                                     cache_bytes(self, request, "cache_values", choices->type_v);
}

static bool report_devices(struct im_llama_model *self, const struct im_load_request *request,
                           bool on_gpu, struct im_error *err) {
    const char *counts = after(log_of(self), ": offloaded");
    long long offloaded = 0, layers = 0;
    IM_AUTO_BUF names = {0};

    for (const char *name = log_of(self); on_gpu && (name = after(name, ": using device"));)
        im_buf_printf(&names, "%s%.*s", names.size ? "," : "", (int)strcspn(name, " \n"), name);
    if (on_gpu && (!names.size || !counts || sscanf(counts, "%lld/%lld", &offloaded, &layers) != 2))
        return im_fail(err, IM_ERR_RUNTIME,
                       "llama.cpp reports no layer on a GPU, so all would run on the CPU\n"
                       "Use --device CPU to measure that.");
    im_model_effective(&self->base, "device", on_gpu ? im_buf_text(&names) : "CPU");
    im_model_effective_int(&self->base, "gpu_layers", offloaded);
    if (offloaded < layers && offloaded != request->gpu_layers)
        im_model_warn(&self->base, "device_fallback", "The GPU holds only %lld of %lld layers.",
                      offloaded, layers);
    return true;
}

/* Such as "load_tensors:   CPU_Mapped model buffer size =    85.77 MiB". */
static void add_buffer_sizes(struct im_llama_model *self) {
    IM_AUTO_BUF log = {0};
    char *rest = NULL;

    im_buf_printf(&log, "%s", log_of(self));
    for (char *line = strtok_r((char *)log.data, "\n", &rest); line;
         line = strtok_r(NULL, "\n", &rest)) {
        const char *size = after(line, " buffer size =");
        char device[64], kind[32], name[64];

        if (!size || sscanf(line, "%*s %63s %31s", device, kind) != 2)
            continue;
        snprintf(name, sizeof name, "%s_buffer_size", im_lower_case(kind));
        im_property_add(&self->properties, name, size, device);
    }
}

static void add_properties(struct im_llama_model *self) {
    const struct im_llama_api *api = self->api;
    char text[256];

    api->llama_model_desc(self->model, text, sizeof text);
    im_property_add(&self->properties, "model", text, NULL);
    im_property_add(&self->properties, "system_info", api->llama_print_system_info(), NULL);
    snprintf(text, sizeof text, "%" PRIu32, api->llama_n_ctx(self->context));
    im_property_add(&self->properties, "n_ctx", text, NULL);
    for (size_t i = 0; i < api->ggml_backend_dev_count(); i++) {
        void *device = api->ggml_backend_dev_get(i);

        im_property_add(&self->properties, "description", api->ggml_backend_dev_description(device),
                        api->ggml_backend_dev_name(device));
    }
    add_buffer_sizes(self);
}

bool im_llama_report(struct im_llama_model *self, const struct im_load_request *request,
                     const struct im_llama_choices *choices, struct im_error *err) {
    const struct im_llama_api *api = self->api;
    struct im_model *model = &self->base;
    int64_t longest_feed = request->decoder.longest_feed;

    model->decoder.vocabulary = api->llama_vocab_n_tokens(api->llama_model_get_vocab(self->model));
    model->decoder.context = api->llama_n_ctx(self->context);
    if (model->decoder.context < request->decoder.context || self->batch == 0 ||
        api->llama_n_threads_batch(self->context) != api->llama_n_threads(self->context))
        return im_fail(err, IM_ERR_RUNTIME,
                       "llama.cpp reads back other settings than it was given, so this build "
                       "cannot be driven\nUpdate infermeter, or use another build.");
    if (!report_devices(self, request, choices->on_gpu, err))
        return false;
    im_model_effective_int(model, "threads", api->llama_n_threads(self->context));
    confirm_batch(self, "--prompt-batch", "prompt_batch", request->prompt_batch,
                  (int64_t)self->batch, longest_feed);
    confirm_batch(self, "--ubatch", "ubatch", request->ubatch, api->llama_n_ubatch(self->context),
                  longest_feed);
    confirm(self, "--flash-attention", "flash_attention",
            im_same_word(request->flash_attention, "auto") ? NULL : request->flash_attention,
            flash_attention_in_force(log_of(self)));
    report_cache(self, request, choices);
    im_model_effective(model, "prompt_logits", "last");
    im_llama_report_features(self);
    add_properties(self);
    return true;
}
