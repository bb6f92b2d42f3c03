/* Delimited text as programs write it and as spreadsheets save it again. */
#ifndef IM_IMPORT_CSV_H
#define IM_IMPORT_CSV_H

#include <stdint.h>

#include "util/arena.h"

/* The separators to try, most likely first. */
#define IM_CSV_SEPARATORS ",;\t|"

/* Start from {.next = text, .separator = ...}; the text is as from im_text_decode(). */
struct im_csv {
    const char *next;
    char separator;
    size_t lines_read;
    size_t line;   /* where the latest row starts, from 1 */
    bool unclosed; /* the latest row ends inside quotes; its last field is then empty */
};

/* The next row that has any text, each field without blanks around it. NULL at the end. Free it
 * with g_strfreev(). */
char **im_csv_next(struct im_csv *csv);
/* The separator of the line that holds text[at]. A comma may be a decimal mark, so the others go
 * first; blanks come last, if `blanks` allows them. A comma if the line has none. */
char im_csv_separator(const char *text, size_t at, bool blanks);
/* "Median latency (ms)" as "median_latency_ms". Free it with g_free(). */
char *im_csv_key(const char *label);
/* Whether the row's only word is "Total" or the like. */
bool im_csv_is_total(char **row);

/* Which decimal marks a file has shown beyond doubt. Start from {0}. */
struct im_decimals {
    bool point, comma;
};

void im_decimals_learn(struct im_decimals *decimals, const char *field);
/* NaN for an empty field or "N/A". Fails for other text, and for "1,234" unless the file has shown
 * which mark it uses. */
bool im_decimals_read(const struct im_decimals *decimals, const char *field, double *value,
                      struct im_error *err);

#endif
