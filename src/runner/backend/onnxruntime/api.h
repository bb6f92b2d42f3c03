/* The part of ONNX Runtime's function table that we call. The table only ever grows at its end, and
 * has no size field: an entry may be read only if the library's minor version is high enough. */
#ifndef IM_RUNNER_BACKEND_ONNXRUNTIME_API_H
#define IM_RUNNER_BACKEND_ONNXRUNTIME_API_H

#include <stddef.h>
#include <stdint.h>

typedef void im_ort_logger(void *context, int severity, const char *category, const char *id,
                           const char *location, const char *message);

/* Each object is an opaque pointer. A call returns NULL, or a status to release. */
// clang-format off
#define IM_ORT_FUNCTIONS(X) /* index, first minor version, result, name, parameters */ \
    X(2, 1, const char *, GetErrorMessage, (const void *status)) \
    X(4, 1, void *, CreateEnvWithCustomLogger, (im_ort_logger *logger, void *context, int severity, const char *id, void **env)) \
    X(6, 1, void *, DisableTelemetryEvents, (const void *env)) \
    X(7, 1, void *, CreateSession, (const void *env, const char *path, const void *options, void **session)) \
    X(9, 1, void *, Run, (void *session, const void *options, const char *const *input_names, void *const *inputs, size_t input_count, const char *const *output_names, size_t output_count, void **outputs)) \
    X(10, 1, void *, CreateSessionOptions, (void **options)) \
    X(11, 1, void *, SetOptimizedModelFilePath, (void *options, const char *path)) \
    X(12, 1, void *, CloneSessionOptions, (const void *options, void **copy)) \
    X(13, 1, void *, SetSessionExecutionMode, (void *options, int mode)) \
    X(14, 1, void *, EnableProfiling, (void *options, const char *prefix)) \
    X(17, 1, void *, DisableMemPattern, (void *options)) \
    X(19, 1, void *, DisableCpuMemArena, (void *options)) \
    X(22, 1, void *, SetSessionLogSeverityLevel, (void *options, int severity)) \
    X(23, 1, void *, SetSessionGraphOptimizationLevel, (void *options, int level)) \
    X(24, 1, void *, SetIntraOpNumThreads, (void *options, int threads)) \
    X(25, 1, void *, SetInterOpNumThreads, (void *options, int threads)) \
    X(29, 1, void *, RegisterCustomOpsLibrary, (void *options, const char *path, void **handle)) \
    X(30, 1, void *, SessionGetInputCount, (const void *session, size_t *count)) \
    X(31, 1, void *, SessionGetOutputCount, (const void *session, size_t *count)) \
    X(33, 1, void *, SessionGetInputTypeInfo, (const void *session, size_t index, void **info)) \
    X(34, 1, void *, SessionGetOutputTypeInfo, (const void *session, size_t index, void **info)) \
    X(36, 1, void *, SessionGetInputName, (const void *session, size_t index, void *allocator, char **name)) \
    X(37, 1, void *, SessionGetOutputName, (const void *session, size_t index, void *allocator, char **name)) \
    X(39, 1, void *, CreateRunOptions, (void **options)) \
    X(41, 1, void *, RunOptionsSetRunLogSeverityLevel, (void *options, int severity)) \
    X(48, 1, void *, CreateTensorAsOrtValue, (void *allocator, const int64_t *dims, size_t rank, int type, void **value)) \
    X(49, 1, void *, CreateTensorWithDataAsOrtValue, (const void *memory, void *bytes, size_t size, const int64_t *dims, size_t rank, int type, void **value)) \
    X(50, 1, void *, IsTensor, (const void *value, int *is_tensor)) \
    X(51, 1, void *, GetTensorMutableData, (void *value, void **data)) \
    X(52, 1, void *, FillStringTensor, (void *value, const char *const *strings, size_t count)) \
    X(55, 1, void *, CastTypeInfoToTensorInfo, (const void *info, const void **tensor)) \
    X(60, 1, void *, GetTensorElementType, (const void *tensor, int *type)) \
    X(61, 1, void *, GetDimensionsCount, (const void *tensor, size_t *rank)) \
    X(62, 1, void *, GetDimensions, (const void *tensor, int64_t *dims, size_t rank)) \
    X(63, 1, void *, GetSymbolicDimensions, (const void *tensor, const char **names, size_t rank)) \
    X(65, 1, void *, GetTensorTypeAndShape, (const void *value, void **tensor)) \
    X(68, 1, void *, CreateMemoryInfo, (const char *name, int allocator_kind, int device, int kind, void **memory)) \
    X(75, 1, void *, AllocatorAlloc, (void *allocator, size_t size, void **bytes)) \
    X(77, 1, void *, AllocatorGetInfo, (const void *allocator, const void **memory)) \
    X(78, 1, void *, GetAllocatorWithDefaultOptions, (void **allocator)) \
    X(82, 1, void *, CreateValue, (void *const *parts, size_t count, int kind, void **value)) \
    X(93, 1, void, ReleaseStatus, (void *status)) \
    X(96, 1, void, ReleaseValue, (void *value)) \
    X(98, 1, void, ReleaseTypeInfo, (void *info)) \
    X(99, 1, void, ReleaseTensorTypeAndShapeInfo, (void *tensor)) \
    X(100, 1, void, ReleaseSessionOptions, (void *options)) \
    X(103, 2, void *, CastTypeInfoToMapTypeInfo, (const void *info, const void **map)) \
    X(104, 2, void *, CastTypeInfoToSequenceTypeInfo, (const void *info, const void **sequence)) \
    X(105, 2, void *, GetMapKeyType, (const void *map, int *type)) \
    X(106, 2, void *, GetMapValueType, (const void *map, void **info)) \
    X(107, 2, void *, GetSequenceElementType, (const void *sequence, void **info)) \
    X(110, 2, void *, SessionEndProfiling, (void *session, void *allocator, char **path)) \
    X(124, 3, void *, AddFreeDimensionOverrideByName, (void *options, const char *name, int64_t size)) \
    X(125, 4, void *, GetAvailableProviders, (char ***names, int *count)) \
    X(127, 5, void *, GetStringTensorElementLength, (const void *value, size_t index, size_t *length)) \
    X(128, 5, void *, GetStringTensorElement, (const void *value, size_t length, size_t index, void *bytes)) \
    X(130, 5, void *, AddSessionConfigEntry, (void *options, const char *key, const char *value)) \
    X(131, 5, void *, CreateAllocator, (const void *session, const void *memory, void **allocator)) \
    X(170, 9, void *, SessionOptionsAppendExecutionProvider_TensorRT_V2, (void *options, const void *provider)) \
    X(171, 9, void *, CreateTensorRTProviderOptions, (void **provider)) \
    X(172, 9, void *, UpdateTensorRTProviderOptions, (void *provider, const char *const *keys, const char *const *values, size_t count)) \
    X(173, 9, void *, GetTensorRTProviderOptionsAsString, (const void *provider, void *allocator, char **text)) \
    X(204, 11, void *, SessionOptionsAppendExecutionProvider_CUDA_V2, (void *options, const void *provider)) \
    X(205, 11, void *, CreateCUDAProviderOptions, (void **provider)) \
    X(206, 11, void *, UpdateCUDAProviderOptions, (void *provider, const char *const *keys, const char *const *values, size_t count)) \
    X(207, 11, void *, GetCUDAProviderOptionsAsString, (const void *provider, void *allocator, char **text)) \
    X(216, 12, void *, SessionOptionsAppendExecutionProvider, (void *options, const char *name, const char *const *keys, const char *const *values, size_t count)) \
    X(220, 13, void *, SessionOptionsAppendExecutionProvider_CANN, (void *options, const void *provider)) \
    X(221, 13, void *, CreateCANNProviderOptions, (void **provider)) \
    X(222, 13, void *, UpdateCANNProviderOptions, (void *provider, const char *const *keys, const char *const *values, size_t count)) \
    X(223, 13, void *, GetCANNProviderOptionsAsString, (const void *provider, void *allocator, char **text)) \
    X(239, 15, void *, SessionOptionsAppendExecutionProvider_Dnnl, (void *options, const void *provider)) \
    X(240, 15, void *, CreateDnnlProviderOptions, (void **provider)) \
    X(241, 15, void *, UpdateDnnlProviderOptions, (void *provider, const char *const *keys, const char *const *values, size_t count)) \
    X(242, 15, void *, GetDnnlProviderOptionsAsString, (const void *provider, void *allocator, char **text)) \
    X(250, 15, void *, CastTypeInfoToOptionalTypeInfo, (const void *info, const void **optional)) \
    X(251, 15, void *, GetOptionalContainedTypeInfo, (const void *optional, void **info)) \
    X(153, 16, void *, SessionOptionsAppendExecutionProvider_ROCM, (void *options, const void *provider)) \
    X(255, 16, void *, CreateROCMProviderOptions, (void **provider)) \
    X(256, 16, void *, UpdateROCMProviderOptions, (void *provider, const char *const *keys, const char *const *values, size_t count)) \
    X(257, 16, void *, GetROCMProviderOptionsAsString, (const void *provider, void *allocator, char **text)) \
    X(297, 22, const char *, GetKeyValue, (const void *pairs, const char *key)) \
    X(301, 22, void *, RegisterExecutionProviderLibrary, (void *env, const char *name, const char *path)) \
    X(303, 22, void *, GetEpDevices, (const void *env, const void *const **devices, size_t *count)) \
    X(304, 22, void *, SessionOptionsAppendExecutionProvider_V2, (void *options, void *env, const void *const *devices, size_t device_count, const char *const *keys, const char *const *values, size_t count)) \
    X(307, 22, int, HardwareDevice_Type, (const void *hardware)) \
    X(309, 22, const char *, HardwareDevice_Vendor, (const void *hardware)) \
    X(311, 22, const void *, HardwareDevice_Metadata, (const void *hardware)) \
    X(312, 22, const char *, EpDevice_EpName, (const void *device)) \
    X(316, 22, const void *, EpDevice_Device, (const void *device)) \
    X(407, 24, void *, Session_GetEpGraphAssignmentInfo, (const void *session, const void *const **parts, size_t *count)) \
    X(408, 24, void *, EpAssignedSubgraph_GetEpName, (const void *part, const char **name)) \
    X(409, 24, void *, EpAssignedSubgraph_GetNodes, (const void *part, const void *const **nodes, size_t *count))
// clang-format on

struct im_ort_base {
    const void *(*GetApi)(uint32_t level);
    const char *(*GetVersionString)(void);
};

/* A function that the release lacks is NULL. */
struct im_ort_api {
#define X(index, since, result, name, parameters) result(*name) parameters; // NOLINT
    IM_ORT_FUNCTIONS(X)
#undef X
    int level;
    void *env, *allocator;
    struct im_ort_log *log;
    char **providers; /* those that are built in */
    int provider_count;
};

enum { IM_ORT_OLDEST_LEVEL = 12 };
enum { IM_ORT_CPU, IM_ORT_GPU, IM_ORT_NPU };
enum { IM_ORT_LOG_ALL = 0, IM_ORT_LOG_ERRORS = 3, IM_ORT_LOG_FATAL = 4 };
enum { IM_ORT_OPTIMIZE_NOTHING = 0 };
enum { IM_ORT_DEVICE_ALLOCATOR = 0, IM_ORT_DEFAULT_MEMORY = 0 };
enum { IM_ORT_TENSOR = 1, IM_ORT_SEQUENCE, IM_ORT_MAP };

#endif
