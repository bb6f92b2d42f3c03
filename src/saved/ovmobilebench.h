/* OVMobileBench's records, put into our terms. Experiments' sinks use its keys too. */
#ifndef IM_SAVED_OVMOBILEBENCH_H
#define IM_SAVED_OVMOBILEBENCH_H

#include "result/result.h"

#define IM_OVMOBILEBENCH "OVMobileBench"

/* Whether the record has an outcome under its keys; whether a key of its holds a number. */
bool im_ovmobilebench_recognize(const json_t *record);
bool im_ovmobilebench_holds_number(const char *key);
/* Whether that tool itself wrote it. */
bool im_ovmobilebench_wrote(const json_t *record);
/* Adds our key for each of its keys that the record has. */
void im_ovmobilebench_translate(json_t *record);
/* Keeps an aggregated record's statistics in `extra`. */
void im_ovmobilebench_keep_statistics(const json_t *record, struct im_result *result);
/* For any result that was read: adds what follows from its source and from those statistics. */
void im_ovmobilebench_complete(struct im_result *result);

#endif
