#include "cli/named_target.h"
#include "cli/output.h"
#include "target/target.h"
#include "util/interrupt.h"
#include "util/text.h"

static int run(struct im_call *call) {
    struct im_error err = {0};
    int64_t removed_bytes = 0;

    im_interrupt_catch();
    g_autoptr(im_target) target =
        im_call_take_target(call, &err) ? im_target_open(call->settings, &err) : NULL;

    if (!target || !im_target_clean(target, &removed_bytes, &err))
        return im_cli_fail(&err);
    g_autofree char *name = im_text_printable(im_json_get_text(im_target_facts(target), "name"));
    g_autoptr(GString) text = g_string_new(NULL);

    if (removed_bytes > 0)
        g_string_printf(text, "Removed %s from %s.\n", im_format_bytes((double)removed_bytes).text,
                        name);
    else
        g_string_printf(text, "Nothing was deployed on %s. For another target, add --on.\n", name);
    return im_cli_print(text, &err) ? IM_EXIT_OK : im_cli_fail(&err);
}

const struct im_command im_command_clean = {
    .name = "clean",
    .operands = "[TARGET]",
    .summary = "remove what was deployed on a phone or board",
    .details =
        "Removes the runner, runtimes, models, inputs and bundles that infermeter put on the\n"
        "target, and nothing else. With --push-dir, only those in that folder.\n"
        "\n"
        "  infermeter clean --on adb\n",
    .section = IM_SECTION_SETUP,
    .position = 3,
    .max_operands = 1,
    .groups = IM_OPTIONS_CONNECTION,
    .run = run,
};
