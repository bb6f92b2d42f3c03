#include "report/html/plot.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { WIDTH = 400, HEIGHT = 250, LOW_HEIGHT = 170, LEFT = 58, RIGHT = 386, TOP = 10, FOOT = 42 };
enum { LARGE_WIDTH = 680, LARGE_HEIGHT = 420, LEGEND_HEIGHT = 26, TITLE_HEIGHT = 34 };
enum { MOST_TICKS = 12, NO_POINT = INT_MIN };
/* A letter takes this much along its line; slanted, this much across and down. */
enum { LETTER_WIDTH = 8, SLANTED_LETTER = 5, SLANTED_PITCH = 20, MOST_LETTERS = 20 };

static const char *const markers[IM_PLOT_SERIES] = {
    "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0z",
    "m-4-4h8v8h-8z",
    "m0-5 5 9h-10z",
    "m0-5 5 5-5 5-5-5z",
    "m0 5 5-9h-10z",
    "m-2-5h4v3h3v4h-3v3h-4v-3h-3v-4h3z",
};

struct im_plot_axis im_axis(const char *title, enum im_axis_kind kind) {
    return (struct im_plot_axis){.title = title, .kind = kind, .low = NAN, .high = NAN, .unit = 1};
}

struct im_plot_axis im_axis_ms(const char *title, enum im_axis_kind kind) {
    struct im_plot_axis axis = im_axis(title, kind);

    axis.milliseconds = true;
    return axis;
}

void im_axis_cover(struct im_plot_axis *axis, double value) {
    if (fabs(value) < 1e18) {
        axis->low = fmin(axis->low, value);
        axis->high = fmax(axis->high, value);
    }
}

static double round_step(double rough) {
    double power = pow(10, floor(log10(rough))), size = rough / power;

    return power * (size <= 1 ? 1 : size <= 2 ? 2 : size <= 5 ? 5 : 10);
}

static void settle(struct im_plot_axis *axis, double intervals) {
    if (axis->names) {
        axis->low = -0.5;
        axis->high = fmax(axis->names->len, 1) - 0.5;
        return;
    }
    if (isnan(axis->low))
        axis->low = axis->high = 0;
    if (axis->milliseconds)
        axis->unit = axis->high < 1 ? 1e-3 : axis->high < 2000 ? 1 : 1e3;
    axis->logarithmic =
        axis->kind == IM_AXIS_LOGARITHMIC ||
        (axis->kind == IM_AXIS_WIDE && axis->low > 1e-12 && axis->high > 12 * axis->low);
    if (axis->logarithmic) {
        axis->low /= 1.3;
        axis->high *= 1.3;
        return;
    }
    if (axis->kind == IM_AXIS_FROM_ZERO || axis->kind == IM_AXIS_WIDE)
        axis->low = 0;
    if (axis->high - axis->low <= fmax(fabs(axis->high) * 1e-6, 1e-12)) {
        double margin = fmax(fabs(axis->high) * 0.02, 1e-6);

        axis->low = fmax(axis->low - margin, fmin(axis->low, 0));
        axis->high += margin;
    }
    axis->step = round_step((axis->high - axis->low) / intervals);
    if (axis->kind != IM_AXIS_EXACT) {
        axis->low = floor(axis->low / axis->step) * axis->step;
        axis->high = ceil(axis->high / axis->step) * axis->step;
    }
}

static double along(const struct im_plot_axis *axis, double value) {
    double fraction = axis->logarithmic ? log(value / axis->low) / log(axis->high / axis->low)
                                        : (value - axis->low) / (axis->high - axis->low);

    return fraction > 0 ? MIN(fraction, 1) : 0;
}

int im_plot_x(const struct im_plot *plot, double value) {
    return LEFT + (int)lround(along(&plot->x, value) * (plot->right - LEFT));
}

int im_plot_y(const struct im_plot *plot, double value) {
    return plot->bottom - (int)lround(along(&plot->y, value) * (plot->bottom - TOP));
}

static size_t logarithmic_ticks(const struct im_plot_axis *axis, double ticks[MOST_TICKS]) {
    static const double multiples[] = {1, 2, 5};
    double decades = log10(axis->high / axis->low);
    int stride = (int)ceil(decades / 6);
    size_t count = 0;

    for (int power = (int)floor(log10(axis->low)); pow(10, power) <= axis->high; power += stride) {
        for (size_t i = 0; i < (decades < 2.4 ? G_N_ELEMENTS(multiples) : 1); i++) {
            double tick = multiples[i] * pow(10, power);

            if (tick >= axis->low && tick <= axis->high && count < MOST_TICKS)
                ticks[count++] = tick;
        }
    }
    return count;
}

static size_t ticks_of(const struct im_plot_axis *axis, double ticks[MOST_TICKS]) {
    size_t count = 0;

    if (axis->logarithmic)
        return logarithmic_ticks(axis, ticks);
    double first = ceil(axis->low / axis->step - 1e-6);

    while (count < MOST_TICKS && first + (double)count <= axis->high / axis->step + 1e-6) {
        ticks[count] = (first + (double)count) * axis->step + 0.0; /* no "-0" */
        count++;
    }
    return count;
}

