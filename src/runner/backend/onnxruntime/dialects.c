#include "runner/backend/onnxruntime/dialects.h"

#include "runner/backend/support.h"

enum { MIGRAPHX_CACHE_SINCE = 23 };

static const struct im_ort_dialect dialects[] = {
    {.name = "CUDA",
     .driver = IM_DRIVER_CUDA,
     .memory = "Cuda",
     .variant_key = "device_id",
     .checks_keys = true},
    {.name = "TensorRT",
     .driver = IM_DRIVER_CUDA,
     .variant_key = "device_id",
     .cache_key = "trt_engine_cache_path",
     .cache_switch = "trt_engine_cache_enable",
     .f16_key = "trt_fp16_enable",
     .f16_value = "1",
     .f32_value = "0",
     .checks_keys = true},
    {.name = "ROCM", .variant_key = "device_id", .checks_keys = true},
    {.name = "CANN", .variant_key = "device_id", .checks_keys = true},
    {.name = "DNNL", .checks_keys = true},
    {.name = "MIGraphX",
     .variant_key = "device_id",
     .cache_key = "migraphx_model_cache_dir",
     .cache_since = MIGRAPHX_CACHE_SINCE},
    {.name = "VitisAI", .cache_key = "cache_dir"},
    {.name = "NNAPI",
     .driver = IM_DRIVER_NNAPI,
     .f16_key = "use_fp16",
     .f16_value = "1",
     .f32_value = "0",
     .checks_keys = true},
    {.name = "XNNPACK", .keys = " intra_op_num_threads "},
    {.name = "CoreML",
     .driver = IM_DRIVER_APPLE,
     .variant_key = "MLComputeUnits",
     .cache_key = "ModelCacheDirectory",
     .cache_since = IM_ORT_COREML_OPTIONS_SINCE,
     .checks_keys = true},
    {.name = "OpenVINO",
     .variant_key = "device_type",
     .threads_key = "num_of_threads",
     .cache_key = "cache_dir",
     .f16_key = "precision",
     .f16_value = "FP16",
     .f32_value = "FP32"},
    {.name = "QNN",
     .slowed_by_log = true,
     .variant_key = "backend_type",
     .f16_key = "enable_htp_fp16_precision",
     .f16_value = "1"},
    {.name = "VSINPU", .keys = ""},
    {.name = "ACL", .checks_keys = true},
    {.name = "ArmNN", .checks_keys = true},
    {.name = "WebGPU", .driver = IM_DRIVER_WEBGPU, .memory = "WebGPU_Buffer"},
    {.name = "Azure", .short_name = "AZURE"},
};

const struct im_ort_dialect *im_ort_dialect(const char *provider) {
    static const struct im_ort_dialect plain = {0};

    for (size_t i = 0; i < IM_COUNT(dialects); i++) {
        if (im_same_word(provider, dialects[i].name))
            return &dialects[i];
    }
    return &plain;
}
