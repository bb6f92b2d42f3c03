/* What llama.cpp's llama-bench prints: JSON, JSON lines, CSV and Markdown. */
#ifndef IM_IMPORT_LLAMA_BENCH_H
#define IM_IMPORT_LLAMA_BENCH_H

#include "import/csv.h"
#include "result/result.h"

enum { IM_LLAMA_BENCH_MAX_TESTS = 100000, IM_LLAMA_BENCH_MAX_COLUMNS = 200 };

/* Each appends a result per test to `results`, and none if the text is not of its kind. Text is as
 * from im_text_decode(). `name` is for messages and for the results' `source`. */
bool im_import_llama_bench_json(const char *text, const char *name, GPtrArray *results,
                                struct im_error *err);
bool im_import_llama_bench_table(const char *text, const char *name, GPtrArray *results,
                                 struct im_error *err);

/* The rest is shared by the two files. */

/* One row of any form. */
struct im_llama_test {
    json_t *fields; /* by the names that the JSON form has; a table's values are text */
    size_t line;
    bool is_brief; /* from Markdown, which shows a setting only where it is not the default */
};

/* llama_bench_tests.c */
bool im_llama_tests_to_results(const GArray *tests, const struct im_decimals *decimals,
                               const char *name, GPtrArray *results, struct im_error *err);

#endif
