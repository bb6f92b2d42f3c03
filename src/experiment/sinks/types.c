#include "experiment/sinks/types.h"

#include <string.h>

#include "report/report.h"

/* Name, extension, another extension, and the format if it is a page. */
#define TYPES(X)                                                                                   \
    X("json", ".json", NULL, NULL)                                                                 \
    X("csv", ".csv", NULL, NULL)                                                                   \
    X("sqlite", ".db", ".sqlite", NULL)                                                            \
    X("html", ".html", ".htm", &im_format_report_html)                                             \
    X("xlsx", ".xlsx", NULL, &im_format_report_xlsx)

#define NAME(name, ...) name,
#define ROW(...) {__VA_ARGS__},

const char *const im_sink_types[] = {TYPES(NAME) NULL};

static const struct {
    const char *name, *extension, *other_extension;
    const struct im_format *page;
} rows[] = {TYPES(ROW)};

const char *im_sink_type_of(const char *path) {
    g_autofree char *lower = g_ascii_strdown(path, -1);

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        if (g_str_has_suffix(lower, rows[i].extension) ||
            (rows[i].other_extension && g_str_has_suffix(lower, rows[i].other_extension)))
            return rows[i].name;
    }
    return NULL;
}

const struct im_format *im_sink_page_format(const char *type) {
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        if (strcmp(type, rows[i].name) == 0)
            return rows[i].page;
    }
    return NULL;
}
