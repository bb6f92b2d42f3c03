/* What a row of a CSV file or sheet must hold beside its figures, so that it reads back as the same
 * case with the same evidence. */
#ifndef IM_RESULT_FLAT_H
#define IM_RESULT_FLAT_H

#include "result/identity.h"
#include "result/repeats.h"

/* Adds those that the record lacks: model_sha256, runtime_sha256, content_NAME for each option that
 * names files, output_fingerprint, disturbed, contended, and by_process_KEY for each figure that
 * several processes gave. The settings are the caller's, under their own names or as
 * requested_NAME. */
void im_flat_write(json_t *record, const struct im_identity *identity,
                   const struct im_repeats *repeats);
bool im_flat_read(const json_t *record, struct im_result *result, struct im_error *err);

#endif
