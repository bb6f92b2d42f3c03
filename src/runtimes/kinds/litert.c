#include "runtimes/kinds.h"

const struct im_runtime_kind im_kind_litert = {
    .name = "litert",
    .formats = IM_LIST("tflite"),
    .format_title = "TFLite",
    .options = IM_RUNTIME_OPTIONS({.name = "threads"}, {.name = "requests"}, {.name = "hint"},
                                  {.name = "precision"}, {.name = "cache-dir"}),
    .log_error_prefix = "ERROR: ",

    .package = "ai_edge_litert",
    .wheel_folder = "ai_edge_litert",
    .first_wheel = "2.1.4",
    .libraries = IM_LIST("libLiteRt.so*", "libLiteRt.*dylib", "libLiteRtRuntimeCApi.*",
                         "libtensorflowlite_c.*", "libtensorflowlite_jni.so"),
    .companions = IM_LIST("libLiteRt*Accelerator.*", "libtensorflowlite_gpu_*"),
    .gpu_parts = IM_LIST("*_gpu_*", "*Accelerator.*"),
};
