/* The table `records`, whose columns are whatever its rows have. */
#ifndef IM_STORE_RECORDS_H
#define IM_STORE_RECORDS_H

#include "store/store.h"

struct im_store_records;

/* Makes the table anew. Call it within a batch, and free it before closing the store. */
struct im_store_records *im_store_records_new(struct im_store *store, struct im_error *err);
void im_store_records_free(struct im_store_records *table);
IM_DEFINE_AUTOPTR(im_store_records, im_store_records_free)

/* `row` is an object without objects in it. */
bool im_store_records_add(struct im_store_records *table, json_t *row, struct im_error *err);

#endif
