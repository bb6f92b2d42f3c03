/* What `compare` and `diff` share. */
#ifndef IM_CLI_COMPARISON_H
#define IM_CLI_COMPARISON_H

#include "cli/command.h"
#include "compare/verdict.h"
#include "result/result.h"

/* Option rows for the struct im_criteria at offset `at`. */
/* clang-format off */
#define IM_CRITERIA_OPTIONS(at)                                                                    \
    {.name = "fail-if-slower", .value = "PERCENT", .type = IM_OPTION_PERCENT, .max = 100000,       \
     .offset = (at) + offsetof(struct im_criteria, fail_if_slower),                                \
     .help = "Exit with 3 if the whole interval shows more than this much extra time."},           \
    {.name = "tolerance", .value = "PERCENT", .type = IM_OPTION_PERCENT, .max = 1000,              \
     .offset = (at) + offsetof(struct im_criteria, tolerance),                                     \
     .help = "A change that is known to be smaller than this is 'same'. Default: 1%."},            \
    {.name = "confidence", .value = "PERCENT", .type = IM_OPTION_PERCENT, .min = 50, .max = 99.99, \
     .offset = (at) + offsetof(struct im_criteria, confidence),                                    \
     .help = "The chance that all intervals hold together. Default: 95%."}
/* clang-format on */

extern const struct im_format *const im_comparison_formats[];

/* Writes the outputs, and returns the exit status that the comparison calls for. */
int im_cli_finish_comparison(const struct im_call *call, const struct im_collection *collection);

#endif
