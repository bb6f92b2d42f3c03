/* The store, as every stage finds and sums it up. */
#include <inttypes.h>

#include "experiment/stages/stages.h"
#include "util/file.h"

char *im_stage_store_path(const struct im_stage_call *stage) {
    return stage->store ? g_strdup(stage->store)
                        : im_experiment_path(stage->experiment, "results.db");
}

struct im_store *im_stage_open_store(const char *path, struct im_error *err) {
    g_autofree char *folder = g_path_get_dirname(path);

    return im_folder_make(folder, err) ? im_store_open(path, IM_STORE_WRITE, err) : NULL;
}

/* A store that cannot be read is left for the run to report. */
json_t *im_stage_earlier_phones(const struct im_stage_call *stage) {
    g_autofree char *path = im_stage_store_path(stage);
    struct im_error ignored;
    g_autoptr(im_store) store = im_store_open(path, IM_STORE_READ, &ignored);
    g_autoptr(json_t) document =
        store ? im_store_attempt_document(store, stage->experiment->run_id, &ignored) : NULL;

    return json_incref(json_object_get(document, "phones"));
}

void im_stage_print_tally(const struct im_store_tally *tally, GString *out) {
    int64_t total = tally->ok + tally->failed + tally->missing;

    g_string_append_printf(out, "%" PRId64 " run%s", total, total == 1 ? "" : "s");
    if (tally->failed)
        g_string_append_printf(out, ", %" PRId64 " failed", tally->failed);
    if (tally->missing)
        g_string_append_printf(out, ", %" PRId64 " missing", tally->missing);
}
