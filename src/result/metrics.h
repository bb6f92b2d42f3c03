/* The figures of a result. One row here gives a figure its field, its place in JSON, CSV, sheets
 * and pages, and its use in --filter, --sort and --require. */
#ifndef IM_RESULT_METRICS_H
#define IM_RESULT_METRICS_H

#include "table/table.h"

enum im_better { IM_LOWER_IS_BETTER, IM_HIGHER_IS_BETTER, IM_NEITHER_IS_BETTER };
/* How the figures of repeats become one. */
enum im_join { IM_JOIN_MEDIAN, IM_JOIN_MEAN, IM_JOIN_LEAST, IM_JOIN_MOST, IM_JOIN_SUM };
/* The narrowest form that has a column for it. Data formats hold all. */
enum im_breadth { IM_FOR_SHEET, IM_FOR_PAGE, IM_FOR_TERMINAL };

/* The key, which is the field and the CSV column; the title; the unit; the rest of its row. */
/* clang-format off */
#define IM_METRIC_ROWS(X)                                                                          \
    X(median_ms, "Median", MS, LATENCY(median), TYPICAL, .shown = IM_FOR_TERMINAL)                 \
    X(mean_ms, "Mean", MS, LATENCY(mean), PER_PROCESS, JOIN(MEAN))                                 \
    X(min_ms, "Min", MS, LATENCY(min), JOIN(LEAST))                                                \
    X(p90_ms, "p90", MS, LATENCY(p90), PER_PROCESS, .shown = IM_FOR_PAGE)                          \
    X(p99_ms, "p99", MS, LATENCY(p99), PER_PROCESS, .shown = IM_FOR_PAGE)                          \
    X(max_ms, "Max", MS, LATENCY(max), JOIN(MOST), TIMED)                                          \
    X(stddev_ms, "Deviation", MS, LATENCY(stddev), TIMED)                                          \
    X(tail_ms, "Slowest tenth", MS, PER_PROCESS)                                                   \
    X(percentile_ms, "Percentile", MS, PER_PROCESS, OPTIONAL, .shown = IM_FOR_PAGE)                \
    X(median_uncertainty, "Uncertainty", SHARE, JOIN(MOST))                                        \
    X(median_of_all_ms, "Median of all", MS, OPTIONAL, TIMED)                                      \
    X(undisturbed_samples, "Undisturbed", COUNT, NEITHER, OPTIONAL, JOIN(SUM))                     \
    X(cpu_wait_share, "Waited", SHARE, JOIN(MOST))                                                 \
    X(trimmed_low_ms, "Low", MS, TRIMMED(low_ms), JOIN(LEAST), TIMED)                              \
    X(trimmed_high_ms, "High", MS, TRIMMED(high_ms), JOIN(MOST), TIMED)                            \
    X(trimmed_average_all_ms, "Average All", MS, TRIMMED(average_all_ms), JOIN(MEAN),              \
      .shown = IM_FOR_PAGE, TIMED)                                                                 \
    X(trimmed_average_last_ms, "Last", MS, TRIMMED(average_last_ms), JOIN(MEAN), TIMED)            \
    X(throughput_fps, "Items/s", NUMBER, HIGHER, PER_PROCESS, JOIN(MEAN),                          \
      .shown = IM_FOR_TERMINAL)                                                                    \
    X(inferences_per_s, "Inferences/s", NUMBER, HIGHER, PER_PROCESS, JOIN(MEAN))                   \
    X(gmacs_per_s, "GMAC/s", NUMBER, HIGHER, PER_PROCESS)                                          \
    X(real_time_factor, "Real-time factor", NUMBER, OPTIONAL, PER_PROCESS, .shown = IM_FOR_PAGE)   \
    X(sound_s, "Sound (s)", NUMBER, NEITHER, OPTIONAL, JOIN(MEAN))                                 \
    X(missed_deadlines, "Late", COUNT, OPTIONAL, JOIN(SUM), .shown = IM_FOR_PAGE, TIMED)           \
    X(iterations, "Inferences", COUNT, NEITHER, JOIN(SUM))                                         \
    X(warmup_iterations, "Warm-up", COUNT, NEITHER, OPTIONAL, JOIN(SUM))                           \
    X(processes, "Processes", COUNT, NEITHER, JOIN(SUM))                                           \
    X(load_ms, "Load", MS, PER_PROCESS, .shown = IM_FOR_PAGE)                                      \
    X(cached_load_ms, "Cached load", MS, JOIN(MEDIAN), TIMED)                                      \
    X(first_inference_ms, "First inference", MS, JOIN(MEDIAN), TIMED)                              \
    X(baseline_rss_bytes, "Runtime alone", BYTES, JOIN(MOST))                                      \
    X(loaded_rss_bytes, "After load", BYTES, JOIN(MOST))                                           \
    X(peak_rss_bytes, "Memory", BYTES, JOIN(MOST), .shown = IM_FOR_PAGE)                           \
    X(cpu_utilization, "Cores busy", NUMBER, PER_PROCESS, JOIN(MEAN))                              \
    X(energy_per_inference_mj, "Energy (mJ)", NUMBER, JOIN(MEAN), .shown = IM_FOR_PAGE, TIMED)     \
    X(ttft_ms, "First token", MS, GENERATION, TYPICAL, .shown = IM_FOR_TERMINAL)                   \
    X(prefill_tokens_per_s, "Prefill tokens/s", NUMBER, HIGHER, GENERATION, TYPICAL,               \
      .shown = IM_FOR_TERMINAL)                                                                    \
    X(decode_tokens_per_s, "Decode tokens/s", NUMBER, HIGHER, GENERATION, TYPICAL,                 \
      .shown = IM_FOR_TERMINAL)                                                                    \
    X(token_median_ms, "Token median", MS, TOKEN(median), PER_PROCESS)                             \
    X(token_p90_ms, "Token p90", MS, TOKEN(p90), PER_PROCESS)                                      \
    X(token_p99_ms, "Token p99", MS, TOKEN(p99), PER_PROCESS, .shown = IM_FOR_PAGE)                \
    X(kv_cache_bytes, "KV cache", BYTES, GENERATION, JOIN(MOST))                                   \
    X(token_bytes, "Read per token", BYTES, GENERATION, JOIN(MOST))                                \
    X(energy_per_token_mj, "Token energy (mJ)", NUMBER, GENERATION, JOIN(MEAN),                    \
      .shown = IM_FOR_PAGE, TIMED)                                                                 \
    X(kl_divergence, "KL divergence", NUMBER, AGAINST_BASELINE, JOIN(MOST))                        \
    X(parameters, "Parameters", SI, MODEL(parameters), JOIN(MOST))                                 \
    X(macs, "MACs", SI, MODEL(macs), JOIN(MOST))                                                   \
    X(nan_outputs, "NaN outputs", COUNT, JOIN(MOST))                                               \
    X(evaluated_samples, "Evaluated", COUNT, NEITHER, QUALITY, JOIN(LEAST))                        \
    X(top1, "Top-1", SHARE, HIGHER, QUALITY, JOIN(LEAST), .shown = IM_FOR_TERMINAL)                \
    X(top5, "Top-5", SHARE, HIGHER, QUALITY, JOIN(LEAST), .shown = IM_FOR_PAGE)                    \
    X(top1_loss, "Top-1 loss", SHARE, QUALITY, JOIN(MOST))                                         \
    X(cosine, "Cosine", NUMBER, HIGHER, AGAINST_BASELINE, JOIN(LEAST))                             \
    X(mean_cosine, "Mean cosine", NUMBER, HIGHER, AGAINST_BASELINE, JOIN(LEAST),                   \
      .shown = IM_FOR_TERMINAL)                                                                    \
    X(top1_agreement, "Top-1 agreement", SHARE, HIGHER, AGAINST_BASELINE, JOIN(LEAST),             \
      .shown = IM_FOR_PAGE)                                                                        \
    X(top5_agreement, "Top-5 agreement", SHARE, HIGHER, AGAINST_BASELINE, JOIN(LEAST))             \
    X(box_agreement, "Boxes matched", SHARE, HIGHER, AGAINST_BASELINE, JOIN(LEAST),                \
      .shown = IM_FOR_TERMINAL)                                                                    \
    X(sqnr_db, "SNR (dB)", NUMBER, HIGHER, AGAINST_BASELINE, JOIN(LEAST))                          \
    X(mean_sqnr_db, "Mean SNR (dB)", NUMBER, HIGHER, AGAINST_BASELINE, JOIN(LEAST))                \
    X(max_abs_diff, "Largest difference", NUMBER, AGAINST_BASELINE, JOIN(MOST))
