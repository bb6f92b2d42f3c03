/* Whether a candidate computes what the baseline does. docs/compare.md has the JSON keys. */
#ifndef IM_JUDGE_AGREEMENT_H
#define IM_JUDGE_AGREEMENT_H

#include "judge/gate.h"

/* Of one output or of all, and the worst over the inputs. Unknown is NaN or IM_UNKNOWN. */
struct im_agreement_figures {
    double max_abs_diff, cosine, top1_agreement;
    int64_t baseline_nan, candidate_nan; /* infinities too */
};

struct im_tensor_agreement {
    struct im_agreement_figures figures;
    const char *name, *candidate_name;
    const char *reason; /* why it could not be compared, or NULL */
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
    double mean_cosine;
    double kl_divergence; /* of a language model: the mean over its samples, which are tokens */
    const char *worst_input;
    IM_LIST_OF(struct im_tensor_agreement) tensors;

    /* For im_agreement_judge(), and not saved. */
    double error;       /* the difference's norm over the baseline's */
    double scale_error; /* by what share the two norms differ */
    bool nan_differs;
    /* Of fingerprints, whose cosine is an estimate. */
    bool estimated;
    double cosine_low, cosine_high;

    /* Set by im_agreement_judge(). */
    enum im_agreement_status status;
    enum im_gate gate;
};

extern const struct im_mapping im_agreement_mapping;

/* With everything unknown. */
struct im_agreement *im_agreement_new(struct im_arena *arena);
struct im_agreement_figures im_agreement_figures_unknown(void);
/* Whether outputs with these figures are called different. A limit that the user has set on the
 * cosine or on top-1 agreement says how much is acceptable, if it is lower than ours. */
bool im_agreement_differs(const struct im_agreement *agreement, const struct im_criteria *criteria);
/* Sets the status and the gate, and adds the checks behind that. */
void im_agreement_judge(struct im_agreement *agreement, const char *label,
                        const struct im_criteria *criteria, struct im_checks *checks,
                        struct im_arena *arena);

#endif
