#include "tune/standing.h"

/* After so few processes, one unlucky one could be the whole gap: it must then be this wide. */
static const double least_gaps[] = {INFINITY, 0.25, 0.06};
/* In tolerances: how well a gap must be known, and how wide that of a tie may seem. */
static const double close_enough = 2;

static double gap_of(const struct im_score *own, const struct im_score *leader) {
    return own->level.value - leader->level.value;
}

/* A disturbed process counts half, so that a race on a machine that is never idle ends too. */
static size_t evidence_of(const struct im_score *score) {
    return (score->processes + score->calm_processes) / 2;
}

static struct im_interval interval_of(const struct im_score *own, const struct im_score *leader,
                                      const struct im_criteria *criteria) {
    return im_stats_welch(leader->level, own->level, 1 - criteria->confidence);
}

bool im_score_is_behind(const struct im_score *own, const struct im_score *leader,
                        const struct im_criteria *criteria) {
    size_t evidence = evidence_of(own);
    double least = evidence < G_N_ELEMENTS(least_gaps) ? least_gaps[evidence] : 0;

    return gap_of(own, leader) > log1p(fmax(least, criteria->tolerance)) &&
           interval_of(own, leader, criteria).low > 0;
}

bool im_score_is_open(const struct im_score *own, const struct im_score *leader,
                      const struct im_criteria *criteria) {
    struct im_interval gap = interval_of(own, leader, criteria);

    if (own->processes >= IM_MOST_RACED_PROCESSES || im_score_is_behind(own, leader, criteria))
        return false;
    return evidence_of(own) < G_N_ELEMENTS(least_gaps) ||
           gap.high - gap.estimate > log1p(close_enough * criteria->tolerance);
}

bool im_score_ties(const struct im_score *own, const struct im_score *leader,
                   const struct im_criteria *criteria) {
    return gap_of(own, leader) <= log1p(close_enough * criteria->tolerance) &&
           !im_score_is_behind(own, leader, criteria);
}
