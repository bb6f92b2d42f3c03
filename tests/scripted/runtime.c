/* Answers as ONNX Runtime would for a model that copies x, of 1 x 8 floats, to y; or for a decoder
 * with a vocabulary of 8, in which each token is followed by the next. */
#define _GNU_SOURCE /* dladdr */
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runner/backend/onnxruntime/api.h"
#include "script.h"

enum { ELEMENTS = 8, TABLE_ENTRIES = 512, FLOAT_TYPE = 1 };

static char provider[1024] = "CPU";
static int threads;
static atomic_long inferences;
static _Thread_local float *latest_outputs;

static im_ort_logger *logger;
static void *logger_context;

static void log_error(const char *text) {
    logger(logger_context, IM_ORT_LOG_ERRORS, "scripted", "", "", text);
}

/* A status is the error's text. */
static void *play(const char *event, long number) {
    return (void *)script_play(
        &(struct script_moment){.event = event,
                                .number = number,
                                .threads = threads,
                                .provider = provider,
                                .outputs = latest_outputs,
                                .outputs_end = latest_outputs ? latest_outputs + ELEMENTS : NULL,
                                .log = log_error});
}

__attribute__((constructor)) static void on_dlopen(void) {
    const char *script = getenv("IM_SCRIPT");
    Dl_info self;

    if (dladdr(&threads, &self))
        script_add_file(self.dli_fname);
    script_add(script ? script : "");
    play("open", 0);
}

static void *succeed(void) {
    return NULL;
}

static const char *get_message(const void *status) {
    return status;
}

static void *get_providers(char ***names, int *count) {
    static char *providers[] = {"CoreMLExecutionProvider", "OpenVINOExecutionProvider",
                                "QNNExecutionProvider",    "NnapiExecutionProvider",
                                "WebGpuExecutionProvider", "CUDAExecutionProvider",
                                "CPUExecutionProvider"};

    *names = providers;
    *count = (int)(sizeof providers / sizeof *providers);
    return NULL;
}

static void *append_provider(void *options, const char *name, const char *const *keys,
                             const char *const *values, size_t count) {
    FILE *text = fmemopen(provider, sizeof provider, "w");

    (void)options;
    fputs(name, text);
    for (size_t i = 0; i < count; i++)
        fprintf(text, " %s=%s", keys[i], values[i]);
    fclose(text);
    return NULL;
}

static void *create_env(im_ort_logger *function, void *context, int severity, const char *id,
                        void **env) {
    (void)severity, (void)id, (void)env;
    logger = function;
    logger_context = context;
    return NULL;
}

void *OrtSessionOptionsAppendExecutionProvider_Nnapi(void *options, uint32_t flags) {
    (void)options;
    snprintf(provider, sizeof provider, "NNAPI flags=%u", flags);
    return NULL;
}

static void *describe_provider(const void *options, void *allocator, char **text) {
    static char nothing[1];

    (void)options, (void)allocator;
    *text = nothing;
    return NULL;
}

static void *set_threads(void *options, int count) {
    (void)options;
    threads = count;
    return NULL;
}

static void *create_session(const void *env, const char *path, const void *options,
                            void **session) {
    (void)env, (void)options, (void)session;
    script_add_file(path);
    return play("load", 0);
}

static void *count_ports(const void *session, size_t *count) {
    (void)session;
    *count = 1;
    return NULL;
}

static void *name_input(const void *session, size_t index, void *allocator, char **name) {
    (void)session, (void)index, (void)allocator;
    *name = "x";
    return NULL;
}

static void *name_output(const void *session, size_t index, void *allocator, char **name) {
    (void)session, (void)index, (void)allocator;
    *name = "y";
    return NULL;
}

static void *cast_to_tensor(const void *info, const void **tensor) {
    (void)info;
    *tensor = provider;
    return NULL;
}

/* Both "is a tensor" and the type float are 1. */
static void *answer_one(const void *object, int *answer) {
    (void)object;
    *answer = FLOAT_TYPE;
    return NULL;
}

