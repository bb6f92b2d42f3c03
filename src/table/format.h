/* An output format of a command. */
#ifndef IM_TABLE_FORMAT_H
#define IM_TABLE_FORMAT_H

#include <glib.h>

#include "protocol/error.h"

struct im_style {
    bool colour;
    bool unicode; /* bars and histograms may use block characters */
    size_t width; /* of the terminal; 0 when the output goes elsewhere, and nothing may be cut */
};

enum im_ink {
    IM_INK_PLAIN,
    IM_INK_BOLD,
    IM_INK_GREY,
    IM_INK_GREEN,
    IM_INK_YELLOW,
    IM_INK_RED,
    IM_INK_CYAN,
    IM_INK_WHITE,
};

/* Appends text, coloured if the style allows. Pass users' text through im_text_printable(). */
void im_style_print(const struct im_style *style, GString *out, enum im_ink ink, const char *format,
                    ...) IM_PRINTF(4, 5);

struct im_format {
    const char *name;
    const char *extension; /* ".json"; NULL if only --format selects it */
    bool binary;           /* never written to a terminal */
    /* `subject` is what the command hands to im_call_write(). */
    bool (*write)(const void *subject, const struct im_style *style, GString *out,
                  struct im_error *err);
};

#endif
