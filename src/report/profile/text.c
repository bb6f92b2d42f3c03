/* A profile for people: the rows, how they add up to the latency, and the findings. */
#include <math.h>

#include "report/profile/profile_formats.h"
#include "report/remarks.h"
#include "report/results.h"
#include "result/generation.h"
#include "result/peak.h"
#include "util/text.h"

enum { LATENCY_LINE = 3, ACCOUNT_LINES = 6 };

struct account_line {
    const char *label;
    double time_ms;
    char remark[160];
};

/* What the rows' times are of. */
static const char *const nouns[] = {
    [IM_PHASE_BOTH] = "inference", [IM_PHASE_PREFILL] = "prompt", [IM_PHASE_DECODE] = "token"};

/* NULL unless it is a language model's. */
static char *describe_phase(const struct im_result *result) {
    intmax_t depth = result->generation.depth, prompt = result->generation.prompt_tokens;

    if (!result->profile->phase)
        return NULL;
    if (im_phase_named(result->profile->phase) == IM_PHASE_PREFILL)
        return g_strdup_printf("Prefill: a prompt of %jd tokens, at depth %jd", prompt, depth);
    intmax_t first = depth + prompt, last = first + (intmax_t)result->generation.new_tokens - 2;

    return last > first
               ? g_strdup_printf("Decode: one new token, with %jd to %jd in the cache", first, last)
               : g_strdup_printf("Decode: one new token, with %jd in the cache", first);
}

static void fill_limit(const struct im_profile *profile, struct account_line *line) {
    int64_t threads = im_peak_memory(profile->limits)->threads;
    g_autofree char *share =
        g_strdup_printf(": %.0f%% of the layer sum", 100 * profile->limit_ms / profile->total_ms);

    *line = (struct account_line){"  Limit", profile->limit_ms, ""};
    g_snprintf(line->remark, sizeof line->remark, "what %s on %jd thread%s%s",
               profile->limited_share < 0.995 ? "the rows that have one need"
                                              : "the hardware needs",
               (intmax_t)threads, threads == 1 ? "" : "s", profile->total_ms > 0 ? share : "");
}

static void fill_reading(const struct im_result *result, struct account_line *line) {
    double share = result->profile->bandwidth_share;

    *line = (struct account_line){"  Reading", share * im_profile_latency_ms(result), ""};
    g_snprintf(line->remark, sizeof line->remark,
               "a token's %s at %s GB/s: decoding reaches %.0f%% of the memory's bandwidth%s",
               im_format_bytes(result->figures.token_bytes).text,
               im_format_rate(im_peak_memory(result->profile->limits)->gb_per_s).text, 100 * share,
               share > 1 ? ", as caches hold a part" : "");
}

/* Returns how many there are. */
static size_t fill_account(const struct im_result *result, struct account_line *lines) {
    const struct im_profile *profile = result->profile;
    double rest_ms = profile->unattributed_ms;
    double overhead_ms = profile->profiler_overhead_ms;
    int64_t stalled = profile->stalled_iterations;
    const char *noun = nouns[im_phase_named(profile->phase)];

    lines[0] = (struct account_line){"Layer sum", profile->total_ms, ""};
    g_autofree char *without = g_strdup_printf(", without %jd that stalled", (intmax_t)stalled);

    if (profile->profiled_iterations == 1)
        g_snprintf(lines[0].remark, sizeof lines[0].remark, "of one %s", noun);
    else
        g_snprintf(lines[0].remark, sizeof lines[0].remark, "mean of %s warm %ss%s",
                   im_format_count((double)profile->profiled_iterations).text, noun,
                   stalled > 0 ? without : "");
    lines[1] = (struct account_line){"+ Unattributed", rest_ms,
                                     "outside any layer, or the profiler's own"};
    if (rest_ms < 0)
        g_strlcpy(lines[1].remark, "negative, as layers overlap or are rounded",
                  sizeof lines[1].remark);
    lines[2] = (struct account_line){"- Profiler overhead", overhead_ms, ""};
    g_snprintf(lines[2].remark, sizeof lines[2].remark, "a profiled %s took %s%s", noun,
               im_format_ms(profile->profiled_latency_ms).text,
               overhead_ms < 0 ? "; negative only by noise" : "");
    lines[3] = (struct account_line){"= Latency", im_profile_latency_ms(result), ""};
    g_snprintf(lines[3].remark, sizeof lines[3].remark, "median of %s%s without the profiler",
               im_format_count(result->figures.iterations).text, profile->phase ? " requests" : "");
    size_t count = LATENCY_LINE + 1;

    if (!isnan(profile->limit_ms))
        fill_limit(profile, &lines[count++]);
    if (!isnan(profile->bandwidth_share))
        fill_reading(result, &lines[count++]);
    return count;
}

