/* What an ELF program or library is for, and what it needs of the system that loads it. */
#ifndef IM_UTIL_ELF_H
#define IM_UTIL_ELF_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct im_bytes {
    const uint8_t *data;
    size_t size;
};

/* Fills a struct from `offset`; false, with nothing copied, if it does not lie within the bytes. */
bool im_bytes_read(struct im_bytes bytes, uint64_t offset, void *to, size_t size);
/* Empty outside the bytes, or if it does not end within 1,024 of them. */
const char *im_bytes_text(struct im_bytes bytes, uint64_t offset);

struct im_elf {
    const char *arch; /* "aarch64"; NULL for a processor that has no runner, such as a DSP */
    bool android;
    int64_t glibc_minor;        /* 38 if it needs glibc 2.38; 0 if it needs none */
    int64_t largest_page_bytes; /* that its segments are aligned for */
};

/* False if it is no little-endian ELF file, or is cut short. Adds the base names of the first 256
 * libraries that it links to `needed`, unless that is NULL; free them with g_free(). */
bool im_elf_parse(struct im_bytes bytes, struct im_elf *elf, GPtrArray *needed);

#endif
