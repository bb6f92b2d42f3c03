/* The structs are those of the System V ABI. macOS has no <elf.h>. */
#include "util/elf.h"

#include <string.h>

enum { MAX_TEXT_BYTES = 1024, MAX_NEEDED = 256, MAX_VERSIONS = 4096 };
enum { CLASS_64 = 2, WEAK_VERSION = 2 };
enum { SEGMENT_LOAD = 1, SEGMENT_DYNAMIC = 2, SEGMENT_NOTE = 4 };
enum { TAG_END = 0, TAG_NEEDED = 1, TAG_STRINGS = 5, TAG_NEEDED_VERSIONS = 0x6ffffffe };

struct identity {
    char magic[4];
    uint8_t class, rest[11];
    uint16_t type, machine;
    uint32_t version;
};

#define HEADER(word)                                                                               \
    struct {                                                                                       \
        struct identity identity;                                                                  \
        word entry, segments_offset, sections_offset;                                              \
        uint32_t flags;                                                                            \
        uint16_t header_bytes, segment_bytes, segment_count;                                       \
    }

struct segment {
    uint32_t type, flags;
    uint64_t offset, address, physical_address, file_bytes, memory_bytes, alignment;
};

struct segment32 {
    uint32_t type, offset, address, physical_address, file_bytes, memory_bytes, flags, alignment;
};

struct note {
    uint32_t name_bytes, content_bytes, type; /* the name follows */
};

/* A chain of libraries, each with a chain of the versions that it must define. */
struct needed_library {
    uint16_t revision, count;
    uint32_t name, first_version, next;
};

struct needed_version {
    uint32_t hash;
    uint16_t flags, index;
    uint32_t name, next;
};

struct file {
    struct im_bytes bytes;
    size_t word_bytes;
    uint64_t segments_offset, segment_bytes, segment_count;
};

bool im_bytes_read(struct im_bytes bytes, uint64_t offset, void *to, size_t size) {
    if (offset > bytes.size || size > bytes.size - offset)
        return false;
    memcpy(to, bytes.data + offset, size);
    return true;
}

const char *im_bytes_text(struct im_bytes bytes, uint64_t offset) {
    if (offset >= bytes.size ||
        !memchr(bytes.data + offset, 0, MIN(bytes.size - offset, MAX_TEXT_BYTES)))
        return "";
    return (const char *)bytes.data + offset;
}

static bool read_segment(const struct file *file, uint64_t index, struct segment *segment) {
    uint64_t at = file->segments_offset + index * file->segment_bytes;
    struct segment32 narrow;

    if (file->word_bytes == sizeof(uint64_t))
        return im_bytes_read(file->bytes, at, segment, sizeof *segment);
    if (!im_bytes_read(file->bytes, at, &narrow, sizeof narrow))
        return false;
    *segment = (struct segment){.type = narrow.type,
                                .offset = narrow.offset,
                                .address = narrow.address,
                                .file_bytes = narrow.file_bytes,
                                .alignment = narrow.alignment};
    return true;
}

static uint64_t offset_of(const struct file *file, uint64_t address) {
    struct segment load;

    for (uint64_t i = 0; i < file->segment_count && read_segment(file, i, &load); i++)
        if (load.type == SEGMENT_LOAD && address - load.address < load.file_bytes)
            return load.offset + (address - load.address);
    return file->bytes.size;
}

/* The value of the next dynamic entry with this tag. An entry is two words. */
static bool next_value(const struct file *file, uint64_t *at, uint64_t wanted, uint64_t *value) {
    size_t word = file->word_bytes;

    *value = 0;
    for (uint64_t tag = 0; im_bytes_read(file->bytes, *at, &tag, word) && tag != TAG_END;) {
        *at += 2 * word;
        if (tag == wanted)
            return im_bytes_read(file->bytes, *at - word, value, word);
    }
    return false;
}

static uint64_t find_table(const struct file *file, uint64_t dynamic, uint64_t tag) {
    uint64_t address;

    return next_value(file, &dynamic, tag, &address) ? offset_of(file, address) : file->bytes.size;
}

