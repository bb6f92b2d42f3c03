/* What tells two candidates that are the same in all but name. Keys live in the arena. */
#ifndef IM_TUNE_TWINS_H
#define IM_TUNE_TWINS_H

#include "compare/side.h"

/* Of a side whose model is loaded: equal if the files and all settings in force are. */
const char *im_twins_settings_key(const struct im_side *side, struct im_arena *arena);
/* Of a side that has its outputs: equal if the model, the runtime, the device and every bit of the
 * outputs are. NULL if the runtime did not hand them over. */
const char *im_twins_outputs_key(const struct im_side *side, struct im_arena *arena);

/* Whether the option says what is computed, and not how. */
bool im_twins_option_is_work(const struct im_option *option);
/* Whether two settings agree in all such options. */
bool im_twins_do_same_work(const struct im_settings *a, const struct im_settings *b);

#endif
