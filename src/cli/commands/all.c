#include "cli/experiment.h"

static int run(struct im_call *call) {
    const struct im_experiment_flags *flags = call->own;
    unsigned rest = flags->shard ? 0 : IM_STEP_PACKAGE | IM_STEP_DEPLOY | IM_STEP_REPORT;

    return im_cli_run_steps(call, flags, IM_STEP_BUILD | IM_STEP_RUN | rest);
}

const struct im_command im_command_all = {
    .name = "all",
    .summary = "build, package, deploy, run and report an experiment",
    .details = "OVMobileBench's files work as they are. With --shard, it only builds and runs.\n"
               "\n"
               "  infermeter init\n"
               "  infermeter all -c experiment.yaml --dry-run\n"
               "  infermeter all -c experiment.yaml\n"
               "  infermeter all -c experiment.yaml --resume\n",
    IM_EXPERIMENT_COMMAND(im_run_options),
    .position = 1,
    .run = run,
};
