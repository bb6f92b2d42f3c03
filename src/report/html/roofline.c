#include "report/html/roofline.h"

#include <math.h>
#include <string.h>

#include "report/html/plot.h"

enum { LARGEST_RADIUS = 15, SMALLEST_RADIUS = 2, MOST_NAMES = 6, NAME_LETTERS = 24 };
enum { LETTER_WIDTH = 6, LINE_HEIGHT = 13, GAP = 4, LEGEND_PITCH = 115 };

/* Points of less of the time would stretch the axes for nothing. They stand at the edge. */
static const double least_share_for_axes = 0.002;

static const char file_style[] =
    "text{font:12px sans-serif;fill:#586274;text-anchor:middle}.y text,.end{text-anchor:end}"
    ".start{text-anchor:start}.grid{stroke:#e1e4ea}.heading{font-size:15px;fill:#1b2330}"
    ".s0{color:#0072b2}.s1{color:#d55e00}.s5{color:#586274}"
    ".roof{fill:none;stroke:#1b2330;stroke-width:1.5}.front{fill:none;stroke:#586274;"
    "stroke-dasharray:4 3}.point{fill:currentcolor;fill-opacity:.45;stroke:currentcolor}"
    ".band{fill:currentcolor;opacity:.08}.leader{stroke:#586274;stroke-width:.6}"
    ".label{font-size:11px;fill:#1b2330;stroke:#fff;stroke-width:3;paint-order:stroke}";

struct box {
    int left, top, right, bottom;
};

struct roofline {
    struct im_plot plot;
    const struct im_peak *limits;
    GPtrArray *rows;  /* the slowest first */
    GPtrArray *types; /* struct im_peak_rate: those that rows multiply in */
    GArray *taken;    /* struct box: where text stands */
    double top_rate;  /* of those types */
    double no_macs_x; /* where rows without MACs stand */
    bool lacks_macs;
};

static bool has_point(const struct im_profile_row *row) {
    return row->bound && row->time_ms > 1e-9 && row->time_ms < 1e12 && row->bytes > 0;
}

static int slowest_first(const void *first, const void *second) {
    double a = (*(struct im_profile_row *const *)first)->time_ms;
    double b = (*(struct im_profile_row *const *)second)->time_ms;

    return (a < b) - (a > b);
}

/* A row without MACs has no place on the axis. It gets one at the left, at the height that its
 * bytes a second give there, so that it is as far under the slopes as it is under the bandwidths.
 */
static double x_of(const struct roofline *roofline, const struct im_profile_row *row) {
    return row->macs > 0 ? (double)row->macs / (double)row->bytes : roofline->no_macs_x;
}

static double y_of(const struct roofline *roofline, const struct im_profile_row *row) {
    return x_of(roofline, row) * (double)row->bytes / row->time_ms / 1e6;
}

static void add_type(struct roofline *roofline, const char *precision) {
    const struct im_peak_rate *rate = im_peak_compute(roofline->limits, precision);

    if (rate && !g_ptr_array_find(roofline->types, rate, NULL)) {
        g_ptr_array_add(roofline->types, (void *)rate);
        roofline->top_rate = fmax(roofline->top_rate, rate->gmacs_per_s);
    }
}

