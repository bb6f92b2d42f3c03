/* What to make of a runtime's refusal to load or run a model. Private to measure/. */
#ifndef IM_MEASURE_REFUSAL_H
#define IM_MEASURE_REFUSAL_H

#include "protocol/buf.h"

/* Some runtimes return a bare status and print the cause: this puts that into the error. */
void im_refusal_explain(const char *runtime, const struct im_buf *log, struct im_error *err);
/* Whether other input shapes might help. Never so after a crash or a timeout. */
bool im_refusal_blames_shapes(const struct im_error *err);

#endif
