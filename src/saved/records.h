/* Flat records: the rows of our CSV files, and the records of experiments' sinks. */
#ifndef IM_SAVED_RECORDS_H
#define IM_SAVED_RECORDS_H

#include "saved/load.h"

bool im_record_recognize(const json_t *record);
/* `line` is 0 in JSON. Adds keys to the record. */
struct im_result *im_record_read(json_t *record, const char *name, size_t line,
                                 struct im_error *err);
/* `recognized` says whether the text has a header of ours or of OVMobileBench's. */
bool im_records_read_csv(const char *text, const char *name, const struct im_results_sink *sink,
                         bool *recognized, struct im_error *err);

/* For the CSV reader: what a column is called in records, and whether this field of it is
 * to be a number. */
char *im_record_key(const char *label);
bool im_record_holds_number(const char *key, const char *field);

#endif
