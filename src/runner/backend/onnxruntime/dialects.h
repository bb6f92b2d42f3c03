/* What each execution provider calls the things that our options stand for. */
#ifndef IM_RUNNER_BACKEND_ONNXRUNTIME_DIALECTS_H
#define IM_RUNNER_BACKEND_ONNXRUNTIME_DIALECTS_H

#include "runner/backend/adapter.h"

enum { IM_ORT_COREML_OPTIONS_SINCE = 21 };

struct im_ort_dialect {
    const char *name;       /* as we show it */
    const char *short_name; /* as SessionOptionsAppendExecutionProvider takes it */
    const char *variant_key, *threads_key, *cache_key, *cache_switch;
    int cache_since;                             /* the first minor version that has cache_key */
    const char *f16_key, *f16_value, *f32_value; /* no f32_value: it cannot be held to f32 */
    const char *keys;   /* between blanks, if it would skip any other in silence */
    const char *memory; /* the name of its own, where a decoder's cache can stay */
    bool checks_keys;
    bool slowed_by_log; /* its inferences log at the session's severity */
    enum im_driver driver;
};

/* Ignores letter case. An unknown provider gets one with nothing set. */
const struct im_ort_dialect *im_ort_dialect(const char *provider);

#endif
