#include "options/secrets.h"

#include <glib.h>
#include <string.h>

/* MAX_TOKENS, TOKENIZERS_PARALLELISM and KEY_CACHE_PRECISION are no secrets. */
#define SECRET_NAME                                                                                \
    "(PASSW|PASSPHRASE|PWD|SECRET|CREDENTIAL|AUTH|BEARER|COOKIE|LICEN[CS]E|TOKEN(?!S|IZER)|"       \
    "(KEY|KEY_ID|(?<![A-Z])(PASS|PAT|PIN|SIG)|SIGNATURE)(?![A-Z_]))"
#define TUNING_NAME                                                                                \
    "^((OMP|GOMP|KMP|MKL|OPENBLAS|DNNL|ONEDNN|TBB|MALLOC|OV|OPENVINO|ORT|TF|TFLITE|XNNPACK|CUDA|"  \
    "VK|MESA|LC)_|(GLIBC_TUNABLES|LD_PRELOAD|(LD|ADSP)_LIBRARY_PATH|LANG|TZ|TMPDIR)$)"
#define HARMLESS_VALUE "^(|-?[0-9]{1,5}(\\.[0-9]{1,3})?|true|false|yes|no|on|off|auto|none)$"
#define MARK "\\*{3}[0-9a-f]{6}"
#define URL_SECRET "://\\K[^/\\s]+(?=@)|[?&][\\w.-]*" SECRET_NAME "[\\w.-]*=\\K[^&#\\s]+"

/* A shorter value turns up in other words by chance. */
enum { MARK_DIGITS = 6, SHORTEST_SCRUBBED = 6, SHORTEST_NAMED_SCRUBBED = 3 };

static bool matches(const char *pattern, const char *text) {
    return g_regex_match_simple(pattern, text, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static void append_mark(GString *out, const char *secret) {
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, secret, -1);

    if (g_str_has_prefix(secret, IM_HIDDEN_MARK) && strlen(secret) <= MARK_DIGITS + 3)
        g_string_append(out, secret);
    else
        g_string_append_printf(out, IM_HIDDEN_MARK "%.*s", MARK_DIGITS, hash);
}

static gboolean mark_match(const GMatchInfo *match, GString *out, void *unused) {
    g_autofree char *secret = g_match_info_fetch(match, 0);

    (void)unused;
    append_mark(out, secret);
    return FALSE;
}

char *im_secrets_hide_urls(const char *text) {
    if (!strstr(text, "://"))
        return g_strdup(text);
    g_autoptr(GRegex) regex = g_regex_new(URL_SECRET, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    g_autofree char *before = NULL;
    char *hidden = g_strdup(text);

    /* A hidden parameter may have held the slash that kept a password from matching. */
    while (g_strcmp0(before, hidden) != 0) {
        g_free(before);
        before = hidden;
        hidden = g_regex_replace_eval(regex, before, -1, 0, 0, mark_match, NULL, NULL);
    }
    return hidden;
}

static const char *value_of(const char *pair) {
    return strchr(pair, '=') ? strchr(pair, '=') + 1 : pair;
}

static bool name_matches(const char *pattern, const char *pair) {
    g_autofree char *name = g_strndup(pair, strcspn(pair, "="));

    return matches(pattern, name);
}

static char *hide_value(const char *pair) {
    GString *out = g_string_new_len(pair, value_of(pair) - pair);

    append_mark(out, value_of(pair));
    return g_string_free(out, FALSE);
}

char *im_secrets_hide(const char *pair) {
    bool harmless = name_matches(TUNING_NAME, pair) || matches(HARMLESS_VALUE, value_of(pair));

    return harmless ? im_secrets_hide_property(pair) : hide_value(pair);
}

char *im_secrets_hide_property(const char *pair) {
    g_autofree char *shown = im_secrets_hide_urls(pair);
    /* A value may be a map of further properties, such as {api_key:...}. */
    bool nested = matches(SECRET_NAME "\\w*\"?[:=](?!" MARK ")", value_of(shown));

    return nested || name_matches(SECRET_NAME, pair) ? hide_value(pair) : g_steal_pointer(&shown);
}

bool im_secrets_are_hidden(const char *text) {
    return strstr(text, IM_HIDDEN_MARK) && matches(MARK "($|[@&#])", text);
}

static void scrub(GString *text, const char *secret, size_t shortest) {
    if (strlen(secret) >= shortest)
        g_string_replace(text, secret, IM_HIDDEN_MARK, 0);
}

char *im_secrets_scrub(const char *text, const char *const *pairs, size_t count,
                       char *(*hide)(const char *pair)) {
    GString *out = g_string_new(text);

    for (size_t i = 0; *text && i < count; i++) {
        g_autofree char *shown = hide(pairs[i]);

        if (g_str_has_prefix(value_of(shown), IM_HIDDEN_MARK))
            scrub(out, value_of(pairs[i]),
                  name_matches(SECRET_NAME, pairs[i]) ? SHORTEST_NAMED_SCRUBBED
                                                      : SHORTEST_SCRUBBED);
    }
    g_autofree char *scrubbed = g_string_free(out, FALSE);

    return im_secrets_hide_urls(scrubbed);
}
