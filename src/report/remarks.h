/* What is said below a table, the gravest first. */
#ifndef IM_REPORT_REMARKS_H
#define IM_REPORT_REMARKS_H

#include "judge/gate.h"
#include "table/format.h"

/* A comment on a pull request holds 65,536 characters, in three parts. */
enum { IM_COMMENT_PART_BYTES = 20000 };

struct im_remark {
    const char *title; /* "Failed", "Warning", ... */
    enum im_ink ink;
    char *text;
    /* Of the first and last side or case that it is about; NULL if it is about all. */
    const char *label, *last_label;
    size_t count; /* of those that it is about */
};

/* While they are gathered. They borrow titles and labels. */
struct im_remarks {
    GPtrArray *list;
    GHashTable *by_text;
};

struct im_remarks im_remarks_start(void);
/* Takes `text`, which may be NULL. The same words on several cases are said once. */
void im_remarks_add(struct im_remarks *remarks, const char *title, enum im_ink ink,
                    const char *label, char *text);
void im_remarks_add_checks(struct im_remarks *remarks, const struct im_checks *checks,
                           const struct im_criteria *criteria);
/* Without a label, they are notes. */
void im_remarks_add_warnings(struct im_remarks *remarks, const struct im_warnings *warnings,
                             const char *label);
/* Gives struct im_remark, in an array that frees them. `all` is how many cases there are. */
GPtrArray *im_remarks_finish(struct im_remarks *remarks, size_t all);

/* "Warning (b.onnx and 2 more):". Free it with g_free(). */
char *im_remark_heading(const struct im_remark *remark);
/* A line that breaks between words on a terminal. `text` may be NULL. */
void im_remark_write_line(const char *heading, enum im_ink ink, const char *text,
                          const struct im_style *style, GString *out);
void im_remarks_write_text(const GPtrArray *remarks, const struct im_style *style, GString *out);
/* These return whether they had to shorten it. The first ends the part that began at `start` after
 * its last whole line that fits. */
bool im_comment_cut_part(GString *out, size_t start);
bool im_remarks_write_markdown(const GPtrArray *remarks, GString *out);
void im_comment_end_shortened(GString *out);

#endif
