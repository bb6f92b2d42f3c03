/* The targets that `adb devices -l` and an ssh configuration name. Nothing here does I/O. Each adds
 * a struct im_target_entry for each. */
#ifndef IM_TARGET_LISTINGS_H
#define IM_TARGET_LISTINGS_H

#include <glib.h>

void im_listing_adb(const char *text, GPtrArray *entries);
/* Also adds the patterns of its Include lines to `includes`; free those with g_free(). */
void im_listing_ssh(const char *text, GPtrArray *entries, GPtrArray *includes);

#endif
