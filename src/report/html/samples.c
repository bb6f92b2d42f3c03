/* The charts of one run: its distribution, its course, and the sensors beside it. */
#include <math.h>

#include "report/html/plot.h"
#include "report/html/sections.h"

static void draw_histogram(const struct im_repeat *repeat, GString *out) {
    const struct im_sketch *sketch = repeat->sketch;
    struct im_plot plot = {.out = out,
                           .x = im_axis_ms("Latency", IM_AXIS_EXACT),
                           .y = im_axis("Inferences", IM_AXIS_FROM_ZERO),
                           .low = true};
    double bin_ms = (sketch->high_ms - sketch->low_ms) / IM_SKETCH_BINS;

    im_axis_cover(&plot.x, sketch->low_ms);
    im_axis_cover(&plot.x, sketch->high_ms);
    im_axis_cover(&plot.y, 3); /* keeps the ticks whole */
    for (size_t i = 0; i < IM_SKETCH_BINS; i++)
        im_axis_cover(&plot.y, (double)sketch->bins[i]);
    im_plot_begin(&plot, "Distribution");
    im_html(out, "<path class=\"bins s0\" d=\"M%d %d", im_plot_x(&plot, sketch->low_ms),
            plot.bottom);
    for (size_t i = 0; i < IM_SKETCH_BINS; i++)
        im_html(out, "V%dH%d",
                MIN(im_plot_y(&plot, (double)sketch->bins[i]), plot.bottom - (sketch->bins[i] > 0)),
                im_plot_x(&plot, sketch->low_ms + (double)(i + 1) * bin_ms));
    im_html(out, "V%d\"/>", plot.bottom);
    im_path_begin(&plot, "front", 0);
    im_path_add(&plot, repeat->result->figures.median_ms, 0);
    im_path_add(&plot, repeat->result->figures.median_ms, plot.y.high);
    im_path_end(&plot);
    im_plot_end(&plot);

    g_autofree char *note =
        sketch->beyond ? g_strdup_printf("Dashed: the median. Off the chart: %s slower, up to %s.",
                                         im_format_count((double)sketch->beyond).text,
                                         im_format_ms(repeat->result->figures.max_ms).text)
                       : g_strdup("Dashed: the median.");

    im_plot_close(&plot, note);
}

/* The same for the samples and the sensors, so that they can be read against each other. */
static struct im_plot_axis time_axis(const struct im_sketch *sketch) {
    struct im_plot_axis axis = im_axis_ms("Time since the first inference", IM_AXIS_EXACT);

    im_axis_cover(&axis, 0);
    im_axis_cover(&axis, sketch->slices[sketch->slice_count - 1].at_s * 1000);
    for (size_t i = 0; i < sketch->reading_count; i++)
        im_axis_cover(&axis, sketch->readings[i].at_s * 1000);
    return axis;
}

static void draw_course(const struct im_sketch *sketch, GString *out) {
    struct im_plot plot = {.out = out,
                           .x = time_axis(sketch),
                           .y = im_axis_ms("Latency", IM_AXIS_FROM_ZERO),
                           .low = true};
    const struct im_slice *slices = sketch->slices;
    size_t count = sketch->slice_count;
    bool pooled = sketch->samples > count;

    if (!(slices[count - 1].at_s > 0))
        return;
    im_axis_cover(&plot.y, sketch->high_ms);
    for (size_t i = 0; i < count; i++)
        im_axis_cover(&plot.y, slices[i].mean_ms);
    im_plot_begin(&plot, "Over time");
    if (pooled) {
        im_path_begin(&plot, "band", 0);
        for (size_t i = 0; i < count; i++)
            im_path_add(&plot, slices[i].at_s * 1000, slices[i].max_ms);
        for (size_t i = count; i > 0; i--)
            im_path_add(&plot, slices[i - 1].at_s * 1000, slices[i - 1].min_ms);
        im_path_end(&plot);
    }
    im_path_begin(&plot, "line", 0);
    for (size_t i = 0; i < count; i++)
        im_path_add(&plot, slices[i].at_s * 1000, slices[i].mean_ms);
    im_path_end(&plot);
    im_plot_end(&plot);
    im_plot_close(&plot,
                  pooled ? "Line: the mean. Band: fastest to slowest, cut at the top." : NULL);
}

static void draw_temperature(const struct im_sketch *sketch, GString *out) {
    struct im_plot plot = {
        .out = out, .x = time_axis(sketch), .y = im_axis("°C", IM_AXIS_TIGHT), .low = true};

    for (size_t i = 0; i < sketch->reading_count; i++)
        im_axis_cover(&plot.y, sketch->readings[i].temperature_c);
    if (isnan(plot.y.low))
        return;
    im_plot_begin(&plot, "Temperature");
    im_path_begin(&plot, "line", 1);
    for (size_t i = 0; i < sketch->reading_count; i++)
        im_path_add(&plot, sketch->readings[i].at_s * 1000, sketch->readings[i].temperature_c);
    im_path_end(&plot);
    im_plot_end(&plot);
    im_plot_close(&plot, NULL);
}

static void draw_clocks(const struct im_sketch *sketch, GString *out) {
    static const char *const clusters[IM_SKETCH_CLUSTERS] = {"cluster 0", "cluster 1", "cluster 2",
                                                             "cluster 3"};
    struct im_plot plot = {
        .out = out, .x = time_axis(sketch), .y = im_axis("MHz", IM_AXIS_FROM_ZERO), .low = true};
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    for (size_t i = 0; i < sketch->reading_count; i++) {
        for (size_t c = 0; c < IM_SKETCH_CLUSTERS; c++) {
            im_axis_cover(&plot.y, sketch->readings[i].clocks_mhz[c]);
            while (!isnan(sketch->readings[i].clocks_mhz[c]) && names->len <= c)
                g_ptr_array_add(names, (char *)clusters[names->len]);
        }
    }
    if (names->len == 0)
        return;
    im_plot_begin(&plot, "CPU clocks");
    for (int c = 0; c < (int)names->len; c++) {
        im_path_begin(&plot, "line", c);
        for (size_t i = 0; i < sketch->reading_count; i++)
            im_path_add(&plot, sketch->readings[i].at_s * 1000, sketch->readings[i].clocks_mhz[c]);
        im_path_end(&plot);
    }
    im_plot_end(&plot);
    if (names->len > 1)
        im_plot_legend(&plot, names);
    im_plot_close(&plot, NULL);
}

void im_html_sketch(const struct im_repeat *repeat, GString *out) {
    im_html(out, "<div class=\"charts\">");
    draw_histogram(repeat, out);
    draw_course(repeat->sketch, out);
    draw_temperature(repeat->sketch, out);
    draw_clocks(repeat->sketch, out);
    im_html(out, "</div>");
}
