/* One HTML file that needs nothing else. */
#include "judge/words.h"
#include "report/html/markup.h"
#include "report/html/sections.h"

static const unsigned char style_sheet[] = {
#include "page.css.inc"

#include "tables.css.inc"

#include "charts.css.inc"

#include "cases.css.inc"

#include "print.css.inc"
};
static const unsigned char script[] = {
#include "page.js.inc"
};

/* A comparison leads the page, unless it only comes with a sweep. */
static void write_leading_comparisons(const struct im_report *report, GString *out) {
    if (im_report_is_comparison(report))
        im_section_comparisons(report, out);
}

static void write_other_comparisons(const struct im_report *report, GString *out) {
    if (!im_report_is_comparison(report))
        im_section_comparisons(report, out);
}

static const struct section {
    const char *id, *link, *heading, *lead;
    void (*write)(const struct im_report *report, GString *out);
} sections[] = {
    {"gate", "Gate", "Gate", NULL, im_section_gate},
    {"comparison", "Comparison", "Comparison", NULL, write_leading_comparisons},
    {"best", "Best", "Best settings",
     "Cases that the measurements cannot tell apart are called a tie. Whiskers span the processes.",
     im_section_best},
    {"notices", "Problems", "Failures and warnings", NULL, im_section_notices},
    {"comparison", "Comparison", "Comparison", NULL, write_other_comparisons},
    {"table", "Table", "All cases", NULL, im_section_table},
    {"quality", "Quality", "Quality against latency",
     "Up and left is better. Dashes join the cases that no other beats on both.",
     im_section_quality},
    {"tokens", "Tokens", "Token time against depth",
     "The median time of each new token, by how many tokens were before it.", im_section_tokens},
    {"sweeps", "Sweeps", "Across the swept settings", "Whiskers span the processes of a case.",
     im_section_sweeps},
    {"tradeoff", "Trade-off", "Latency against throughput",
     "Up and left is better. Dashes join the cases that no other beats on both.",
     im_section_tradeoff},
    {"side-by-side", "Side by side", "Targets and runtimes side by side",
     "Each with its best settings.", im_section_side_by_side},
    {"history", "History", "History over runs", "The oldest run is on the left.",
     im_section_history},
    {"cases", "Details", "Details", NULL, im_section_cases},
    {"targets", "Targets", "Targets", NULL, im_section_targets},
};

/* Lets the browser run our script and nothing else, and fetch nothing. */
static void write_policy(GString *out) {
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    guint8 digest[32];
    gsize size = sizeof digest;

    g_checksum_update(checksum, script, sizeof script);
    g_checksum_get_digest(checksum, digest, &size);
    g_autofree char *hash = g_base64_encode(digest, size);

    im_html(out,
            "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; img-src "
            "data:; style-src 'unsafe-inline'; script-src 'sha256-%s'\">\n",
            hash);
}

void im_page_begin(const char *title, GString *out) {
    im_html(out, "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
                 "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n");
    write_policy(out);
    im_html(out, "<link rel=\"icon\" href=\"data:,\">\n<title>%s</title>\n<style>\n", title);
    g_string_append_len(out, (const char *)style_sheet, sizeof style_sheet);
    im_html(
        out,
        "</style>\n</head>\n<body>\n<header><button id=\"theme\" type=\"button\" hidden>Light / "
        "dark</button><p class=\"brand\">infermeter report</p><h1>%s</h1>",
        title);
}

void im_page_end(GString *out) {
    im_html(out, "<footer>Made with infermeter " IM_VERSION ".</footer>\n<script>");
    g_string_append_len(out, (const char *)script, sizeof script);
    im_html(out, "</script>\n</body>\n</html>\n");
}

/* Of the newest result, so that the same results always give the same page. */
static char *date_of(const struct im_report *report) {
    double newest_unix_s = NAN;

    for (size_t i = 0; i < report->rows->len; i++)
        newest_unix_s =
            fmax(newest_unix_s, ((struct im_row *)report->rows->pdata[i])->started_unix_s);
    return im_date_text(newest_unix_s, " · %F %R UTC");
}

static void write_header(const struct im_report *report, GString *out) {
    g_autofree char *census = im_report_census(report);
    g_autofree char *date = date_of(report);
    g_autofree char *disturbance = im_report_disturbance(report);
    enum im_gate gate = im_report_gate(report);
    size_t failures = report->failures->len, warnings = report->warnings->len;

    im_html(out, "<p class=\"census\">%s%s</p>", census, date);
    if (disturbance)
        im_html(out, "<p class=\"notice failed\"><strong>%s</strong></p>", disturbance);
    if (gate != IM_GATE_NONE)
        im_html(out, "<a class=\"badge %s\" href=\"#%s\">%s</a> ",
                gate == IM_GATE_PASSED ? "best" : "failed",
                im_checks_outcome(&report->checks, &report->criteria) == gate ? "gate"
                                                                              : "comparison",
                im_words_gate(gate));
    if (report->missing.count)
        im_html(out, "<a class=\"badge failed\" href=\"#notices\">%zu missing</a> ",
                report->missing.count);
    if (failures && report->covered->len > 1)
        im_html(out, "<a class=\"badge failed\" href=\"#notices\">%zu error%s</a> ", failures,
                failures == 1 ? "" : "s");
    if (warnings && report->covered->len > 1)
        im_html(out, "<a class=\"badge tie\" href=\"#notices\">%zu warning%s</a>", warnings,
                warnings == 1 ? "" : "s");
    im_html(out, "</header>\n");
}

static bool write_section(const struct im_report *report, const struct section *section,
                          GString *out) {
    size_t start = out->len;

    im_html(out, "<section id=\"%s\"><h2>%s</h2>\n", section->id, section->heading);
    if (section->lead)
        im_html(out, "<p class=\"lead\">%s</p>\n", section->lead);
    size_t body = out->len;

    section->write(report, out);
    if (out->len == body) {
        g_string_truncate(out, start);
        return false;
    }
    im_html(out, "</section>\n");
    return true;
}

static void write_main(const struct im_report *report, GString *out) {
    g_autoptr(GString) links = g_string_new(NULL);

    im_html(out, "<nav aria-label=\"Sections\"><div>");
    size_t links_at = out->len;

    im_html(out, "</div></nav>\n<main>\n");
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
        if (write_section(report, &sections[i], out))
            im_html(links, "<a href=\"#%s\">%s</a>", sections[i].id, sections[i].link);
    }
    if (links->len == 0)
        im_html(out, "<p class=\"card empty\">%s</p>\n",
                report->filtered_out ? "No case passes the filters."
                                     : "There are no results to show.");
    im_html(out, "</main>\n");
    g_string_insert(out, (gssize)links_at, links->str);
}

static bool write_page(const void *report, const struct im_style *style, GString *out,
                       struct im_error *err) {
    (void)style;
    (void)err;
    im_page_begin(im_report_title(report), out);
    write_header(report, out);
    write_main(report, out);
    im_page_end(out);
    return true;
}

static bool write_collection(const void *collection, const struct im_style *style, GString *out,
                             struct im_error *err) {
    g_autoptr(im_report) report = im_report_of(collection);

    return write_page(report, style, out, err);
}

const struct im_format im_format_report_html = {"html", ".html", false, write_page};
const struct im_format im_format_html = {"html", ".html", false, write_collection};
