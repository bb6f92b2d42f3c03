#include "runtimes/kinds/vendors.h"
#include "runtimes/setup.h"

#define NOT_CPU "^(?!(CPU,?)*$)"
#define NVIDIA "(^|,)GPU|CUDA|TensorRT"

const struct im_runtime_kind im_kind_onnxruntime = {
    .name = "onnxruntime",
    .formats = IM_LIST("onnx"),
    .format_title = "ONNX",
    .sole_formats = IM_LIST("ort"),
    .options = IM_RUNTIME_OPTIONS({.name = "threads"}, {.name = "requests"}, {.name = "hint"},
                                  {.name = "precision"}, {.name = "pin"}, {.name = "cache-dir"}),
    .profile_ends_when_read = true,

    .axes = IM_RUNTIME_AXES(
        {
            .option = "precision",
            .values = IM_LIST("", "f16"),
            .devices = "^(TensorRT|NNAPI|QNN)",
        },
        {
            .option = "set",
            .key = "session.intra_op.allow_spinning",
            .label = "spinning",
            .values = IM_LIST("", "0"),
            .devices = "^CPU",
            .needs_threads = true,
        },
        /* The level above it changes the layout of convolutions, which does not always pay. */
        {
            .option = "set",
            .key = "graph_optimization_level",
            .label = "optimization",
            .values = IM_LIST("", "extended"),
            .devices = "^CPU",
        },
        {
            .option = "set",
            .key = "enable_cpu_mem_arena",
            .label = "arena",
            .values = IM_LIST("", "false"),
            .devices = "^CPU",
            .saves_memory = true,
        }),
    .threaded_devices = "^XNNPACK",
    /* It calls a web service, and runs no model. */
    .untuned_devices = "^Azure",
    .write_python = im_setup_onnxruntime_python,
    .write_cpp = im_setup_onnxruntime_cpp,

    .packages = IM_RUNTIME_PACKAGES(
        {
            .name = "onnxruntime",
            .wheel = "onnxruntime",
            .repository = IM_MAVEN_CENTRAL,
            .aars = IM_LIST("com.microsoft.onnxruntime:onnxruntime-android"),
        },
        {
            .name = "onnxruntime-gpu",
            .wheel = "onnxruntime_gpu",
            .extras = "[cuda,cudnn]",
            .extra_wheels = "nvidia_*.whl",
            .variant = "+gpu",
            .devices = NVIDIA,
        },
        {
            .name = "onnxruntime-webgpu",
            .wheel = "onnxruntime_webgpu",
            .variant = "+webgpu",
            .devices = "^(Web)?GPU",
        },
        {
            .name = "onnxruntime-openvino",
            .wheel = "onnxruntime_openvino",
            .variant = "+openvino",
            .devices = "^OpenVINO",
        },
        {
            .name = "onnxruntime-qnn",
            .wheel = "onnxruntime_qnn",
            .repository = IM_MAVEN_CENTRAL,
            .aars =
                IM_LIST("com.qualcomm.qti:onnxruntime-android-qnn", "com.qualcomm.qti:qnn-runtime"),
            .is_addon = true,
        },
        {.name = "onnxruntime-ep-openvino", .wheel = "onnxruntime_ep_openvino", .is_addon = true},
        {.name = "onnxruntime-ep-webgpu", .wheel = "onnxruntime_ep_webgpu", .is_addon = true}),
    .wheel_folder = "onnxruntime/capi",
    .first_wheel = "1.19",
    .libraries = IM_LIST("libonnxruntime.so*", "libonnxruntime.*dylib"),
    .companions = IM_RUNTIME_COMPANIONS(
        {
            .files = IM_LIST("libonnxruntime_providers_*.so", "libonnxruntime_providers_*.dylib",
                             "libonnxruntime_ep_*.so", "libonnxruntime_ep_*.dylib"),
            .devices = NOT_CPU,
            .come_apart = true,
        },
        {.files = IM_LIST("libonnxruntime_providers_shared.*")},
        {
            .files =
                IM_LIST("libonnxruntime_providers_cuda.so", "libonnxruntime_providers_tensorrt.so"),
            .devices = NVIDIA,
        },
        {
            .files =
                IM_LIST("libcudnn*.so.*", "libcufft.so.*", "libnvrtc*.so.*", "libnvJitLink.so.*"),
            .with = "libonnxruntime_providers_cuda.so",
        },
        {.files = IM_LIST("libnvinfer_*.so.*"), .with = "libnvinfer.so.*"},
        IM_QNN_COMPANIONS("QNN|NPU|(^|,)GPU"), IM_OPENVINO_COMPANIONS("libopenvino.*")),
    /* Where pip puts plugins, CUDA and TensorRT. */
    .other_folders = IM_LIST("../../onnxruntime_qnn", "../../onnxruntime_ep_*",
                             "../../nvidia/*/lib", "../../tensorrt_libs"),
};
