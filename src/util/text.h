/* Text from files and users on the way in, and figures on the way out. Free results with g_free().
 */
#ifndef IM_UTIL_TEXT_H
#define IM_UTIL_TEXT_H

#include <glib.h>
#include <stdbool.h>

/* Valid UTF-8 with LF line ends and no BOM, from UTF-8 or from UTF-16 that says so by its BOM. A
 * bad byte becomes U+FFFD, as does the whole of damaged UTF-16. */
char *im_text_decode(const void *bytes, size_t size);
/* Safe on a terminal and on one line: control characters and bad bytes are written as \xNN. */
char *im_text_printable(const char *text);
/* The same for a message and its advice: a sentence for each line. */
char *im_text_one_line(const char *text);
/* A layer's name for people. TFLite's converter joins the names of all that it fused, the last
 * layer's first; a long one is cut after that. */
char *im_text_brief_name(const char *name);
/* Terminal columns that valid UTF-8 takes. */
size_t im_text_width(const char *text);
/* Quoted for a POSIX shell, if it needs to be. */
char *im_text_shell_word(const char *text);
/* The candidate that `text` is most likely a slip for, or NULL. `candidates` ends with NULL. */
const char *im_text_nearest(const char *text, const char *const *candidates);
/* A finite decimal number with nothing after it, whatever the locale. */
bool im_text_to_double(const char *text, double *value);

/* A figure by value, so that it can stand in an argument list: im_format_ms(t).text */
struct im_figure {
    char text[40];
};

/* All give "-" for NaN, and those of amounts also for a negative value. */
struct im_figure im_format_ms(double milliseconds); /* "812 ns", "5.81 us", "12.3 ms", "2.05 s" */
struct im_figure im_format_bytes(double bytes);     /* "64.0 MB", in powers of 1000 */
struct im_figure im_format_si(double amount);       /* "2.08 M" */
struct im_figure im_format_count(double count);     /* "2,078,504" */
struct im_figure im_format_rate(double value);      /* as a count from 1,000 on, else as a number */
struct im_figure im_format_number(double value);    /* at least three significant digits */

#endif
