/* Reading and compiling a model, and finding the signature that is to run. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runner/backend/files.h"
#include "runner/backend/litert/model.h"
#include "runner/backend/litert/rewrite.h"

bool im_litert_map_bundle(struct im_litert_model *model, const struct im_load_request *request,
                          struct im_error *err) {
    if (!request->model_bytes)
        return true;
    int file = open(request->model, O_RDONLY | O_CLOEXEC);
    const uint8_t *bytes = mmap(NULL, (size_t)(request->model_offset + request->model_bytes),
                                PROT_READ, MAP_PRIVATE, file, 0);
    bool mapped = bytes != MAP_FAILED ||
                  im_fail(err, IM_ERR_FILE, "cannot read %s: %s", request->model, strerror(errno));

    if (file >= 0)
        close(file);
    model->bundled = mapped ? bytes + request->model_offset : NULL;
    model->bundled_bytes = (size_t)request->model_bytes;
    return mapped;
}

static int parse(const struct im_litert_model *model, const void *bytes, size_t size,
                 void **source) {
    const struct im_litert_api *api = model->api;

    return api->parse_without_environment
               ? api->parse_without_environment(bytes, size, source)
               : api->CreateModelFromBuffer(model->environment, bytes, size, source);
}

/* See rewrite.h. The bytes stay for as long as the model does. */
static bool read_with_variables(struct im_litert_model *model, const char *path, void **source) {
    struct im_buf file = {0};
    IM_AUTO_BUF undo = {0};

    if (im_slurp(open(path, O_RDONLY | O_CLOEXEC), &file))
        im_litert_hide_variables(file.data, file.size, &undo);
    if (undo.size == 0 || parse(model, file.data, file.size, source) != 0) {
        im_buf_free(&file);
        return false;
    }
    im_litert_restore(file.data, &undo);
    model->lite.base.state = IM_STATE_FIXED;
    return true;
}

static bool read_source(struct im_litert_model *model, const char *path, void **source,
                        struct im_error *err) {
    const struct im_litert_api *api = model->api;

    if (model->bundled)
        return im_litert_check(parse(model, model->bundled, model->bundled_bytes, source),
                               "read the model", err);
    int status = api->read_without_environment
                     ? api->read_without_environment(path, source)
                     : api->CreateModelFromFile(model->environment, path, source);

    return status == 0 || read_with_variables(model, path, source) ||
           im_litert_check(status, "read the model", err);
}

/* SIZE_MAX if LiteRT does not tell. */
static size_t subgraph_of(const struct im_litert_api *api, void *source, void *signature) {
    void *wanted, *subgraph;

    if (api->GetSignatureSubgraph(signature, &wanted) != 0)
        return SIZE_MAX;
    for (size_t i = 0; api->GetModelSubgraph(source, i, &subgraph) == 0; i++) {
        if (subgraph == wanted)
            return i;
    }
    return SIZE_MAX;
}

/* Unless one is named, it is the one that runs the first subgraph. A model with copied outputs has
 * no other. */
static bool find_signature(struct im_litert_model *model, struct im_litert_slot *slot, void *source,
                           void **signature, struct im_error *err) {
    const struct im_litert_api *api = model->api;
    const char *wanted = slot->copies_outputs ? NULL : model->signature, *name;
    size_t count = 0;

    api->GetNumModelSignatures(source, &count);
    for (slot->signature = 0; slot->signature < count; slot->signature++) {
        if (!im_litert_check(api->GetModelSignature(source, slot->signature, signature),
                             "describe the model", err))
            return false;
        if (!wanted && subgraph_of(api, source, *signature) == 0)
            return true;
        if (wanted && api->GetSignatureKey(*signature, &name) == 0 && strcmp(name, wanted) == 0) {
            model->subgraph = subgraph_of(api, source, *signature);
            return true;
        }
    }
    if (wanted)
        return im_fail(err, IM_ERR_RUNTIME, "LiteRT finds no signature '%s'", wanted);
    return im_fail(err, IM_ERR_RUNTIME,
                   "no signature of the model runs its first subgraph\nName one with --signature.");
}

bool im_litert_compile(struct im_litert_model *model, struct im_litert_slot *slot, const char *path,
                       void **signature, struct im_error *err) {
    const struct im_litert_api *api = model->api;

    if (!read_source(model, path, &slot->source, err))
        return false;
    if (im_litert_check(api->CreateCompiledModel(model->environment, slot->source, model->options,
                                                 &slot->compiled),
                        "compile the model", err))
        return find_signature(model, slot, slot->source, signature, err);
    if (!(model->hardware & IM_LITERT_CPU))
        im_error_append(err, "If %s cannot run every operator, add the CPU: --device %s,CPU.",
                        im_buf_text(&model->device), im_buf_text(&model->device));
    else if (im_same_word(model->precision, "f16"))
        im_error_append(err, "This machine may not compute in f16; leave --precision out.");
    return false;
}
