#include "cli/named_target.h"

bool im_call_take_target(struct im_call *call, struct im_error *err) {
    if (call->operands.count == 0)
        return true;
    if (call->settings->on)
        return im_fail(err, IM_ERR_USAGE, "name the target once: with --on, or without");
    return im_settings_set(call->settings, "on", call->operands.items[0], "the target", err);
}