static int64_t newest_glibc(struct im_bytes bytes, uint64_t library_at, uint64_t strings) {
    struct needed_library library;
    struct needed_version version;
    int64_t newest = 0;

    for (int left = MAX_VERSIONS;
         left-- > 0 && im_bytes_read(bytes, library_at, &library, sizeof library);
         library_at = library.next ? library_at + library.next : bytes.size) {
        for (uint64_t at = library_at + library.first_version;
             left-- > 0 && im_bytes_read(bytes, at, &version, sizeof version);
             at = version.next ? at + version.next : bytes.size) {
            const char *name = im_bytes_text(bytes, strings + version.name);

            if (!(version.flags & WEAK_VERSION) && g_str_has_prefix(name, "GLIBC_2."))
                newest = MAX(newest, g_ascii_strtoll(name + strlen("GLIBC_2."), NULL, 10));
        }
    }
    return newest;
}

static void read_dynamic(const struct file *file, uint64_t at, struct im_elf *elf,
                         GPtrArray *needed) {
    uint64_t strings = find_table(file, at, TAG_STRINGS), offset;

    elf->glibc_minor =
        newest_glibc(file->bytes, find_table(file, at, TAG_NEEDED_VERSIONS), strings);
    while (next_value(file, &at, TAG_NEEDED, &offset)) {
        const char *name = im_bytes_text(file->bytes, strings + offset);

        /* No Linux has Android's log library. */
        elf->android |= strcmp(name, "liblog.so") == 0;
        if (needed && *name && needed->len < MAX_NEEDED)
            g_ptr_array_add(needed, g_path_get_basename(name));
    }
}

static const char *arch_of(uint16_t machine, size_t word_bytes) {
    static const struct {
        const char *arch;
        uint16_t machine, word_bytes;
    } known[] = {
        {.arch = "x86", .machine = 3, .word_bytes = 4},
        {.arch = "armv7", .machine = 40, .word_bytes = 4},
        {.arch = "x86_64", .machine = 62, .word_bytes = 8},
        {.arch = "aarch64", .machine = 183, .word_bytes = 8},
        {.arch = "riscv64", .machine = 243, .word_bytes = 8},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
        if (known[i].machine == machine && known[i].word_bytes == word_bytes)
            return known[i].arch;
    return NULL;
}

bool im_elf_parse(struct im_bytes bytes, struct im_elf *elf, GPtrArray *needed) {
    union {
        HEADER(uint64_t) wide;
        HEADER(uint32_t) narrow;
    } header;

    if (!im_bytes_read(bytes, 0, &header, sizeof header) ||
        memcmp(header.wide.identity.magic, "\177ELF", sizeof header.wide.identity.magic) != 0)
        return false;
#define FILE_OF(form)                                                                              \
    (struct file) {                                                                                \
        bytes, sizeof(form).entry, (form).segments_offset, (form).segment_bytes,                   \
            (form).segment_count                                                                   \
    }
    struct file file =
        header.wide.identity.class == CLASS_64 ? FILE_OF(header.wide) : FILE_OF(header.narrow);
    uint64_t dynamic = bytes.size;
    struct segment segment;

    *elf = (struct im_elf){.arch = arch_of(header.wide.identity.machine, file.word_bytes)};
    for (uint64_t i = 0; i < file.segment_count; i++) {
        if (!read_segment(&file, i, &segment) ||
            segment.file_bytes > bytes.size - MIN(segment.offset, bytes.size))
            return false;
        if (segment.type == SEGMENT_LOAD && !elf->largest_page_bytes)
            elf->largest_page_bytes = (int64_t)segment.alignment;
        if (segment.type == SEGMENT_DYNAMIC)
            dynamic = segment.offset;
        /* The NDK's note comes first. */
        if (segment.type == SEGMENT_NOTE)
            elf->android |=
                strcmp(im_bytes_text(bytes, segment.offset + sizeof(struct note)), "Android") == 0;
    }
    read_dynamic(&file, dynamic, elf, needed);
    return true;
}
