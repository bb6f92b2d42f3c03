#include "cli/experiment.h"

static int run(struct im_call *call) {
    return im_cli_run_steps(call, call->own, IM_STEP_DEPLOY);
}

const struct im_command im_command_deploy = {
    .name = "deploy",
    .summary = "put the bundle on the experiment's targets",
    .details = "Sends only the files that a target lacks, and never empties push_dir.",
    IM_EXPERIMENT_COMMAND(im_step_options),
    .position = 4,
    .run = run,
};
