/* Opens libllama and its plugins, and keeps its log. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "runner/backend/files.h"
#include "runner/backend/llamacpp/model.h"

enum { MOST_ERROR_BYTES = 2000 };

static const struct im_symbol symbols[] = {
#define SYMBOL(result, function, ...)                                                              \
    {.name = #function, .offset = offsetof(struct im_llama_api, function)},
    IM_LLAMA_FUNCTIONS(SYMBOL)
#undef SYMBOL
};

static void take_message(int level, const char *text, void *listener) {
    struct im_llama_library *self = listener;

    self->level = level == IM_GGML_LOG_CONT ? self->level : level;
    if (!self->loaded && self->level != IM_GGML_LOG_DEBUG)
        im_buf_printf(&self->log, "%s", text);
    if (self->level == IM_GGML_LOG_ERROR && self->errors.size < MOST_ERROR_BYTES)
        im_buf_printf(&self->errors, "%s", text);
    if (self->level >= IM_GGML_LOG_WARN)
        fputs(text, stderr);
}

/* The first line has the cause, after the function's name. Later ones only pass the failure on. */
bool im_llama_fail(struct im_llama_library *library, const char *otherwise, struct im_error *err) {
    const char *said = im_buf_text(&library->errors);
    size_t function = strspn(said, "abcdefghijklmnopqrstuvwxyz_");

    said += im_starts_with(said + function, ": ") ? function + strlen(": ") : 0;
    said = *said ? said : otherwise;
    im_error_set(err, IM_ERR_RUNTIME, "llama.cpp: %.*s", (int)strcspn(said, "\n"), said);
    if (strstr(said, "unknown model architecture"))
        im_error_append(err, "A newer build may know it: infermeter runtimes install llamacpp");
    im_buf_truncate(&library->errors, 0);
    return false;
}

static bool find_layout(const struct im_library *library, struct im_error *err) {
    struct im_llama_library *self = library->api;
    struct im_llama_block model = self->api.llama_model_default_params();
    struct im_llama_block context = self->api.llama_context_default_params();

    return im_llama_layout_find(&model, &context, &self->layout) ||
           im_fail(err, IM_ERR_RUNTIME,
                   "%s lays its parameters out in a way that this infermeter does not know, so "
                   "they cannot be set\nUpdate infermeter, or use a known build: infermeter "
                   "runtimes install llamacpp@b9222",
                   library->path);
}

/* ggml does not say why a plugin stayed out, which is most often a library that the system lacks.
 */
static bool fail_plugins(const char *folder, struct im_error *err) {
    DIR *listing = opendir(folder);
    const char *cause = NULL;

    for (const char *name; !cause && (name = im_folder_next(listing));) {
        IM_AUTO_BUF path = {0};

        im_buf_printf(&path, "%s/%s", folder, name);
        if (im_starts_with(name, "libggml-cpu") && !dlopen(im_buf_text(&path), RTLD_NOW))
            cause = dlerror();
    }
    if (listing)
        closedir(listing);
    if (cause)
        return im_fail(err, IM_ERR_RUNTIME,
                       "cannot open llama.cpp's CPU plugin: %s\nInstall what it needs on the "
                       "target, or add a build that was made there.",
                       cause);
    return im_fail(err, IM_ERR_RUNTIME,
                   "%s has no libggml-cpu for this processor\nAdd llama.cpp with its plugins: "
                   "infermeter runtimes add FOLDER",
                   folder);
}

/* Given no folder, ggml would also load libraries from the working directory. */
static bool load_plugins(const struct im_library *library, struct im_error *err) {
    const struct im_llama_api *api = &((struct im_llama_library *)library->api)->api;
    IM_AUTO_BUF folder = {0};

    im_library_folder(library, &folder);
    if (!api->ggml_backend_dev_by_type(IM_GGML_DEVICE_CPU))
        api->ggml_backend_load_all_from_path(im_buf_text(&folder));
    return api->ggml_backend_dev_by_type(IM_GGML_DEVICE_CPU) ||
           fail_plugins(im_buf_text(&folder), err);
}

bool im_llama_open(struct im_library *library, struct im_error *err) {
    struct im_llama_library *self = library->api = im_allocate(1, sizeof *self);
    const char *(*version)(void);

    if (!im_library_bind(library, symbols, IM_COUNT(symbols), &self->api, err) ||
        !find_layout(library, err))
        return false;
    self->api.llama_log_set(take_message, self);
    if (!load_plugins(library, err))
        return false;
    self->api.llama_backend_init();
    im_buf_truncate(&self->errors, 0);
    if (im_library_find(library, "llama_version", (void *)&version))
        snprintf(library->version, sizeof library->version, "%s", version());
    return true;
}

void im_llama_list_devices(const struct im_library *library, struct im_buf *answer) {
    const struct im_llama_api *api = &((struct im_llama_library *)library->api)->api;

    for (size_t i = 0; i < api->ggml_backend_dev_count(); i++) {
        const char *name = api->ggml_backend_dev_name(api->ggml_backend_dev_get(i));

        /* It helps the CPU, and holds no layers. */
        if (!im_same_word(name, "BLAS"))
            im_fields_add(answer, "device", name);
    }
}
