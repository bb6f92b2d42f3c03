/* What the formats of an evaluation share. */
#ifndef IM_REPORT_EVALUATION_PARTS_H
#define IM_REPORT_EVALUATION_PARTS_H

#include "judge/evaluation.h"
#include "report/remarks.h"
#include "util/text.h"

/* A table for people. */
struct im_evaluation_part {
    char *heading;
    struct im_table *table;
    const struct im_evaluated *layers_of; /* if it holds that model's layers; else NULL */
};

/* tables.c */

/* struct im_evaluation_part, in an array that frees them. */
GPtrArray *im_evaluation_parts(const struct im_evaluation *evaluation);
/* For CSV and sheets: a row for each model, each of the worst inputs, and each of the best classes.
 */
struct im_table *im_evaluation_records(const struct im_evaluation *evaluation);
struct im_table *im_evaluation_input_records(const struct im_evaluation *evaluation);
struct im_table *im_evaluation_class_records(const struct im_evaluation *evaluation);

/* layers.c */

/* "41.3 dB", or "equal" where nothing differs. */
struct im_figure im_layer_decibels(double sqnr_db);
/* What a reader must know of the row's figures; may be empty. */
const char *im_layer_error_remark(const struct im_layer_error *row);
/* Of a large network, only the rows where the most enters. */
struct im_table *im_layer_errors_table(const struct im_layer_errors *layers);
/* Free it with g_free(). */
char *im_layer_errors_heading(const struct im_evaluated *model);
/* A row for each layer of each model, with every figure. */
struct im_table *im_layer_errors_records(const struct im_evaluation *evaluation);

/* remarks.c */

/* As from im_remarks_finish(). They borrow from the evaluation. */
GPtrArray *im_evaluation_remarks(const struct im_evaluation *evaluation);
/* "'logits' as scores, by top-1 and top-5 agreement." NULL if nothing was compared. Free it with
 * g_free(). */
char *im_agreement_kinds_text(const struct im_agreement *outputs);

#endif
