/* A worker's lists of records; see protocol/worker_protocol.h. */
#ifndef IM_PROFILE_RECORDS_H
#define IM_PROFILE_RECORDS_H

#include <glib.h>

#include "protocol/buf.h"

/* `keys` ends with NULL, and its first starts a record. The array has an element per record: one
 * `const char *` per key, which points into `fields`, or is NULL where the record lacks the key. */
GArray *im_records_parse(const struct im_buf *fields, const char *const *keys,
                         struct im_error *err);

#endif
