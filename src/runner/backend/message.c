/* Runtimes wrap the one sentence that matters in source locations and C++ signatures. */
#include <ctype.h>
#include <string.h>

#include "runner/backend/support.h"

enum { MAX_MESSAGE_BYTES = 1500 };

/* The end of the word at `word` if it is "path/file.cc:123", else NULL. */
static const char *skip_location(const char *word) {
    static const char *const endings[] = {".cc:", ".cpp:", ".h:", ".hpp:"};
    size_t length = strcspn(word, " ");

    for (size_t at = 0; at < length; at++) {
        for (size_t i = 0; word[at] == '.' && i < IM_COUNT(endings); i++) {
            if (im_starts_with(word + at, endings[i]) &&
                isdigit((unsigned char)word[at + strlen(endings[i])]))
                return word + length;
        }
    }
    return NULL;
}

static const char *skip_brackets(const char *text, char open, char close) {
    int depth = 0;

    for (; *text; text++) {
        depth += (*text == open) - (*text == close);
        if (depth == 0)
            return text + 1;
    }
    return text;
}

/* A location may be followed by "type space::function(arguments) const [with T = ...]". */
static const char *skip_signature(const char *text) {
    const char *open = strchr(text, '('), *scope = strstr(text, "::");

    if (!open || !scope || scope > open)
        return text;
    const char *sentence = strstr(text, ". ");

    if (sentence && sentence < open)
        return text;
    text = skip_brackets(open, '(', ')');
    while (im_starts_with(text, "::") && strchr(text, '(')) { /* a lambda within the function */
        text = skip_brackets(strchr(text, '('), '(', ')');
        text += strspn(text, ">");
    }
    if (im_starts_with(text, " const"))
        text += strlen(" const");
    if (im_starts_with(text, " [with "))
        text = skip_brackets(text + 1, '[', ']');
    return text;
}

static void tidy_line(const char *line, struct im_buf *out) {
    while (*(line += strspn(line, " \t\r"))) {
        const char *after = skip_location(line);
        size_t length = strcspn(line, " \t\r");

        if (after) {
            line = skip_signature(after);
            continue;
        }
        im_buf_printf(out, "%s%.*s", out->size ? " " : "", (int)length, line);
        line += length;
    }
}

/* An exception that was thrown again has a line for each place that it passed. */
static bool is_frame(const char *line) {
    size_t length = strlen(line);

    return (im_starts_with(line, "Exception from ") ||
            (im_starts_with(line, "Check '") && strstr(line, "' failed at "))) &&
           line[length - 1] == ':';
}

void im_message_tidy(const char *text, struct im_buf *out) {
    IM_AUTO_BUF tidy = {0};

    for (const char *next = text; *next && tidy.size <= MAX_MESSAGE_BYTES;) {
        size_t length = strcspn(next, "\n");
        IM_AUTO_BUF line = {0};

        im_buf_append(&line, next, length < IM_ERROR_BYTES ? length : IM_ERROR_BYTES);
        if (!is_frame(im_buf_text(&line)))
            tidy_line(im_buf_text(&line), &tidy);
        next += length + (next[length] == '\n');
    }
    const char *kept = tidy.size ? im_buf_text(&tidy) : text;
    size_t size = strlen(kept);
    bool cut = size > MAX_MESSAGE_BYTES;

    if (cut) {
        for (size = MAX_MESSAGE_BYTES; size && ((unsigned char)kept[size] & 0xC0) == 0x80;)
            size--; /* not within a UTF-8 character */
    }
    im_buf_printf(out, "%.*s%s", (int)size, kept, cut ? "..." : "");
}

bool im_runtime_fail(struct im_error *err, const char *who, const char *text) {
    IM_AUTO_BUF tidy = {0};

    im_message_tidy(text && *text ? text : "it gave no reason", &tidy);
    return im_fail(err, IM_ERR_RUNTIME, "%s: %s", who, im_buf_text(&tidy));
}
