/* What an ELF program or library needs of the system that loads it. */
#ifndef IM_TARGET_NEEDS_H
#define IM_TARGET_NEEDS_H

#include <stddef.h>
#include <stdint.h>

/* Each is 0 if it is not stated, as in a file that is no ELF. */
struct im_needs {
    int64_t glibc_minor;        /* 38 for glibc 2.38 */
    int64_t largest_page_bytes; /* that its segments are aligned for */
};

struct im_needs im_needs_parse(const uint8_t *bytes, size_t size);
/* 36 for "2.36"; 0 for NULL or anything else. */
int64_t im_needs_glibc_minor(const char *version);

#endif
