/* What the header of a shared library says, and the names of platforms. */
#ifndef IM_RUNTIMES_BINARY_H
#define IM_RUNTIMES_BINARY_H

#include <glib.h>
#include <stdint.h>

#include "protocol/error.h"

/* The platform of an ELF or Mach-O library, such as "android-aarch64", or NULL if it is neither or
 * is cut short. Adds the base names of the libraries that it links, but for those of macOS, to
 * `needed`, unless that is NULL. Free all with g_free(). */
char *im_binary_parse(const uint8_t *data, size_t size, GPtrArray *needed);
char *im_binary_read(const char *path, GPtrArray *needed);

const char *im_platform_local(void);
/* The part after the system: "aarch64". */
const char *im_platform_arch(const char *platform);
/* Reads "aarch64", "arm64", "macos-arm64", "arm64-v8a" and so on; NULL is this machine. An
 * architecture alone means Linux. Free the result with g_free(). */
char *im_platform_parse(const char *text, struct im_error *err);

#endif
