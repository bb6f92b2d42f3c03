/* The state of one `tune`, and its steps. Private to tune/. */
#ifndef IM_TUNE_SEARCH_H
#define IM_TUNE_SEARCH_H

#include "compare/process_set.h"
#include "measure/session.h"
#include "tune/candidate.h"
#include "tune/tune.h"

enum { IM_FEWEST_CONFIRMING_PAIRS = 3 };

struct im_search {
    const struct im_tune_options *options;
    struct im_tuning *tuning;
    struct im_criteria timed; /* with only the requirements that timing can answer */
    GPtrArray *candidates;    /* as from im_tune_space() */
    struct im_session session;
    struct im_process_set set;
    GArray *observations; /* struct im_observation: each raced process's cost */
    size_t sets;
    int64_t start_ns, budget_ns;
    int64_t process_ns; /* what a raced process has taken, in the mean */
};

static inline struct im_tune_candidate *im_search_defaults(const struct im_search *search) {
    return search->candidates->pdata[0];
}

/* field.c: who is in the race, and who leads it. */

/* The fresh one if it has one, else that of the race, else NULL. */
struct im_result *im_tune_candidate_result(const struct im_tune_candidate *candidate);
/* The gravest of its checks, as the criteria count it. */
enum im_gate im_search_gate(const struct im_search *search,
                            const struct im_tune_candidate *candidate);
/* Whether it was measured, and may yet win. */
bool im_search_has(const struct im_search *search, const struct im_tune_candidate *candidate);
/* Whether it is also shown to meet every requirement, with outputs that were checked. */
bool im_search_qualifies(const struct im_search *search, const struct im_tune_candidate *candidate);
/* The candidates that pass `test`, the best first, in a new array. */
GPtrArray *im_search_ranked(const struct im_search *search,
                            bool (*test)(const struct im_search *,
                                         const struct im_tune_candidate *));
/* Each of these is NULL if none qualifies. The choice is the leader, or the leanest of its ties. */
struct im_tune_candidate *im_search_leader(const struct im_search *search);
struct im_tune_candidate *im_search_choice(const struct im_search *search);
/* Of its effective settings, with all requests together; 0 if it has none. */
int64_t im_tune_candidate_threads(const struct im_tune_candidate *candidate);
/* Why a refinement that is not yet tried is not worth it; else NULL. */
const char *im_search_excuse(const struct im_search *search,
                             const struct im_tune_candidate *candidate);

/* race.c */

/* Runs the defaults alone, which shows what a process costs. */
bool im_search_start(struct im_search *search, struct im_error *err);
/* Runs sets of processes until the leader is clear, or the race's part of the budget is spent. */
bool im_search_race(struct im_search *search, struct im_error *err);
void im_search_show_progress(const struct im_search *search, const char *doing);

/* cost.c */

/* Sets up the turns that the goal and the requirements need. */
void im_search_plan_turns(struct im_search *search, const struct im_settings *settings);
/* im_process_set_run(), after a rest. Sets `costs` by side: the logarithm of the goal's figure in
 * this process, or of its inverse where higher is better; NaN for one that failed. `calm` says
 * whether other work left it alone, and may be NULL. */
bool im_search_run_set(struct im_search *search, const GPtrArray *sides, double *costs, bool *calm,
                       struct im_error *err);

/* limits.c */

/* Of the checks with this label. `figures` has what they went by. */
struct im_tune_check im_search_sum_checks(const struct im_search *search,
                                          const struct im_checks *checks, const char *label,
                                          const struct im_figures *figures);
/* Holds a result of the candidate to the requirements that timing can answer. */
void im_search_judge_limits(const struct im_search *search, struct im_tune_candidate *candidate,
                            struct im_result *result);

/* quality.c */

/* Checks the outputs of those in the list that have none of their own, or that took none from a
 * candidate with the very same. With `own`, the first gets a check of its own if that could tell
 * more. */
bool im_search_check_quality(struct im_search *search, const GPtrArray *candidates, bool own,
                             struct im_error *err);
/* Gives each candidate the check of one with the very same outputs. */
void im_search_share_quality(const struct im_search *search);

/* confirm.c */

/* Measures it and the defaults afresh. It may then no longer qualify. */
bool im_search_confirm(struct im_search *search, struct im_tune_candidate *choice,
                       struct im_error *err);

/* findings.c */

/* Fills the tuning, which takes the results. `choice` may be NULL. */
void im_search_conclude(struct im_search *search, struct im_tune_candidate *choice);

#endif
