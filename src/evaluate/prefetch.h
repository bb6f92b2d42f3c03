/* Decodes a data set a chunk at a time, the next one while the present one runs. */
#ifndef IM_EVALUATE_PREFETCH_H
#define IM_EVALUATE_PREFETCH_H

#include "inputs/dataset.h"

/* Input sets in a row. */
struct im_chunk {
    size_t first_set, set_count;
    GPtrArray *bytes; /* GBytes: by set, then by column */
};

struct im_prefetch;

/* Borrows the data set. A chunk ends once it has `most_bytes`. */
struct im_prefetch *im_prefetch_new(struct im_dataset *dataset, size_t most_bytes);
void im_prefetch_free(struct im_prefetch *prefetch);

/* Asks for an input in a type, before the first chunk. Returns its column. */
size_t im_prefetch_column(struct im_prefetch *prefetch, const struct im_input *input,
                          enum im_dtype type);
/* The chunk that begins at `first_set`: the present one, or else the next, which replaces it. Work
 * then starts on one of up to `sets_after`. */
const struct im_chunk *im_prefetch_chunk(struct im_prefetch *prefetch, size_t first_set,
                                         size_t sets_after, struct im_error *err);
/* Of the present chunk. */
GBytes *im_prefetch_bytes(const struct im_prefetch *prefetch, size_t set, size_t column);

#endif
