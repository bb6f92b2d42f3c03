#include "cli/help.h"

#include <string.h>

#include "cli/arguments.h"
#include "cli/output.h"
#include "runtimes/kinds.h"

enum { TEXT_COLUMN = 30, PAGE_WIDTH = 100, NARROWEST_PAGE = 60 };

const char im_help_tagline[] =
    "how fast a neural network runs, where the time goes, and whether a change helped";
static const char *const section_titles[] = {[IM_SECTION_MAIN] = "Main commands",
                                             [IM_SECTION_SETUP] = "Set up",
                                             [IM_SECTION_INSPECT] = "Look closer",
                                             [IM_SECTION_RESULTS] = "Saved results",
                                             [IM_SECTION_EXPERIMENTS] = "Experiments"};
static const char first_steps[] = "  infermeter runtimes install onnxruntime\n"
                                  "  infermeter bench builtin:mobileone-s0\n";

/* Continues the present line, which is `column` wide so far. */
static void wrap(const char *text, size_t column, size_t indent, const struct im_style *style,
                 GString *out) {
    size_t width = style->width ? CLAMP(style->width, NARROWEST_PAGE, PAGE_WIDTH) : PAGE_WIDTH;
    g_auto(GStrv) words = g_strsplit(text, " ", -1);

    for (char **word = words; *word; word++) {
        if (word == words ? column > 0 && column + 2 > indent
                          : column + 1 + strlen(*word) >= width) {
            g_string_append_c(out, '\n');
            column = 0;
        }
        size_t gap = column < indent ? indent - column : column > 0;

        g_string_append_printf(out, "%*s%s", (int)gap, "", *word);
        column += gap + strlen(*word);
    }
    g_string_append_c(out, '\n');
}

static void write_entry(const char *term, const char *text, size_t indent,
                        const struct im_style *style, GString *out) {
    im_style_print(style, out, IM_INK_CYAN, "  %s", term);
    wrap(text, strlen(term) + 2, indent, style, out);
}

void im_help_overview(const struct im_style *style, GString *out) {
    enum im_command_section section = IM_SECTION_HIDDEN;

    g_string_append_printf(out, "infermeter: %s\n\nUsage: infermeter COMMAND [OPTIONS]\n",
                           im_help_tagline);
    for (const struct im_command *const *command = im_commands(); *command; command++) {
        if ((*command)->section == IM_SECTION_HIDDEN)
            break;
        if ((*command)->section != section) {
            if (section == IM_SECTION_MAIN) {
                im_style_print(style, out, IM_INK_BOLD, "\nStart with\n");
                g_string_append(out, first_steps);
            }
            section = (*command)->section;
            im_style_print(style, out, IM_INK_BOLD, "\n%s\n", section_titles[section]);
        }
        write_entry((*command)->name, (*command)->summary, 20, style, out);
    }
    g_string_append(out, "\n'infermeter COMMAND --help' lists a command's options, and --version "
                         "gives the release.\n");
}

char *im_help_option_usage(const struct im_option *option) {
    g_auto(GStrv) aliases = g_strsplit(option->aliases ? option->aliases : "", " ", -1);
    GString *usage = g_string_new(NULL);

    g_string_append_printf(usage, "--%s", option->name);
    if (aliases[0] && strcmp(aliases[0] + 1, option->name) != 0)
        g_string_append_printf(usage, ", %s", aliases[0]);
    if (option->type != IM_OPTION_FLAG)
        g_string_append_printf(usage, " %s", option->value ? option->value : "VALUE");
    return g_string_free(usage, FALSE);
}

char *im_help_option_text(const struct im_command *command, const struct im_option *option) {
    if (strcmp(option->name, "runtime") == 0) {
        g_autofree char *runtimes = im_runtime_kind_names();

        return g_strdup_printf("%s The runtimes are %s.", option->help, runtimes);
    }
    if (!command->formats || strcmp(option->name, "format") != 0)
        return g_strdup(option->help ? option->help : "");
    g_autofree char *names = im_command_format_names(command);

    return g_strdup_printf("What to print: %s. Default: %s.", names, command->formats[0]->name);
}

const char *im_help_option_heading(const struct im_command *command,
                                   const struct im_option *option) {
    static const char *const groups[] = {"Runtime", "Shapes", "Inputs", "Length", "Target"};

    if (im_option_find(command->own_options, option->name) == option)
        return "Options";
    return option->group ? groups[g_bit_nth_lsf(option->group, -1)] : "General";
}

char *im_help_details(const struct im_command *command, const struct im_style *style) {
    g_autoptr(GRegex) line_break = g_regex_new("^(\\S.*)\n(?=\\S)", G_REGEX_MULTILINE, 0, NULL);
    g_autofree char *joined = g_regex_replace(line_break, command->details, -1, 0, "\\1 ", 0, NULL);
    g_auto(GStrv) lines = g_strsplit(g_strchomp(joined), "\n", -1);
    GString *details = g_string_new(NULL);

    for (char **line = lines; *line; line++) {
        if (**line == ' ')
            g_string_append_printf(details, "%s\n", *line);
        else
            wrap(*line, 0, 0, style, details);
    }
    return g_string_free(details, FALSE);
}

void im_help_command(const struct im_command *command, const struct im_style *style, GString *out) {
    g_autoptr(GPtrArray) options = im_command_options(command);
    const char *heading = NULL;

    g_string_append_printf(out, "infermeter %s: %s\n\nUsage: infermeter %s%s%s [OPTIONS]\n",
                           command->name, command->summary, command->name,
                           command->operands && *command->operands ? " " : "",
                           command->operands ? command->operands : "");
    if (command->details) {
        g_autofree char *details = im_help_details(command, style);

        g_string_append_printf(out, "\n%s", details);
    }
    for (size_t i = 0; i < options->len; i++) {
        const struct im_option *option = options->pdata[i];
        g_autofree char *usage = im_help_option_usage(option);
        g_autofree char *text = im_help_option_text(command, option);

        if (option->hidden)
            continue;
        if (im_help_option_heading(command, option) != heading) {
            heading = im_help_option_heading(command, option);
            im_style_print(style, out, IM_INK_BOLD, "\n%s\n", heading);
        }
        write_entry(usage, text, TEXT_COLUMN, style, out);
    }
}
