#include "runtimes/kinds.h"

const struct im_runtime_kind im_kind_onnxruntime = {
    .name = "onnxruntime",
    .formats = IM_LIST("onnx"),
    .format_title = "ONNX",
    .options = IM_RUNTIME_OPTIONS({.name = "threads"}, {.name = "requests"}, {.name = "hint"},
                                  {.name = "precision"}, {.name = "pin"}, {.name = "cache-dir"}),
    .profile_ends_when_read = true,

    .package = "onnxruntime",
    .wheel_folder = "onnxruntime/capi",
    .first_wheel = "1.19",
    .libraries = IM_LIST("libonnxruntime.so*", "libonnxruntime.*dylib"),
    .companions = IM_LIST("libonnxruntime_providers_*", "libQnn*.so"),
};
