#include "util/text.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

char *im_text_decode(const void *bytes, size_t size) {
    const char *start = size ? bytes : "";
    bool wide = size >= 2 && (!memcmp(start, "\xff\xfe", 2) || !memcmp(start, "\xfe\xff", 2));
    gsize used; /* Asking for it lets a file end in the middle of a character. */
    char *text = wide ? g_convert(start, (gssize)size, "UTF-8", "UTF-16", &used, NULL, NULL)
                      : g_utf8_make_valid(start, (gssize)size);

    if (!text)
        return g_strdup("\ufffd");
    char *out = text;

    for (const char *in = text + (g_str_has_prefix(text, "\ufeff") ? 3 : 0); *in; in++) {
        if (*in != '\r')
            *out++ = *in;
        else if (in[1] != '\n')
            *out++ = '\n';
    }
    *out = '\0';
    return text;
}

static bool reorders_text(gunichar c) {
    return (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

char *im_text_printable(const char *text) {
    GString *out = g_string_new(NULL);

    while (*text) {
        gunichar c = g_utf8_get_char_validated(text, -1);

        if (c >= (gunichar)-2 || g_unichar_iscntrl(c) || reorders_text(c)) {
            g_string_append_printf(out, "\\x%02x", (unsigned char)*text++);
        } else {
            g_string_append_unichar(out, c);
            text = g_utf8_next_char(text);
        }
    }
    return g_string_free(out, FALSE);
}

char *im_text_brief_name(const char *name) {
    enum { LONGEST_WHOLE = 48 };
    size_t first_part = strcspn(name, ";");

    return name[first_part] && first_part > 0 && strlen(name) > LONGEST_WHOLE
               ? g_strdup_printf("%.*s;...", (int)first_part, name)
               : g_strdup(name);
}

size_t im_text_width(const char *text) {
    size_t width = 0;

    for (; *text; text = g_utf8_next_char(text)) {
        gunichar c = g_utf8_get_char(text);

        if (c < 0x80)
            width++;
        else if (!g_unichar_iszerowidth(c))
            width += g_unichar_iswide(c) ? 2 : 1;
    }
    return width;
}

char *im_text_shell_word(const char *text) {
    static const char plain[] = G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "@%+=:,./-_";

    return *text && !text[strspn(text, plain)] ? g_strdup(text) : g_shell_quote(text);
}

enum { LONGEST_COMPARED = 64 };

/* Edits between the two, in any letter case; a swap of neighbours counts once. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length) {
    size_t cost[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1];

    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            size_t differs = g_ascii_tolower(a[i - 1]) != g_ascii_tolower(b[j - 1]);

            cost[i][j] = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + differs);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[a_length][b_length];
}

const char *im_text_nearest(const char *text, const char *const *candidates) {
    size_t length = strlen(text);
    size_t best_distance = length / 3 + 2;
    const char *best = NULL;

    for (; *candidates && length <= LONGEST_COMPARED; candidates++) {
        size_t candidate_length = strlen(*candidates);

        if (candidate_length > LONGEST_COMPARED)
            continue;
        size_t distance = length >= 3 && g_str_has_prefix(*candidates, text)
                              ? 1
                              : edit_distance(text, length, *candidates, candidate_length);
        if (distance < best_distance && distance < length) {
            best_distance = distance;
            best = *candidates;
        }
    }
    return best;
}

bool im_text_to_double(const char *text, double *value) {
    char *end;

    if (!*text || text[strspn(text, "0123456789+-.eE")])
        return false;
    *value = g_ascii_strtod(text, &end);
    return end != text && !*end && isfinite(*value);
}

struct im_figure im_format_number(double value) {
    struct im_figure figure = {"-"};
    double size = fabs(value);

    if (!isfinite(value))
        return figure;
    if (size >= 1e15 || size < 1e-4) {
        snprintf(figure.text, sizeof figure.text, "%.3g", value);
    } else {
        /* The factor keeps 9.996 from being printed as 10.00. */
        int decimals = 2 - (int)floor(log10(size * 1.0005));

        snprintf(figure.text, sizeof figure.text, "%.*f", CLAMP(decimals, 0, 6), value);
    }
    return figure;
}

/* `units` ends with NULL, and each is 1000 times the one before. */
static struct im_figure format_scaled(double amount, const char *const *units) {
    struct im_figure figure = {"-"};
    size_t unit = 0;

    if (!(amount >= 0) || isinf(amount))
        return figure;
    for (; amount >= 999.5 && units[unit + 1]; unit++)
        amount /= 1000;
    if (unit == 0 && amount == floor(amount))
        snprintf(figure.text, sizeof figure.text, "%.0f%s", amount, units[0]);
    else
        snprintf(figure.text, sizeof figure.text, "%.24s%s", im_format_number(amount).text,
                 units[unit]);
    return figure;
}

struct im_figure im_format_ms(double milliseconds) {
    static const char *const units[] = {" ns", " us", " ms", " s", NULL};

    return format_scaled(round(milliseconds * 1e6), units);
}

struct im_figure im_format_bytes(double bytes) {
    static const char *const units[] = {" B", " kB", " MB", " GB", " TB", NULL};

    return format_scaled(bytes, units);
}

struct im_figure im_format_si(double amount) {
    static const char *const units[] = {"", " k", " M", " G", " T", " P", NULL};

    return format_scaled(amount, units);
}

struct im_figure im_format_count(double count) {
    struct im_figure figure = {"-"};
    char digits[24];
    char *out = figure.text;

    if (!(count >= 0 && count < 1e20))
        return figure;
    int length = snprintf(digits, sizeof digits, "%.0f", count);
    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    *out = '\0';
    return figure;
}

struct im_figure im_format_rate(double value) {
    return value >= 999.5 && value < 1e15 ? im_format_count(value) : im_format_number(value);
}

char *im_text_one_line(const char *text) {
    g_autoptr(GString) line = g_string_new(NULL);

    for (const char *at = text; *at; at++) {
        if (*at == '\n' && at > text && g_ascii_isalnum(at[-1]) && g_ascii_isupper(at[1]))
            g_string_append_c(line, '.');
        g_string_append_c(line, *at == '\n' ? ' ' : *at);
    }
    return im_text_printable(line->str);
}
