/* The part of the LiteRt* interface that we call. */
#ifndef IM_RUNNER_RUNTIME_LITERT_API_H
#define IM_RUNNER_RUNTIME_LITERT_API_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { IM_LITERT_MAX_RANK = 8 };
enum { IM_LITERT_CPU = 1, IM_LITERT_GPU = 2, IM_LITERT_NPU = 4 };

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

/* Each object is an opaque pointer. A call gives 0 when it worked. */
// clang-format off
#define IM_LITERT_FUNCTIONS(X) /* optional, name without "LiteRt", parameters */ \
    X(false, CreateEnvironment, (int count, const struct im_litert_option *options, void **environment)) \
    X(false, GetNumAccelerators, (void *environment, size_t *count)) \
    X(false, GetAccelerator, (void *environment, size_t index, void **accelerator)) \
    X(false, GetAcceleratorHardwareSupport, (const void *accelerator, int *hardware)) \
    X(false, CreateModelFromFile, (void *environment, const char *path, void **source)) \
    X(false, GetModelSubgraph, (void *source, size_t index, void **subgraph)) \
    X(false, GetNumModelSignatures, (void *source, size_t *count)) \
    X(false, GetModelSignature, (void *source, size_t index, void **signature)) \
    X(false, GetSignatureSubgraph, (void *signature, void **subgraph)) \
    X(false, GetNumSignatureInputs, (void *signature, size_t *count)) \
    X(false, GetNumSignatureOutputs, (void *signature, size_t *count)) \
    X(false, GetSignatureInputTensorByIndex, (void *signature, size_t index, void **tensor)) \
    X(false, GetSignatureOutputTensorByIndex, (void *signature, size_t index, void **tensor)) \
    X(false, GetTensorName, (void *tensor, const char **name)) \
    X(false, GetRankedTensorType, (void *tensor, struct im_litert_type *type)) \
    X(false, CreateOptions, (void **options)) \
    X(false, SetOptionsHardwareAccelerators, (void *options, int hardware)) \
    X(false, CreateOpaqueOptions, (const char *id, void *payload, void (*destroy)(void *), void **section)) \
    X(false, AddOpaqueOptions, (void *options, void *section)) \
    X(false, CreateCompiledModel, (void *environment, void *source, void *options, void **compiled)) \
    X(false, CompiledModelIsFullyAccelerated, (void *compiled, bool *fully)) \
    X(true, CompiledModelIsNonCpuFullyAccelerated, (void *compiled, bool *fully)) \
    X(false, CompiledModelResizeInputTensorNonStrict, (void *compiled, size_t signature, size_t index, const int *dims, size_t rank)) \
    X(false, GetCompiledModelInputTensorLayout, (void *compiled, size_t signature, size_t index, struct im_litert_layout *layout)) \
    X(false, GetCompiledModelOutputTensorLayouts, (void *compiled, size_t signature, size_t count, struct im_litert_layout *layouts, bool allocate)) \
    X(false, GetCompiledModelInputBufferRequirements, (void *compiled, size_t signature, size_t index, void **needs)) \
    X(false, GetCompiledModelOutputBufferRequirements, (void *compiled, size_t signature, size_t index, void **needs)) \
    X(false, CreateManagedTensorBufferFromRequirements, (void *environment, const struct im_litert_type *type, void *needs, void **buffer)) \
    X(false, GetTensorBufferPackedSize, (void *buffer, size_t *size)) \
    X(false, LockTensorBuffer, (void *buffer, void **bytes, int mode)) \
    X(false, UnlockTensorBuffer, (void *buffer)) \
    X(false, RunCompiledModel, (void *compiled, size_t signature, size_t input_count, void **inputs, size_t output_count, void **outputs)) \
    X(false, CompiledModelGetProfiler, (void *compiled, void **profiler)) \
    X(false, StartProfiler, (void *profiler)) \
    X(false, GetNumProfilerEvents, (void *profiler, int *count)) \
    X(false, GetProfilerEvents, (void *profiler, int count, struct im_litert_event *events))
// clang-format on

struct im_litert_api {
#define X(optional, name, parameters) int(*name) parameters; // NOLINT(bugprone-macro-parentheses)
    IM_LITERT_FUNCTIONS(X)
#undef X
    /* Before 2.1.6, CreateModelFromFile takes no environment. */
    int (*read_without_environment)(const char *path, void **source);
};

#endif
