/* The part of the classic TfLite* interface that we call. */
#ifndef IM_RUNNER_BACKEND_LITERT_CLASSIC_API_H
#define IM_RUNNER_BACKEND_LITERT_CLASSIC_API_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { IM_CLASSIC_DELEGATE_NODE = 51, IM_CLASSIC_ALLOW_DYNAMIC_TENSORS = 1 };

struct im_classic_plan {
    int count;
    int nodes[];
};

/* The starts of the two structures through which a delegate sees the graph. */
struct im_classic_kernel {
    void *functions[5];
    int32_t code;
};

struct im_classic_context {
    size_t tensor_count;
    int (*get_plan)(struct im_classic_context *self, struct im_classic_plan **plan);
    void *others[5];
    int (*get_node)(struct im_classic_context *self, int index, void **node,
                    struct im_classic_kernel **kernel);
};

struct im_classic_delegate {
    void *data;
    int (*prepare)(struct im_classic_context *context, struct im_classic_delegate *self);
    void *buffer_functions[3];
    int64_t flags;
    void *builder;
};

struct im_classic_profiler {
    struct classic_model *model;
    void (*on_event)(struct im_classic_profiler *self, const char *name, uint64_t status);
    void (*on_operator_event)(struct im_classic_profiler *self, const char *name, int64_t index,
                              int64_t subgraph, uint64_t status);
    void (*on_settings)(struct im_classic_profiler *self, const char *name, const void *settings);
    uint32_t (*on_begin)(struct im_classic_profiler *self, const char *name, int64_t index,
                         int64_t subgraph);
    void (*on_end)(struct im_classic_profiler *self, uint32_t handle);
    void (*on_timed)(struct im_classic_profiler *self, const char *name, uint64_t elapsed_us,
                     int64_t index, int64_t subgraph);
};

/* A delegate's options keep growing, so they get ample room, and only the first is ours to set:
 * XNNPACK's threads, or whether the GPU may use f16. */
struct im_classic_options {
    int32_t first;
    uint32_t second;
    int64_t rest[64];
};

// clang-format off
#define IM_CLASSIC_FUNCTIONS(X) /* optional, result, name without "TfLite", parameters */ \
    X(false, const char *, Version, (void)) \
    X(false, void *, ModelCreateFromFile, (const char *path)) \
    X(false, void *, InterpreterOptionsCreate, (void)) \
    X(false, void, InterpreterOptionsDelete, (void *options)) \
    X(false, void, InterpreterOptionsSetNumThreads, (void *options, int32_t threads)) \
    X(false, void, InterpreterOptionsAddDelegate, (void *options, void *delegate)) \
    X(true, void, InterpreterOptionsSetUseNNAPI, (void *options, bool on)) \
    X(true, void, InterpreterOptionsSetTelemetryProfiler, (void *options, struct im_classic_profiler *profiler)) \
    X(true, struct im_classic_options, XNNPackDelegateOptionsDefault, (void)) \
    X(true, void *, XNNPackDelegateCreate, (const struct im_classic_options *options)) \
    X(true, struct im_classic_options, GpuDelegateOptionsV2Default, (void)) \
    X(true, void *, GpuDelegateV2Create, (const struct im_classic_options *options)) \
    X(false, void *, InterpreterCreate, (const void *source, const void *options)) \
    X(false, int32_t, InterpreterGetInputTensorCount, (const void *interpreter)) \
    X(false, int32_t, InterpreterGetOutputTensorCount, (const void *interpreter)) \
    X(false, void *, InterpreterGetInputTensor, (const void *interpreter, int32_t index)) \
    X(false, const void *, InterpreterGetOutputTensor, (const void *interpreter, int32_t index)) \
    X(false, int, InterpreterResizeInputTensor, (void *interpreter, int32_t index, const int *dims, int32_t rank)) \
    X(false, int, InterpreterAllocateTensors, (void *interpreter)) \
    X(false, int, InterpreterInvoke, (void *interpreter)) \
    X(true, int, InterpreterResetVariableTensors, (void *interpreter)) \
    X(true, void *, InterpreterGetSignatureRunner, (const void *interpreter, const char *signature)) \
    X(true, size_t, SignatureRunnerGetInputCount, (const void *runner)) \
    X(true, size_t, SignatureRunnerGetOutputCount, (const void *runner)) \
    X(true, const char *, SignatureRunnerGetInputName, (const void *runner, int32_t index)) \
    X(true, const char *, SignatureRunnerGetOutputName, (const void *runner, int32_t index)) \
    X(true, void *, SignatureRunnerGetInputTensor, (void *runner, const char *name)) \
    X(true, const void *, SignatureRunnerGetOutputTensor, (const void *runner, const char *name)) \
    X(true, int, SignatureRunnerResizeInputTensor, (void *runner, const char *name, const int *dims, int32_t rank)) \
    X(true, int, SignatureRunnerAllocateTensors, (void *runner)) \
    X(true, int, SignatureRunnerInvoke, (void *runner)) \
    X(true, int, TensorRealloc, (size_t size, void *tensor)) \
    X(false, const char *, TensorName, (const void *tensor)) \
    X(false, int, TensorType, (const void *tensor)) \
    X(false, int32_t, TensorNumDims, (const void *tensor)) \
    X(false, int32_t, TensorDim, (const void *tensor, int32_t index)) \
    X(false, size_t, TensorByteSize, (const void *tensor)) \
    X(false, void *, TensorData, (const void *tensor))
// clang-format on

struct im_classic_api {
// NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator
#define X(optional, result, name, parameters) result(*name) parameters;
    IM_CLASSIC_FUNCTIONS(X)
#undef X
};

#endif
