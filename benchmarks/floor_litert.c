/* The bare LiteRT loop: XNNPACK, one input of zeros and one output, both of fixed shape. */
#include "floor.h"

enum { TYPE_WORDS = 18, CPU = 1, LOCK_WRITE = 1 };

static int (*run)(void *, size_t, size_t, void **, size_t, void **);
static void *environment, *compiled, *input, *output;

static void check(int status) {
    if (status)
        floor_fail("LiteRT failed");
}

static void *create_buffer(void *library, void *signature, const char *get_tensor_name,
                           const char *get_needs_name) {
    FLOOR_BIND(library, LiteRtGetRankedTensorType, int, (void *, int32_t *));
    FLOOR_BIND(library, LiteRtCreateManagedTensorBufferFromRequirements, int,
               (void *, const int32_t *, void *, void **));
    int (*get_tensor)(void *, size_t, void **), (*get_needs)(void *, size_t, size_t, void **);
    void *tensor, *needs, *buffer;
    int32_t type[TYPE_WORDS];

    floor_bind(library, get_tensor_name, &get_tensor);
    floor_bind(library, get_needs_name, &get_needs);
    check(get_tensor(signature, 0, &tensor));
    check(LiteRtGetRankedTensorType(tensor, type));
    check(get_needs(compiled, 0, 0, &needs));
    check(LiteRtCreateManagedTensorBufferFromRequirements(environment, type, needs, &buffer));
    return buffer;
}

static void floor_load(void *library, const char *model, const char *threads) {
    FLOOR_BIND(library, LiteRtCreateEnvironment, int, (int, const void *, void **));
    FLOOR_BIND(library, LiteRtCreateModelFromFile, int, (void *, const char *, void **));
    FLOOR_BIND(library, LiteRtCreateOptions, int, (void **));
    FLOOR_BIND(library, LiteRtSetOptionsHardwareAccelerators, int, (void *, int));
    FLOOR_BIND(library, LiteRtCreateOpaqueOptions, int,
               (const char *, void *, void (*)(void *), void **));
    FLOOR_BIND(library, LiteRtAddOpaqueOptions, int, (void *, void *));
    FLOOR_BIND(library, LiteRtCreateCompiledModel, int, (void *, void *, void *, void **));
    FLOOR_BIND(library, LiteRtGetModelSignature, int, (void *, size_t, void **));
    FLOOR_BIND(library, LiteRtGetTensorBufferSize, int, (void *, size_t *));
    FLOOR_BIND(library, LiteRtLockTensorBuffer, int, (void *, void **, int));
    FLOOR_BIND(library, LiteRtUnlockTensorBuffer, int, (void *));
    FLOOR_BIND(library, LiteRtRunCompiledModel, int,
               (void *, size_t, size_t, void **, size_t, void **));
    void *source, *options, *section, *signature, *data;
    static char text[64];
    size_t bytes;

    snprintf(text, sizeof text, "num_threads = %s\n", threads);
    check(LiteRtCreateEnvironment(0, NULL, &environment));
    check(LiteRtCreateModelFromFile(environment, model, &source));
    check(LiteRtCreateOptions(&options));
    check(LiteRtSetOptionsHardwareAccelerators(options, CPU));
    check(LiteRtCreateOpaqueOptions("cpu_options", text, free, &section));
    check(LiteRtAddOpaqueOptions(options, section));
    check(LiteRtCreateCompiledModel(environment, source, options, &compiled));
    check(LiteRtGetModelSignature(source, 0, &signature));
    input = create_buffer(library, signature, "LiteRtGetSignatureInputTensorByIndex",
                          "LiteRtGetCompiledModelInputBufferRequirements");
    output = create_buffer(library, signature, "LiteRtGetSignatureOutputTensorByIndex",
                           "LiteRtGetCompiledModelOutputBufferRequirements");
    check(LiteRtGetTensorBufferSize(input, &bytes));
    check(LiteRtLockTensorBuffer(input, &data, LOCK_WRITE));
    memset(data, 0, bytes);
    check(LiteRtUnlockTensorBuffer(input));
    run = LiteRtRunCompiledModel;
}

static void floor_infer(void) {
    check(run(compiled, 0, 1, &input, 1, &output));
}

int main(int argc, char **argv) {
    floor_main(argc, argv);
}
