#include "cli/experiment.h"

static int run(struct im_call *call) {
    return im_cli_run_steps(call, call->own, IM_STEP_RUN);
}

const struct im_command im_command_run = {
    .name = "run",
    .summary = "measure the experiment's cases",
    .details = "Each run is stored as it ends. 'report -c FILE' then writes the sinks.",
    IM_EXPERIMENT_COMMAND(im_run_options),
    .position = 5,
    .run = run,
};
