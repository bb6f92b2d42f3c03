/* What a worker says after loading, turned into a result's settings and properties. */
#ifndef IM_MEASURE_EFFECTIVE_H
#define IM_MEASURE_EFFECTIVE_H

#include "measure/case.h"
#include "options/option.h"
#include "result/result.h"

/* From LOAD's answer: sets `effective`, passes the runtime's warnings on, and warns of each
 * setting that is not what was requested. */
void im_effective_record(struct im_result *result, const struct im_buf *answer);
/* The device that ran, also behind AUTO and the like. NULL if there are several. */
const char *im_effective_sole_device(const struct im_result *result);
/* A number in an answer, or NaN. */
double im_effective_figure(const struct im_buf *answer, const char *key);
/* Takes the case's secrets out of the result's properties and warnings. */
void im_effective_hide_secrets(struct im_result *result, const struct im_case *subject);
/* From the data of PROPERTIES. */
json_t *im_effective_properties(const struct im_buf *records);
/* Takes only the warnings of an answer. */
void im_effective_warnings(struct im_result *result, const struct im_buf *answer);
/* The first answer among the result's properties, or NULL. */
const char *im_effective_property(const struct im_result *result, const char *name);
/* Warns of each "KEY=VALUE" that the result's properties contradict. */
void im_effective_check_properties(struct im_result *result, const struct im_strings *pairs);

#endif
