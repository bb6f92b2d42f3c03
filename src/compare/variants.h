/* What a command puts side by side: each model under each combination of the --vary values. */
#ifndef IM_COMPARE_VARIANTS_H
#define IM_COMPARE_VARIANTS_H

#include "options/settings.h"

struct im_variant {
    const char *model; /* borrowed */
    char *label;       /* what tells it from the others; unique */
    struct im_settings *settings;
};

/* Each command has its own limits on their number, and on what may vary. */
enum im_variants_use { IM_TO_COMPARE, IM_TO_EVALUATE, IM_TO_TUNE, IM_TO_BENCH };

/* `vary` holds "OPTION=V1,V2" texts. Gives struct im_variant, the baseline first, in an array that
 * frees them. */
GPtrArray *im_variants_expand(const struct im_strings *models, const struct im_strings *vary,
                              const struct im_settings *settings, enum im_variants_use use,
                              struct im_error *err);

#endif
