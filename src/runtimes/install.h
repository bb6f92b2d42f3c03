#ifndef IM_RUNTIMES_INSTALL_H
#define IM_RUNTIMES_INSTALL_H

#include "runtimes/kinds.h"

/* Fails, and says what to do instead, if the makers publish no such package for the platform. */
bool im_install_check(const struct im_runtime_spec *spec, const char *platform,
                      struct im_error *err);
/* Adds only that advice to an error. Gives false. */
bool im_install_advise_adding(const struct im_runtime_spec *spec, const char *platform,
                              struct im_error *err);

#endif