static void choose_axes(struct roofline *roofline) {
    struct im_plot *plot = &roofline->plot;
    double memory_rate = im_peak_memory(roofline->limits)->gb_per_s, least_x = 1;

    add_type(roofline, "f32");
    for (size_t i = 0; i < roofline->rows->len; i++) {
        const struct im_profile_row *row = roofline->rows->pdata[i];

        roofline->lacks_macs |= row->macs <= 0;
        if (row->macs > 0) {
            add_type(roofline, row->precision);
            least_x = fmin(least_x, x_of(roofline, row));
        }
    }
    roofline->no_macs_x = least_x / 4;
    plot->x = im_axis("MACs per byte", IM_AXIS_LOGARITHMIC);
    plot->y = im_axis("GMAC/s", IM_AXIS_LOGARITHMIC);
    im_axis_cover(&plot->x, roofline->no_macs_x / 1.2);
    im_axis_cover(&plot->x, 4 * fmax(roofline->top_rate / memory_rate, 1));
    im_axis_cover(&plot->y, roofline->no_macs_x * memory_rate / 1.5);
    im_axis_cover(&plot->y, 1.3 * fmax(roofline->top_rate, memory_rate));
    for (size_t i = 0; i < roofline->rows->len; i++) {
        const struct im_profile_row *row = roofline->rows->pdata[i];

        im_axis_cover(&plot->x, x_of(roofline, row) * 1.2);
        if (i == 0 || row->share >= least_share_for_axes)
            im_axis_cover(&plot->y, y_of(roofline, row) / 1.2);
        im_axis_cover(&plot->y, fmax(y_of(roofline, row), plot->y.high));
    }
}

static struct box box_of(int left, int baseline, const char *text) {
    int width = (int)g_utf8_strlen(text, -1) * LETTER_WIDTH;

    return (struct box){left, baseline - LINE_HEIGHT + 3, left + width, baseline + 3};
}

static bool is_free(const struct roofline *roofline, const struct box *box) {
    const struct im_plot *plot = &roofline->plot;

    for (size_t i = 0; i < roofline->taken->len; i++) {
        const struct box *other = &g_array_index(roofline->taken, struct box, i);

        if (box->left < other->right && other->left < box->right && box->top < other->bottom &&
            other->top < box->bottom)
            return false;
    }
    return box->left >= im_plot_x(plot, plot->x.low) &&
           box->right <= im_plot_x(plot, plot->x.high) && box->top >= 0 &&
           box->bottom <= plot->bottom;
}

static bool write_if_free(struct roofline *roofline, int left, int baseline, const char *text) {
    struct box box = box_of(left, baseline, text);

    if (!is_free(roofline, &box))
        return false;
    g_array_append_val(roofline->taken, box);
    im_html(roofline->plot.out, "<text class=\"label start\" x=\"%d\" y=\"%d\">%s</text>", left,
            baseline, text);
    return true;
}

/* Levels of nearly the same rate have their names further along their slopes. */
static void draw_slope(struct roofline *roofline, const struct im_peak_rate *rate, int *previous_y,
                       int *indent) {
    struct im_plot *plot = &roofline->plot;
    double top = roofline->top_rate > 0 ? roofline->top_rate : plot->y.high;
    double from = fmax(plot->x.low, plot->y.low / rate->gb_per_s);
    double to = fmin(plot->x.high, top / rate->gb_per_s);
    int x = im_plot_x(plot, from), y = im_plot_y(plot, from * rate->gb_per_s);
    int across = im_plot_x(plot, to) - x, down = im_plot_y(plot, to * rate->gb_per_s) - y;

    if (across <= 0)
        return;
    *indent = abs(y - *previous_y) < LINE_HEIGHT + GAP ? *indent + 110 : 45;
    *previous_y = y;
    im_html(plot->out,
            "<path class=\"%s\" d=\"M%d %dl%d %d\"/><text class=\"label start\" x=\"%d\" y=\"-4\" "
            "transform=\"translate(%d %d)rotate(%d)\">%s %s GB/s</text>",
            rate == im_peak_memory(roofline->limits) ? "roof" : "front", x, y, across, down,
            *indent, x, y, (int)lround(atan2(down, across) * 180 / G_PI), rate->level,
            im_format_rate(rate->gb_per_s).text);
}

