#include "measure/peak/peak.h"
#include "cli/command.h"
#include "measure/session.h"
#include "report/peak.h"
#include "util/interrupt.h"

struct own {
    int64_t threads;
};

static const struct im_option options[] = {
    {
        .name = "threads",
        .value = "N",
        .type = IM_OPTION_COUNT,
        .max = 4096,
        .offset = offsetof(struct own, threads),
        .help = "Use at most the N strongest cores at once. Default, or 0: all of --cpus.",
    },
    {0},
};

static int run(struct im_call *call) {
    const struct own *own = call->own;
    IM_AUTO_SESSION session = {0};
    struct im_peak_view view = {0};
    struct im_error err = {0};

    im_interrupt_catch();
    if (!im_session_rest(&session, call->settings, &err) ||
        !im_peak_measure(session.target, call->settings, own->threads, &view.peak, call->arena,
                         &err))
        return im_cli_fail(&err);
    view.target = im_target_facts(session.target);
    return im_call_write(call, &view, &err) ? IM_EXIT_OK : im_cli_fail(&err);
}

const struct im_command im_command_peak = {
    .name = "peak",
    .summary = "measure the hardware's limits: GMAC/s and bandwidth",
    .details = "Measures what the target's cores can do, on one thread and on all, for each\n"
               "cluster. It needs no runtime. 'profile' sets each layer against these limits.\n"
               "\n"
               "  infermeter peak\n"
               "  infermeter peak --on adb --cpus big\n",
    .section = IM_SECTION_INSPECT,
    .position = 1,
    .groups = IM_OPTIONS_TARGET,
    .own_options = options,
    .own_defaults = &(const struct own){0},
    .own_bytes = sizeof(struct own),
    .formats = im_peak_formats,
    .run = run,
};
