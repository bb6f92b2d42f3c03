/* What `evaluate` found. docs/evaluate.md has the JSON keys. Strings and lists are in its arena;
 * what is unknown is NULL, NaN or IM_UNKNOWN. */
#ifndef IM_JUDGE_EVALUATION_H
#define IM_JUDGE_EVALUATION_H

#include "judge/agreement.h"
#include "judge/layer_errors.h"

enum im_accuracy_verdict { IM_ACCURACY_UNPROVEN, IM_ACCURACY_WORSE, IM_ACCURACY_BETTER };

extern const char *const im_accuracy_verdict_names[IM_ACCURACY_BETTER + 1];

/* A model's top-1 accuracy less the reference's, on the same samples. */
struct im_accuracy_change {
    double top1, low, high;
    int64_t lost, gained; /* samples that only the reference gets right, and only this model */
    double p_value;       /* of McNemar's exact test, two-sided */
    enum im_accuracy_verdict verdict;
};

struct im_accuracy {
    const char *output; /* the one that gives the class */
    int64_t samples, correct;
    double top1, top1_low, top1_high;
    double top5, top5_low, top5_high;
    struct im_accuracy_change *change; /* NULL for the reference */
};

struct im_class_score {
    int64_t index;
    const char *name;
    double score;
    double probability; /* the score, or its softmax */
};

/* The best classes of one sample. */
struct im_prediction {
    const char *input;
    IM_LIST_OF(struct im_class_score) classes;
};

/* One model with one set of settings. */
struct im_evaluated {
    const char *label;
    /* Says what ran, and has the error if it failed. It has no times. Its figures are those of
     * quality, and there the reference agrees with itself. */
    struct im_result *result;
    bool gives_classes, gives_boxes;
    struct im_agreement *outputs; /* NULL for the reference, and after a failure */
    struct im_accuracy *accuracy; /* NULL without labels */
    IM_LIST_OF(struct im_prediction) predictions;
    enum im_gate gate; /* the gravest of its checks */
    /* With --layers. */
    struct im_layer_errors layers;
    const char *error_source; /* the layer where the most enters; NULL if they only round apart */
    struct im_layer_check *layer_check;
};

struct im_evaluation {
    struct im_arena *arena;
    const char *summary;
    struct im_criteria criteria;
    int64_t samples;     /* that every figure covers */
    int64_t all_samples; /* of the data set; more only if it is partial */
    bool partial;        /* it was interrupted */
    bool layers_failed;  /* a warning says whose, and why */
    const char *labels;  /* where they came from */
    double duration_s;
    IM_LIST_OF(struct im_evaluated) models; /* the reference first */
    struct im_checks checks;
    enum im_gate gate; /* the outcome of the checks */
    struct im_warnings warnings;
};

/* Copies the criteria's requirements on quality. */
struct im_evaluation *im_evaluation_new(const struct im_criteria *criteria);
/* With its models' results. */
void im_evaluation_free(struct im_evaluation *evaluation);
IM_DEFINE_AUTOPTR(im_evaluation, im_evaluation_free)

/* What is counted of a model while it runs. */
struct im_accuracy_counts {
    const char *output;
    bool ranks; /* it gives scores, and so has a top five */
    int64_t samples, top1, top5, lost, gained;
};

/* In the evaluation's arena, once that has all its models. */
struct im_accuracy *im_accuracy_new(const struct im_accuracy_counts *counts, bool is_candidate,
                                    const struct im_evaluation *evaluation);
/* Holds each model to the requirements on quality, and sets the figures of its result. Sets `gate`
 * and `summary`. */
void im_evaluation_judge(struct im_evaluation *evaluation);
/* Sets the figures of quality in `to`, and leaves the others. */
void im_evaluated_copy_figures(const struct im_evaluated *model, struct im_figures *to);

/* evaluation_words.c. Free each text that is not const with g_free(). */

char *im_evaluation_summarize(const struct im_evaluation *evaluation);
/* What was done to the files, even if that was nothing. NULL after some failures. */
const char *im_evaluated_preprocessing(const struct im_evaluated *model);

/* evaluation_json.c */

json_t *im_evaluation_to_json(const struct im_evaluation *evaluation);

#endif
