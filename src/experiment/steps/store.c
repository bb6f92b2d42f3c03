/* The store, as every step finds and sums it up. */
#include <inttypes.h>

#include "experiment/steps/steps.h"
#include "util/file.h"
#include "util/log.h"

enum { MOST_RUNS_NAMED = 50 };

char *im_step_store_path(const struct im_step_call *step) {
    return step->store ? g_strdup(step->store) : im_experiment_path(step->experiment, "results.db");
}

struct im_store *im_step_open_store(const char *path, struct im_error *err) {
    g_autofree char *folder = g_path_get_dirname(path);

    return im_folder_make(folder, err) ? im_store_open(path, IM_STORE_WRITE, err) : NULL;
}

/* A store that cannot be read is left for the run to report. */
json_t *im_step_earlier_phones(const struct im_step_call *step) {
    g_autofree char *path = im_step_store_path(step);
    struct im_error ignored;
    g_autoptr(im_store) store = im_store_open(path, IM_STORE_READ, &ignored);
    g_autoptr(json_t) document =
        store ? im_store_attempt_document(store, step->experiment->run_id, NULL, &ignored) : NULL;

    return json_incref(json_object_get(document, "phones"));
}

void im_step_name_runs(const char *word, const GPtrArray *labels) {
    for (guint i = 0; i < MIN(labels->len, MOST_RUNS_NAMED); i++)
        im_log(IM_LOG_WARNING, "%s: %s", word, (const char *)labels->pdata[i]);
    if (labels->len > MOST_RUNS_NAMED)
        im_log(IM_LOG_WARNING, "%s: %u more", word, labels->len - MOST_RUNS_NAMED);
}

void im_step_print_tally(const struct im_store_tally *tally, GString *out) {
    int64_t total = tally->ok + tally->failed + tally->missing;

    g_string_append_printf(out, "%" PRId64 " run%s", total, total == 1 ? "" : "s");
    if (tally->failed)
        g_string_append_printf(out, ", %" PRId64 " failed", tally->failed);
    if (tally->missing)
        g_string_append_printf(out, ", %" PRId64 " missing", tally->missing);
}
