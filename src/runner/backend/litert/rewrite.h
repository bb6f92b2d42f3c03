/* Changes to a TFLite file that let the LiteRt* interface run it. */
#ifndef IM_RUNNER_BACKEND_LITERT_REWRITE_H
#define IM_RUNNER_BACKEND_LITERT_REWRITE_H

#include "protocol/buf.h"

/* The interface cannot return an output that its operator sizes during an inference: it leaves the
 * buffer unwritten, or refuses to run. A copy of such an output is like any other.
 *
 * Writes a file that runs the subgraph as its first, and in which that one's outputs, but for
 * strings, pass through a CAST to their own type. False if the file is damaged, or of a form that
 * cannot be moved. */
bool im_litert_copy_outputs(const uint8_t *file, size_t size, size_t subgraph, struct im_buf *out);

/* The interface's reader refuses variable and intermediate tensors, as fused recurrent layers have.
 * The interpreter behind it runs them, and reads the same bytes again when the model is compiled.
 *
 * Hides them in place, and keeps in `undo` what it overwrote. That stays empty if there are none.
 */
void im_litert_hide_variables(uint8_t *file, size_t size, struct im_buf *undo);
void im_litert_restore(uint8_t *file, const struct im_buf *undo);

#endif
