#include <dlfcn.h>
#include <string.h>

#include "runner/backend/backend.h"
#include "runner/backend/support.h"

/* A row for each folder, which defines im_<folder>_backend. */
#define BACKENDS(X)                                                                                \
    X(onnxruntime)                                                                                 \
    X(openvino)                                                                                    \
    X(litert)                                                                                      \
    X(llamacpp)

#define DECLARE(folder) extern const struct im_backend im_##folder##_backend;
#define LIST(folder) &im_##folder##_backend,
BACKENDS(DECLARE)
static const struct im_backend *const backends[] = {BACKENDS(LIST)};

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
                           library->path, symbols[i].name, library->backend->name);
    }
    return true;
}

void im_library_folder(const struct im_library *library, struct im_buf *folder) {
    const char *slash = strrchr(library->path, '/');

    im_buf_printf(folder, "%.*s", slash ? (int)(slash - library->path) : 1,
                  slash ? library->path : ".");
}

static bool is_marked(const struct im_library *library, const struct im_backend *backend) {
    for (size_t i = 0; i < IM_COUNT(backend->markers) && backend->markers[i]; i++) {
        if (dlsym(library->handle, backend->markers[i]))
            return true;
    }
    return false;
}

bool im_library_open(struct im_library *library, const char *name, const char *path,
                     struct im_error *err) {
#ifdef __GLIBC__
    /* Mesa compiles shaders that call libm, and looks for it among the program's own libraries. */
    dlopen("libm.so.6", RTLD_NOW | RTLD_GLOBAL);
#endif
    *library = (struct im_library){.path = path, .handle = dlopen(path, RTLD_NOW | RTLD_LOCAL)};
    if (!library->handle)
        return im_fail(err, IM_ERR_RUNTIME, "cannot open the runtime's library: %s", dlerror());

    IM_AUTO_BUF titles = {0};

    for (size_t i = 0; i < IM_COUNT(backends); i++) {
        if (name && strcmp(name, backends[i]->name) != 0)
            continue;
        if (is_marked(library, backends[i])) {
            library->backend = backends[i];
            return backends[i]->open(library, err);
        }
        im_buf_printf(&titles, "%s%s", titles.size ? " or " : "", backends[i]->title);
    }
    if (!titles.size)
        return im_fail(err, IM_ERR_USAGE, "unknown runtime '%s'", name);
    return im_fail(err, IM_ERR_RUNTIME,
                   "%s is not the C library of %s\n'infermeter runtimes' lists those that are.",
                   path, im_buf_text(&titles));
}
