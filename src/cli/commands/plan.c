#include "cli/experiment.h"
#include "experiment/listing.h"

/* clang-format off */
static const struct im_option options[] = {
    IM_FILE_OPTIONS,
    {.name = "shards", IM_FLAG_AT(shards), .type = IM_OPTION_FLAG,
     .help = "List the shards: each is one model on one class of target."},
    {0},
};
/* clang-format on */

static int run(struct im_call *call) {
    const struct im_experiment_flags *flags = call->own;
    enum im_plan_mode mode = flags->shards ? IM_PLAN_CLASSES : IM_PLAN_AS_WRITTEN;
    IM_AUTO_LOADED loaded = {0};
    struct im_error err = {0};
    int status = im_loaded_read(&loaded, flags, &mode);

    return status != IM_EXIT_OK || im_call_write(call, loaded.plan, &err) ? status
                                                                          : im_cli_fail(&err);
}

const struct im_command im_command_plan = {
    .name = "plan",
    .summary = "list an experiment's cases, or its shards",
    .details =
        "Asks no device.\n"
        "\n"
        "  infermeter plan -c lab.yaml --shards | xargs -n1 infermeter run -c lab.yaml --shard\n"
        "  infermeter merge -c lab.yaml\n",
    IM_EXPERIMENT_COMMAND(options),
    .position = 7,
    .formats = (const struct im_format *const[]){&im_format_plan_text, &im_format_plan_json,
                                                 &im_format_plan_csv, NULL},
    .run = run,
};
