/* A model that generates tokens: what the host needs to know of it, in any format. */
#ifndef IM_GRAPH_DECODER_H
#define IM_GRAPH_DECODER_H

#include <stddef.h>
#include <stdint.h>

/* Something that only the back end understands, such as the size of a symbolic dimension. */
struct im_decoder_trait {
    const char *name, *value;
};

/* Lives in its graph's arena. Numbers that the files do not give are 0. */
struct im_decoder {
    const char *architecture; /* "llama"; or NULL */
    int64_t vocabulary;
    int64_t context;               /* the most tokens that it takes: as trained, or as exported */
    int64_t blocks;                /* the repeated layers of attention and feed-forward */
    int64_t cache_bytes_per_token; /* keys and values of all blocks, at the default precision */
    int64_t macs_per_token;        /* with an empty cache */
    struct im_decoder_trait *traits;
    size_t trait_count;
    /* NULL, or why it cannot generate, with what to do on a second line. Measuring it by generating
     * then fails with this text; its graph can still be read, and one call be timed. */
    const char *obstacle;
};

#endif