static void draw_roofs(struct roofline *roofline) {
    const struct im_peak_rates *levels = &roofline->limits->bandwidth;
    struct im_plot *plot = &roofline->plot;
    int right = im_plot_x(plot, plot->x.high), previous_y = -100, indent = 0;
    double fastest = 0;

    for (const struct im_peak_rate *rate = levels->items; rate < levels->items + levels->count;
         rate++) {
        fastest = fmax(fastest, rate->gb_per_s);
        if (rate->gb_per_s > 0)
            draw_slope(roofline, rate, &previous_y, &indent);
    }
    for (size_t i = 0; i < roofline->types->len; i++) {
        const struct im_peak_rate *rate = roofline->types->pdata[i];
        g_autofree char *name =
            g_strdup_printf("%s %s GMAC/s", rate->type, im_format_rate(rate->gmacs_per_s).text);
        int x = im_plot_x(plot, rate->gmacs_per_s / fastest),
            y = im_plot_y(plot, rate->gmacs_per_s);

        im_html(plot->out, "<path class=\"roof\" d=\"M%d %dH%d\"/>", x, y, right);
        for (int left = x + 4 * GAP; left < right && !write_if_free(roofline, left, y - GAP, name);)
            left += LETTER_WIDTH;
        g_array_append_val(roofline->taken, ((struct box){x, y - 1, right, y + 1}));
    }
}

static int series_of(enum im_bound bound) {
    return bound == IM_BOUND_COMPUTE ? 0 : bound == IM_BOUND_MEMORY ? 1 : IM_HTML_GREY;
}

/* The area is in proportion to the time. */
static double radius_of(const struct roofline *roofline, const struct im_profile_row *row) {
    const struct im_profile_row *slowest = roofline->rows->pdata[0];

    return fmax(round(10 * LARGEST_RADIUS * sqrt(row->time_ms / slowest->time_ms)) / 10,
                SMALLEST_RADIUS);
}

static const char *name_of(const struct im_profile_row *row) {
    return row->name ? row->name : row->op ? row->op : "";
}

static void draw_point(struct roofline *roofline, const struct im_profile_row *row) {
    const struct im_plot *plot = &roofline->plot;
    int x = im_plot_x(plot, x_of(roofline, row)), y = im_plot_y(plot, y_of(roofline, row));
    int reach = (int)radius_of(roofline, row);

    im_html(
        plot->out,
        "<circle class=\"point s%d\" cx=\"%d\" cy=\"%d\" r=\"%g\"><title>%s (%s %s): %s, at %s of "
        "its limit of %s; bound by %s</title></circle>",
        series_of(row->bound), x, y, radius_of(roofline, row), name_of(row), row->op,
        row->precision, im_format_ms(row->time_ms).text, im_html_percent(row->efficiency).text,
        im_format_ms(row->limit_ms).text, im_bound_names[row->bound]);
    g_array_append_val(roofline->taken, ((struct box){x - reach, y - reach, x + reach, y + reach}));
}

/* Beside the point if there is room, else further off with a line to it. The end of a name is what
 * tells it from its neighbours. */
static void name_point(struct roofline *roofline, const struct im_profile_row *row) {
    static const int lines_down[] = {0, 2, -2, 3, 4, 5, 6, 7};
    g_autofree char *whole = im_text_printable(name_of(row));
    glong excess = g_utf8_strlen(whole, -1) - NAME_LETTERS;
    g_autofree char *name =
        g_strconcat(excess > 0 ? "…" : "", g_utf8_offset_to_pointer(whole, MAX(excess, 0)), NULL);
    int x = im_plot_x(&roofline->plot, x_of(roofline, row));
    int y = im_plot_y(&roofline->plot, y_of(roofline, row));
    int reach = (int)radius_of(roofline, row) + GAP, width = box_of(0, 0, name).right;

    for (size_t i = 0; i < 2 * G_N_ELEMENTS(lines_down); i++) {
        int across = i % 2 ? -reach : reach, down = lines_down[i / 2] * LINE_HEIGHT;

        if (!write_if_free(roofline, x + across - (i % 2 ? width : 0), y + down + GAP, name))
            continue;
        if (down)
            im_html(roofline->plot.out, "<path class=\"leader\" d=\"M%d %dl%d %d\"/>", x, y, across,
                    down);
        return;
    }
}

