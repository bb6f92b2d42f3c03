/* A finished study as rows and sentences. */
#ifndef IM_EVALUATE_LAYERS_FINDINGS_H
#define IM_EVALUATE_LAYERS_FINDINGS_H

#include "evaluate/layers/study.h"
#include "judge/evaluation.h"

/* Sets the model's layers, error_source and layer_check, and adds to the evaluation's warnings. */
void im_findings_record(struct im_study *study, struct im_evaluation *evaluation,
                        struct im_evaluated *model);

#endif
