"""The back ends declare what they call. Those declarations agree with the makers' headers.

No package for Linux holds LiteRT's headers: name a checkout of its source in IM_TEST_LITERT_SOURCE.
IM_TEST_ONNXRUNTIME_HEADERS names newer headers than Debian's.
"""

import os
import re
import subprocess
from importlib.metadata import distribution
from pathlib import Path

import llamacpp
import pytest
from harness import CACHE, ROOT

DEBIAN = CACHE / "headers/usr/include"
BACKEND = ROOT / "src/runner/backend"
# Two functions agree if they pass each parameter and the result in the same way.
PRELUDE = """
#include <cstddef>
#include <type_traits>
template <class T> constexpr size_t way() {
    if constexpr (std::is_void_v<T>) return 0;
    else return sizeof(T) + (std::is_pointer_v<T> ? 100 : std::is_class_v<T> ? 1000 : 0);
}
template <class R, class... A, class S, class... B> constexpr bool agree(R (*)(A...), S (*)(B...)) {
    return way<R>() == way<S>() && ((way<A>() == way<B>()) && ...);
}
template <class R, class... A, class S, class... B>
constexpr bool agree(R (*)(A..., ...), S (*)(B..., ...)) {
    return agree((R (*)(A...))0, (S (*)(B...))0);
}
"""


def rows(header):
    """The leading cells of each row of the header's table of functions; the last is the name."""
    found = re.findall(r"^    X\((.*?), \(", (BACKEND / header).read_text(), re.MULTILINE)
    assert len(found) > 10
    return [row.split(", ") for row in found]


def same_function(ours, theirs):
    return f"agree(decltype({ours}){{}}, std::decay_t<decltype({theirs})>{{}})"


def same_layout(ours, theirs, size="==", **fields):
    offsets = [f"offsetof({ours}, {a}) == offsetof({theirs}, {b})" for a, b in fields.items()]
    return [f"sizeof({ours}) {size} sizeof({theirs})", *offsets]


def same_values(prefix, **constants):
    return [f"(long){prefix}{ours} == (long){theirs}" for ours, theirs in constants.items()]


