/* What the repeats of a saved case say about its time. Each process counts once, however many
 * samples it took. */
#ifndef IM_COMPARE_EVIDENCE_H
#define IM_COMPARE_EVIDENCE_H

#include "compare/match.h"
#include "stats/interval.h"

enum im_basis { IM_BASIS_LATENCY, IM_BASIS_THROUGHPUT, IM_BASIS_MEAN_LATENCY };

const char *im_basis_name(enum im_basis metric);
/* Whether the result had several inferences in flight, so that its latency includes queueing. */
bool im_result_is_concurrent(const struct im_result *result);
/* Of the logarithm of the milliseconds per inference, or per item for throughput. The count is 0
 * if no repeat has that figure. */
struct im_moments im_evidence_of(const struct im_repeats *repeats, enum im_basis metric);
/* The metric that suits these two, and that both have if any does. */
enum im_basis im_evidence_metric(const struct im_repeats *baseline,
                                 const struct im_repeats *current);

#endif
