/* People name a zip archive as a model: a MediaPipe .task bundle, a download, a checkpoint. */
#ifndef IM_GRAPH_ZIP_H
#define IM_GRAPH_ZIP_H

#include <stddef.h>
#include <stdint.h>

/* NULL unless the bytes are a zip archive. Else the rest of a sentence about the file, with the
 * models in it and the next step. Free it with g_free(). */
char *im_describe_zip(const uint8_t *bytes, size_t size);

#endif
