/* The lines that load a model with a case's settings, in a runtime's own Python and C++ API. */
#ifndef IM_RUNTIMES_SETUP_H
#define IM_RUNTIMES_SETUP_H

#include "options/settings.h"
#include "result/result.h"
#include "runtimes/kinds.h"

/* All is borrowed. */
struct im_setup {
    const char *path; /* of the model's file */
    const struct im_settings *settings;
    const struct im_result *result;      /* tells what was in force */
    const struct im_strings *properties; /* "KEY=VALUE", from --set and --config */
    const struct im_strings *dims;       /* "NAME=N": the named dimensions that were fixed */
    struct im_tensor_infos reshaped;     /* the inputs that were not loaded as the file has them */
};

enum im_language { IM_LANGUAGE_PYTHON, IM_LANGUAGE_CPP };

/* NULL if the runtime has no such lines. Secrets are hidden. Free it with g_free(). */
char *im_setup_code(const struct im_setup *setup, enum im_language language);

/* For the writers below. */

/* Appends `format`, in which %s is a text as it is and %q a string literal of either language. */
void im_setup_print(GString *out, const char *format, ...);
/* "1, 3, 224, 224", with -1 for an open size. */
void im_setup_print_shape(GString *out, const struct im_shape *shape);
/* A setting in force as text, or NULL. It lives as long as the result. */
const char *im_setup_effective(const struct im_setup *setup, const char *key);
/* The value of a property in force, or NULL. */
const char *im_setup_property(const struct im_setup *setup, const char *name);
/* The inferences in flight, or 0 if there is one at a time. */
int64_t im_setup_requests(const struct im_setup *setup);

void im_setup_onnxruntime_python(const struct im_setup *setup, GString *out);
void im_setup_onnxruntime_cpp(const struct im_setup *setup, GString *out);
void im_setup_openvino_python(const struct im_setup *setup, GString *out);
void im_setup_openvino_cpp(const struct im_setup *setup, GString *out);
void im_setup_litert_python(const struct im_setup *setup, GString *out);
void im_setup_litert_cpp(const struct im_setup *setup, GString *out);
void im_setup_llamacpp_python(const struct im_setup *setup, GString *out);
void im_setup_llamacpp_cpp(const struct im_setup *setup, GString *out);

#endif
