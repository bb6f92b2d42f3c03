#include "runtimes/kinds/vendors.h"
#include "runtimes/setup.h"

#define GOOGLE_MAVEN "https://dl.google.com/dl/android/maven2"

const struct im_runtime_kind im_kind_litert = {
    .name = "litert",
    .formats = IM_LIST("tflite"),
    .format_title = "TFLite",
    .options = IM_RUNTIME_OPTIONS({.name = "threads"}, {.name = "requests"}, {.name = "hint"},
                                  {.name = "precision"}, {.name = "cache-dir"}),
    .log_error_prefix = "ERROR: ",

    .axes = IM_RUNTIME_AXES(
        {
            .option = "precision",
            .values = IM_LIST("", "f16"),
            .devices = "^CPU",
            .platforms = "aarch64",
        },
        {.option = "precision", .values = IM_LIST("f16", "f32"), .devices = "^GPU"},
        /* XNNPACK keeps a packed copy of the weights. */
        {
            .option = "set",
            .key = "kernel_mode",
            .values = IM_LIST("", "builtin"),
            .devices = "^CPU",
            .saves_memory = true,
        }),
    .write_python = im_setup_litert_python,
    .write_cpp = im_setup_litert_cpp,

    .packages = IM_RUNTIME_PACKAGES(
        {
            .name = "litert",
            .wheel = "ai_edge_litert",
            .repository = GOOGLE_MAVEN,
            .aars = IM_LIST("com.google.ai.edge.litert:litert"),
        },
        /* The GPU delegate of the classic library. LiteRT 2's own AAR holds its accelerator. */
        {
            .name = "litert-gpu",
            .repository = GOOGLE_MAVEN,
            .aars = IM_LIST("com.google.ai.edge.litert:litert-gpu"),
            .is_addon = true,
            .shares_version = true,
        }),
    .wheel_folder = "ai_edge_litert",
    .first_wheel = "2.1.4",
    .libraries = IM_LIST("libLiteRt.so*", "libLiteRt.*dylib", "libLiteRtRuntimeCApi.*",
                         "libtensorflowlite_c.*", "libtensorflowlite_jni.so"),
    .companions = IM_RUNTIME_COMPANIONS(
        {
            .files = IM_LIST("libLiteRt*Accelerator.*", "libtensorflowlite_gpu_*"),
            .devices = "GPU",
            .come_apart = true,
        },
        {
            .files = IM_LIST("libLiteRtDispatch_*", "libLiteRtCompilerPlugin_*"),
            .devices = "NPU",
            .come_apart = true,
        },
        IM_QNN_COMPANIONS("NPU"), IM_OPENVINO_COMPANIONS("libopenvino.*")),
    /* Intel's NPU plugin in the wheel links the OpenVINO of the same Python environment. */
    .other_folders = IM_LIST("vendors/*/*", "../openvino/libs"),
};
