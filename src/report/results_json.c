/* Results as JSON. Samples bypass the JSON tree, which would take five times their size. */
#include <string.h>

#include "report/results.h"

static void append_samples(const struct im_round *round, GString *out) {
    g_string_append(out, "\"samples_ms\": [");
    for (size_t i = 0; i < round->count; i++) {
        double duration_ms = (double)round->samples[i].duration_ns / 1e6;

        g_string_append_printf(out, "%s%.6f", i ? ", " : "", duration_ms);
    }
    g_string_append_c(out, ']');
}

/* A line for each request. */
static void append_tokens(const struct im_round *round, const char *indent, GString *out) {
    g_string_append_printf(out, ",\n%s      \"tokens_ms\": [", indent);
    for (size_t i = 0; i < round->count; i++) {
        const int64_t *times_ns = round->token_ns + i * round->tokens_each;

        g_string_append_printf(out, "%s\n%s        [", i ? "," : "", indent);
        for (size_t j = 0; j < round->tokens_each; j++)
            g_string_append_printf(out, "%s%.6f", j ? ", " : "", (double)times_ns[j] / 1e6);
        g_string_append_c(out, ']');
    }
    g_string_append_printf(out, "\n%s      ]", indent);
}

/* With its samples, each line after `indent`, and no final newline. */
static void write_result(const struct im_result *result, const char *indent, GString *out) {
    /* No string can hold this, as its quotes would be escaped there. */
    static const char placeholder[] = "      \"samples_ms\": \"\"";
    g_autoptr(json_t) document = im_result_to_json(result, IM_WITHOUT_SAMPLES);
    g_autoptr(GString) text = g_string_new(NULL);
    const struct im_round *rounds = (const struct im_round *)(const void *)result->rounds->data;
    size_t next = 0;

    for (size_t i = 0; i < result->rounds->len; i++) {
        if (rounds[i].samples)
            im_json_set_text(json_array_get(json_object_get(document, "rounds"), i), "samples_ms",
                             "");
    }
    im_json_print(document, text);
    g_auto(GStrv) lines = g_strsplit(g_strchomp(text->str), "\n", -1);

    for (char **line = lines; *line; line++) {
        g_string_append_printf(out, "%s%s", line == lines ? "" : "\n", indent);
        while (next < result->rounds->len && !rounds[next].samples)
            next++;
        if (strcmp(*line, placeholder) == 0 && next < result->rounds->len) {
            g_string_append(out, "      ");
            append_samples(&rounds[next], out);
            if (rounds[next].token_ns)
                append_tokens(&rounds[next], indent, out);
            next++;
        } else {
            g_string_append(out, *line);
        }
    }
}

static bool write_json(const void *subject, const struct im_style *style, GString *out,
                       struct im_error *err) {
    const GPtrArray *results = ((const struct im_collection *)subject)->results;
    bool listed = results->len != 1;

    (void)style, (void)err;
    g_string_append(out, listed ? "[\n" : "");
    for (size_t i = 0; i < results->len; i++) {
        write_result(results->pdata[i], listed ? "  " : "", out);
        g_string_append(out, i + 1 < results->len ? ",\n" : "\n");
    }
    g_string_append(out, listed ? "]\n" : "");
    return true;
}

const struct im_format im_format_results_json = {"json", ".json", .write = write_json};
