/* What OpenVINO's benchmark_app prints and saves, as results without samples.
 *
 * Each reader appends a result per run to `results`, and none if the content is not of its kind.
 * Text is as from im_text_decode(). `name` is for messages and for the results' `source`. */
#ifndef IM_IMPORT_BENCHMARK_APP_H
#define IM_IMPORT_BENCHMARK_APP_H

#include "result/result.h"

void im_import_log(const char *text, const char *name, GPtrArray *results);
bool im_import_report_csv(const char *text, const char *name, GPtrArray *results,
                          struct im_error *err);
bool im_import_report_json(json_t *document, const char *name, GPtrArray *results,
                           struct im_error *err);

/* A result marked as imported, with its `source`. Line 0 is none. */
struct im_result *im_import_result_new(const char *tool, const char *name, size_t line);
/* Also names the model after its file. The path may be one of Windows. */
void im_import_set_model_path(struct im_result *result, const char *path);

#endif
