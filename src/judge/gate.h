/* The one rule for gates: a gate passes only when it is shown to hold. */
#ifndef IM_JUDGE_GATE_H
#define IM_JUDGE_GATE_H

#include <math.h>

#include "result/repeats.h"

/* By gravity: of several, the last one decides. */
enum im_gate {
    IM_GATE_NONE, /* none was asked for */
    IM_GATE_PASSED,
    IM_GATE_UNDECIDED,
    IM_GATE_FAILED, /* a case failed or is missing, so nothing can be shown of it */
    IM_GATE_TRIPPED,
};

/* NULL for IM_GATE_NONE. */
extern const char *const im_gate_names[IM_GATE_TRIPPED + 1];

/* Passed if the whole interval is within the limit, and tripped if all of it is beyond. */
enum im_gate im_gate_at_most(struct im_interval interval, double limit);

/* An absolute gate, such as p99_ms<=20. */
struct im_requirement {
    const struct im_metric *metric;
    bool at_least;
    double limit;
};

/* Start from IM_CRITERIA_DEFAULT. Shares are fractions. */
struct im_criteria {
    double confidence;         /* that every interval of a comparison holds */
    double tolerance;          /* a smaller change is `same` */
    double fail_if_slower;     /* in time; NaN: no such gate */
    struct im_strings require; /* each has passed im_requirement_check() */
    bool allow_undecided, allow_missing;
};

#define IM_CRITERIA_DEFAULT                                                                        \
    { .confidence = 0.95, .tolerance = 0.01, .fail_if_slower = NAN }

/* An option's check for FIELD<=VALUE and FIELD>=VALUE. */
char *im_requirement_check(const char *text, struct im_error *err);
struct im_requirement im_criteria_requirement(const struct im_criteria *criteria, size_t index);
bool im_criteria_have_gate(const struct im_criteria *criteria);
bool im_criteria_require(const struct im_criteria *criteria, const struct im_metric *metric);
/* The first requirement that only a comparison can judge, or NULL. */
const char *im_criteria_need_baseline(const struct im_criteria *criteria);

/* Whether they were run on an experiment's data set, and so have figures against its reference. */
bool im_repeats_are_evaluated(const struct im_repeats *repeats);

/* One gate on one case. */
struct im_check {
    const char *label; /* of the case */
    const char *rule;  /* a requirement, or "fail_if_slower", "outputs", "failed" or "missing" */
    enum im_gate gate;
    const char *message;  /* what was found and, if it is undecided, what would decide it */
    bool needs_processes; /* more of them would; not saved */
};

struct im_checks {
    struct im_check *items;
    size_t count;
};

extern const struct im_mapping im_check_mapping;

/* Copies its texts, and returns the gate. */
enum im_gate im_checks_add(struct im_checks *checks, struct im_arena *arena, struct im_check check,
                           const char *format, ...) IM_PRINTF(4, 5);
/* The check's gate, unless the criteria let it pass. */
enum im_gate im_check_outcome(const struct im_check *check, const struct im_criteria *criteria);
/* The gravest outcome. It sets the exit status. */
enum im_gate im_checks_outcome(const struct im_checks *checks, const struct im_criteria *criteria);

/* Adds a check of a requirement against the interval of its figure. `advice` says what would decide
 * it. */
enum im_gate im_checks_require(struct im_checks *checks, struct im_arena *arena, const char *label,
                               const struct im_criteria *criteria, size_t index,
                               struct im_interval figure, const char *advice);
/* Where there is no baseline: adds an undecided check if a requirement needs one. */
void im_checks_need_baseline(struct im_checks *checks, struct im_arena *arena, const char *label,
                             const struct im_criteria *criteria, const struct im_repeats *repeats);
/* Adds a check for each requirement that the repeats can answer alone, and one if any failed.
 * Returns the gravest. */
enum im_gate im_checks_judge(struct im_checks *checks, struct im_arena *arena, const char *label,
                             const struct im_criteria *criteria, const struct im_repeats *repeats);

#endif
