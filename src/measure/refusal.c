#include "measure/refusal.h"

#include <string.h>

#include "runtimes/kinds.h"
#include "util/text.h"

enum { QUOTED_LINES = 3, QUOTED_BYTES = 600 };

/* The first group of the pattern, or NULL. Free it with g_free(). */
static char *find(const char *pattern, const char *text) {
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;

    return g_regex_match(regex, text, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

/* LiteRT finds that it lacks an operator only when it prepares the model for its shapes. */
static bool explain_missing_operator(const char *log, struct im_error *err) {
    g_autofree char *flex = strstr(log, "Select TensorFlow op")
                                ? find("Node number \\d+ \\((Flex[^)\n]*)\\) failed", log)
                                : NULL;
    g_autofree char *custom = find("unresolved custom op: (.*?)\\.?(\n| See |$)", log);

    if (flex)
        im_error_set(err, err->kind,
                     "the operator %s is TensorFlow's own, and LiteRT runs it only with the Flex "
                     "delegate, which this library lacks\nConvert the model with built-in "
                     "operators only, or give --runtime a build with that delegate: "
                     "https://www.tensorflow.org/lite/guide/ops_select",
                     flex);
    else if (custom)
        im_error_set(err, err->kind,
                     "the operator %s is a custom one, which this LiteRT lacks\nConvert the model "
                     "with built-in operators only, or give --runtime a build that has it.",
                     custom);
    return flex || custom;
}

/* Cuts a long line between words. */
static void quote(char *line, struct im_error *err) {
    char *cut = strlen(line) > QUOTED_BYTES ? g_strrstr_len(line, QUOTED_BYTES, " ") : NULL;

    if (cut)
        *cut = '\0';
    im_error_append(err, "  %.*s%s", QUOTED_BYTES, line, cut ? " ..." : "");
}

void im_refusal_explain(const char *runtime, const struct im_buf *log, struct im_error *err) {
    const char *prefix = runtime ? im_runtime_kind_named(runtime)->log_error_prefix : NULL;
    g_autofree char *text = im_text_decode(im_buf_text(log), log->size);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    int room = QUOTED_LINES;

    if (!prefix || explain_missing_operator(text, err))
        return;
    g_autofree char *op = find("Node number \\d+ \\(([^)\n]*)\\) failed", text);

    if (op)
        im_error_prepend(err, "the operator %s failed", op);
    for (char **line = lines; *line && room > 0; line++) {
        if (!g_str_has_prefix(*line, prefix))
            continue;
        char *said = *line + strlen(prefix), *place_end = strchr(said, ']');

        said = *said == '[' && place_end ? g_strchug(place_end + 1) : said;
        if (*said && !strstr(err->message, said) && room--)
            quote(said, err);
    }
}

bool im_refusal_blames_shapes(const struct im_error *err) {
    static const char pattern[] =
        "^.*(ONNX Runtime: |OpenVINO: |LiteRT could not )"
        "(?is:.*(shape|dimension|\\bdims?\\b|size|length|axis|broadcast|\\bpad|bound|prepare))";

    return err->kind == IM_ERR_RUNTIME &&
           g_regex_match_simple(pattern, err->message, G_REGEX_RAW, 0);
}
