#include <string.h>

#include "runtimes/kinds/vendors.h"
#include "runtimes/setup.h"

/* libopenvino_c.so.2460 is 2024.6.0. */
static char *expand_version(const char *digits) {
    return strlen(digits) == 4 ? g_strdup_printf("20%.2s.%c.%c", digits, digits[2], digits[3])
                               : NULL;
}

const struct im_runtime_kind im_kind_openvino = {
    .name = "openvino",
    .formats = IM_LIST("ir", "onnx", "tflite"),
    .format_title = "OpenVINO IR",
    .sole_formats = IM_LIST("tensorflow", "savedmodel", "paddle", "blob"),
    .options = IM_RUNTIME_OPTIONS(
        {.name = "threads", .property = "INFERENCE_NUM_THREADS"},
        {.name = "streams", .property = "NUM_STREAMS"}, {.name = "requests"},
        {.name = "hint", .property = "PERFORMANCE_HINT"},
        {.name = "precision", .property = "INFERENCE_PRECISION_HINT"}, {.name = "input-type"},
        {.name = "output-type"}, {.name = "pin", .property = "ENABLE_CPU_PINNING"},
        {.name = "cache-dir", .property = "CACHE_DIR"}),
    .own_devices = "(?i)^(AUTO|BATCH|HETERO|MULTI)(:|$)",
    .own_properties = "^[A-Z]+(_[A-Z]+)+=",
    .profile_is_bounded = true,

    .axes = IM_RUNTIME_AXES(
        {
            .option = "precision",
            .values = IM_LIST("f32", "bf16"),
            .devices = "^CPU",
            .platforms = "x86_64",
        },
        {
            .option = "precision",
            .values = IM_LIST("f32", "f16"),
            .devices = "^CPU",
            .platforms = "aarch64",
        },
        {.option = "precision", .values = IM_LIST("f16", "f32"), .devices = "^GPU"},
        {
            .option = "pin",
            .values = IM_LIST("yes", "no"),
            .devices = "^CPU",
            .platforms = "^linux",
            .needs_threads = true,
        }),
    .write_python = im_setup_openvino_python,
    .write_cpp = im_setup_openvino_cpp,

    .packages = IM_RUNTIME_PACKAGES({.name = "openvino", .wheel = "openvino"}),
    .wheel_folder = "openvino/libs",
    .first_wheel = "2024.3",
    .android_advice = "Its docs/dev/build_android.md links to an archive for x86-64, and says how "
                      "to build it for Arm.",
    .libraries = IM_LIST("libopenvino_c.so*", "libopenvino_c.*dylib"),
    .companions = IM_RUNTIME_COMPANIONS(IM_OPENVINO_COMPANIONS(NULL)),
    /* Where its archives and builds keep TBB. */
    .other_folders = IM_LIST("../../3rdparty/tbb/lib", "../../../3rdparty/tbb/lib"),
    .root_variable = "INTEL_OPENVINO_DIR",
    .root_folders = IM_LIST("runtime/lib/*", "runtime/lib/*/Release"),
    .expand_version = expand_version,
};
