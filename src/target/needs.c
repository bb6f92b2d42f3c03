#include "target/needs.h"

#include <glib.h>
#include <string.h>

#include "util/elf.h"

enum { NEEDED_VERSIONS = 0x6ffffffe, WEAK_VERSION = 2, MAX_VERSIONS = 4096 };

static uint64_t field(const struct im_elf *elf, uint64_t offset, size_t width) {
    return im_object_number(elf->object, offset, width);
}

int64_t im_needs_glibc_minor(const char *version) {
    return version && g_str_has_prefix(version, "2.") ? g_ascii_strtoll(version + 2, NULL, 10) : 0;
}

static int64_t minor_named_at(const struct im_elf *elf, uint64_t offset) {
    const char *name = im_object_text(elf->object, offset);

    return g_str_has_prefix(name, "GLIBC_") ? im_needs_glibc_minor(name + strlen("GLIBC_")) : 0;
}

/* A chain of libraries, each with a chain of the versions that it must define. */
static int64_t newest_minor(const struct im_elf *elf, uint64_t library, uint64_t names) {
    uint64_t version = library + field(elf, library + 8, 4);
    int64_t newest = 0;

    for (int count = 0; count < MAX_VERSIONS; count++) {
        int64_t minor = minor_named_at(elf, names + field(elf, version + 8, 4));

        if (!(field(elf, version + 4, 2) & WEAK_VERSION))
            newest = MAX(newest, minor);
        if (field(elf, version + 12, 4)) {
            version += field(elf, version + 12, 4);
        } else if (field(elf, library + 12, 4)) {
            library += field(elf, library + 12, 4);
            version = library + field(elf, library + 8, 4);
        } else {
            break;
        }
    }
    return newest;
}

static int64_t glibc_minor(const struct im_elf *elf) {
    size_t word = elf->word;
    uint64_t table = field(elf, 24 + 2 * word, word), entry_bytes = field(elf, 34 + 3 * word, 2);

    for (uint64_t i = 0; i < field(elf, 36 + 3 * word, 2); i++) {
        uint64_t section = table + i * entry_bytes;
        uint64_t names = table + field(elf, section + 8 + 4 * word, 4) * entry_bytes;

        if (field(elf, section + 4, 4) == NEEDED_VERSIONS)
            return newest_minor(elf, field(elf, section + 8 + 2 * word, word),
                                field(elf, names + 8 + 2 * word, word));
    }
    return 0;
}

static int64_t largest_page_bytes(const struct im_elf *elf) {
    for (uint64_t i = 0; i < elf->segments; i++) {
        if (im_elf_segment(elf, i).type == IM_ELF_LOAD)
            return (int64_t)im_elf_segment(elf, i).alignment;
    }
    return 0;
}

struct im_needs im_needs_parse(const uint8_t *bytes, size_t size) {
    struct im_elf elf;

    if (!im_elf_open((struct im_object){bytes, size}, &elf))
        return (struct im_needs){0};
    return (struct im_needs){glibc_minor(&elf), largest_page_bytes(&elf)};
}
