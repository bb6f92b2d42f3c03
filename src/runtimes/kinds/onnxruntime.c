#include "runtimes/kinds/vendors.h"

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
