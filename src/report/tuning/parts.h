/* What the formats of `tune` share. */
#ifndef IM_REPORT_TUNING_PARTS_H
#define IM_REPORT_TUNING_PARTS_H

#include "judge/tuning.h"
#include "report/remarks.h"

enum im_tuning_part { IM_TUNING_FRONTIER, IM_TUNING_OTHERS, IM_TUNING_SKIPPED };

const char *im_tuning_heading(const struct im_tuning *tuning, enum im_tuning_part part);
/* For people. It may have no rows. Of a plan, the last part is the whole space. */
struct im_table *im_tuning_table(const struct im_tuning *tuning, enum im_tuning_part part);
/* For CSV and sheets: a row for each candidate that was tried, which `report` reads back. */
struct im_table *im_tuning_records(const struct im_tuning *tuning);
/* As from im_remarks_finish(). They borrow from the tuning. */
GPtrArray *im_tuning_remarks(const struct im_tuning *tuning);

/* One way to get the best candidate. */
struct im_tuning_recipe {
    const char *title, *language, *code;
};

enum { IM_TUNING_RECIPES = 3 };

/* Returns how many there are. */
size_t im_tuning_recipes(const struct im_tuning *tuning,
                         struct im_tuning_recipe recipes[IM_TUNING_RECIPES]);

#endif
