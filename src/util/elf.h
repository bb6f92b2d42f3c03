/* Reads within the bytes of a program or library, and finds the segments of an ELF file. */
#ifndef IM_UTIL_ELF_H
#define IM_UTIL_ELF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct im_object {
    const uint8_t *bytes;
    size_t size;
};

bool im_object_holds(struct im_object object, uint64_t offset, uint64_t size);
/* Little-endian; 0 outside the object. */
uint64_t im_object_number(struct im_object object, uint64_t offset, size_t width);
/* Empty outside the object, or if it does not end within 1,024 bytes. */
const char *im_object_text(struct im_object object, uint64_t offset);

enum { IM_ELF_LOAD = 1, IM_ELF_DYNAMIC = 2, IM_ELF_NOTE = 4 };

struct im_elf {
    struct im_object object;
    size_t word; /* 4 or 8 bytes */
    uint64_t table, entry_bytes, segments;
};

struct im_elf_segment {
    uint64_t type, offset, address, size, alignment;
};

/* False if it is no ELF file, or is cut short before the end of its table of segments. */
bool im_elf_open(struct im_object object, struct im_elf *elf);
struct im_elf_segment im_elf_segment(const struct im_elf *elf, uint64_t index);

#endif
