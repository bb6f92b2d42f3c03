/* The one statistic of repeats: their joint figures, and how far those can be trusted. */
#ifndef IM_RESULT_REPEATS_H
#define IM_RESULT_REPEATS_H

#include "result/result.h"
#include "stats/interval.h"

struct im_repeat_figures {
    struct im_figures figures;
    struct im_processes processes; /* empty if it had only one */
    bool contended, disturbed;     /* as in its result, unless that was on purpose */
};

/* Results of one measurement. Start from {0}; it lives in the arena that each call is given. */
struct im_repeats {
    IM_LIST_OF(struct im_repeat_figures) succeeded;
    int64_t count, failed;          /* runs; a saved record may stand for several */
    int64_t disturbed;              /* of the runs that succeeded */
    const char *output_fingerprint; /* the first that one has */
};

/* Keeps no pointer into the result. */
void im_repeats_add(struct im_repeats *repeats, const struct im_result *result,
                    struct im_arena *arena);
/* Whether other work set the figure in every run. Runs in which it did not are preferred, and
 * without any there is no interval. */
bool im_repeats_are_disturbed(const struct im_repeats *repeats, const struct im_metric *metric);
/* Whether the run at this index of `succeeded` counts for the figure. */
bool im_repeats_count_in(const struct im_repeats *repeats, size_t index,
                         const struct im_metric *metric);
/* By the metric's rule; NaN if none has the figure. */
double im_repeats_figure(const struct im_repeats *repeats, const struct im_metric *metric);
struct im_figures im_repeats_figures(const struct im_repeats *repeats);

/* Samples of one process share its memory layout and its core, so each process counts once. */
struct im_estimate {
    double value;       /* im_repeats_figure() */
    double processes;   /* that give it; with fewer than two there is no interval */
    bool disturbed;     /* likewise */
    double least, most; /* among them */
    struct im_mean logarithm;
};

struct im_estimate im_repeats_estimate(const struct im_repeats *repeats,
                                       const struct im_metric *metric);
/* Of one result alone. */
struct im_estimate im_result_estimate(const struct im_result *result,
                                      const struct im_metric *metric);
/* Of the figure itself. `alpha` is the chance that it misses the truth. */
struct im_interval im_estimate_interval(const struct im_estimate *estimate, double alpha);
/* The distance to the farther end of the 95% interval, as a fraction of the figure. */
double im_estimate_margin(const struct im_estimate *estimate);
/* Of the logarithm of `after` over `before`; of its inverse where higher is better. So above 0 is
 * always worse. */
struct im_interval im_estimate_change(const struct im_estimate *before,
                                      const struct im_estimate *after,
                                      const struct im_metric *metric, double alpha);

#endif
