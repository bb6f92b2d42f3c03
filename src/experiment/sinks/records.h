/* The records of the json, csv and sqlite sinks, made from the store. */
#ifndef IM_EXPERIMENT_SINKS_RECORDS_H
#define IM_EXPERIMENT_SINKS_RECORDS_H

#include "experiment/experiment.h"
#include "store/store.h"

/* Hands over the records of the newest attempt, in the order of its plan, aggregated and filtered
 * as the file says. `visit` borrows each. */
bool im_records_each(struct im_store *store, const struct im_experiment *experiment,
                     void (*visit)(json_t *record, void *context), void *context,
                     struct im_error *err);

/* Hands over a record's values, with nested keys joined by '_', and without the samples. */
void im_record_flatten(json_t *record,
                       void (*visit)(const char *name, json_t *value, void *context),
                       void *context);

/* Replaces the table `records` of the store `sink`. */
bool im_records_write_table(struct im_store *store, const struct im_experiment *experiment,
                            struct im_store *sink, struct im_error *err);
/* The whole text of a sink; empty for a CSV without records. */
bool im_records_write_json(struct im_store *store, const struct im_experiment *experiment,
                           const struct im_sink_entry *sink, GString *out, struct im_error *err);
bool im_records_write_csv(struct im_store *store, const struct im_experiment *experiment,
                          const struct im_sink_entry *sink, GString *out, struct im_error *err);

#endif
