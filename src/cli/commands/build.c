#include "cli/experiment.h"

static int run(struct im_call *call) {
    return im_cli_run_steps(call, call->own, IM_STEP_BUILD);
}

const struct im_command im_command_build = {
    .name = "build",
    .summary = "build, find or download the experiment's OpenVINO",
    .details = "Does what the section openvino (or build) says, and nothing if that is up to date.",
    IM_EXPERIMENT_COMMAND(im_step_options),
    .position = 2,
    .run = run,
};
