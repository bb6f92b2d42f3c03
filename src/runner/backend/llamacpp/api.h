/* The part of llama.cpp's and ggml's C interface that we call. */
#ifndef IM_RUNNER_BACKEND_LLAMACPP_API_H
#define IM_RUNNER_BACKEND_LLAMACPP_API_H

#include <stdalign.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* llama.cpp passes its parameters by value, in structs whose size changes between builds. A larger
 * block takes their place: every ABI returns such a struct through a pointer, and passes it in
 * memory, of which the callee reads only its own part. layout.h finds the fields. */
struct im_llama_block {
    alignas(8) uint8_t bytes[1024];
};

enum { IM_GGML_MAX_DIMS = 4, IM_GGML_MAX_SOURCES = 10 };
enum { IM_GGML_LOG_DEBUG = 1, IM_GGML_LOG_WARN = 3, IM_GGML_LOG_ERROR = 4, IM_GGML_LOG_CONT = 5 };
enum { IM_GGML_DEVICE_CPU = 0 };

/* The start of struct ggml_tensor. */
struct im_ggml_tensor {
    int32_t type;
    void *buffer;
    int64_t ne[IM_GGML_MAX_DIMS]; /* the innermost first */
    size_t nb[IM_GGML_MAX_DIMS];
    int32_t op, op_params[16], flags;
    const struct im_ggml_tensor *src[IM_GGML_MAX_SOURCES];
    const struct im_ggml_tensor *view_src;
    size_t view_offs;
    void *data;
    char name[64];
};

/* The result, the name and the parameters of each. */
/* clang-format off */
#define IM_LLAMA_FUNCTIONS(X)                                                                      \
    X(void, llama_backend_init, void)                                                              \
    X(void, llama_log_set, void (*)(int, const char *, void *), void *)                            \
    X(const char *, llama_print_system_info, void)                                                 \
    X(bool, llama_supports_gpu_offload, void)                                                      \
    X(struct im_llama_block, llama_model_default_params, void)                                     \
    X(struct im_llama_block, llama_context_default_params, void)                                   \
    X(void *, llama_model_load_from_file, const char *, struct im_llama_block)                     \
    X(void *, llama_init_from_model, void *, struct im_llama_block)                                \
    X(const void *, llama_model_get_vocab, const void *)                                           \
    X(int32_t, llama_vocab_n_tokens, const void *)                                                 \
    X(int32_t, llama_model_desc, const void *, char *, size_t)                                     \
    X(bool, llama_model_has_encoder, const void *)                                                 \
    X(uint32_t, llama_n_ctx, const void *)                                                         \
    X(uint32_t, llama_n_batch, const void *)                                                       \
    X(uint32_t, llama_n_ubatch, const void *)                                                      \
    X(int32_t, llama_n_threads, void *)                                                            \
    X(int32_t, llama_n_threads_batch, void *)                                                      \
    X(void, llama_set_n_threads, void *, int32_t, int32_t)                                         \
    X(void, llama_attach_threadpool, void *, void *, void *)                                       \
    X(void *, llama_get_memory, const void *)                                                      \
    X(void, llama_memory_clear, void *, bool)                                                      \
    X(bool, llama_memory_seq_rm, void *, int32_t, int32_t, int32_t)                                \
    X(int32_t, llama_memory_seq_pos_max, void *, int32_t)                                          \
    X(struct im_llama_block, llama_batch_get_one, const int32_t *, int32_t)                        \
    X(int32_t, llama_decode, void *, struct im_llama_block)                                        \
    X(void, llama_synchronize, void *)                                                             \
    X(float *, llama_get_logits_ith, void *, int32_t)                                              \
    X(void, ggml_backend_load_all_from_path, const char *)                                         \
    X(size_t, ggml_backend_dev_count, void)                                                        \
    X(void *, ggml_backend_dev_get, size_t)                                                        \
    X(void *, ggml_backend_dev_by_type, int)                                                       \
    X(const char *, ggml_backend_dev_name, void *)                                                 \
    X(const char *, ggml_backend_dev_description, void *)                                          \
    X(void *, ggml_backend_dev_backend_reg, void *)                                                \
    X(void *, ggml_backend_reg_get_proc_address, void *, const char *)                             \
    X(const char *, ggml_backend_buffer_name, void *)                                              \
    X(void, ggml_threadpool_params_init, struct im_llama_block *, int)                             \
    X(const char *, ggml_type_name, int)                                                           \
    X(size_t, ggml_type_size, int)                                                                 \
    X(int64_t, ggml_blck_size, int)                                                                \
    X(const char *, ggml_op_desc, const struct im_ggml_tensor *)                                   \
    X(const char *, ggml_get_name, const struct im_ggml_tensor *)                                  \
    X(int64_t, ggml_nelements, const struct im_ggml_tensor *)                                      \
    X(size_t, ggml_nbytes, const struct im_ggml_tensor *)
/* clang-format on */

struct im_llama_api {
#define IM_LLAMA_POINTER(result, name, ...) result (*name)(__VA_ARGS__);
    IM_LLAMA_FUNCTIONS(IM_LLAMA_POINTER)
#undef IM_LLAMA_POINTER
};

#endif
