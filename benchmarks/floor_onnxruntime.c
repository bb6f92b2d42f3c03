/* The bare ONNX Runtime loop: CPU, all optimizations, one float32 input of zeros, reused output. */
#include "floor.h"

/* Positions in OrtApi, which only ever grows at its end. */
enum {
    API_LEVEL = 11,
    GET_ERROR_MESSAGE = 2,
    CREATE_ENV = 3,
    CREATE_SESSION = 7,
    RUN = 9,
    CREATE_SESSION_OPTIONS = 10,
    SET_INTRA_OP_NUM_THREADS = 24,
    SESSION_GET_INPUT_TYPE_INFO = 33,
    SESSION_GET_INPUT_NAME = 36,
    SESSION_GET_OUTPUT_NAME = 37,
    CREATE_TENSOR = 48,
    GET_TENSOR_MUTABLE_DATA = 51,
    CAST_TYPE_INFO_TO_TENSOR_INFO = 55,
    GET_DIMENSIONS_COUNT = 61,
    GET_DIMENSIONS = 62,
    GET_DEFAULT_ALLOCATOR = 78,
};

enum { LOG_ERRORS = 3, FLOAT32 = 1, MAX_RANK = 16 };

static void (*const *api)(void);
static void *session, *input, *output;
static char *input_name, *output_name;

#define CALL(slot, parameters, ...) check(((void *(*)parameters)api[slot])(__VA_ARGS__))

static void check(void *status) {
    if (status)
        floor_fail(((const char *(*)(void *))api[GET_ERROR_MESSAGE])(status));
}

static void make_input(void *allocator) {
    void *info, *tensor, *data;
    int64_t dims[MAX_RANK];
    size_t rank, bytes = sizeof(float);

    CALL(SESSION_GET_INPUT_TYPE_INFO, (void *, size_t, void **), session, 0, &info);
    CALL(CAST_TYPE_INFO_TO_TENSOR_INFO, (void *, void **), info, &tensor);
    CALL(GET_DIMENSIONS_COUNT, (void *, size_t *), tensor, &rank);
    CALL(GET_DIMENSIONS, (void *, int64_t *, size_t), tensor, dims, rank);
    for (size_t i = 0; i < rank; i++)
        bytes *= (size_t)dims[i];
    CALL(CREATE_TENSOR, (void *, int64_t *, size_t, int, void **), allocator, dims, rank, FLOAT32,
         &input);
    CALL(GET_TENSOR_MUTABLE_DATA, (void *, void **), input, &data);
    memset(data, 0, bytes);
}

static void floor_load(void *library, const char *model, const char *threads) {
    struct base {
        void (*const *(*get_api)(uint32_t))(void);
    };
    FLOOR_BIND(library, OrtGetApiBase, const struct base *, (void));
    void *env, *options, *allocator;

    api = OrtGetApiBase()->get_api(API_LEVEL);
    CALL(CREATE_ENV, (int, const char *, void **), LOG_ERRORS, "floor", &env);
    CALL(CREATE_SESSION_OPTIONS, (void **), &options);
    CALL(SET_INTRA_OP_NUM_THREADS, (void *, int), options, (int)strtol(threads, NULL, 10));
    CALL(CREATE_SESSION, (void *, const char *, void *, void **), env, model, options, &session);
    CALL(GET_DEFAULT_ALLOCATOR, (void **), &allocator);
    CALL(SESSION_GET_INPUT_NAME, (void *, size_t, void *, char **), session, 0, allocator,
         &input_name);
    CALL(SESSION_GET_OUTPUT_NAME, (void *, size_t, void *, char **), session, 0, allocator,
         &output_name);
    make_input(allocator);
}

static void floor_infer(void) {
    CALL(RUN, (void *, void *, char **, void **, size_t, char **, size_t, void **), session, NULL,
         &input_name, &input, 1, &output_name, 1, &output);
}

int main(int argc, char **argv) {
    floor_main(argc, argv);
}
