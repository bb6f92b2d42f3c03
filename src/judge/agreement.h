/* Whether a candidate computes what the baseline does. docs/evaluate.md has the JSON keys. */
#ifndef IM_JUDGE_AGREEMENT_H
#define IM_JUDGE_AGREEMENT_H

#include "judge/gate.h"

/* What an output holds, which decides the figure that it goes by. */
enum im_output_kind {
    IM_OUTPUT_UNKNOWN,
    IM_OUTPUT_VALUES,
    IM_OUTPUT_SCORES,
    IM_OUTPUT_CLASSES,
    IM_OUTPUT_EMBEDDING,
    IM_OUTPUT_FIRST_TOKEN,
    IM_OUTPUT_SIGNAL,
    IM_OUTPUT_BOXES,
};

/* NULL for IM_OUTPUT_UNKNOWN, and after the last. */
extern const char *const im_output_kind_names[IM_OUTPUT_BOXES + 2];

/* Of one output or of all. Unknown is NaN or IM_UNKNOWN. */
struct im_agreement_figures {
    double max_abs_diff, cosine, sqnr_db, worst_box_agreement; /* of the worst sample */
    double mean_max_abs_diff, mean_cosine, mean_sqnr_db;
    double top1_agreement, top5_agreement, box_agreement; /* over all rows or boxes */
    int64_t baseline_nan, candidate_nan;                  /* infinities too */
};

struct im_input_agreement {
    struct im_agreement_figures figures;
    const char *input;
};

struct im_tensor_agreement {
    struct im_agreement_figures figures;
    const char *name, *candidate_name;
    const char *reason; /* why it could not be compared, or NULL */
    enum im_output_kind kind;
};

enum im_agreement_status {
    IM_AGREEMENT_NOT_POSSIBLE,
    IM_AGREEMENT_PARTIAL,
    IM_AGREEMENT_IDENTICAL,
    IM_AGREEMENT_CLOSE,
    IM_AGREEMENT_DIFFERENT,
};

struct im_agreement {
    struct im_agreement_figures figures;
    const char *reason; /* why not all could be compared, or NULL */
    int64_t samples, agreeing_samples;
    double kl_divergence; /* of a language model: the mean over its samples, which are tokens */
    const char *worst_input;
    IM_LIST_OF(struct im_input_agreement) worst_inputs; /* of those that differ at all */
    bool masked;                                        /* padding was left out */
    IM_LIST_OF(struct im_tensor_agreement) tensors;

    /* For im_agreement_judge(), and not saved. */
    double error;       /* the difference's norm over the baseline's */
    double scale_error; /* by what share the two norms differ */
    bool nan_differs;
    bool open; /* the reason is chance or an interruption, which says nothing against it */
    /* Of fingerprints, whose cosine is an estimate. */
    bool estimated;
    double cosine_low, cosine_high;

    /* Set by im_agreement_judge(). */
    enum im_agreement_status status;
    enum im_gate gate;
};

extern const char *const im_agreement_status_names[IM_AGREEMENT_DIFFERENT + 1];
extern const struct im_mapping im_agreement_mapping;

/* With everything unknown. */
struct im_agreement *im_agreement_new(struct im_arena *arena);
struct im_agreement_figures im_agreement_figures_unknown(void);
bool im_agreement_has_kind(const struct im_agreement *agreement, enum im_output_kind kind);
/* Equal values have this signal-to-noise ratio, as JSON has no infinity. */
#define IM_HIGHEST_SQNR_DB 200.0
/* From the sums of squares. */
double im_sqnr_db(double signal, double noise);
/* Sets the metrics that are `against_baseline`. */
void im_agreement_copy_figures(const struct im_agreement *agreement, struct im_figures *to);
/* Whether outputs with these figures are called different. A limit that the user has set on a
 * figure says how much is acceptable, if it is lower than ours. */
bool im_agreement_differs(const struct im_agreement *agreement, const struct im_criteria *criteria);
/* Sets the status and the gate, and adds the checks behind that. */
void im_agreement_judge(struct im_agreement *agreement, const char *label,
                        const struct im_criteria *criteria, struct im_checks *checks,
                        struct im_arena *arena);

#endif
