/* Built-in models: ONNX files with seeded random weights. */
#ifndef IM_ZOO_ZOO_H
#define IM_ZOO_ZOO_H

#include "protocol/error.h"

/* "builtin:mobileone-s0" and so on; ends with NULL. */
extern const char *const im_zoo_names[];

/* For "builtin:NAME", the file in INFERMETER_HOME, written on first use; anything else is a path
 * already and is copied. Free the result with g_free(). */
char *im_zoo_resolve(const char *model, struct im_error *err);

#endif