static void write_tick(GString *out, int x, int y, double value) {
    bool thousands = value >= 10000 && fmod(round(value), 100) == 0;
    double shown = !thousands ? value : value >= 1e6 ? value / 1e6 : value / 1e3;

    im_html(out, "<text x=\"%d\" y=\"%d\">", x, y);
    if (fabs(shown) < 1e9 && fabs(shown - round(shown)) < 1e-9)
        im_html(out, "%d", (int)lround(shown));
    else
        im_html(out, "%g", shown);
    im_html(out, "%s</text>", !thousands ? "" : value >= 1e6 ? "M" : "k");
}

static int longest_name(const GPtrArray *names) {
    glong longest = 1;

    for (size_t i = 0; i < names->len; i++)
        longest = MAX(longest, g_utf8_strlen(names->pdata[i], -1));
    return (int)MIN(longest, 1000);
}

/* How many letters each name gets if they must slant to fit, or else 0. */
static int slanted_letters(const GPtrArray *names) {
    int slot = (RIGHT - LEFT) / (int)MAX(names->len, 1), longest = longest_name(names);

    if ((longest + 1) * LETTER_WIDTH <= slot)
        return 0;
    return MIN(longest, MIN((LEFT + slot / 2) / SLANTED_LETTER, MOST_LETTERS));
}

/* The letters that all names begin with. */
static int shared_start(const GPtrArray *names) {
    const char *first = names->pdata[0];
    size_t bytes = strlen(first);

    for (size_t i = 1; i < names->len; i++) {
        while (strncmp(first, names->pdata[i], bytes) != 0)
            bytes--;
    }
    return (int)g_utf8_strlen(first, (gssize)bytes);
}

static void write_names(const struct im_plot *plot) {
    const GPtrArray *names = plot->x.names;
    int letters = slanted_letters(names), excess = longest_name(names) - letters;
    /* What is too long loses first what tells nothing apart. */
    int skipped = letters && excess > 0 ? MIN(excess + 1, shared_start(names)) : 0;
    size_t stride = letters ? names->len * SLANTED_PITCH / (RIGHT - LEFT) + 1 : 1;

    for (size_t i = 0; i < names->len; i += stride) {
        g_autofree char *name = g_utf8_make_valid(names->pdata[i], -1);
        int x = im_plot_x(plot, (double)i), y = plot->bottom + 17;
        glong length = g_utf8_strlen(name, -1), start = MIN(skipped, length);
        glong room = letters ? letters - (skipped > 0) : length;
        bool cut = length - start > room;
        g_autofree char *part = g_utf8_substring(name, start, cut ? start + room - 1 : length);

        if (letters)
            im_html(plot->out, "<text class=\"slanted\" transform=\"translate(%d %d)rotate(-45)\">",
                    x + 4, y - 4);
        else
            im_html(plot->out, "<text x=\"%d\" y=\"%d\">", x, y);
        im_html(plot->out, "%s%s%s</text>", skipped ? "…" : "", part, cut ? "…" : "");
    }
}

static void write_title(GString *out, const struct im_plot_axis *axis) {
    const char *unit = axis->unit < 1 ? " (us)" : axis->unit > 1 ? " (s)" : " (ms)";

    im_html(out, "%s%s%s</text>", axis->title, axis->milliseconds ? unit : "",
            axis->logarithmic ? ", log scale" : "");
}

static void write_axes(const struct im_plot *plot) {
    GString *out = plot->out;
    double ticks[MOST_TICKS];
    size_t count = ticks_of(&plot->y, ticks);

    im_html(out, "<path class=\"grid\" d=\"M%d %dH%d", LEFT, plot->bottom, plot->right);
    for (size_t i = 0; i < count; i++)
        im_html(out, "M%d %dH%d", LEFT, im_plot_y(plot, ticks[i]), plot->right);
    im_html(out, "\"/><g class=\"y\">");
    for (size_t i = 0; i < count; i++)
        write_tick(out, LEFT - 6, im_plot_y(plot, ticks[i]) + 4, ticks[i] / plot->y.unit);
    im_html(out, "</g>");
    if (plot->x.names)
        write_names(plot);
    count = plot->x.names ? 0 : ticks_of(&plot->x, ticks);
    /* Ticks that differ only in a late digit are long. */
    bool crowded = !plot->x.logarithmic && plot->x.high > 2000 * plot->x.step;

    for (size_t i = 0; i < count; i += crowded ? 2 : 1)
        write_tick(out, im_plot_x(plot, ticks[i]), plot->bottom + 17, ticks[i] / plot->x.unit);
    im_html(out, "<text x=\"%d\" y=\"%d\">", (LEFT + plot->right) / 2,
            plot->bottom + plot->foot - 6 - plot->large * LEGEND_HEIGHT);
    write_title(out, &plot->x);
    im_html(out, "<text transform=\"rotate(-90)\" x=\"%d\" y=\"12\">", -(TOP + plot->bottom) / 2);
    write_title(out, &plot->y);
}

