/* Saved results of any kind, recognised by content: our JSON and CSV, stores, OVMobileBench's JSON
 * and CSV, and benchmark_app's logs and reports. */
#ifndef IM_SAVED_LOAD_H
#define IM_SAVED_LOAD_H

#include "result/result.h"

/* Where results go, one at a time and in the order of the file.
 *
 * A result without samples has no rounds, or rounds whose `samples` are NULL; its figures are
 * those of the file. OVMobileBench's records give one result each, with `repeat` and `tags` in
 * `extra`. An aggregated record has the throughput and mean latency of the whole group, the other
 * figures of its first repeat, and in `extra` also `repeats`, `throughput_fps_min` and
 * `throughput_fps_max`. */
struct im_results_sink {
    /* Takes the result, also when it fails. */
    bool (*result)(struct im_result *result, void *context, struct im_error *err);
    /* Optional. Borrows the document of `compare` or `diff`, whose results follow. */
    void (*comparison)(json_t *document, void *context);
    void *context;
    bool history; /* of a store, every attempt and not only the newest of each experiment */
    bool without_properties; /* they may be left out, which is quicker */
};

/* `path` is a file, "-" for stdin, or a folder with results.db in it or in its subfolders. A file
 * of no known kind is an error that names it; an empty array or store is none. */
bool im_results_read(const char *path, const struct im_results_sink *sink, struct im_error *err);
/* The same for any content but a store. `name` is for messages. */
bool im_results_parse(const void *bytes, size_t size, const char *name,
                      const struct im_results_sink *sink, struct im_error *err);

/* All at once and without history, in an array that frees them. NULL on failure. */
GPtrArray *im_results_load(const char *path, struct im_error *err);

#endif