static void draw_legend(const struct roofline *roofline) {
    const struct im_plot *plot = &roofline->plot;
    int x = im_plot_x(plot, plot->x.low), y = plot->bottom + plot->foot - LINE_HEIGHT;

    for (enum im_bound bound = IM_BOUND_COMPUTE; bound <= IM_BOUND_OVERHEAD; bound++) {
        im_html(plot->out,
                "<path class=\"point s%d\" d=\"M%d %da5 5 0 1 0 10 0a5 5 0 1 0-10 0z\"/><text "
                "class=\"start\" x=\"%d\" y=\"%d\">%s%s</text>",
                series_of(bound), x, y, x + 14, y + GAP, im_bound_names[bound],
                bound == IM_BOUND_OVERHEAD ? "" : "-bound");
        x += LEGEND_PITCH;
    }
    im_html(plot->out, "<text class=\"end\" x=\"%d\" y=\"%d\">A point's area is its time</text>",
            im_plot_x(plot, plot->x.high), y + GAP);
}

static void draw(struct roofline *roofline) {
    struct im_plot *plot = &roofline->plot;

    if (roofline->lacks_macs) {
        int edge = im_plot_x(plot, 2 * roofline->no_macs_x), left = im_plot_x(plot, plot->x.low);

        im_html(plot->out, "<path class=\"band s%d\" d=\"M%d %dH%dV%dH%dz\"/>", IM_HTML_GREY, left,
                plot->bottom, edge, im_plot_y(plot, plot->y.high), left);
        write_if_free(roofline, left + GAP, im_plot_y(plot, plot->y.high) + LINE_HEIGHT, "no MACs");
    }
    draw_roofs(roofline);
    for (size_t i = 0; i < roofline->rows->len; i++)
        draw_point(roofline, roofline->rows->pdata[i]);
    for (size_t i = 0; i < MIN(roofline->rows->len, MOST_NAMES); i++)
        name_point(roofline, roofline->rows->pdata[i]);
    draw_legend(roofline);
    im_plot_end(plot);
}

/* With a `title`, it is a file. */
static void write_roofline(const struct im_profile_rows *all, const struct im_peak *limits,
                           size_t room, const char *title, GString *out) {
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    g_autoptr(GPtrArray) types = g_ptr_array_new();
    g_autoptr(GArray) taken = g_array_new(FALSE, FALSE, sizeof(struct box));
    struct roofline roofline = {{.out = out, .large = true}, limits, rows, types, .taken = taken};
    int64_t threads = im_peak_memory(limits)->threads;
    g_autofree char *caption =
        g_strdup_printf("%s%s under the limits of %jd thread%s", title ? title : "The layers",
                        title ? "," : "", (intmax_t)threads, threads == 1 ? "" : "s");

    for (size_t i = 0; i < all->count; i++) {
        if (has_point(&all->items[i]))
            g_ptr_array_add(rows, &all->items[i]);
    }
    g_ptr_array_sort(rows, slowest_first);
    g_ptr_array_set_size(rows, (gint)MIN(rows->len, room));
    choose_axes(&roofline);
    if (title)
        im_plot_begin_file(&roofline.plot, caption, file_style);
    else
        im_plot_begin(&roofline.plot, caption);
    draw(&roofline);
    if (!title)
        im_plot_close(&roofline.plot, "The further a point is under the lines, the more there is "
                                      "to win. Point at one for its figures.");
}

bool im_roofline_can_draw(const struct im_profile *profile) {
    return profile->limits && im_peak_memory(profile->limits);
}

void im_roofline_write_figure(const struct im_profile *profile, size_t room, GString *out) {
    write_roofline(&profile->layers, profile->limits, room, NULL, out);
}

void im_roofline_write_file(const struct im_profile_rows *rows, const struct im_peak *limits,
                            const char *title, GString *out) {
    write_roofline(rows, limits, SIZE_MAX, title, out);
}
