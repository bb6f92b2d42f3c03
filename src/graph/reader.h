/* A model format is one folder with one of these, and one line in formats.c. */
#ifndef IM_GRAPH_READER_H
#define IM_GRAPH_READER_H

#include "graph/expose.h"

struct im_reader {
    const char *format, *title;
    /* Optional. By content, and cheaply. A cut file of this format should still be recognised. */
    bool (*recognise)(const uint8_t *bytes, size_t size);
    /* Optional: how the name of such a file ends. It decides only if no reader knows the content.
     */
    const char *suffix;
    /* Fills `graph`, whose arena, format and wanted signature are set. `path` is NULL when there
     * is no file. Optional for an opaque format, where it only lists the external files. */
    bool (*parse)(struct im_graph *graph, const uint8_t *bytes, size_t size, const char *path,
                  struct im_error *err);
    /* See im_graph_infer(). Sets types, shapes, and each layer's class, operation, macs, bytes and
     * setting_inputs, as im_pass_infer() does. totals.h then works out parameters and sums.
     * NULL for an opaque format: one that runtimes run, but whose layers we cannot read. */
    bool (*infer)(struct im_graph *graph, struct im_error *err);
    /* Optional. See im_graph_expose(). */
    bool (*expose)(const struct im_graph *graph, const uint8_t *bytes, size_t size,
                   const struct im_exposure *exposure, struct im_buf *out, struct im_error *err);
    /* Optional, for a format that is a folder: the file in it to parse (g_free() it), or NULL. */
    char *(*find_in_folder)(const char *folder);
};

/* Tried in order; ends with NULL. */
extern const struct im_reader *const im_readers[];

#endif
