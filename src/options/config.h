/* Files of runtime properties, for --config. */
#ifndef IM_OPTIONS_CONFIG_H
#define IM_OPTIONS_CONFIG_H

#include "options/option.h"

enum { IM_CONFIG_LIMIT_BYTES = 1 << 20 };

/* Adds "KEY=VALUE" to `pairs` for each property in `text`, which is decoded already. It is either
 * JSON, flat or with a section per device as benchmark_app writes it, or lines of KEY VALUE or
 * KEY=VALUE with # comments. Sections that `device` does not name are left out. */
bool im_config_parse(const char *text, const char *path, const char *device,
                     struct im_strings *pairs, struct im_arena *arena, struct im_error *err);

#endif
