/* A profile's layers under the hardware's limits: rate against MACs per byte. */
#ifndef IM_REPORT_HTML_ROOFLINE_H
#define IM_REPORT_HTML_ROOFLINE_H

#include "result/peak.h"

/* Whether it has limits. */
bool im_roofline_can_draw(const struct im_profile *profile);
/* A figure of the page, with the `room` slowest layers. */
void im_roofline_write_figure(const struct im_profile *profile, size_t room, GString *out);
/* An SVG file. */
void im_roofline_write_file(const struct im_profile_rows *rows, const struct im_peak *limits,
                            const char *title, GString *out);

#endif
