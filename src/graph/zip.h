/* People name a zip archive as a model: a MediaPipe .task bundle, a download, a checkpoint. */
#ifndef IM_GRAPH_ZIP_H
#define IM_GRAPH_ZIP_H

#include "graph/graph.h"

/* NULL unless the bytes are a zip archive. Else the rest of a sentence about the file, with the
 * models in it and the next step. Free it with g_free(). */
char *im_describe_zip(const uint8_t *bytes, size_t size);
/* Sets `part` if the bytes are a zip archive with this member. Fails if that is compressed. */
bool im_zip_find_stored(const uint8_t *bytes, size_t size, const char *member,
                        struct im_file_part *part, struct im_error *err);

#endif