def check(header, theirs, folders, checks):
    source = PRELUDE + "".join(f'#include "{name}"\n' for name in [BACKEND / header, *theirs])
    source += "".join(f'static_assert({one}, "{one}");\n' for one in checks)
    search = [f"-I{folder}" for folder in [ROOT / "src", *folders]]
    command = ["c++", "-std=c++17", "-fsyntax-only", "-w", *search, "-xc++", "-"]
    done = subprocess.run(command, input=source, text=True, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr[:4000]


def present(folder, how):
    if not (folder and Path(folder).exists()):
        pytest.skip(how)
    return Path(folder)


def test_openvino():
    names = [row[-1] for row in rows("openvino/api.h")]
    checks = [same_function(f"im_ov_api::{name}", f"ov_{name}") for name in names]
    checks += [
        *same_values(
            "IM_OV_", BAD_ARGUMENT="INVALID_C_PARAM", EXECUTED="ov_profiling_info_t::EXECUTED"
        ),
        *same_layout("im_ov_shape", "ov_shape_t", dims="dims"),
        *same_layout("im_ov_range", "ov_dimension_t", max="max"),
        *same_layout("im_ov_partial_shape", "ov_partial_shape_t", dims="dims"),
        *same_layout("im_ov_version", "ov_version_t", build="buildNumber"),
        *same_layout("im_ov_devices", "ov_available_devices_t", count="size"),
        *same_layout("im_ov_callback", "ov_callback_t", argument="args"),
        *same_layout("im_ov_counters", "ov_profiling_info_list_t", count="size"),
        *same_layout(
            "im_ov_counter",
            "ov_profiling_info_t",
            real_us="real_time",
            name="node_name",
            kernel="exec_type",
            op="node_type",
        ),
    ]
    include = distribution("openvino").locate_file("openvino/include")
    check("openvino/api.h", ["openvino/c/openvino.h"], [include], checks)


def test_openvino_has_each_property_and_value_that_we_name():
    include = distribution("openvino").locate_file("openvino/include/openvino/runtime")
    theirs = "".join(path.read_text() for path in include.rglob("*properties.hpp"))
    ours = "".join(path.read_text() for path in BACKEND.glob("openvino/*.c"))
    named = set(re.findall(r'"([A-Z]+(?:_[A-Z]+)+|THROUGHPUT)"', ours))
    assert len(named) > 15
    assert {name for name in named if f'"{name}"' not in theirs} == {"TBB_ENABLE_SANITIZERS"}


def test_onnxruntime():
    folder = os.environ.get("IM_TEST_ONNXRUNTIME_HEADERS", DEBIAN / "onnxruntime")
    folder = present(folder, "run tests/headers/prepare")
    text = (folder / "onnxruntime_c_api.h").read_text()
    level = int(re.search(r"define ORT_API_VERSION (\d+)", text)[1])
    checks = [
        "agree((im_ort_logger *)0, OrtLoggingFunction{})",
        *same_layout("im_ort_base", "OrtApiBase", GetVersionString="GetVersionString"),
        *same_values(
            "IM_ORT_LOG_", ALL="ORT_LOGGING_LEVEL_VERBOSE", ERRORS="ORT_LOGGING_LEVEL_ERROR"
        ),
    ]
    for index, since, _, name in rows("onnxruntime/api.h"):
        assert (name in text) >= (int(since) <= level), name
        if int(since) <= level:
            checks.append(f"offsetof(OrtApi, {name}) == {index} * sizeof(void *)")
            checks.append(same_function(f"im_ort_api::{name}", f"OrtApi::{name}"))
    if "OrtHardwareDeviceType" in text:
        checks += same_values(
            "IM_ORT_", GPU="OrtHardwareDeviceType_GPU", NPU="OrtHardwareDeviceType_NPU"
        )
    check("onnxruntime/api.h", ["onnxruntime_c_api.h"], [folder], checks)


def test_vulkan_and_opencl():
    names = [name for _, name in rows("drivers.h") if name.startswith(("vk", "cl"))]
    checks = [same_function(f"im_driver_api::{name}", name) for name in names]
    checks += [
        *same_layout("im_vulkan_request", "VkInstanceCreateInfo"),
        *same_layout(
            "im_vulkan_properties",
            "VkPhysicalDeviceProperties",
            type="deviceType",
            name="deviceName",
        ),
        *same_values(
            "IM_",
            VULKAN_INSTANCE_REQUEST="VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO",
            VULKAN_INTEGRATED="VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU",
            VULKAN_DISCRETE="VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU",
            VULKAN_SOFTWARE="VK_PHYSICAL_DEVICE_TYPE_CPU",
            OPENCL_GPU="CL_DEVICE_TYPE_GPU",
            OPENCL_NAME="CL_DEVICE_NAME",
        ),
    ]
    folder = present(DEBIAN, "run tests/headers/prepare")
    check("drivers.h", ["vulkan/vulkan_core.h", "CL/cl.h"], [folder], checks)


@pytest.fixture
def litert(tmp_path):
    """The checkout, and a folder with the one header that its build would make."""
    source = present(os.environ.get("IM_TEST_LITERT_SOURCE"), "set IM_TEST_LITERT_SOURCE")
    (tmp_path / "litert/build_common").mkdir(parents=True)
    (tmp_path / "litert/build_common/build_config.h").touch()
    return [source, tmp_path]


def test_litert(litert):
    headers = [
        *(litert[0] / "litert/c").glob("litert_*.h"),
        *(litert[0] / "litert/c/internal").glob("litert_accelerator.h"),
    ]
    text = "".join(path.read_text() for path in headers)
    names = [
        name for optional, _, name in rows("litert/api.h") if optional == "false" or name in text
    ]
    checks = [same_function(f"im_litert_api::{name}", f"LiteRt{name}") for name in names]
    checks += [
        *same_layout("im_litert_layout", "LiteRtLayout", dims="dimensions", strides="strides"),
        *same_layout("im_litert_type", "LiteRtRankedTensorType", layout="layout"),
        *same_layout("im_litert_option", "LiteRtEnvOption", value="value"),
        *same_layout(
            "im_litert_event",
            "ProfiledEventData",
            type="event_type",
            elapsed_us="elapsed_time_us",
            index="event_metadata1",
            subgraph="event_metadata2",
        ),
        *same_values(
            "IM_LITERT_",
            GPU="kLiteRtHwAcceleratorGpu",
            NPU="kLiteRtHwAcceleratorNpu",
            LOCK_WRITE="kLiteRtTensorBufferLockModeWrite",
            HOST_MEMORY="kLiteRtTensorBufferTypeHostMemory",
            NUMBER="kLiteRtAnyTypeInt",
            TEXT="kLiteRtAnyTypeString",
            TAG_PLUGIN_FOLDER="kLiteRtEnvOptionTagCompilerPluginLibraryDir",
            TAG_DISPATCH_FOLDER="kLiteRtEnvOptionTagDispatchLibraryDir",
            TAG_CACHE_FOLDER="kLiteRtEnvOptionTagCompilerCacheDir",
            TAG_LIBRARY_FOLDER="kLiteRtEnvOptionTagRuntimeLibraryDir",
            TAG_ACCELERATORS="kLiteRtEnvOptionTagAutoRegisterAccelerators",
            TAG_LOG_SEVERITY="kLiteRtEnvOptionTagMinLoggerSeverity",
        ),
    ]
    needed = [
        path for path in headers if any(f"LiteRt{name}(" in path.read_text() for name in names)
    ]
    check("litert/api.h", needed, litert, checks)


def test_classic_litert_and_nnapi(litert):
    names = [row[-1] for row in rows("litert/classic_api.h")]
    by_value = [name for name in names if name.endswith("Default")]  # ours have room to spare
    checks = [
        same_function(f"im_classic_api::{name}", f"TfLite{name}")
        for name in names
        if name not in by_value
    ]
    checks += [
        *same_layout(
            "im_classic_options", "TfLiteXNNPackDelegateOptions", ">=", first="num_threads"
        ),
        *same_layout(
            "im_classic_options",
            "TfLiteGpuDelegateOptionsV2",
            ">=",
            first="is_precision_loss_allowed",
        ),
        *same_layout("im_classic_plan", "TfLiteIntArray", nodes="data"),
        *same_layout("im_classic_kernel", "TfLiteRegistration", "<=", code="builtin_code"),
        *same_layout(
            "im_classic_context",
            "TfLiteContext",
            "<=",
            get_plan="GetExecutionPlan",
            get_node="GetNodeAndRegistration",
        ),
        *same_layout("im_classic_delegate", "TfLiteDelegate", prepare="Prepare", flags="flags"),
        *same_layout(
            "im_classic_profiler", "TfLiteTelemetryProfilerStruct", on_timed="ReportOpInvokeEvent"
        ),
        *same_values(
            "IM_CLASSIC_",
            DELEGATE_NODE="kTfLiteBuiltinDelegate",
            ALLOW_DYNAMIC_TENSORS="kTfLiteDelegateFlagsAllowDynamicTensors",
        ),
        "(int)IM_NNAPI_CPU == (int)ANEURALNETWORKS_DEVICE_CPU",
    ]
    nnapi = [name for _, name in rows("drivers.h") if name.startswith("ANeural")]
    checks += [same_function(f"im_driver_api::{name}", f"NnApi::{name}") for name in nnapi]
    theirs = [
        "core/c/c_api_experimental.h",
        "delegates/xnnpack/xnnpack_delegate.h",
        "delegates/gpu/delegate.h",
        "profiling/telemetry/c/profiler.h",
        "nnapi/nnapi_implementation.h",
    ]
    headers = [BACKEND / "drivers.h", *(f"tflite/{name}" for name in theirs)]
    check("litert/classic_api.h", headers, litert, checks)


@pytest.mark.parametrize("build", [llamacpp.OLD, llamacpp.NEW])
def test_llamacpp(build):
    header = (BACKEND / "llamacpp/api.h").read_text()
    # Those that pass a struct by value get a larger block, which real runs check.
    names = re.findall(
        r"^    X\((?!.*struct im_llama_block[,)])[^,]+, (\w+),", header, re.MULTILINE
    )
    assert len(names) > 30
    checks = [same_function(f"im_llama_api::{name}", name) for name in names]
    blocks = ["llama_model_params", "llama_context_params", "llama_batch", "ggml_threadpool_params"]
    checks += [f"sizeof({name}) <= sizeof(im_llama_block)" for name in blocks]

    def each(fields):
        return {field: field for field in fields.split()}

    checks += [
        *same_layout(
            "im_ggml_tensor", "ggml_tensor", "<=", **each("type buffer ne src view_src name")
        ),
        *same_layout(
            "im_llama_model_start", "llama_model_params", "<=", **each("devices n_gpu_layers")
        ),
        *same_layout(
            "im_llama_context_start", "llama_context_params", "<=", **each("n_batch n_ubatch")
        ),
        *same_values("IM_GGML_", DEVICE_CPU="GGML_BACKEND_DEVICE_TYPE_CPU"),
        *same_values(
            "IM_GGML_LOG_", **{x: f"GGML_LOG_LEVEL_{x}" for x in ("WARN", "ERROR", "CONT")}
        ),
    ]
    check("llamacpp/layout.h", ["llama.h"], [llamacpp.environment(build) / "include"], checks)
