#include "target/needs.h"

#include "util/elf.h"

int64_t im_needs_glibc_minor(const char *version) {
    return version && g_str_has_prefix(version, "2.") ? g_ascii_strtoll(version + 2, NULL, 10) : 0;
}

struct im_needs im_needs_parse(const uint8_t *bytes, size_t size) {
    struct im_elf elf;

    /* The system's loader never sees the code for a DSP, such as libQnnHtpV73Skel.so. */
    if (!im_elf_parse((struct im_bytes){bytes, size}, &elf, NULL) || !elf.arch)
        return (struct im_needs){0};
    return (struct im_needs){elf.glibc_minor, elf.largest_page_bytes};
}
