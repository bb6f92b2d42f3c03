/* The parts of the page. Each appends what stands under its heading, or nothing if it has nothing
 * to show. */
#ifndef IM_REPORT_HTML_SECTIONS_H
#define IM_REPORT_HTML_SECTIONS_H

#include "judge/evaluation.h"
#include "report/digest/digest.h"

/* page.c: all before and after the content. The first leaves the header open. */
void im_page_begin(const char *title, GString *out);
void im_page_end(GString *out);

/* best.c */
void im_section_best(const struct im_report *report, GString *out);

/* overview.c */
void im_section_gate(const struct im_report *report, GString *out);
void im_section_notices(const struct im_report *report, GString *out);
void im_section_table(const struct im_report *report, GString *out);
void im_section_targets(const struct im_report *report, GString *out);

/* comparison.c */
void im_section_comparisons(const struct im_report *report, GString *out);
/* `remarks` holds struct im_remark. */
void im_html_remarks(const GPtrArray *remarks, GString *out);

/* layer_errors.c: a whole section, for a model whose layers were compared. */
void im_html_layer_errors(const struct im_evaluated *model, GString *out);

/* quality.c */
void im_section_quality(const struct im_report *report, GString *out);

/* charts.c */
void im_section_sweeps(const struct im_report *report, GString *out);
void im_section_tradeoff(const struct im_report *report, GString *out);
void im_section_side_by_side(const struct im_report *report, GString *out);
void im_section_history(const struct im_report *report, GString *out);

/* tokens.c */
void im_section_tokens(const struct im_report *report, GString *out);

/* cases.c */
void im_section_cases(const struct im_report *report, GString *out);

/* profile.c: at most `room` rows. */
void im_html_profile(const struct im_profile *profile, size_t room, GString *out);

/* samples.c: the figures of one case. */
void im_html_sketch(const struct im_repeat *repeat, GString *out);

#endif
