/* The types of an experiment's sinks. */
#ifndef IM_EXPERIMENT_SINKS_TYPES_H
#define IM_EXPERIMENT_SINKS_TYPES_H

#include "table/format.h"

/* Ends with NULL. */
extern const char *const im_sink_types[];

/* By the extension; NULL if that names none. */
const char *im_sink_type_of(const char *path);
/* The format of `report` that writes this type; NULL for those that hold the records. */
const struct im_format *im_sink_page_format(const char *type);

#endif
