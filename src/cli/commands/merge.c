#include <stdint.h>

#include "cli/experiment.h"

/* clang-format off */
static const struct im_option options[] = {
    IM_FILE_OPTIONS,
    {.name = "output", .aliases = "-o --store", .value = "FILE", IM_FLAG_AT(store),
     .type = IM_OPTION_PATH, .help = "The store to add to. Default: the experiment's."},
    {0},
};
/* clang-format on */

static bool find_stores(const struct im_call *call, const struct im_experiment *experiment,
                        GPtrArray *stores, struct im_error *err) {
    const struct im_experiment_flags *flags = call->own;

    if (!experiment && (!flags->store || call->operands.count == 0))
        return im_fail(err, IM_ERR_USAGE, "give the stores and -o FILE, or an experiment with -c");
    for (size_t i = 0; i < call->operands.count; i++) {
        if (!im_lab_find_stores(call->operands.items[i], stores, err))
            return false;
    }
    g_autofree char *shards = stores->len ? NULL : im_experiment_path(experiment, "shards");

    return !shards || im_lab_find_stores(shards, stores, err);
}

static int run(struct im_call *call) {
    const struct im_experiment_flags *flags = call->own;
    g_autoptr(GPtrArray) stores = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) summary = g_string_new(NULL);
    IM_AUTO_LOADED loaded = {0};
    struct im_error err = {0};
    int status = flags->config ? im_loaded_read(&loaded, flags, NULL) : IM_EXIT_OK;

    if (status != IM_EXIT_OK)
        return status;
    if (!find_stores(call, loaded.experiment, stores, &err))
        return im_cli_fail(&err);
    g_autofree char *path =
        im_step_store_path(&(struct im_step_call){loaded.experiment, .store = flags->store});
    enum im_step_outcome outcome = im_lab_merge(stores, path, summary, &err);

    return im_cli_conclude("merge", outcome, summary->str, &err);
}

const struct im_command im_command_merge = {
    .name = "merge",
    .operands = "[STORE...]",
    .summary = "join the stores of shards, and name what is missing",
    .details = "A STORE may be a folder of .db files; the default is artifacts/<run_id>/shards.\n"
               "Merging a store again changes nothing.\n"
               "\n"
               "  infermeter merge -c lab.yaml\n"
               "  infermeter merge a.db b.db -o results.db\n",
    IM_EXPERIMENT_COMMAND(options),
    .position = 8,
    .max_operands = SIZE_MAX,
    .run = run,
};
