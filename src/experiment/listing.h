/* A plan as people and scripts see it. Each format's subject is a struct im_plan: its cases, or
 * with IM_PLAN_CLASSES its shards. */
#ifndef IM_EXPERIMENT_LISTING_H
#define IM_EXPERIMENT_LISTING_H

#include "table/format.h"

/* Of shards, only the ids, one to a line. */
extern const struct im_format im_format_plan_text;
extern const struct im_format im_format_plan_json;
extern const struct im_format im_format_plan_csv;

#endif
