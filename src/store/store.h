/* Results in one SQLite file; docs/store.md has the schema. One thread uses a store. */
#ifndef IM_STORE_STORE_H
#define IM_STORE_STORE_H

#include "result/result.h"

enum { IM_STORE_VERSION = 3 };

struct im_store;

enum im_store_mode {
    IM_STORE_READ,
    IM_STORE_READ_SAMPLES, /* the same with a small cache, for what is read only once */
    IM_STORE_WRITE,        /* creates the file if it is missing */
};

/* Whether a file that begins with these bytes (16 are enough) is an SQLite database. */
bool im_store_recognize(const void *bytes, size_t size);
/* Refuses a store from a newer release, and any other file, and leaves them as they are. */
struct im_store *im_store_open(const char *path, enum im_store_mode mode, struct im_error *err);
void im_store_close(struct im_store *store);
IM_DEFINE_AUTOPTR(im_store, im_store_close)

/* Reading */

enum im_store_scope {
    /* Every attempt, oldest first, without the failures that a resumed run has tried again.
     * Those that IM_STORE_LATEST would not give have run.superseded set. */
    IM_STORE_HISTORY,
    /* The newest attempt of each experiment, in the order of its plan; then results of none. */
    IM_STORE_LATEST,
};

struct im_store_reader;

/* Free the reader before closing the store. Every pass over one open store sees the same results
 * in the same order, also while a run adds to the file. */
struct im_store_reader *im_store_read(struct im_store *store, enum im_store_scope scope,
                                      enum im_samples samples, struct im_error *err);
/* Gives the next result, which the caller frees, or NULL at the end. Summaries and each round's
 * count are there without samples too. */
bool im_store_next(struct im_store_reader *reader, struct im_result **result, struct im_error *err);
void im_store_reader_free(struct im_store_reader *reader);
IM_DEFINE_AUTOPTR(im_store_reader, im_store_reader_free)
/* Leaves out the largest part of a result, which reports do not show. */
void im_store_skip_properties(struct im_store_reader *reader);

/* Loads the samples of a result that was read from this store without them. */
bool im_store_load_samples(struct im_store *store, struct im_result *result, struct im_error *err);

/* Writing. Each call is all or nothing, and is on the disk when it returns. */

/* `attempt` and `slot` say which planned run this is; both may be NULL. A result whose id is
 * there already is left as it is. */
bool im_store_add(struct im_store *store, const struct im_result *result, const char *attempt,
                  const char *slot, struct im_error *err);
/* Between these two, all calls reach the disk together. Closing the store drops an open batch. */
bool im_store_begin(struct im_store *store, struct im_error *err);
bool im_store_commit(struct im_store *store, struct im_error *err);

/* Adds whatever the store at `path` has and this one lacks, and counts the new results. */
bool im_store_merge(struct im_store *store, const char *path, int64_t *added, struct im_error *err);

#endif
