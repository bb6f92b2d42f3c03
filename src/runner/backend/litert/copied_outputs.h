/* The LiteRt* interface cannot return an output that its operator sizes during an inference: it
 * leaves the buffer unwritten, or refuses to run. A copy of such an output is like any other. */
#ifndef IM_RUNNER_BACKEND_LITERT_COPIED_OUTPUTS_H
#define IM_RUNNER_BACKEND_LITERT_COPIED_OUTPUTS_H

#include "protocol/buf.h"

/* Writes a TFLite file in which the first subgraph's outputs, but for strings, pass through a CAST
 * to their own type. False if the file is damaged, or of a form that cannot be moved. */
bool im_litert_copy_outputs(const uint8_t *file, size_t size, struct im_buf *out);

#endif
