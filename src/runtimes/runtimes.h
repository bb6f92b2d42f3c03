/* The runtimes that this host knows of, for itself and for other machines. */
#ifndef IM_RUNTIMES_RUNTIMES_H
#define IM_RUNTIMES_RUNTIMES_H

#include "base/arena.h"

struct im_runtime_copy {
    char *name;     /* "openvino", "onnxruntime" or "litert" */
    char *version;  /* may be NULL; a worker reports the library's own */
    char *platform; /* as from im_target_platform() */
    char *library;  /* absolute path of the C library */
    char *folder;   /* holds `library` */
    char **files;   /* what a target needs, relative to `folder`; ends with NULL */
};

/* `wanted` is NAME[@VERSION], a path, or NULL for the format's own runtime, else any that reads
 * it. `format` is a graph's. With none found, the error gives the command that installs one. */
struct im_runtime_copy *im_runtimes_select(const char *wanted, const char *format,
                                           const char *platform, struct im_error *err);
void im_runtime_copy_free(struct im_runtime_copy *copy);
IM_DEFINE_AUTOPTR(im_runtime_copy, im_runtime_copy_free)

#endif
