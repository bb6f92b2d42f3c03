/* `__manual` prints the man page, which the build installs. */
#include <string.h>

#include "cli/arguments.h"
#include "cli/help.h"
#include "cli/output.h"

static void write_lines(const char *text, GString *out) {
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);

    for (char **line = lines; *line && (**line || line[1]); line++) {
        g_string_append(out, **line == '.' || **line == '\'' ? "\\&" : "");
        for (const char *c = *line; *c; c++) {
            const char *escape = *c == '\\'   ? "\\e"
                                 : *c == '-'  ? "\\-"
                                 : *c == '\'' ? "\\(aq"
                                              : NULL;

            g_string_append_len(out, escape ? escape : c, escape ? -1 : 1);
        }
        g_string_append_c(out, '\n');
    }
}

static void write_entry(const char *term, const char *text, GString *out) {
    g_string_append(out, ".TP\n.B\n");
    write_lines(term, out);
    write_lines(text, out);
}

static void write_option(const struct im_command *command, const struct im_option *option,
                         GString *out) {
    g_autofree char *usage = im_help_option_usage(option);
    g_autofree char *text = im_help_option_text(command, option);

    if (!option->hidden)
        write_entry(usage, text, out);
}

static void write_command(const struct im_command *command, GString *out) {
    g_autoptr(GPtrArray) options = im_command_options(command);
    g_autoptr(GString) shared = g_string_new(NULL);

    g_string_append_printf(out, ".SS \"%s %s\"\n", command->name,
                           command->operands ? command->operands : "");
    write_lines(command->summary, out);
    if (command->details) {
        g_autofree char *details = im_help_details(command, &(struct im_style){.width = 72});

        g_string_append(out, ".PP\n.nf\n");
        write_lines(details, out);
        g_string_append(out, ".fi\n");
    }
    for (size_t i = 0; i < options->len; i++) {
        const struct im_option *option = options->pdata[i];
        const char *heading = im_help_option_heading(command, option);

        if (im_option_find(im_options, option->name) != option)
            write_option(command, option, out);
        else if (!strstr(shared->str, heading))
            g_string_append_printf(shared, "%s%s", shared->len ? ", " : "", heading);
    }
    if (shared->len)
        g_string_append_printf(out, ".PP\nShared options: %s.\n", shared->str);
}

static void write_shared_options(GString *out) {
    static const struct im_command any = {0};
    const char *heading = NULL;

    g_string_append(out, ".SH SHARED OPTIONS\n");
    for (const struct im_option *option = im_options; option->name; option++) {
        if (im_help_option_heading(&any, option) != heading) {
            heading = im_help_option_heading(&any, option);
            g_string_append_printf(out, ".SS %s\n", heading);
        }
        write_option(&any, option, out);
    }
}

static int run(struct im_call *call) {
    g_autoptr(GString) out = g_string_new(".TH INFERMETER 1 \"\" \"infermeter " IM_VERSION "\"\n");
    struct im_error err = {0};

    (void)call;
    g_string_append_printf(out,
                           ".SH NAME\ninfermeter \\- %s\n.SH SYNOPSIS\n.B infermeter\n"
                           "COMMAND [OPTIONS]\n.SH COMMANDS\n",
                           im_help_tagline);
    for (const struct im_command *const *command = im_commands(); *command; command++) {
        if ((*command)->section != IM_SECTION_HIDDEN)
            write_command(*command, out);
    }
    write_shared_options(out);
    g_string_append(out, ".SH ENVIRONMENT\n");
    write_entry("INFERMETER_HOME",
                "Holds runtimes, built-in models and measured limits. Default: infermeter in the "
                "XDG data folder.",
                out);
    write_entry("INFERMETER_PEAK", "A JSON file from peak, whose limits profile then uses.", out);
    write_entry("INFERMETER_SSH_PASSWORD", "The password for --on ssh:HOST.", out);
    write_entry("HF_ENDPOINT, HF_TOKEN, HF_HUB_OFFLINE",
                "For hf: models: the hub's address, an access token, and 1 to use only the cache.",
                out);
    write_entry("NO_COLOR", "Turns colour off.", out);
    g_string_append(out, ".SH EXIT STATUS\n");
    write_entry("0", "Done.", out);
    write_entry("1", "A model, runtime, target or case failed.", out);
    write_entry("2", "Wrong usage, or an invalid experiment file.", out);
    write_entry("3", "A gate tripped, or nothing meets the requirements of tune.", out);
    write_entry("4", "No gate tripped, but one could not be decided.", out);
    write_entry("130", "Interrupted.", out);
    return im_cli_print(out, &err) ? IM_EXIT_OK : im_cli_fail(&err);
}

const struct im_command im_command_manual = {
    .name = "__manual",
    .summary = "print the man page",
    .section = IM_SECTION_HIDDEN,
    .run = run,
};
