/* GGUF, the file of llama.cpp: metadata and a list of tensors. It holds no graph, as the runtime
 * builds one from the name of the architecture. */
#ifndef IM_GRAPH_GGUF_GGUF_H
#define IM_GRAPH_GGUF_GGUF_H

#include "graph/builder.h"
#include "util/elf.h"

enum {
    IM_GGUF_MAX_KEYS = 100000,
    IM_GGUF_MAX_TENSORS = 100000, /* in all parts */
    IM_GGUF_MAX_PARTS = 1000,
    IM_GGUF_MAX_BLOCKS = 10000,
    IM_GGUF_MAX_NESTING = 8, /* of arrays */
    IM_GGUF_MAX_NAME_BYTES = 65535,
};

/* One file's header. Its values point into the file's bytes. */
struct im_gguf {
    GHashTable *values;
    GPtrArray *tensors; /* struct im_tensor, in the builder's graph */
};

/* header.c. Adds each tensor to the builder. Fails if their data do not lie within the bytes. */
bool im_gguf_read(struct im_gguf *file, struct im_bytes bytes, struct im_builder *builder,
                  struct im_error *err);
void im_gguf_clear(struct im_gguf *file);
#define IM_AUTO_GGUF __attribute__((cleanup(im_gguf_clear))) struct im_gguf

/* Item `index` of an array of whole numbers or booleans; a single one stands for every index.
 * IM_UNKNOWN if there is none, or if it is negative. */
int64_t im_gguf_count(const struct im_gguf *file, const char *key, int64_t index);
/* The length of an array, or IM_UNKNOWN. */
int64_t im_gguf_length(const struct im_gguf *file, const char *key);
/* In `arena`; NULL if there is none. */
const char *im_gguf_text(const struct im_gguf *file, const char *key, struct im_arena *arena);

/* types.c. Sets `type` or `block_type` by ggml's number, and neither for an unknown one. */
void im_gguf_set_type(struct im_tensor *tensor, uint32_t number);

/* model.c. Adds a layer for each of `tensors`, finishes the graph and describes its decoder. */
bool im_gguf_build(struct im_builder *builder, const struct im_gguf *first,
                   const GPtrArray *tensors, struct im_error *err);

#endif
