/* What a target's cores can do. docs/peak.md has the JSON keys. Strings and lists are in an arena.
 */
#ifndef IM_RESULT_PEAK_H
#define IM_RESULT_PEAK_H

#include "result/result.h"

/* Of `threads` threads on `cpus`, which is NULL where threads cannot be pinned. */
struct im_peak_rate {
    const char *cpus, *instructions;
    int64_t threads;
    bool lower_bound; /* the processor may have faster instructions than ours */

    /* Of multiply-adds. */
    const char *type; /* "f32", "int8", "f16" or "bf16" */
    double gmacs_per_s;
    /* Of reading. */
    const char *level; /* "L1", "L2", ..., "memory" */
    double gb_per_s;
    int64_t capacity_bytes, buffer_bytes; /* for all the threads; the memory has no capacity */
    /* Among `kernels`: "ok", "trapped" or "wrong". */
    const char *status;
};

struct im_peak_rates {
    struct im_peak_rate *items;
    size_t count;
};

/* Start from {0}. */
struct im_peak {
    struct im_peak_rates compute;   /* the fastest kernel of each type */
    struct im_peak_rates bandwidth; /* of the same threads, the nearest cache comes first */
    struct im_peak_rates kernels;   /* all that were tried */
    bool disturbed;
    struct im_strings notes;
    struct im_warnings warnings;
};

extern const struct im_mapping im_peak_mapping;

/* Copies the sentence, unless it is there already. */
void im_peak_note(struct im_peak *peak, struct im_arena *arena, const char *sentence);
/* Adds the rates, notes and warnings of `more`, whose strings it borrows. */
void im_peak_append(struct im_peak *peak, const struct im_peak *more, struct im_arena *arena);

/* For the reading of one set of threads. Each gives NULL if there is no such rate. */
const struct im_peak_rate *im_peak_level(const struct im_peak *peak, const char *level);
const struct im_peak_rate *im_peak_memory(const struct im_peak *peak);
/* `precision` is a row's, such as "u8". A rate that is only a lower bound is no limit. */
const struct im_peak_rate *im_peak_compute(const struct im_peak *peak, const char *precision);

/* Bytes that are part of a set of `working_bytes`, which is read over and over. */
struct im_peak_read {
    double bytes, working_bytes;
};

/* The least time in which those threads can do the reads, or NaN: what the caches before a level do
 * not hold must come at that level's rate. `level` is the one that takes longest. */
double im_peak_read_ms(const struct im_peak *peak, const struct im_peak_read *reads, size_t count,
                       const struct im_peak_rate **level);

#endif
