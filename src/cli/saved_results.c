#include "cli/saved_results.h"

#include <sys/stat.h>

bool im_cli_check_sources_kept(const struct im_call *call, struct im_error *err) {
    for (size_t i = 0; i < call->outputs.count; i++) {
        struct stat output, source;

        if (stat(call->outputs.items[i], &output) != 0 || !S_ISREG(output.st_mode))
            continue;
        for (size_t j = 0; j < call->operands.count; j++) {
            if (stat(call->operands.items[j], &source) == 0 && source.st_dev == output.st_dev &&
                source.st_ino == output.st_ino)
                return im_fail(err, IM_ERR_USAGE,
                               "-o %s would overwrite results that it is made from; choose "
                               "another name",
                               call->outputs.items[i]);
        }
    }
    return true;
}
