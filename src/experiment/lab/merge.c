#include <inttypes.h>

#include "experiment/lab/lab.h"
#include "experiment/steps/obtain.h"
#include "util/file.h"
#include "util/interrupt.h"
#include "util/log.h"

bool im_lab_find_stores(const char *path, GPtrArray *stores, struct im_error *err) {
    if (!g_file_test(path, G_FILE_TEST_IS_DIR)) {
        g_ptr_array_add(stores, g_strdup(path));
        return g_file_test(path, G_FILE_TEST_EXISTS) ||
               im_fail(err, IM_ERR_FILE, "there is no store or folder %s", path);
    }
    guint before = stores->len;

    g_ptr_array_extend_and_steal(stores, im_obtain_find(path, (const char *[]){"*.db", NULL}));
    return stores->len > before || im_fail(err, IM_ERR_FILE, "there is no .db file in %s", path);
}

static bool name_missing(struct im_store *store, struct im_store_tally *tally,
                         struct im_error *err) {
    g_autoptr(GPtrArray) missing = g_ptr_array_new_with_free_func(g_free);

    if (!im_store_tally(store, NULL, tally, missing, err))
        return false;
    im_step_name_runs("missing", missing);
    return true;
}

enum im_step_outcome im_lab_merge(const GPtrArray *stores, const char *path, GString *summary,
                                  struct im_error *err) {
    g_autoptr(im_store) store = im_step_open_store(path, err);
    struct im_store_tally tally;
    int64_t total = 0, added;
    guint unread = 0;

    for (guint i = 0; store && i < stores->len; i++) {
        if (!im_interrupt_check(err))
            return IM_STEP_FAILED;
        if (im_file_same(stores->pdata[i], path))
            continue;
        if (im_store_merge(store, stores->pdata[i], &added, err)) {
            total += added;
        } else {
            im_log(IM_LOG_ERROR, "%s", err->message);
            unread++;
        }
    }
    if (!store || !name_missing(store, &tally, err))
        return IM_STEP_FAILED;
    g_string_append_printf(summary, "%" PRId64 " new result%s; %s has ", total,
                           total == 1 ? "" : "s", path);
    im_step_print_tally(&tally, summary);
    if (unread)
        im_fail(err, IM_ERR_FILE, "%u of %u stores could not be merged", unread, stores->len);
    else if (tally.missing || tally.failed)
        im_fail(err, IM_ERR_RUNTIME, "some runs %s", tally.missing ? "are missing" : "failed");
    else
        return IM_STEP_DONE;
    return IM_STEP_PARTLY;
}
