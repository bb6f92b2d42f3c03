#include "cli/experiment.h"

static int run(struct im_call *call) {
    return im_cli_run_steps(call, call->own, IM_STEP_PACKAGE);
}

const struct im_command im_command_package = {
    .name = "package",
    .summary = "pack the runtimes and models into a bundle",
    .details = "The same files give the same archive. Its README.txt says how to run it by hand.",
    IM_EXPERIMENT_COMMAND(im_step_options),
    .position = 3,
    .run = run,
};
