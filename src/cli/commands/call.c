/* `__call` takes its arguments from stdin, each ended by a zero byte. The Python package starts the
 * program so, as a keyword argument may be a secret, which a command line would show to all. */
#include <signal.h>
#include <string.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include "cli/dispatch.h"
#include "util/file.h"

enum { LIMIT_BYTES = 64 << 20 };

static int run(int argc G_GNUC_UNUSED, char **argv G_GNUC_UNUSED) {
    struct im_error err = {0};

#ifdef __linux__
    /* A notebook's kernel may be killed outright. */
    prctl(PR_SET_PDEATHSIG, SIGTERM);
#endif
    g_autoptr(GBytes) input = im_file_read("-", LIMIT_BYTES, &err);
    g_autoptr(GPtrArray) words = g_ptr_array_new();

    if (!input)
        return im_cli_fail(&err);
    size_t size;
    const char *bytes = g_bytes_get_data(input, &size);

    if (size == 0 || bytes[size - 1] != '\0') {
        im_error_set(&err, IM_ERR_USAGE, "each argument on stdin must end with a zero byte");
        return im_cli_fail(&err);
    }
    for (size_t at = 0; at < size; at += strlen(bytes + at) + 1)
        g_ptr_array_add(words, (char *)bytes + at);
    g_ptr_array_add(words, NULL);
    return im_cli_run_command(bytes, (int)words->len - 1, (char **)words->pdata);
}

const struct im_command im_command_call = {
    .name = "__call",
    .summary = "run a command whose arguments are on stdin",
    .section = IM_SECTION_HIDDEN,
    .run_raw = run,
};
