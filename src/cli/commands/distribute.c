#include "cli/experiment.h"

/* clang-format off */
static const struct im_option options[] = {
    IM_FILE_OPTIONS,
    IM_DRY_RUN_OPTION,
    IM_RESUME_OPTION,
    IM_ALLOW_OPTIONS,
    {.name = "retries", .value = "N", IM_FLAG_AT(retries), .type = IM_OPTION_COUNT, .max = 100,
     .help = "How often a shard that did not come back is given out again. Default: 2."},
    {.name = "program", .value = "PATH", IM_FLAG_AT(program),
     .help = "Where infermeter is on the hosts. Default: on their PATH."},
    {0},
};
/* clang-format on */

static int run(struct im_call *call) {
    return im_cli_run_steps(call, call->own, IM_STEP_DISTRIBUTE | IM_STEP_REPORT);
}

const struct im_command im_command_distribute = {
    .name = "distribute",
    .summary = "run an experiment on many hosts with GNU parallel",
    .details = "Gives the shards to the file's hosts, merges their stores and writes the report.\n"
               "Each host needs infermeter, Perl and rsync.",
    IM_EXPERIMENT_COMMAND(options),
    .position = 9,
    .run = run,
};
