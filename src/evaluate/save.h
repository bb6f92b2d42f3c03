/* --save-outputs: a .npy file for each output of a model, with a row for each sample. An output
 * whose shape varies gets a file for each sample. */
#ifndef IM_EVALUATE_SAVE_H
#define IM_EVALUATE_SAVE_H

#include "evaluate/stream.h"

struct im_saver;

/* Makes the folder. `labels` has one for each side, and ends with NULL. */
struct im_saver *im_saver_new(const char *folder, const char *const *labels, struct im_error *err);
/* Drops what was not finished, and leaves earlier files as they were. */
void im_saver_free(struct im_saver *saver);

bool im_saver_add(struct im_saver *saver, const struct im_stream_sample *sample,
                  struct im_error *err);
/* Gives the files their names, but for those of a side that lacks samples. */
bool im_saver_finish(struct im_saver *saver, struct im_warnings *warnings, struct im_arena *arena,
                     struct im_error *err);

#endif