/* clang-format on */

/* What is unknown is NaN. */
struct im_figures {
#define IM_FIGURE(key, ...) double key;
    IM_METRIC_ROWS(IM_FIGURE)
#undef IM_FIGURE
};

struct im_metric {
    const char *key, *title;
    size_t offset;              /* in struct im_figures */
    const char *section, *name; /* in a result's JSON, where that is not the key at the top */
    enum im_column_type unit;
    enum im_better better;
    enum im_join join;
    enum im_breadth shown;
    bool per_process;      /* each process gives a value, and so the figure has an interval */
    bool timed;            /* other work on the target moves it */
    bool typical;          /* it is taken from the samples that other work left alone */
    bool optional;         /* left out of JSON when it is unknown */
    bool of_quality;       /* comes from running a data set, not from timing */
    bool against_baseline; /* says how the outputs agree with a baseline's */
};

enum { IM_METRIC_COUNT = sizeof(struct im_figures) / sizeof(double) };
/* In the order of the rows; ends with a NULL key. */
extern const struct im_metric im_metrics[IM_METRIC_COUNT + 1];
#define IM_METRIC(key) (&im_metrics[offsetof(struct im_figures, key) / sizeof(double)])

struct im_figures im_figures_unknown(void);

static inline double im_figure_get(const struct im_figures *figures,
                                   const struct im_metric *metric) {
    return G_STRUCT_MEMBER(const double, figures, metric->offset);
}

static inline void im_figure_set(struct im_figures *figures, const struct im_metric *metric,
                                 double value) {
    G_STRUCT_MEMBER(double, figures, metric->offset) = value;
}

/* By its key, in any letter case, or by a short name such as "latency" or "p99". NULL if unknown.
 */
const struct im_metric *im_metric_find(const char *name);
/* Reads a value, with or without a unit: "20", "800us", "150MB", "70%". */
bool im_metric_parse(const struct im_metric *metric, const char *text, double *value,
                     struct im_error *err);
/* As people see it, but with the digits that a limit on it needs. Free it with g_free(). */
char *im_metric_text(const struct im_metric *metric, double value);
/* A whole number for counts and bytes. */
json_t *im_metric_json(const struct im_metric *metric, double value);

#endif
