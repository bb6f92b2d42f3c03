/* A comparison's findings in plain words. Free each text with g_free(); none is escaped yet. */
#ifndef IM_COMPARE_WORDS_H
#define IM_COMPARE_WORDS_H

#include "util/json.h"
#include "util/text.h"

/* A ratio as a change: "+2.1%". */
struct im_figure im_words_change(double ratio);
/* A fraction: "0.5%". */
struct im_figure im_words_percent(double fraction);
/* The item's interval as changes, "+1.6% to +2.6%", or NULL. */
char *im_words_interval(const json_t *item);
/* The answer in one sentence. */
char *im_words_summary(const json_t *document);

#endif