static void *get_rank(const void *tensor, size_t *rank) {
    (void)tensor;
    *rank = 2;
    return NULL;
}

static void *get_dims(const void *tensor, int64_t *dims, size_t rank) {
    (void)tensor, (void)rank;
    dims[0] = 1;
    dims[1] = ELEMENTS;
    return NULL;
}

static void *create_tensor(void *allocator, const int64_t *dims, size_t rank, int type,
                           void **value) {
    (void)allocator, (void)dims, (void)rank, (void)type;
    *value = calloc(ELEMENTS, sizeof(float));
    return NULL;
}

static void *get_data(void *value, void **data) {
    *data = value;
    return NULL;
}

/* A decoder's input. */
struct wrapper {
    const int64_t *values;
    size_t count;
};

static void *wrap(const void *memory, void *bytes, size_t size, const int64_t *dims, size_t rank,
                  int type, void **value) {
    struct wrapper *wrapper = *value = malloc(sizeof *wrapper);

    (void)memory, (void)dims, (void)rank, (void)type;
    *wrapper = (struct wrapper){bytes, size / sizeof(int64_t)};
    return NULL;
}

/* Its first input has the tokens, and its third their positions. */
static void *run_decoder(void *const *inputs, void **outputs) {
    static float logits[ELEMENTS];
    const struct wrapper *tokens = inputs[0], *positions = inputs[2];

    memset(logits, 0, sizeof logits);
    logits[(tokens->values[tokens->count - 1] + 1) % ELEMENTS] = 1;
    outputs[0] = latest_outputs = logits;
    return play(tokens->count > 1 ? "prefill" : "decode", (long)positions->values[0]);
}

static void *run(void *session, const void *options, const char *const *input_names,
                 void *const *inputs, size_t input_count, const char *const *output_names,
                 size_t output_count, void **outputs) {
    (void)session, (void)options, (void)input_names, (void)input_count, (void)output_count;
    if (strcmp(output_names[0], "logits") == 0)
        return run_decoder(inputs, outputs);
    outputs[0] = latest_outputs = inputs[0];
    return play("run", inferences++);
}

static void *end_profiling(void *session, void *allocator, char **path) {
    (void)session, (void)allocator;
    *path = "";
    return NULL;
}

static const void *get_api(uint32_t level) {
    static const struct im_ort_api own = {
        .GetErrorMessage = get_message,
        .CreateEnvWithCustomLogger = create_env,
        .GetCUDAProviderOptionsAsString = describe_provider,
        .GetAvailableProviders = get_providers,
        .SessionOptionsAppendExecutionProvider = append_provider,
        .SetIntraOpNumThreads = set_threads,
        .CreateSession = create_session,
        .SessionGetInputCount = count_ports,
        .SessionGetOutputCount = count_ports,
        .SessionGetInputName = name_input,
        .SessionGetOutputName = name_output,
        .CastTypeInfoToTensorInfo = cast_to_tensor,
        .IsTensor = answer_one,
        .GetTensorElementType = answer_one,
        .GetDimensionsCount = get_rank,
        .GetDimensions = get_dims,
        .CreateTensorAsOrtValue = create_tensor,
        .CreateTensorWithDataAsOrtValue = wrap,
        .GetTensorMutableData = get_data,
        .Run = run,
        .SessionEndProfiling = end_profiling,
    };
    static void (*table[TABLE_ENTRIES])(void);

    (void)level;
#define X(entry, since, result, name, parameters) table[entry] = (void (*)(void))own.name;
    IM_ORT_FUNCTIONS(X)
#undef X
    for (size_t entry = 0; entry < TABLE_ENTRIES; entry++)
        table[entry] = table[entry] ? table[entry] : (void (*)(void))succeed;
    return (const void *)table;
}

static const char *get_version(void) {
    return "1.21.0";
}

const struct im_ort_base *OrtGetApiBase(void) {
    static const struct im_ort_base base = {get_api, get_version};

    return &base;
}
