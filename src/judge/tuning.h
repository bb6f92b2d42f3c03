/* What `tune` found. docs/tune.md has the JSON keys. Strings and lists are in its arena; what is
 * unknown is NULL or NaN. */
#ifndef IM_JUDGE_TUNING_H
#define IM_JUDGE_TUNING_H

#include "judge/comparison.h"

enum im_tune_goal {
    IM_TUNE_LATENCY,
    IM_TUNE_P99,
    IM_TUNE_THROUGHPUT,
    IM_TUNE_MEMORY,
    IM_TUNE_ENERGY,
};

/* Ends with NULL. */
extern const char *const im_tune_goal_names[IM_TUNE_ENERGY + 2];

/* The figure that a goal goes by. */
const struct im_metric *im_tune_goal_metric(enum im_tune_goal goal, bool generates);

/* In the order of the table. */
enum im_tuned_outcome {
    IM_TUNED_BEST,
    IM_TUNED_TIE,
    IM_TUNED_BEHIND,
    IM_TUNED_UNDECIDED, /* a requirement was not shown to hold, or the outputs to agree */
    IM_TUNED_MISSED,    /* a requirement does not hold, or the outputs differ */
    IM_TUNED_FAILED,
    IM_TUNED_SAME, /* as another in its effective settings, and so not measured */
    IM_TUNED_UNTRIED,
};

extern const char *const im_tuned_outcome_names[IM_TUNED_UNTRIED + 1];

/* One candidate. */
struct im_tuned {
    const char *label, *command;
    enum im_tuned_outcome outcome;
    const char *reason; /* why it lost, in a few words */
    bool on_frontier;
    bool spared; /* it was not tried, as it only refines one that is out or far behind */
    /* The goal's figure at the time when the best one's was taken, as machines have slow spells. */
    double figure;
    struct im_result *result;      /* NULL unless it was tried */
    struct im_result *race_result; /* NULL, or the one that fresh processes have replaced */
    struct im_agreement *outputs;  /* NULL unless they were checked */
};

struct im_tuning {
    struct im_arena *arena;
    GPtrArray *results; /* owns all */
    const char *summary;
    enum im_tune_goal goal;
    const struct im_metric *metric;  /* the goal's */
    const struct im_metric *quality; /* the figure of quality that tells most; or NULL */
    struct im_criteria criteria;
    bool planned; /* nothing was measured: it is the space that --dry-run lists */
    IM_LIST_OF(struct im_tuned) candidates; /* by outcome, then the better or nearer one first */

    struct im_tuned *best;      /* the first of them, or NULL if none qualifies */
    bool confirmed;             /* on fresh processes */
    bool best_is_default;       /* then both changes are exactly 1 */
    int64_t pairs;              /* of those processes */
    struct im_change time;      /* the best one's over that with the default settings */
    struct im_change cost;      /* the same for the goal's figure; above 1 is always worse */
    const char *python, *cpp;   /* the lines that set the best one up */
    struct im_result *baseline; /* of the first model with the default settings */

    enum im_gate gate;
    double duration_s;
    struct im_warnings warnings;
};

/* Copies the criteria. */
struct im_tuning *im_tuning_new(enum im_tune_goal goal, const struct im_criteria *criteria);
void im_tuning_free(struct im_tuning *tuning);
IM_DEFINE_AUTOPTR(im_tuning, im_tuning_free)

/* What the goal is traded against, beside quality: memory, or else time. */
const struct im_metric *im_tuning_second_metric(const struct im_tuning *tuning);
size_t im_tuning_count(const struct im_tuning *tuning, enum im_tuned_outcome outcome);
/* Those that the time did not suffice for. */
size_t im_tuning_left_out(const struct im_tuning *tuning);
/* Those that have a result. */
size_t im_tuning_tried(const struct im_tuning *tuning);

/* tuning_words.c. Free each text with g_free(). */

char *im_tuning_summarize(const struct im_tuning *tuning);
/* "12.3 ms", "81.2 items/s". */
char *im_tuning_figure_text(const struct im_metric *metric, double value);

/* tuning_json.c */

json_t *im_tuning_to_json(const struct im_tuning *tuning);
/* The results in such a document, each once, in a new array; NULL for any other document. */
json_t *im_tuning_saved_results(const json_t *document);

#endif
