/* `__complete WORD...` gets the words after the program's name, the one being typed last. It prints
 * a candidate a line, and ":files" if the shell should offer file names too. */
#include <stdio.h>
#include <string.h>

#include "cli/arguments.h"
#include "runtimes/kinds.h"
#include "zoo/zoo.h"

static void offer(const char *candidate, const char *typed) {
    if (g_str_has_prefix(candidate, typed))
        puts(candidate);
}

static void offer_all(const char *const *candidates, const char *typed) {
    for (; candidates && *candidates; candidates++)
        offer(*candidates, typed);
}

static void offer_values(const struct im_command *command, const struct im_option *option,
                         const char *typed) {
    if (command->formats && strcmp(option->name, "format") == 0) {
        for (const struct im_format *const *format = command->formats; *format; format++)
            offer((*format)->name, typed);
        return;
    }
    if (strcmp(option->name, "runtime") == 0) {
        for (const struct im_runtime_kind *kind = NULL; (kind = im_runtime_kind_after(kind));)
            offer(kind->name, typed);
    }
    offer_all(option->choices ? option->choices : option->examples, typed);
    if (option->type == IM_OPTION_PATH ||
        g_regex_match_simple("FILE|PATH|DIR|MODEL", option->value ? option->value : "", 0, 0))
        puts(":files");
}

static void offer_flags(const struct im_command *command, const char *typed) {
    g_autoptr(GPtrArray) options = im_command_options(command);

    for (size_t i = 0; i < options->len; i++) {
        const struct im_option *option = options->pdata[i];
        g_autofree char *flag = g_strconcat("--", option->name, NULL);

        if (!option->hidden)
            offer(flag, typed);
    }
}

static void offer_arguments(const struct im_command *command, const char *previous,
                            const char *typed) {
    const struct im_option *option =
        previous[0] == '-' ? im_command_option(command, previous) : NULL;

    if (command->run_raw) {
        puts(":files");
    } else if (option && option->type != IM_OPTION_FLAG) {
        offer_values(command, option, typed);
    } else if (typed[0] == '-') {
        offer_flags(command, typed);
    } else if (command->operand_words && strcmp(previous, command->name) == 0) {
        offer_all(command->operand_words, typed);
    } else if (command->max_operands > 0) {
        offer_all(command->takes_models && *typed ? im_zoo_names : NULL, typed);
        puts(":files");
    }
}

static int run(int argc, char **argv) {
    const char *typed = argc > 1 ? argv[argc - 1] : "";
    struct im_error ignored;

    if (argc > 2) {
        const struct im_command *command = im_command_find(argv[1], &ignored);

        if (command)
            offer_arguments(command, argv[argc - 2], typed);
        return IM_EXIT_OK;
    }
    for (const struct im_command *const *command = im_commands(); *command; command++) {
        if ((*command)->section != IM_SECTION_HIDDEN)
            offer((*command)->name, typed);
    }
    return IM_EXIT_OK;
}

const struct im_command im_command_complete = {
    .name = "__complete",
    .summary = "print candidates for a shell's completion",
    .section = IM_SECTION_HIDDEN,
    .run_raw = run,
};
