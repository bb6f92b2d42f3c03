/* Typed columns and rows: the one input of the terminal, CSV, Markdown and XLSX writers. */
#ifndef IM_TABLE_TABLE_H
#define IM_TABLE_TABLE_H

#include "table/format.h"
#include "util/arena.h"
#include "util/json.h"

/* Says how people see a number; CSV always has it plain. */
enum im_column_type {
    IM_COLUMN_TEXT,
    IM_COLUMN_COUNT,  /* 2,078,504 */
    IM_COLUMN_NUMBER, /* 12.3 */
    IM_COLUMN_MS,     /* 5.81 us */
    IM_COLUMN_BYTES,  /* 64.0 MB */
    IM_COLUMN_SI,     /* 275 M */
    IM_COLUMN_SHARE,  /* a fraction, as 12.5% */
    IM_COLUMN_BAR,    /* a fraction, as a bar; only on the terminal */
};

struct im_column {
    const char *key;   /* CSV header, with its unit: "median_ms". NULL: not in CSV. */
    const char *title; /* for people: "Median". NULL: only in CSV. */
    enum im_column_type type;
};

struct im_cell {
    const char *text; /* NULL if unknown */
    double number;    /* NaN if unknown */
};

struct im_table {
    struct im_arena *arena;
    GArray *columns; /* struct im_column */
    GArray *cells;   /* struct im_cell, row by row */
};

struct im_table *im_table_new(const struct im_column *columns, size_t count);
void im_table_free(struct im_table *table);
IM_DEFINE_AUTOPTR(im_table, im_table_free)

/* Only before the first cell. Copies the names. */
void im_table_add_column(struct im_table *table, const struct im_column *column);
/* Each fills the next cell, left to right and then down. NULL, NaN and a negative count are
 * unknown. Text may be any bytes. */
void im_table_text(struct im_table *table, const char *text);
void im_table_number(struct im_table *table, double number);
void im_table_count(struct im_table *table, int64_t count);

/* After the last cell: adds a column without a title for each key that the table lacks. `records`
 * is an array with an object for each row. */
void im_table_extend(struct im_table *table, const json_t *records);
size_t im_table_rows(const struct im_table *table);
const struct im_cell *im_table_cell(const struct im_table *table, size_t row, size_t column);
/* A cell as people see it, not yet escaped; "-" if unknown. Free it with g_free(). */
char *im_table_cell_text(const struct im_table *table, size_t row, size_t column);
char *im_table_number_text(enum im_column_type type, double number);

/* To fit the style's width, it gives columns that are the same in all rows once, below the table,
 * and then shortens the widest text columns. Bars go if the rows' names need their room. */
void im_table_write_text(const struct im_table *table, const struct im_style *style, GString *out);
void im_table_write_csv(const struct im_table *table, GString *out);
void im_table_write_markdown(const struct im_table *table, GString *out);
/* An object for each row, by the keys of the columns. */
json_t *im_table_json(const struct im_table *table);

/* One CSV field, quoted if needed. Text that a spreadsheet would run gets a leading apostrophe. */
void im_csv_append_text(GString *out, const char *text, char separator);
/* A field without the apostrophe that keeps a spreadsheet from running it. */
const char *im_csv_unguarded(const char *field);
/* Text that stays text in Markdown, also in a table cell. */
void im_markdown_append_text(GString *out, const char *text);

#endif
