/* The bare OpenVINO loop: CPU, latency hint, f32, one synchronous request, one input of zeros. */
#include "floor.h"

static int (*infer)(void *request);
static void *request;

static void check(int status) {
    if (status)
        floor_fail("OpenVINO failed");
}

static void floor_load(void *library, const char *model, const char *threads) {
    FLOOR_BIND(library, ov_core_create, int, (void **));
    FLOOR_BIND(library, ov_core_compile_model_from_file, int,
               (void *, const char *, const char *, size_t, void **, ...));
    FLOOR_BIND(library, ov_compiled_model_create_infer_request, int, (void *, void **));
    FLOOR_BIND(library, ov_infer_request_get_input_tensor_by_index, int, (void *, size_t, void **));
    FLOOR_BIND(library, ov_tensor_get_byte_size, int, (void *, size_t *));
    FLOOR_BIND(library, ov_tensor_data, int, (void *, void **));
    FLOOR_BIND(library, ov_infer_request_infer, int, (void *));
    void *core, *compiled, *tensor, *data;
    size_t bytes;

    check(ov_core_create(&core));
    check(ov_core_compile_model_from_file(core, model, "CPU", 6, &compiled, "PERFORMANCE_HINT",
                                          "LATENCY", "INFERENCE_NUM_THREADS", threads,
                                          "INFERENCE_PRECISION_HINT", "f32"));
    check(ov_compiled_model_create_infer_request(compiled, &request));
    check(ov_infer_request_get_input_tensor_by_index(request, 0, &tensor));
    check(ov_tensor_get_byte_size(tensor, &bytes));
    check(ov_tensor_data(tensor, &data));
    memset(data, 0, bytes);
    infer = ov_infer_request_infer;
}

static void floor_infer(void) {
    check(infer(request));
}

int main(int argc, char **argv) {
    floor_main(argc, argv);
}
