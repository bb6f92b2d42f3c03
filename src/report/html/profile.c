/* Where a case's time goes. */
#include "report/html/markup.h"
#include "report/html/roofline.h"
#include "report/html/sections.h"

enum { LAYERS_OPEN = 15, OPERATORS_SHOWN = 6 };

static int slowest_first(const void *a, const void *b) {
    double x = (*(struct im_profile_row *const *)a)->time_ms;
    double y = (*(struct im_profile_row *const *)b)->time_ms;

    return (x < y) - (x > y);
}

/* Those that took any time, slowest first. */
static GPtrArray *timed_rows(const struct im_profile_rows *rows, double *total_ms) {
    GPtrArray *timed = g_ptr_array_new();

    *total_ms = 0;
    for (size_t i = 0; i < rows->count; i++) {
        if (rows->items[i].time_ms > 0) {
            g_ptr_array_add(timed, &rows->items[i]);
            *total_ms += rows->items[i].time_ms;
        }
    }
    g_ptr_array_sort(timed, slowest_first);
    return timed;
}

static void write_operators(const struct im_profile_rows *operators, GString *out) {
    double total_ms;
    g_autoptr(GPtrArray) timed = timed_rows(operators, &total_ms);

    if (timed->len < 2)
        return;
    im_html(out, "<ul class=\"operators\">");
    for (size_t i = 0; i < MIN(timed->len, OPERATORS_SHOWN); i++) {
        const struct im_profile_row *row = timed->pdata[i];

        im_html(out, "<li>%s <strong>%s</strong>", row->op,
                im_html_percent(row->time_ms / total_ms).text);
    }
    if (timed->len > OPERATORS_SHOWN)
        im_html(out, "<li>and %zu more", (size_t)timed->len - OPERATORS_SHOWN);
    im_html(out, "</ul>");
}

static void write_limit(const struct im_profile_row *row, GString *out) {
    if (row->bound)
        im_html(out, "<td class=\"n\">%s<td class=\"n\">%s<td>%s", im_format_ms(row->limit_ms).text,
                im_html_percent(row->efficiency).text, im_bound_names[row->bound]);
    else
        im_html(out, "<td><td><td>");
}

static void write_layers(const GPtrArray *timed, const char *noun, double total_ms, size_t shown,
                         bool limited, GString *out) {
    const struct im_profile_row *slowest = timed->pdata[0];
    double rest_ms = total_ms;

    im_html(out,
            "<div class=\"scroll%s\" tabindex=\"0\"><table class=\"layers\"><tr><th>%s<th>Operator"
            "<th>Kernel<th class=\"n\">Time<th class=\"n\">Share<th class=\"n\">MACs"
            "<th class=\"n\">GMAC/s",
            shown > LAYERS_OPEN ? " long" : "", noun);
    if (limited)
        im_html(out, "<th class=\"n\">Limit<th class=\"n\">Efficiency<th>Bound");
    im_html(out, "<td>");
    for (size_t i = 0; i < shown; i++) {
        const struct im_profile_row *row = timed->pdata[i];

        im_html(out,
                "<tr><td>%s<td>%s<td>%s<td class=\"n\">%s<td class=\"n\">%s<td class=\"n\">%s"
                "<td class=\"n\">%s",
                row->name, row->op, row->kernel, im_format_ms(row->time_ms).text,
                im_html_percent(row->time_ms / total_ms).text,
                row->macs > 0 ? im_format_si((double)row->macs).text : "",
                row->gmacs_per_s > 0 ? im_format_rate(row->gmacs_per_s).text : "");
        if (limited)
            write_limit(row, out);
        im_html(out, "<td>");
        im_html_bar(out, 0, row->time_ms / slowest->time_ms, NAN, NAN);
        rest_ms -= row->time_ms;
    }
    if (shown < timed->len)
        im_html(out, "<tr><td>%zu more<td><td><td class=\"n\">%s<td class=\"n\">%s<td><td><td>",
                timed->len - shown, im_format_ms(rest_ms).text,
                im_html_percent(rest_ms / total_ms).text);
    im_html(out, "</table></div>");
}

static void write_blocks(const struct im_profile_rows *blocks, GString *out) {
    double total_ms;
    g_autoptr(GPtrArray) timed = timed_rows(blocks, &total_ms);

    if (timed->len < 2)
        return;
    im_html(out,
            "<div class=\"scroll%s\" tabindex=\"0\"><table class=\"layers\"><tr><th>Block"
            "<th class=\"n\">Time<th class=\"n\">Share<td>",
            blocks->count > LAYERS_OPEN ? " long" : "");
    for (const struct im_profile_row *row = blocks->items; row < blocks->items + blocks->count;
         row++) {
        im_html(out, "<tr><td>%s<td class=\"n\">%s<td class=\"n\">%s<td>", row->name,
                im_format_ms(row->time_ms).text, im_html_percent(row->time_ms / total_ms).text);
        im_html_bar(out, 0, row->time_ms / ((struct im_profile_row *)timed->pdata[0])->time_ms, NAN,
                    NAN);
    }
    im_html(out, "</table></div>");
}

void im_html_profile(const struct im_profile *profile, size_t room, GString *out) {
    /* A log has only the runtime's steps, and not the model's layers. */
    bool stages = !profile->layers.count;
    double total_ms;
    g_autoptr(GPtrArray) timed =
        timed_rows(stages ? &profile->stages : &profile->layers, &total_ms);
    /* Else they would be much of a large page. */
    size_t findings = room > LAYERS_OPEN ? profile->findings.count : 0;

    if (timed->len == 0)
        return;
    im_html(out, "<h4>Where the time goes%s%s: %s in %zu %s%s</h4>", profile->phase ? " in " : "",
            profile->phase ? profile->phase : "", im_format_ms(total_ms).text, (size_t)timed->len,
            stages ? "stage" : "layer", timed->len == 1 ? "" : "s");
    write_operators(&profile->operators, out);
    if (room > LAYERS_OPEN)
        write_blocks(&profile->blocks, out);
    write_layers(timed, stages ? "Stage" : "Layer", total_ms, MIN(timed->len, room),
                 profile->limits != NULL, out);
    if (profile->limit_ms >= 0)
        im_html(out,
                "<p class=\"note\">The hardware needs at least %s, which is %s of that time.</p>",
                im_format_ms(profile->limit_ms).text,
                im_html_percent(profile->limit_ms / total_ms).text);
    if (profile->bandwidth_share >= 0)
        im_html(out, "<p class=\"note\">Decoding reaches %s of the memory's bandwidth.</p>",
                im_html_percent(profile->bandwidth_share).text);
    if (room > LAYERS_OPEN && im_roofline_can_draw(profile))
        im_roofline_write_figure(profile, room, out);
    if (profile->unattributed_ms > 0)
        im_html(out,
                "<p class=\"note\">A profiled inference spent another %s outside any layer.</p>",
                im_format_ms(profile->unattributed_ms).text);
    if (profile->profiler_overhead_ms > 0)
        im_html(out,
                "<p class=\"note\">The profiler added %s, which is not in the latency above.</p>",
                im_format_ms(profile->profiler_overhead_ms).text);
    for (size_t i = 0; i < findings; i++)
        im_html(out, "<p class=\"notice plain\">%s %s</p>", profile->findings.items[i].message,
                profile->findings.items[i].next_step);
    if (findings < profile->findings.count)
        im_html(out, "<p class=\"note\">Its findings are in the workbook.</p>");
}
