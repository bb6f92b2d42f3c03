/* A comparison's findings in plain words. Free each text with g_free(); none is escaped yet. */
#ifndef IM_JUDGE_WORDS_H
#define IM_JUDGE_WORDS_H

#include "judge/comparison.h"
#include "util/text.h"

/* A ratio as a change: "+2.1%". */
struct im_figure im_words_change(double ratio);
/* A fraction: "0.5%". */
struct im_figure im_words_percent(double fraction);
/* "+1.6% to +2.6%", or NULL. */
char *im_words_interval(const struct im_change *change);
/* "+2.1% (+1.6% to +2.6%)" */
char *im_words_change_and_interval(const struct im_change *change);
/* The answer in one sentence. */
char *im_words_summary(const struct im_comparison *comparison);
/* "The gate tripped." and the like; NULL if none was asked for. */
const char *im_words_gate(enum im_gate gate);

#endif
