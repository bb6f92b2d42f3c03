#include <dlfcn.h>
#include <string.h>

#include "runner/backend/backend.h"
#include "runner/backend/support.h"

/* A library with both of LiteRT's interfaces gets the first. */
static const struct im_runtime *const runtimes[] = {
    &im_onnxruntime,
    &im_openvino,
    &im_litert,
    &im_tflite,
};

bool im_library_find(const struct im_library *library, const char *name, void *function) {
    void *address = dlsym(library->handle, name);

    memcpy(function, (const void *)&address, sizeof address);
    return address != NULL;
}

bool im_library_bind(const struct im_library *library, const struct im_symbol *symbols,
                     size_t count, void *table, struct im_error *err) {
    for (size_t i = 0; i < count; i++) {
        if (!im_library_find(library, symbols[i].name, (char *)table + symbols[i].offset) &&
            !symbols[i].optional)
            return im_fail(err, IM_ERR_RUNTIME,
                           "%s has no function %s, so this release is too old\n"
                           "Try 'infermeter runtimes install %s'.",
                           library->path, symbols[i].name, library->runtime->name);
    }
    return true;
}

bool im_library_open(struct im_library *library, const char *name, const char *path,
                     struct im_error *err) {
    *library = (struct im_library){.path = path, .handle = dlopen(path, RTLD_NOW | RTLD_LOCAL)};
    if (!library->handle)
        return im_fail(err, IM_ERR_RUNTIME, "cannot open the runtime's library: %s", dlerror());

    for (size_t i = 0; i < IM_COUNT(runtimes); i++) {
        if ((name && strcmp(name, runtimes[i]->name) != 0) ||
            !dlsym(library->handle, runtimes[i]->marker))
            continue;
        library->runtime = runtimes[i];
        return runtimes[i]->open(library, err);
    }
    return im_fail(err, IM_ERR_RUNTIME,
                   "%s is not the C library of %s\n'infermeter runtimes' lists those that are.",
                   path, name ? name : "OpenVINO, ONNX Runtime or LiteRT");
}
