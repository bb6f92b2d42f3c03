#include "cli/command.h"
#include "cli/device_list.h"
#include "target/target.h"

static int run(struct im_call *call) {
    struct im_error err = {0};
    g_autoptr(GPtrArray) entries = im_targets_list("adb", &err);

    (void)call;
    return entries ? im_cli_print_devices(entries, "No Android device is attached.")
                   : im_cli_fail(&err);
}

const struct im_command im_command_list_devices = {
    .name = "list-devices",
    .summary = "list the Android devices, with their states",
    .section = IM_SECTION_EXPERIMENTS,
    .position = 10,
    .run = run,
};
