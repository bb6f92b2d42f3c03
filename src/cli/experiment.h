/* What the commands that take an experiment file share. */
#ifndef IM_CLI_EXPERIMENT_H
#define IM_CLI_EXPERIMENT_H

#include <math.h>

#include "cli/gates.h"
#include "experiment/lab/lab.h"

struct im_experiment_flags {
    const char *config, *store, *shard, *series, *program;
    bool strict, dry_run, resume, shards;
    double timeout_s, cooldown_s;
    int64_t retries;
    struct im_criteria allowed; /* only what it allows counts */
};

extern const struct im_experiment_flags im_experiment_flag_defaults;
/* Of the commands that only read the file, that do a step, and that measure. */
extern const struct im_option im_file_options[], im_step_options[], im_run_options[];

/* clang-format off */
#define IM_FLAG_AT(member) .offset = offsetof(struct im_experiment_flags, member)
#define IM_FILE_OPTIONS                                                                            \
    {.name = "config", .aliases = "-c", .value = "FILE", IM_FLAG_AT(config),                       \
     .type = IM_OPTION_PATH, .help = "The experiment's YAML file."},                               \
    {.name = "strict", IM_FLAG_AT(strict), .type = IM_OPTION_FLAG,                                 \
     .help = "Make an unknown key an error."}
#define IM_DRY_RUN_OPTION                                                                          \
    {.name = "dry-run", IM_FLAG_AT(dry_run), .type = IM_OPTION_FLAG,                               \
     .help = "Check the file and list the cases. Touch nothing."}
#define IM_RESUME_OPTION                                                                           \
    {.name = "resume", IM_FLAG_AT(resume), .type = IM_OPTION_FLAG,                                 \
     .help = "Run only what is missing or has failed."}
#define IM_ALLOW_OPTIONS                                                                           \
    {.name = "allow-undecided", IM_FLAG_AT(allowed.allow_undecided), .type = IM_OPTION_FLAG,       \
     .help = "Let the experiment's gate pass where the evidence cannot decide it."},               \
    IM_ALLOW_MISSING_OPTION(offsetof(struct im_experiment_flags, allowed))
/* For a struct im_command. */
#define IM_EXPERIMENT_COMMAND(options)                                                             \
    .section = IM_SECTION_EXPERIMENTS, .own_options = (options),                                   \
    .own_defaults = &im_experiment_flag_defaults, .own_bytes = sizeof(struct im_experiment_flags)
/* clang-format on */

/* An experiment file that has been read, and perhaps planned. Start from {0}. */
struct im_loaded {
    struct im_experiment *experiment;
    struct im_plan *plan;
};

/* Prints what is wrong with the file, and returns an exit status. `mode` may be NULL for no plan.
 */
int im_loaded_read(struct im_loaded *loaded, const struct im_experiment_flags *flags,
                   const enum im_plan_mode *mode);
void im_loaded_clear(struct im_loaded *loaded);
#define IM_AUTO_LOADED __attribute__((cleanup(im_loaded_clear))) struct im_loaded

enum im_step {
    IM_STEP_BUILD = 1 << 0,
    IM_STEP_PACKAGE = 1 << 1,
    IM_STEP_DEPLOY = 1 << 2,
    IM_STEP_RUN = 1 << 3,
    IM_STEP_DISTRIBUTE = 1 << 4,
    IM_STEP_REPORT = 1 << 5,
};

/* Does these steps in order, or lists the cases under --dry-run. Returns an exit status. */
int im_cli_run_steps(const struct im_call *call, const struct im_experiment_flags *flags,
                     unsigned steps);
/* Names what has failed or is missing, and checks the gate, without writing the sinks. Returns the
 * exit status of a command that would otherwise give `status`. */
int im_cli_judge_experiment(const struct im_loaded *loaded, const struct im_experiment_flags *flags,
                            int status);
/* Prints a step's line and its error. Returns an exit status, which leaves the gate aside. */
int im_cli_conclude(const char *step, enum im_step_outcome outcome, const char *summary,
                    const struct im_error *err);

#endif
