/* The parts of a result's terminal form that only a language model has. */
#ifndef IM_REPORT_GENERATION_H
#define IM_REPORT_GENERATION_H

#include "result/generation.h"
#include "table/format.h"

/* The phases, the tokens' times, the request, memory, energy and loading. */
void im_generation_write_figures(const struct im_result *result, const struct im_style *style,
                                 GString *out);
/* The model, the prompt, and the settings in which runtimes differ. */
void im_generation_write_terms(const struct im_result *result, const struct im_style *style,
                               GString *out);

#endif
