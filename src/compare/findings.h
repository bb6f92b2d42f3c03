/* The document of `compare`, from its finished sides. */
#ifndef IM_COMPARE_FINDINGS_H
#define IM_COMPARE_FINDINGS_H

#include "compare/compare.h"
#include "compare/side.h"

json_t *im_findings(const struct im_side *sides, size_t count,
                    const struct im_compare_options *options, double spent_s);

#endif
