#include "util/elf.h"

#include <glib.h>
#include <string.h>

#include "protocol/buf.h"

enum { MAX_TEXT_BYTES = 1024 };

bool im_object_holds(struct im_object object, uint64_t offset, uint64_t size) {
    return offset <= object.size && size <= object.size - offset;
}

uint64_t im_object_number(struct im_object object, uint64_t offset, size_t width) {
    return im_object_holds(object, offset, width) ? im_read_le(object.bytes + offset, width) : 0;
}

const char *im_object_text(struct im_object object, uint64_t offset) {
    if (offset >= object.size ||
        !memchr(object.bytes + offset, 0, MIN(object.size - offset, MAX_TEXT_BYTES)))
        return "";
    return (const char *)object.bytes + offset;
}

bool im_elf_open(struct im_object object, struct im_elf *elf) {
    size_t word = im_object_number(object, 4, 1) == 2 ? 8 : 4;

    *elf = (struct im_elf){object, word, im_object_number(object, 24 + word, word),
                           im_object_number(object, 30 + 3 * word, 2),
                           im_object_number(object, 32 + 3 * word, 2)};
    return im_object_holds(object, 0, 40 + 3 * word) && memcmp(object.bytes, "\177ELF", 4) == 0 &&
           im_object_holds(object, elf->table, elf->entry_bytes * elf->segments);
}

struct im_elf_segment im_elf_segment(const struct im_elf *elf, uint64_t index) {
    uint64_t at = elf->table + index * elf->entry_bytes;
    size_t word = elf->word;

    return (struct im_elf_segment){im_object_number(elf->object, at, 4),
                                   im_object_number(elf->object, at + word, word),
                                   im_object_number(elf->object, at + 2 * word, word),
                                   im_object_number(elf->object, at + 4 * word, word),
                                   im_object_number(elf->object, at + (word == 8 ? 48 : 28), 4)};
}
