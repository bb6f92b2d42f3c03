/* From an interval to a verdict, the same for `compare` and `diff`. Intervals here are of the
 * logarithm of the candidate's time over the baseline's. */
#ifndef IM_COMPARE_VERDICT_H
#define IM_COMPARE_VERDICT_H

#include <math.h>

#include "stats/interval.h"
#include "util/json.h"

/* All are fractions. */
struct im_criteria {
    double confidence;     /* that every interval of the comparison holds */
    double tolerance;      /* a smaller change is `same` */
    double fail_if_slower; /* in time; NaN: no gate */
};

#define IM_CRITERIA_DEFAULT                                                                        \
    { .confidence = 0.95, .tolerance = 0.01, .fail_if_slower = NAN }

enum im_verdict { IM_VERDICT_INCONCLUSIVE, IM_VERDICT_SAME, IM_VERDICT_FASTER, IM_VERDICT_SLOWER };
enum im_gate { IM_GATE_NONE, IM_GATE_PASSED, IM_GATE_UNDECIDED, IM_GATE_TRIPPED };

enum im_verdict im_verdict_of(struct im_interval change, double tolerance);
const char *im_verdict_name(enum im_verdict verdict);
enum im_gate im_gate_of(struct im_interval change, double fail_if_slower);
/* NULL for IM_GATE_NONE. */
const char *im_gate_name(enum im_gate gate);

/* Sets `ratio` and `interval`. */
void im_change_record(json_t *item, struct im_interval change);
/* The same, with `verdict` and `gate`. */
void im_verdict_record(json_t *item, struct im_interval change, const struct im_criteria *criteria);
/* A document with the criteria, no `warnings` yet, and places for `summary` and `gate_tripped`. */
json_t *im_comparison_new(const struct im_criteria *criteria);
/* Adds {code, message} to the object's `warnings`, once. */
void im_comparison_warn(json_t *object, const char *code, const char *format, ...) IM_PRINTF(3, 4);

/* Of a finished document: whether a gate tripped (exit 3), and whether a case failed (exit 1). */
bool im_comparison_tripped(const json_t *document);
bool im_comparison_failed(const json_t *document);
/* Whether the object has this text under this key. */
bool im_comparison_says(const json_t *object, const char *key, const char *text);
/* How many of the items do. */
size_t im_comparison_count(const json_t *items, const char *key, const char *text);
/* Whether a candidate's tail has changed in a way that its verdict does not tell. */
bool im_comparison_tail_differs(const json_t *item);
/* Its `candidates` or `cases`. */
json_t *im_comparison_items(const json_t *document);

#endif
