/* A result's samples on the terminal: the histogram, and ModelBench's figures and listing. */
#include <math.h>

#include "report/results.h"
#include "stats/summary.h"
#include "util/text.h"

enum { BINS = 32, LEVELS = 8, FEWEST_FOR_HISTOGRAM = 10 };

void im_result_write_histogram(const struct im_result *result, const struct im_style *style,
                               GString *out) {
    static const char *const blocks[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const marks[] = {" ", ".", ".", ":", ":", "+", "+", "#", "#"};
    size_t count, heights[BINS] = {0}, tallest = 1, beyond = 0;
    g_autofree double *samples = im_result_samples_ms(result, &count);

    im_stats_sort(samples, count);
    if (count < FEWEST_FOR_HISTOGRAM || samples[0] == samples[count - 1])
        return;
    /* A few stalls would squeeze all the rest into one bar. */
    double low = samples[0];
    double high = MIN(samples[count - 1], low + 2 * (im_stats_quantile(samples, count, 0.9) - low));

    high = high > low ? high : samples[count - 1];
    for (size_t i = 0; i < count; i++) {
        if (samples[i] > high) {
            beyond++;
            continue;
        }
        size_t bin = MIN((size_t)((samples[i] - low) / (high - low) * BINS), BINS - 1);

        heights[bin]++;
        tallest = MAX(tallest, heights[bin]);
    }
    g_string_append_printf(out, "  %-12s%s ", "Histogram", im_format_ms(low).text);
    for (size_t i = 0; i < BINS; i++) {
        size_t level = (heights[i] * LEVELS + tallest - 1) / tallest;

        im_style_print(style, out, IM_INK_CYAN, "%s",
                       style->unicode ? blocks[level] : marks[level]);
    }
    g_string_append_printf(out, " %s", im_format_ms(high).text);
    if (beyond)
        im_style_print(style, out, IM_INK_GREY, "  (%s slower)",
                       im_format_count((double)beyond).text);
    g_string_append_c(out, '\n');
}

void im_result_write_trimmed(const struct im_result *result, const struct im_style *style,
                             GString *out) {
    const struct im_figures *figures = &result->figures;

    im_style_print(style, out, IM_INK_BOLD, "Latency (ms)");
    g_string_append_printf(out, "\n  Low: %.3f  High: %.3f  Average: All: %.3f  Last: %.3f",
                           figures->trimmed_low_ms, figures->trimmed_high_ms,
                           figures->trimmed_average_all_ms, figures->trimmed_average_last_ms);
}

void im_result_write_listing(const struct im_result *result, const struct im_style *style,
                             GString *out) {
    size_t total;
    g_autofree double *all = im_result_samples_ms(result, &total);
    double *samples = all;

    for (size_t i = 0; i < result->rounds->len; i++) {
        const struct im_round *round = &g_array_index(result->rounds, struct im_round, i);
        size_t count = round->samples ? round->count : 0;
        size_t trim = im_result_round_trim(result, count);

        im_stats_sort(samples, count);
        im_style_print(style, out, IM_INK_WHITE, "[ ");
        for (size_t j = 0; j < count; j++) {
            bool kept = j >= trim && j < count - trim;

            if (j > 0)
                im_style_print(style, out, IM_INK_GREY, ", ");
            im_style_print(style, out, kept ? IM_INK_GREEN : IM_INK_GREY, "%.3f", samples[j]);
        }
        im_style_print(style, out, IM_INK_WHITE, " ], ");
        g_string_append_c(out, '\n');
        samples += count;
    }
}
