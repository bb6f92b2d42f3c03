/* One run of benchmark_app while its log or report is being read. */
#ifndef IM_IMPORT_RUN_H
#define IM_IMPORT_RUN_H

#include "import/benchmark_app.h"

/* A row of a -pc table. */
struct im_counter {
    const char *name, *status, *op, *kernel;
    double time_ms, cpu_ms;
};

struct im_logged_run {
    struct im_result *result;
    double read_ms, reshape_ms, compile_ms, duration_ms;
    bool has_flags;   /* the command line is known */
    GArray *counters; /* struct im_counter: the table being read */
    GPtrArray *tables;
};

struct im_logged_run *im_logged_run_new(const char *name, size_t line);
void im_logged_run_free(struct im_logged_run *run);
IM_DEFINE_AUTOPTR(im_logged_run, im_logged_run_free)

/* A flag in its C++ or Python spelling, with or without dashes. Others are left out. */
void im_logged_run_set_flag(struct im_logged_run *run, const char *flag, const char *value);
/* A setting that was in force. Text that is a count is kept as one; blank text is left out. */
void im_logged_run_set_effective(struct im_logged_run *run, const char *key, const char *value);
void im_logged_run_add_property(struct im_logged_run *run, const char *name, const char *value);
/* 50 is the median. */
void im_logged_run_set_percentile(struct im_logged_run *run, int64_t percent, double latency_ms);
/* -pcseq: a group of shapes, and then its figures under labels such as "Median" and "AVG". */
void im_logged_run_add_shape_group(struct im_logged_run *run, const char *shapes);
void im_logged_run_set_group_latency(struct im_logged_run *run, const char *label,
                                     double latency_ms);
/* Copies the strings. */
void im_logged_run_add_counter(struct im_logged_run *run, const struct im_counter *counter);
void im_logged_run_end_table(struct im_logged_run *run);
bool im_logged_run_has_counters(const struct im_logged_run *run);
/* Hands the result over. A run with neither figures nor counters has failed, with `error` if any.
 */
struct im_result *im_logged_run_finish(struct im_logged_run *run, const char *error);

#endif
