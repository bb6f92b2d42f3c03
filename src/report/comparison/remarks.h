/* What is said below a comparison's table. */
#ifndef IM_REPORT_COMPARISON_REMARKS_H
#define IM_REPORT_COMPARISON_REMARKS_H

#include "judge/comparison.h"
#include "report/remarks.h"

/* As from im_remarks_finish(). They borrow from the comparison. */
GPtrArray *im_comparison_remarks(const struct im_comparison *comparison);

#endif
