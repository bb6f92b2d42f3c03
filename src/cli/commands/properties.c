#include "report/properties.h"
#include "cli/command.h"
#include "measure/worker.h"
#include "util/interrupt.h"

static bool load(const struct im_case *subject, struct im_result *result, struct im_error *err) {
    g_autoptr(im_target) target = im_target_open(subject->settings, err);
    g_autoptr(im_worker) worker =
        target ? im_worker_start(target, subject, IM_WORKER_PLAIN, result, err) : NULL;

    return worker != NULL;
}

static int run(struct im_call *call) {
    struct im_error err = {0};

    im_interrupt_catch();
    g_autoptr(im_case) subject = im_case_new_alone(call->operands.items[0], call->settings, &err);
    g_autoptr(im_result) result = subject ? im_case_start_result(subject) : NULL;

    if (!subject || !load(subject, result, &err) || !im_call_write(call, result, &err))
        return im_cli_fail(&err);
    return IM_EXIT_OK;
}

const struct im_command im_command_properties = {
    .name = "properties",
    .operands = "MODEL",
    .summary = "list the properties in force in the compiled model",
    .details = "Behind BATCH, AUTO, MULTI and HETERO, the hardware device's properties are listed\n"
               "too, marked with who answered.\n"
               "\n"
               "  infermeter properties model.xml --device 'BATCH:CPU(4)'\n",
    .section = IM_SECTION_INSPECT,
    .position = 2,
    .min_operands = 1,
    .max_operands = 1,
    .takes_models = true,
    .groups = IM_OPTIONS_ALL & ~IM_OPTIONS_LENGTH,
    .formats = im_properties_formats,
    .run = run,
};
