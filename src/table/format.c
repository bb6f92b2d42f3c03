#include "table/format.h"

void im_style_print(const struct im_style *style, GString *out, enum im_ink ink, const char *format,
                    ...) {
    static const char *const codes[] = {
        [IM_INK_BOLD] = "1", [IM_INK_GREY] = "90", [IM_INK_GREEN] = "32", [IM_INK_YELLOW] = "33",
        [IM_INK_RED] = "31", [IM_INK_CYAN] = "36", [IM_INK_WHITE] = "97",
    };
    bool coloured = style->colour && ink != IM_INK_PLAIN;
    va_list arguments;

    if (coloured)
        g_string_append_printf(out, "\033[%sm", codes[ink]);
    va_start(arguments, format);
    g_string_append_vprintf(out, format, arguments);
    va_end(arguments);
    if (coloured)
        g_string_append(out, "\033[0m");
}
