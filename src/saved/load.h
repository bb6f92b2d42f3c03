/* Saved results of any kind, recognised by content: our JSON and CSV, stores, OVMobileBench's JSON
 * and CSV, and benchmark_app's logs and reports. */
#ifndef IM_SAVED_LOAD_H
#define IM_SAVED_LOAD_H

#include "judge/diff.h"

/* Where results go, one at a time and in the order of the file.
 *
 * A result without samples has no rounds, or rounds whose `samples` are NULL; its figures are
 * those of the file. A record may stand for several runs, and then has `repeats`. */
struct im_results_sink {
    /* Takes the result, also when it fails. */
    bool (*result)(struct im_result *result, void *context, struct im_error *err);
    /* Optional. Takes what `compare` or `diff` saved. Without it, its results go to result(). */
    void (*comparison)(struct im_comparison *comparison, void *context);
    /* Optional. Names a planned run of a store's newest attempts that has no result. */
    void (*missing)(const char *label, void *context);
    void *context;
    const char *run_id; /* NULL, or the only experiment to take from a store */
    bool history;       /* of a store, every attempt and not only the newest of each experiment */
    bool without_properties; /* they may be left out, which is quicker */
};

/* `path` is a file, "-" for stdin, or a folder with results.db in it or in its subfolders. A file
 * of no known kind is an error that names it; an empty array or store is none. */
bool im_results_read(const char *path, const struct im_results_sink *sink, struct im_error *err);
/* The same for any content but a store. `name` is for messages. */
bool im_results_parse(const void *bytes, size_t size, const char *name,
                      const struct im_results_sink *sink, struct im_error *err);

/* All at once and without history. `run_id` may be NULL. Clear `saved` also after a failure. */
bool im_saved_load(const char *path, const char *run_id, struct im_saved *saved,
                   struct im_error *err);
void im_saved_clear(struct im_saved *saved);
#define IM_AUTO_SAVED __attribute__((cleanup(im_saved_clear))) struct im_saved

#endif
