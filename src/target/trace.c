#include "target/trace.h"

#include <string.h>

#include "protocol/fields.h"
#include "util/log.h"
#include "util/text.h"

enum { QUOTED_LINES = 8, QUOTED_LINE_BYTES = 240 };

/* How much of a field's value is safe to show. */
static size_t shown_length(const struct im_field *field) {
    static const char *const pairs[] = {"env", "property", NULL};
    /* A user's command, and what a runtime may repeat of its environment and properties. */
    static const char *const texts[] = {"command", "message", "reason", NULL};

    if (g_strv_contains(pairs, field->key))
        return strchr(field->value, '=') ? strcspn(field->value, "=") + 1 : 0;
    if (g_strv_contains(texts, field->key) || g_str_has_prefix(field->key, "effective."))
        return 0;
    return strlen(field->value);
}

void im_trace_frame(const char *target, const char *direction, const struct im_frame *frame) {
    g_autoptr(GString) text = g_string_new(NULL);

    if (frame->type == IM_MSG_DATA || frame->type == IM_MSG_LOG || frame->type == IM_MSG_FEED) {
        g_string_printf(text, " %zu bytes", frame->payload.size);
    } else {
        for (struct im_field field = {0}; im_fields_next(&frame->payload, &field);) {
            size_t length = shown_length(&field);

            g_string_append_printf(text, " %s=%.*s%s", field.key, (int)length, field.value,
                                   field.value[length] ? "..." : "");
        }
    }
    g_autofree char *printable = im_text_printable(text->str);

    im_log(IM_LOG_NOTICE, "%s %s %s #%u%s", target, direction, im_frame_name(frame->type),
           frame->worker, printable);
}

/* Between words: half of a secret would no longer be recognized and hidden. */
static void shorten(char *line) {
    if (strlen(line) <= QUOTED_LINE_BYTES)
        return;
    line[QUOTED_LINE_BYTES] = 0;
    char *space = strrchr(line, ' ');

    *(space ? space : line) = 0;
}

void im_trace_quote(const struct im_buf *output, struct im_error *err) {
    g_autofree char *text = im_text_decode(im_buf_text(output), output->size);
    g_auto(GStrv) lines = g_strsplit(g_strstrip(text), "\n", -1);
    size_t count = g_strv_length(lines);

    for (size_t i = count > QUOTED_LINES ? count - QUOTED_LINES : 0; i < count; i++) {
        shorten(lines[i]);
        g_autofree char *line = im_text_printable(lines[i]);

        if (*line)
            im_error_append(err, "  %s", line);
    }
}
