/* The options of gates, and the exit status that gates give. */
#ifndef IM_CLI_GATES_H
#define IM_CLI_GATES_H

#include "cli/command.h"
#include "evaluate/evaluate.h"
#include "judge/comparison.h"

/* Option rows for the struct im_criteria at offset `at`. */
/* clang-format off */
#define IM_CRITERION(at, field) .offset = (at) + offsetof(struct im_criteria, field)
#define IM_REQUIRE_OPTIONS(at)                                                                     \
    {.name = "require", .value = "FIELD<=VALUE", .type = IM_OPTION_LIST,                           \
     IM_CRITERION(at, require), .check = im_requirement_check,                                     \
     .help = "Exit with 3 unless this holds, such as 'p99_ms<=20', 'peak_rss_bytes<=150MB' or "    \
             "'throughput_fps>=30'; with 4 if that cannot be shown. May be repeated."},            \
    {.name = "allow-undecided", .type = IM_OPTION_FLAG, IM_CRITERION(at, allow_undecided),         \
     .help = "Let a gate pass that the evidence cannot decide."}
#define IM_CONFIDENCE_OPTION(at, use)                                                              \
    {.name = "confidence", .value = "PERCENT", .type = IM_OPTION_PERCENT, .min = 50, .max = 99.99, \
     IM_CRITERION(at, confidence),                                                                 \
     .help = "The confidence of the intervals for " use ". Default: 95%."}
#define IM_ALLOW_MISSING_OPTION(at)                                                                \
    {.name = "allow-missing", .type = IM_OPTION_FLAG, IM_CRITERION(at, allow_missing),             \
     .help = "Let a gate pass although a case of the baseline, or a planned run, is missing."}
#define IM_CRITERIA_OPTIONS(at)                                                                    \
    {.name = "fail-if-slower", .value = "PERCENT", .type = IM_OPTION_PERCENT, .max = 100000,       \
     IM_CRITERION(at, fail_if_slower),                                                             \
     .help = "Exit with 3 if it takes more than this much extra time; with 4 if that cannot be "   \
             "ruled out."},                                                                        \
    IM_REQUIRE_OPTIONS(at),                                                                        \
    IM_ALLOW_MISSING_OPTION(at),                                                                   \
    {.name = "tolerance", .value = "PERCENT", .type = IM_OPTION_PERCENT, .max = 1000,              \
     IM_CRITERION(at, tolerance),                                                                  \
     .help = "A change that is known to be smaller than this is 'same'. Default: 1%."},            \
    IM_CONFIDENCE_OPTION(at, "all verdicts and gates together")
/* clang-format on */

/* Limits on the outputs, which are requirements in another spelling. NaN leaves one out. */
struct im_output_limits {
    double max_abs_diff, min_cosine, min_top1;
};

/* Option rows for those at offset `at`, and for the struct im_output_choice at `choice`. */
/* clang-format off */
#define IM_OUTPUT_LIMIT(at, field) .offset = (at) + offsetof(struct im_output_limits, field)
#define IM_OUTPUT_OPTIONS(at, choice)                                                              \
    {.name = "max-abs-diff", .value = "X", IM_OUTPUT_LIMIT(at, max_abs_diff),                      \
     .type = IM_OPTION_NUMBER,                                                                     \
     .help = "Exit with 3 if an output differs from the first model's by more than this."},        \
    {.name = "min-cosine", .value = "X", IM_OUTPUT_LIMIT(at, min_cosine),                          \
     .type = IM_OPTION_NUMBER, .max = 1,                                                           \
     .help = "Exit with 3 if an output's cosine with the first model's is lower."},                \
    {.name = "min-top1", .value = "PERCENT", IM_OUTPUT_LIMIT(at, min_top1),                        \
     .type = IM_OPTION_PERCENT, .max = 100,                                                        \
     .help = "Exit with 3 if the top-1 agreement with the first model is lower."},                 \
    {.name = "output-kind", .value = "[OUTPUT=]KIND", .type = IM_OPTION_LIST,                      \
     .offset = (choice) + offsetof(struct im_output_choice, kinds),                                \
     .check = im_output_kind_check, .examples = im_output_kind_names + 1,                          \
     .help = "Compare outputs as scores, classes, embedding, first-token, signal, boxes or "       \
             "values. Default: what each looks like."},                                            \
    {.name = "box-score", .value = "X", .type = IM_OPTION_NUMBER, .min = 0.001, .max = 1,          \
     .offset = (choice) + offsetof(struct im_output_choice, box_score),                            \
     .help = "A detector's boxes count from this score. Default: 0.3."}
/* clang-format on */

/* Option rows for the labels of the struct im_scoring at offset `at`. */
/* clang-format off */
#define IM_SCORING(at, field) .offset = (at) + offsetof(struct im_scoring, field)
#define IM_LABEL_OPTIONS(at)                                                                       \
    {.name = "labels", .value = "PATH", IM_SCORING(at, labels),                                    \
     .type = IM_OPTION_PATH,                                                                       \
     .help = "The true classes: a .npy, lines of 'file,label', or none. Default: the subfolders "  \
             "of --input, if it has one for each class."},                                         \
    {.name = "class-names", .value = "FILE", IM_SCORING(at, class_names),                          \
     .type = IM_OPTION_PATH, .help = "The model's classes in order, one on each line."},           \
    {.name = "label-offset", .value = "N", IM_SCORING(at, label_offset),                           \
     .type = IM_OPTION_COUNT, .min = -1000, .max = 1000,                                           \
     .help = "Add this to each label: 1 if the model's first class is the background."}
/* clang-format on */

/* Fails if an -o names a file of the data set or of its labels. */
bool im_call_spares_data(const struct im_call *call, const struct im_scoring *scoring,
                         struct im_error *err);
void im_output_limits_add(const struct im_output_limits *limits, struct im_criteria *criteria,
                          struct im_arena *arena);

/* The exit status of a command with a gate of this outcome that would otherwise give `status`. */
int im_cli_gate_status(enum im_gate gate, int status);
/* Prints each check that has not passed, and returns the same. */
int im_cli_tell_checks(const struct im_checks *checks, const struct im_criteria *criteria,
                       int status);
/* After the command's outputs: the same, but prints nothing that a terminal has just shown. */
int im_cli_finish_gate(const struct im_call *call, const struct im_checks *checks,
                       const struct im_criteria *criteria, int status);

/* Refuses a requirement on accuracy. */
bool im_cli_refuse_labels(const struct im_criteria *criteria, struct im_error *err);
/* For a command with no baseline: refuses a requirement that needs one. */
bool im_cli_check_requirements(const struct im_criteria *criteria, struct im_error *err);
/* Holds a result to the requirements, and gives it a warning or a note for each. */
enum im_gate im_cli_require(struct im_result *result, const char *label,
                            const struct im_criteria *criteria);

extern const struct im_format *const im_comparison_formats[];

/* Writes the outputs, and returns the exit status that the comparison calls for. */
int im_cli_finish_comparison(const struct im_call *call, const struct im_collection *collection);

#endif
