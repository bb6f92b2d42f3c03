#include "cli/dispatch.h"

#include <unistd.h>

#include "cli/arguments.h"
#include "cli/help.h"
#include "cli/output.h"
#include "cli/terminal.h"

int im_cli_print_help(const struct im_command *command) {
    struct im_style style = im_cli_style(STDOUT_FILENO);
    g_autoptr(GString) text = g_string_new(NULL);
    struct im_error err = {0};

    if (command)
        im_help_command(command, &style, text);
    else
        im_help_overview(&style, text);
    return im_cli_print(text, &err) ? IM_EXIT_OK : im_cli_fail(&err);
}

static int run_call(struct im_call *call) {
    struct im_error err = {0};

    if (call->help)
        return im_cli_print_help(call->command);
    if (!im_call_check_outputs(call, &err))
        return im_cli_fail(&err);
    im_terminal_start(call->verbose, call->quiet);
    return call->command->run(call);
}

int im_cli_run_command(const char *name, int argc, char **argv) {
    struct im_error err = {0};
    const struct im_command *command = im_command_find(name, &err);
    struct im_call call;

    if (!command)
        return im_cli_fail(&err);
    if (command->run_raw)
        return command->run_raw(argc, argv);
    int status = im_call_parse(&call, command, argc - 1, argv + 1, &err) ? run_call(&call)
                                                                         : im_cli_fail(&err);
    im_call_clear(&call);
    return status;
}
