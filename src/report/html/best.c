/* A card per group: the winner, how clearly it won, and those that came closest. */
#include "report/html/markup.h"
#include "report/html/sections.h"

enum { PLACES_SHOWN = 4, CARDS_OPEN = 12 };

static const struct im_row_figure *place_at(const struct im_group *group, enum im_goal goal,
                                            size_t index) {
    return &((const struct im_row *)group->ranked[goal]->pdata[index])->places[goal];
}

/* Runtimes choose a precision of their own, which may be all that made a case win. */
static void write_choice(const struct im_report *report, const struct im_group *group,
                         const struct im_row *row, GString *out) {
    g_autofree char *label = im_group_row_label(report, group, row);
    const char *asked = im_pairs_get(&row->settings, "precision");
    const char *used = im_json_get_text(row->typical->result->effective, "precision");

    im_html_row_link(out, row, label);
    if (used && g_ascii_strcasecmp(used, asked ? asked : "f32") != 0)
        im_html(out, " <small>ran in %s</small>", used);
}

static void write_places(const struct im_report *report, const struct im_group *group,
                         enum im_goal goal, GString *out) {
    size_t shown = MIN(group->ranked[goal]->len, PLACES_SHOWN), ties = group->ties[goal];
    double longest = 0;

    for (size_t i = 0; i < shown; i++)
        longest = fmax(longest, im_html_bar_reach(place_at(group, goal, i)));
    im_html(out, "<ol class=\"bars\">");
    for (size_t i = 0; i < shown; i++) {
        im_html(out, "<li class=\"%s\"><span>", i <= ties ? "ahead" : "behind");
        write_choice(report, group, group->ranked[goal]->pdata[i], out);
        if (ties && i <= ties)
            im_html(out, " <span class=\"badge tie\">tie</span>");
        im_html(out, "</span>");
        if (shown > 1)
            im_html_place_bar(out, i <= ties ? 0 : IM_HTML_GREY, report->goals[goal],
                              place_at(group, goal, i), longest);
        im_html(out, "</li>");
    }
    im_html(out, "</ol>");
    if (shown < group->ranked[goal]->len)
        im_html(out, "<p class=\"note\">and %zu more</p>", group->ranked[goal]->len - shown);
}

static void write_winner(const struct im_report *report, const struct im_group *group,
                         enum im_goal goal, GString *out) {
    const struct im_row_figure *best = place_at(group, goal, 0);
    g_autofree char *margin = im_place_margin_text(report->goals[goal], best);
    g_autofree char *verdict = im_group_verdict(report, group, goal);
    g_autofree char *title = im_goal_title(report->goals[goal]);

    im_html(out, "<h4>%s</h4><p class=\"winner\"><span class=\"figure\">%s", title,
            im_html_metric(report->goals[goal], best->estimate.value).text);
    im_html(out, " <small>%s</small></span><span class=\"badge %s\">%s</span></p>", margin,
            best->standing == IM_TIE    ? "tie"
            : best->standing == IM_BEST ? "best"
                                        : "plain",
            verdict);
    write_places(report, group, goal, out);
}

static void write_other_winner(const struct im_report *report, const struct im_group *group,
                               enum im_goal goal, GString *out) {
    g_autofree char *verdict = im_group_verdict(report, group, goal);
    g_autofree char *title = im_goal_title(report->goals[goal]);

    im_html(out, "<p class=\"note also\">%s: <strong>%s</strong> with ", title,
            im_html_metric(report->goals[goal], place_at(group, goal, 0)->estimate.value).text);
    write_choice(report, group, group->ranked[goal]->pdata[0], out);
    if (group->ranked[goal]->len > 1 && place_at(group, goal, 0)->standing != IM_BEST)
        im_html(out, "; %s", verdict);
    im_html(out, "</p>");
}

static void write_card(const struct im_report *report, const struct im_group *group, GString *out) {
    enum im_goal first = IM_MAIN_GOAL, second = IM_OTHER_GOAL;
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
        im_html(out, "<p class=\"note\">No case can be ranked.</p>");
    /* A winner among only some of the cases would mislead. */
    if (group->ranked[first]->len && group->ranked[second]->len >= group->ranked[first]->len)
        write_other_winner(report, group, second, out);
    im_html(out, "</article>\n");
}

static bool any_figure(const struct im_report *report) {
    for (size_t i = 0; i < report->groups->len; i++) {
        const struct im_group *group = report->groups->pdata[i];

        if (group->ranked[IM_MAIN_GOAL]->len || group->ranked[IM_OTHER_GOAL]->len)
            return true;
    }
    return false;
}

void im_section_best(const struct im_report *report, GString *out) {
    const GPtrArray *groups = report->groups;
    const char *advice = im_report_ranking_advice(report);

    /* One case wins nothing. */
    if (report->covered->len < 2 || !any_figure(report) || im_report_is_comparison(report))
        return;
    if (advice)
        im_html(out, "<p class=\"notice plain\">%s</p>", advice);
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
