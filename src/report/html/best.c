/* A card per group: the winner, how clearly it won, and those that came closest. */
#include <math.h>

#include "report/html/markup.h"
#include "report/html/sections.h"

enum { PLACES_SHOWN = 4, CARDS_OPEN = 12 };

static const struct im_row_estimate *estimate_at(const struct im_group *group, enum im_goal metric,
                                                 size_t place) {
    return &((const struct im_row *)group->ranked[metric]->pdata[place])->estimates[metric];
}

/* Runtimes choose a precision of their own, which may be all that made a case win. */
static void write_choice(const struct im_report *report, const struct im_group *group,
                         const struct im_row *row, GString *out) {
    g_autofree char *label = im_group_row_label(report, group, row);
    const char *asked = im_row_field(report, row, "precision").text;
    const char *used = im_row_field(report, row, "effective_precision").text;

    im_html_row_link(out, row, label);
    if (used && g_ascii_strcasecmp(used, asked ? asked : "f32") != 0)
        im_html(out, " <small>ran in %s</small>", used);
}

static void write_places(const struct im_report *report, const struct im_group *group,
                         enum im_goal metric, GString *out) {
    size_t shown = MIN(group->ranked[metric]->len, PLACES_SHOWN), ties = group->ties[metric];
    double longest = 0;

    for (size_t i = 0; i < shown; i++)
        longest = fmax(longest, im_html_bar_reach(estimate_at(group, metric, i)));
    im_html(out, "<ol class=\"bars\">");
    for (size_t i = 0; i < shown; i++) {
        im_html(out, "<li class=\"%s\"><span>", i <= ties ? "ahead" : "behind");
        write_choice(report, group, group->ranked[metric]->pdata[i], out);
        if (ties && i <= ties)
            im_html(out, " <span class=\"badge tie\">tie</span>");
        im_html(out, "</span>");
        if (shown > 1)
            im_html_estimate_bar(out, i <= ties ? 0 : IM_HTML_GREY, metric,
                                 estimate_at(group, metric, i), longest);
        im_html(out, "</li>");
    }
    im_html(out, "</ol>");
}

static void write_winner(const struct im_report *report, const struct im_group *group,
                         enum im_goal metric, GString *out) {
    const struct im_row_estimate *best = estimate_at(group, metric, 0);
    g_autofree char *verdict = im_group_verdict(group, metric);

    im_html(out, "<h4>%s</h4><p class=\"winner\"><span class=\"figure\">%s", im_goal_title(metric),
            im_html_metric(metric, best->value).text);
    if (best->basis != IM_BASIS_NONE)
        im_html(out, " <small>±%s</small>", im_html_percent(best->margin).text);
    im_html(out, "</span><span class=\"badge %s\">%s</span></p>",
            group->ties[metric]              ? "tie"
            : group->ranked[metric]->len > 1 ? "best"
                                             : "plain",
            verdict);
    write_places(report, group, metric, out);
}

static void write_other_winner(const struct im_report *report, const struct im_group *group,
                               enum im_goal metric, GString *out) {
    g_autofree char *verdict = im_group_verdict(group, metric);

    im_html(out, "<p class=\"note also\">%s: <strong>%s</strong> with ", im_goal_title(metric),
            im_html_metric(metric, estimate_at(group, metric, 0)->value).text);
    write_choice(report, group, group->ranked[metric]->pdata[0], out);
    if (group->ties[metric])
        im_html(out, "; %s", verdict);
    im_html(out, "</p>");
}

static void write_card(const struct im_report *report, const struct im_group *group, GString *out) {
    enum im_goal first = report->metric, second = first == IM_LATENCY ? IM_THROUGHPUT : IM_LATENCY;
    size_t failed = 0;

    for (size_t i = 0; i < group->rows->len; i++)
        failed += ((struct im_row *)group->rows->pdata[i])->error != NULL;
    im_html(out, "<article class=\"card\"><h3>%s", group->title);
    if (failed)
        im_html(out, " <a class=\"badge failed\" href=\"#notices\">%zu of %zu failed</a>", failed,
                (size_t)group->rows->len);
    im_html(out, "</h3>");
    if (group->ranked[first]->len)
        write_winner(report, group, first, out);
    else if (group->ranked[second]->len)
        write_winner(report, group, second, out);
    else
        im_html(out, "<p class=\"note\">No case has an overall figure.</p>");
    /* A winner among only some of the cases would mislead. */
    if (group->ranked[first]->len && group->ranked[second]->len >= group->ranked[first]->len)
        write_other_winner(report, group, second, out);
    im_html(out, "</article>\n");
}

static bool any_figure(const struct im_report *report) {
    for (size_t i = 0; i < report->groups->len; i++) {
        const struct im_group *group = report->groups->pdata[i];

        if (group->ranked[IM_LATENCY]->len || group->ranked[IM_THROUGHPUT]->len)
            return true;
    }
    return false;
}

void im_section_best(const struct im_report *report, GString *out) {
    const GPtrArray *groups = report->groups;

    /* One case wins nothing. */
    if (report->rows->len < 2 || !any_figure(report) || im_report_is_comparison(report))
        return;
    im_html(out, "<div class=\"cards\">\n");
    for (size_t i = 0; i < groups->len; i++) {
        if (i == CARDS_OPEN)
            im_html(out,
                    "</div><details class=\"more\"><summary>%zu more</summary><div "
                    "class=\"cards\">\n",
                    groups->len - i);
        write_card(report, groups->pdata[i], out);
    }
    im_html(out, groups->len > CARDS_OPEN ? "</div></details>\n" : "</div>\n");
}