static struct im_figure signed_ms(double time_ms) {
    struct im_figure figure;

    g_snprintf(figure.text, sizeof figure.text, "%s%s", time_ms < 0 ? "-" : "",
               im_format_ms(fabs(time_ms)).text);
    return figure;
}

static char *finding_text(const struct im_finding *finding) {
    return g_strconcat(finding->message, " ", finding->next_step, NULL);
}

static bool write_table(const void *subject, const struct im_style *style, GString *out,
                        struct im_error *err) {
    const struct im_result *result = im_profile_view_result(subject);
    g_autoptr(GString) left_out = g_string_new(NULL);
    g_autoptr(im_table) table = im_profile_table(subject, style, left_out);
    g_autofree char *phase = describe_phase(result);
    struct account_line lines[ACCOUNT_LINES];

    (void)err;
    im_result_write_disturbance(result, style, out);
    im_result_write_heading(result, style, out);
    if (phase)
        g_string_append_printf(out, "%s\n", phase);
    g_string_append_c(out, '\n');
    im_table_write_text(table, style, out);
    if (left_out->len) {
        im_style_print(style, out, IM_INK_GREY, "A wider terminal, or a pipe, also shows: %s",
                       left_out->str);
        g_string_append_c(out, '\n');
    }
    g_string_append_c(out, '\n');
    for (size_t i = 0, count = fill_account(result, lines); i < count; i++) {
        g_string_append_printf(out, "%*s%-*s", i ? 0 : 2, "", i ? 20 : 18, lines[i].label);
        im_style_print(style, out, i == LATENCY_LINE ? IM_INK_GREEN : IM_INK_PLAIN, "%9s",
                       signed_ms(lines[i].time_ms).text);
        im_style_print(style, out, IM_INK_GREY, "  %s", lines[i].remark);
        g_string_append_c(out, '\n');
    }
    for (size_t i = 0; i < result->profile->findings.count; i++) {
        g_autofree char *text = finding_text(&result->profile->findings.items[i]);

        g_string_append(out, i ? "" : "\n");
        im_remark_write_line("Finding:", IM_INK_CYAN, text, style, out);
    }
    im_result_write_remarks(result, style, out);
    return true;
}

static void append_item(GString *out, const char *label, const char *text) {
    g_string_append_printf(out, "- **%s:** ", label);
    im_markdown_append_text(out, text);
    g_string_append_c(out, '\n');
}

static bool write_markdown(const void *subject, const struct im_style *style, GString *out,
                           struct im_error *err) {
    const struct im_result *result = im_profile_view_result(subject);
    g_autoptr(im_table) table = im_profile_table(subject, style, NULL);
    g_autoptr(GString) heading = g_string_new(NULL);
    g_autofree char *phase = describe_phase(result);
    struct account_line lines[ACCOUNT_LINES];

    (void)err;
    im_result_write_heading(result, &(struct im_style){0}, heading);
    g_string_append(out, "### ");
    im_markdown_append_text(out, g_strchomp(heading->str));
    g_string_append(out, "\n\n");
    if (phase)
        g_string_append_printf(out, "%s.\n\n", phase);
    im_table_write_markdown(table, out);
    g_string_append_c(out, '\n');
    for (size_t i = 0, count = fill_account(result, lines); i < count; i++) {
        g_autofree char *text =
            g_strdup_printf("%s (%s)", signed_ms(lines[i].time_ms).text, lines[i].remark);

        append_item(out, lines[i].label + (i ? 2 : 0), text);
    }
    for (size_t i = 0; i < result->profile->findings.count; i++) {
        g_autofree char *text = finding_text(&result->profile->findings.items[i]);

        append_item(out, "Finding", text);
    }
    im_result_write_remarks(result, NULL, out);
    return true;
}

const struct im_format im_profile_format_table = {"table", ".txt", .write = write_table};
const struct im_format im_profile_format_markdown = {"markdown", ".md", .write = write_markdown};
