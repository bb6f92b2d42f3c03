/* What the formats of an evaluation share. */
#ifndef IM_REPORT_EVALUATION_PARTS_H
#define IM_REPORT_EVALUATION_PARTS_H

#include "judge/evaluation.h"
#include "report/remarks.h"

/* A table for people. */
struct im_evaluation_part {
    char *heading;
    struct im_table *table;
};

/* tables.c */

/* struct im_evaluation_part, in an array that frees them. */
GPtrArray *im_evaluation_parts(const struct im_evaluation *evaluation);
/* For CSV and sheets: a row for each model, each of the worst inputs, and each of the best classes.
 */
struct im_table *im_evaluation_records(const struct im_evaluation *evaluation);
struct im_table *im_evaluation_input_records(const struct im_evaluation *evaluation);
struct im_table *im_evaluation_class_records(const struct im_evaluation *evaluation);

/* remarks.c */

/* As from im_remarks_finish(). They borrow from the evaluation. */
GPtrArray *im_evaluation_remarks(const struct im_evaluation *evaluation);
/* "'logits' as scores, by top-1 and top-5 agreement." NULL if nothing was compared. Free it with
 * g_free(). */
char *im_agreement_kinds_text(const struct im_agreement *outputs);

#endif