/* Returns the width. */
static int lay_out(struct im_plot *plot) {
    int width = plot->large ? LARGE_WIDTH : WIDTH;

    plot->right = width - (WIDTH - RIGHT);
    plot->bottom = (plot->large ? LARGE_HEIGHT : plot->low ? LOW_HEIGHT : HEIGHT) - FOOT;
    plot->foot = FOOT + plot->large * LEGEND_HEIGHT +
                 (plot->x.names ? slanted_letters(plot->x.names) * SLANTED_LETTER : 0);
    settle(&plot->x, 6);
    settle(&plot->y, plot->low ? 3.5 : 5);
    return width;
}

void im_plot_begin(struct im_plot *plot, const char *description) {
    int width = lay_out(plot);

    im_html(plot->out, plot->large ? "<figure class=\"large\">" : "<figure>");
    im_html(plot->out,
            "<figcaption>%s</figcaption><svg viewBox=\"0 0 %d %d\" role=\"img\" "
            "aria-label=\"%s\">",
            description, width, plot->bottom + plot->foot, description);
    write_axes(plot);
}

void im_plot_begin_file(struct im_plot *plot, const char *title, const char *style_sheet) {
    int width = lay_out(plot), height = TITLE_HEIGHT + plot->bottom + plot->foot;

    im_html(plot->out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
            "viewBox=\"0 %d %d %d\"><title>%s</title><style>%s</style>",
            width, height, -TITLE_HEIGHT, width, height, title, style_sheet);
    im_html(plot->out,
            "<rect y=\"%d\" width=\"%d\" height=\"%d\" fill=\"#fff\"/>"
            "<text class=\"heading\" x=\"%d\" y=\"%d\">%s</text>",
            -TITLE_HEIGHT, width, height, width / 2, -TITLE_HEIGHT / 3, title);
    write_axes(plot);
}

void im_plot_end(struct im_plot *plot) {
    im_html(plot->out, "</svg>");
}

void im_plot_close(struct im_plot *plot, const char *note) {
    if (note)
        im_html(plot->out, "<p class=\"note\">%s</p>", note);
    im_html(plot->out, "</figure>\n");
}

void im_plot_legend(struct im_plot *plot, const GPtrArray *names) {
    im_html(plot->out, "<ul class=\"legend\">");
    for (int i = 0; i < (int)names->len; i++) {
        if (*(const char *)names->pdata[i])
            im_html(plot->out,
                    "<li><svg viewBox=\"0 0 12 12\" aria-hidden=\"true\"><path class=\"mark s%d\" "
                    "d=\"M6 6%s\"/></svg>%s</li>",
                    i, markers[i], (const char *)names->pdata[i]);
    }
    im_html(plot->out, "</ul>");
}

void im_path_begin(struct im_plot *plot, const char *kind, int series) {
    im_html(plot->out, "<path class=\"%s s%d\" d=\"", kind, series);
    plot->last_x = NO_POINT;
}

void im_path_add(struct im_plot *plot, double x, double y) {
    if (isnan(x) || isnan(y))
        return;
    int across = im_plot_x(plot, x), down = im_plot_y(plot, y);

    if (plot->last_x == NO_POINT)
        im_html(plot->out, "m%d %d 0 0", across, down);
    else
        im_html(plot->out, " %d %d", across - plot->last_x, down - plot->last_y);
    plot->last_x = across;
    plot->last_y = down;
}

void im_path_end(struct im_plot *plot) {
    im_html(plot->out, "\"/>");
}

static int leftmost_first(const void *a, const void *b) {
    double x = ((const struct im_plot_point *)a)->x, other = ((const struct im_plot_point *)b)->x;

    return (x > other) - (x < other);
}

void im_plot_front(struct im_plot *plot, struct im_plot_point *points, size_t count,
                   const struct im_metric *x, const struct im_metric *y) {
    double sign = y->better == IM_HIGHER_IS_BETTER ? 1 : -1, best = -INFINITY;

    if (count > 1)
        qsort(points, count, sizeof *points, leftmost_first);
    im_path_begin(plot, "front", 0);
    for (size_t i = 0; i < count; i++) {
        struct im_plot_point point = points[x->better == IM_HIGHER_IS_BETTER ? count - 1 - i : i];

        if (sign * point.y > best)
            im_path_add(plot, point.x, point.y);
        best = fmax(best, sign * point.y);
    }
    im_path_end(plot);
}

void im_plot_whisker(struct im_plot *plot, int series, double x, double least, double most) {
    if (!isnan(least))
        im_html(plot->out, "<path class=\"whisker s%d\" d=\"M%d %dh6h-3V%dh-3h6\"/>", series,
                im_plot_x(plot, x) - 3, im_plot_y(plot, least), im_plot_y(plot, most));
}

void im_plot_marker(struct im_plot *plot, int series, double x, double y, const struct im_row *row,
                    const char *tip) {
    im_html(plot->out, "<path class=\"mark s%d\" d=\"M%d %d%s\"", series, im_plot_x(plot, x),
            im_plot_y(plot, y), markers[series]);
    if (row && row->number)
        im_html(plot->out, " data-case=\"%zu\"", row->number);
    im_html(plot->out, "><title>%s</title></path>", tip);
}
