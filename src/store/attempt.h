/* An attempt is one pass over an experiment's plan or over a shard of it. A planned run is a case
 * and a repeat, and its `slot` is its name. Resuming continues an attempt; running again begins
 * another. */
#ifndef IM_STORE_ATTEMPT_H
#define IM_STORE_ATTEMPT_H

#include "store/store.h"

struct im_attempt {
    const char *id; /* a UUID */
    const char *run_id;
    const char *shard;       /* NULL: the whole plan */
    const char *plan_sha256; /* the same for all shards of one plan */
    double started_unix_s;
    const json_t *document; /* {project, shards: [{id, label, runs}], ...} */
};

/* Adds the attempt or brings it up to date, and empties its plan. Call it within a batch. */
bool im_store_put_attempt(struct im_store *store, const struct im_attempt *attempt,
                          struct im_error *err);
bool im_store_plan_slot(struct im_store *store, const char *attempt, const char *slot,
                        int64_t position, const char *label, struct im_error *err);

/* The newest attempt under this name and shard: sets `id` (g_free() it) or leaves it NULL. */
bool im_store_find_attempt(struct im_store *store, const char *run_id, const char *shard, char **id,
                           double *started_unix_s, struct im_error *err);
/* The document of that attempt, or NULL. The caller owns it. */
json_t *im_store_attempt_document(struct im_store *store, const char *run_id, const char *shard,
                                  struct im_error *err);
/* The set of the attempt's slots that have a result with the status "ok". */
GHashTable *im_store_finished_slots(struct im_store *store, const char *attempt,
                                    struct im_error *err);

/* A run that fails before it reaches its runtime does not learn the version that the library
 * states. This gives it that of a repeat that succeeded, if any did. Their slots are named
 * CASE.REPEAT. */
bool im_store_complete_failure(struct im_store *store, const char *attempt, const char *slot,
                               struct im_result *result, struct im_error *err);

struct im_store_tally {
    int64_t ok, failed, missing; /* slots of the newest attempts */
};

/* Of one experiment, or with `run_id` NULL of all. Also adds to `missing`, if not NULL, a line of
 * text for each slot and each whole shard that has no result. The array frees its items with
 * g_free(). */
bool im_store_tally(struct im_store *store, const char *run_id, struct im_store_tally *tally,
                    GPtrArray *missing, struct im_error *err);
/* Likewise, a line with the cause for each planned run that failed. */
bool im_store_list_failures(struct im_store *store, const char *run_id, GPtrArray *failed,
                            struct im_error *err);

#endif
