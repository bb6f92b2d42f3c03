/* The part of the LiteRt* interface that we call. */
#ifndef IM_RUNNER_BACKEND_LITERT_API_H
#define IM_RUNNER_BACKEND_LITERT_API_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { IM_LITERT_MAX_RANK = 8 };
enum { IM_LITERT_CPU = 1, IM_LITERT_GPU = 2, IM_LITERT_NPU = 4 };
enum { IM_LITERT_LOCK_READ, IM_LITERT_LOCK_WRITE };
enum { IM_LITERT_HOST_MEMORY = 1 };
enum { IM_LITERT_NUMBER = 2, IM_LITERT_TEXT = 8 };
enum { IM_LITERT_LOG_WARNINGS = 2 };

/* The options of an environment. */
enum {
    IM_LITERT_TAG_PLUGIN_FOLDER = 0,
    IM_LITERT_TAG_DISPATCH_FOLDER = 1,
    IM_LITERT_TAG_CACHE_FOLDER = 18,
    IM_LITERT_TAG_LIBRARY_FOLDER = 22,
    IM_LITERT_TAG_ACCELERATORS = 24,
    IM_LITERT_TAG_LOG_SEVERITY = 25,
};

struct im_litert_layout {
    unsigned rank : 7;
    unsigned has_strides : 1;
    int32_t dims[IM_LITERT_MAX_RANK];
    uint32_t strides[IM_LITERT_MAX_RANK];
};

struct im_litert_type {
    int element;
    struct im_litert_layout layout;
};

struct im_litert_option {
    int tag;
    struct {
        int kind;
        union {
            int64_t number;
            const char *text;
        };
    } value;
};

struct im_litert_event {
    const char *name;
    int type;
    uint64_t start_us, elapsed_us;
    size_t memory[6];
    uint64_t index, subgraph;
    int source;
};

/* Each object is an opaque pointer. A call that returns int gives 0 when it worked. */
// clang-format off
#define IM_LITERT_FUNCTIONS(X) /* optional, result, name without "LiteRt", parameters */ \
    X(false, int, CreateEnvironment, (int count, const struct im_litert_option *options, void **environment)) \
    X(false, int, GetNumAccelerators, (void *environment, size_t *count)) \
    X(false, int, GetAccelerator, (void *environment, size_t index, void **accelerator)) \
    X(false, int, GetAcceleratorName, (const void *accelerator, const char **name)) \
    X(false, int, GetAcceleratorHardwareSupport, (const void *accelerator, int *hardware)) \
    X(false, int, CreateModelFromFile, (void *environment, const char *path, void **source)) \
    X(false, int, CreateModelFromBuffer, (void *environment, const void *bytes, size_t size, void **source)) \
    X(false, int, GetModelSubgraph, (void *source, size_t index, void **subgraph)) \
    X(false, int, GetNumModelSignatures, (void *source, size_t *count)) \
    X(false, int, GetModelSignature, (void *source, size_t index, void **signature)) \
    X(false, int, GetSignatureKey, (void *signature, const char **name)) \
    X(false, int, GetSignatureSubgraph, (void *signature, void **subgraph)) \
    X(false, int, GetNumSignatureInputs, (void *signature, size_t *count)) \
    X(false, int, GetNumSignatureOutputs, (void *signature, size_t *count)) \
    X(false, int, GetSignatureInputName, (void *signature, size_t index, const char **name)) \
    X(false, int, GetSignatureOutputName, (void *signature, size_t index, const char **name)) \
    X(false, int, GetSignatureInputTensorByIndex, (void *signature, size_t index, void **tensor)) \
    X(false, int, GetSignatureOutputTensorByIndex, (void *signature, size_t index, void **tensor)) \
    X(false, int, GetTensorName, (void *tensor, const char **name)) \
    X(false, int, GetRankedTensorType, (void *tensor, struct im_litert_type *type)) \
    X(false, int, CreateOptions, (void **options)) \
    X(false, int, SetOptionsHardwareAccelerators, (void *options, int hardware)) \
    X(false, int, CreateOpaqueOptions, (const char *id, void *payload, void (*destroy)(void *), void **section)) \
    X(false, int, AddOpaqueOptions, (void *options, void *section)) \
    X(false, int, CreateCompiledModel, (void *environment, void *source, void *options, void **compiled)) \
    X(false, void, DestroyCompiledModel, (void *compiled)) \
    X(false, int, CompiledModelIsFullyAccelerated, (void *compiled, bool *fully)) \
    X(true, int, CompiledModelIsNonCpuFullyAccelerated, (void *compiled, bool *fully)) \
    X(true, int, CompiledModelGetDelegationMetrics, (void *compiled, const void **placement)) \
    X(true, int, GetDelegationMetricsTotalNodeCount, (const void *placement, int *count)) \
    X(true, int, GetNumDelegationMetricsAccelerators, (const void *placement, size_t *count)) \
    X(true, int, GetDelegationMetricsAccelerator, (const void *placement, size_t index, const void **share)) \
    X(true, int, GetAcceleratorDelegationMetricsHardwareType, (const void *share, int *hardware)) \
    X(true, int, GetAcceleratorDelegationMetricsDelegatedNodeCount, (const void *share, int *count)) \
    X(false, int, CompiledModelResizeInputTensorNonStrict, (void *compiled, size_t signature, size_t index, const int *dims, size_t rank)) \
    X(false, int, GetCompiledModelInputTensorLayout, (void *compiled, size_t signature, size_t index, struct im_litert_layout *layout)) \
    X(false, int, GetCompiledModelOutputTensorLayouts, (void *compiled, size_t signature, size_t count, struct im_litert_layout *layouts, bool allocate)) \
    X(false, int, GetCompiledModelInputBufferRequirements, (void *compiled, size_t signature, size_t index, void **needs)) \
    X(false, int, GetCompiledModelOutputBufferRequirements, (void *compiled, size_t signature, size_t index, void **needs)) \
    X(false, int, CreateManagedTensorBufferFromRequirements, (void *environment, const struct im_litert_type *type, void *needs, void **buffer)) \
    X(false, int, CreateManagedTensorBuffer, (void *environment, int memory, const struct im_litert_type *type, size_t size, void **buffer)) \
    X(false, void, DestroyTensorBuffer, (void *buffer)) \
    X(false, int, GetTensorBufferPackedSize, (void *buffer, size_t *size)) \
    X(false, int, GetTensorBufferType, (void *buffer, int *memory)) \
    X(false, int, LockTensorBuffer, (void *buffer, void **bytes, int mode)) \
    X(false, int, UnlockTensorBuffer, (void *buffer)) \
    X(false, int, RunCompiledModel, (void *compiled, size_t signature, size_t input_count, void **inputs, size_t output_count, void **outputs)) \
    X(false, int, CompiledModelGetProfiler, (void *compiled, void **profiler)) \
    X(false, int, StartProfiler, (void *profiler)) \
    X(false, int, GetNumProfilerEvents, (void *profiler, int *count)) \
    X(false, int, GetProfilerEvents, (void *profiler, int count, struct im_litert_event *events))
// clang-format on

struct im_litert_api {
// NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator
#define X(optional, result, name, parameters) result(*name) parameters;
    IM_LITERT_FUNCTIONS(X)
#undef X
    /* Before 2.1.6, CreateModelFromFile and CreateModelFromBuffer take no environment. */
    int (*read_without_environment)(const char *path, void **source);
    int (*parse_without_environment)(const void *bytes, size_t size, void **source);
};

#endif
