/* What is judged of language models, beside the time of a whole request. */
#ifndef IM_JUDGE_GENERATION_H
#define IM_JUDGE_GENERATION_H

#include "judge/comparison.h"
#include "result/generation.h"

/* The changes that a language model has: of the request, and of each phase. */
enum { IM_GENERATION_CHANGES = 3 };

/* The figure that stands for a phase. */
const struct im_metric *im_phase_metric(enum im_phase phase);
/* NULL if it was not compared. */
const struct im_change *im_candidate_phase(const struct im_candidate *candidate,
                                           enum im_phase phase);
/* After im_comparison_judge(): gives the phase its verdict, and holds it to --fail-if-slower, so
 * that a gain in one phase hides no loss in the other. A change that is unknown is left out. */
void im_phase_judge(struct im_comparison *comparison, struct im_candidate *candidate,
                    enum im_phase phase, struct im_interval change, const char *advice);

/* NaN for a metric that a language model's output check does not give. */
double im_divergence_figure(const struct im_agreement *agreement, const struct im_metric *metric);
/* In place of im_agreement_judge(), for an agreement that has a KL divergence. */
void im_divergence_judge(struct im_agreement *agreement, const char *label,
                         const struct im_criteria *criteria, struct im_checks *checks,
                         struct im_arena *arena);

#endif
