/* A profile for other programs: CSV, a trace for Perfetto and Chrome, and pictures. */
#include <math.h>

#include "report/graph/graph_formats.h"
#include "report/html/roofline.h"
#include "report/profile/profile_formats.h"

enum { PROCESS = 1, LAYER_TRACK = 1, STAGE_TRACK = 2 };

static bool write_csv(const void *subject, const struct im_style *style, GString *out,
                      struct im_error *err) {
    g_autoptr(im_table) table = im_profile_table(subject, NULL, NULL);

    (void)style, (void)err;
    im_table_write_csv(table, out);
    return true;
}

static void add_label(json_t *events, const char *what, int track, const char *name) {
    json_array_append_new(events,
                          json_pack("{ss,ss,si,si,s{so}}", "name", what, "ph", "M", "pid", PROCESS,
                                    "tid", track, "args", "name", im_json_text(name)));
}

/* In whole nanoseconds, so that no slice overlaps the next by rounding. */
static void add_track(json_t *events, int track, const char *category,
                      const struct im_profile_rows *rows, const struct im_mapping *mapping) {
    double start_ns = 0;

    for (size_t i = 0; i < rows->count; i++) {
        g_autoptr(json_t) row = im_mapping_write(mapping, &rows->items[i], json_object());
        double duration_ns = round(rows->items[i].time_ms * 1e6);

        json_array_append_new(
            events, json_pack("{sO,ss,ss,si,si,sf,sf,sO}", "name", json_object_get(row, "name"),
                              "cat", category, "ph", "X", "pid", PROCESS, "tid", track, "ts",
                              start_ns / 1e3, "dur", duration_ns / 1e3, "args", row));
        start_ns += duration_ns;
    }
}

/* The mean inference: each row as long as its mean time, one after the other. */
static bool write_trace(const void *subject, const struct im_style *style, GString *out,
                        struct im_error *err) {
    const struct im_result *result = im_profile_view_result(subject);
    g_autoptr(json_t) document = im_json_document();
    g_autofree char *title =
        g_strdup_printf("%s on %s: the mean inference", result->model.name, result->runtime.name);
    json_t *events = json_array();

    (void)style, (void)err;
    add_label(events, "process_name", LAYER_TRACK, title);
    add_label(events, "thread_name", LAYER_TRACK, "Layers");
    add_label(events, "thread_name", STAGE_TRACK, "Stages");
    add_track(events, LAYER_TRACK, "layer", &result->profile->layers, &im_layer_row_mapping);
    add_track(events, STAGE_TRACK, "stage", &result->profile->stages, &im_stage_row_mapping);
    im_json_set_text(document, "displayTimeUnit", "ns");
    im_json_set(document, "traceEvents", events);
    im_json_print(document, out);
    return true;
}

static char *title_of(const struct im_result *result) {
    return g_strdup_printf("%s on %s", result->model.name, result->runtime.name);
}

static bool write_graph(const void *subject, const struct im_style *style, GString *out,
                        struct im_error *err) {
    const struct im_profile_view *view = subject;
    g_autofree char *title = title_of(im_profile_view_result(view));

    (void)style;
    return im_stages_draw_times(view->stages, title, out, err);
}

/* Without limits, as on a GPU, there is no roofline, and the graph is the only picture. */
static bool write_svg(const void *subject, const struct im_style *style, GString *out,
                      struct im_error *err) {
    const struct im_result *result = im_profile_view_result(subject);
    g_autofree char *title = title_of(result);

    if (!im_roofline_can_draw(result->profile))
        return write_graph(subject, style, out, err);
    im_roofline_write_file(im_profile_view_rows(subject), result->profile->limits, title, out);
    return true;
}

const struct im_format im_profile_format_csv = {"csv", ".csv", .write = write_csv};
const struct im_format im_profile_format_trace = {"trace", ".trace.json", .write = write_trace};
const struct im_format im_profile_format_svg = {"svg", ".svg", .write = write_svg};
const struct im_format im_profile_format_graph = {"graph", ".graph.svg", .write = write_graph};
