/* A command is one file: cli/commands/<name>.c defines `const struct im_command im_command_<name>`,
 * and the build lists them. Parsing, help, the man page and completion all come from it. */
#ifndef IM_CLI_COMMAND_H
#define IM_CLI_COMMAND_H

#include "options/settings.h"
#include "result/result.h"
#include "table/format.h"

enum im_exit {
    IM_EXIT_OK = 0,
    IM_EXIT_FAILED = 1,
    IM_EXIT_USAGE = 2,
    IM_EXIT_REGRESSION = 3,
    IM_EXIT_UNDECIDED = 4,
    IM_EXIT_INTERRUPTED = 130,
};

/* One parsed command line. */
struct im_call {
    const struct im_command *command;
    struct im_arena *arena;
    struct im_strings operands;   /* with the values of -m, in order */
    struct im_settings *settings; /* the shared options */
    void *own;                    /* the struct that the command's own options fill */
    const char *format;           /* --format */
    struct im_strings outputs;    /* -o */
    bool verbose, quiet, help;
};

enum im_command_section {
    IM_SECTION_MAIN, /* the few that most people need */
    IM_SECTION_SETUP,
    IM_SECTION_INSPECT,
    IM_SECTION_RESULTS,
    IM_SECTION_EXPERIMENTS,
    IM_SECTION_HIDDEN,
};

struct im_command {
    const char *name;
    const char *operands; /* for help: "MODEL..." */
    const char *summary;  /* one line, lower case */
    const char *details;  /* optional: paragraphs and examples for its own help */
    enum im_command_section section;
    int position;                      /* in its section */
    size_t min_operands, max_operands; /* SIZE_MAX: any number */
    bool takes_models;                 /* -m adds an operand */
    const char *const *operand_words;  /* optional, for completion: "install", "add", ... */

    enum im_option_group groups; /* of the shared table */
    /* Optional. Its rows fill a copy of `own_defaults`, and go before shared rows of that name. */
    const struct im_option *own_options;
    const void *own_defaults;
    size_t own_bytes;
    /* Optional; the first is the default; ends with NULL. Gives the command --format and -o, and
     * each output is checked before run() is called. */
    const struct im_format *const *formats;

    /* Returns an exit status. */
    int (*run)(struct im_call *call);
    /* In place of run(), for a command that reads its own arguments; argv[0] is its name. */
    int (*run_raw)(int argc, char **argv);
};

/* In the order of the help; ends with NULL. */
const struct im_command *const *im_commands(void);
const struct im_command *im_command_find(const char *name, struct im_error *err);

/* Writes each -o file, and stdout. --format is for stdout and for a file whose extension names no
 * format; then stdout gets the default format. */
bool im_call_write(const struct im_call *call, const void *subject, struct im_error *err);
/* Fails if an -o names this file. The operands are checked before the command runs. */
bool im_call_spares(const struct im_call *call, const char *input, struct im_error *err);
/* Prints the error and returns its exit status. */
int im_cli_fail(const struct im_error *err);
/* The same for a failed result. */
int im_cli_fail_result(const struct im_result *result);
/* What suits this descriptor: colour and a width only on a terminal. */
struct im_style im_cli_style(int descriptor);

#endif
