#include "runtimes/binary.h"

#include <string.h>

#include "base/file.h"
#include "common/buf.h"

enum { MAX_NEEDED = 256, MAX_NAME_BYTES = 1024 };
enum { ELF_LOAD = 1, ELF_DYNAMIC = 2, ELF_NOTE = 4, ELF_NEEDED = 1, ELF_STRING_TABLE = 5 };
enum { MACH_LOAD_DYLIB = 0xc, MACH_X86_64 = 0x01000007, MACH_ARM64 = 0x0100000c };

struct image {
    const uint8_t *bytes;
    size_t size;
};

static bool holds(struct image image, uint64_t offset, uint64_t size) {
    return offset <= image.size && size <= image.size - offset;
}

/* 0 outside the image. */
static uint64_t number_at(struct image image, uint64_t offset, size_t width) {
    return holds(image, offset, width) ? im_read_le(image.bytes + offset, width) : 0;
}

static uint32_t big_number_at(struct image image, uint64_t offset) {
    uint32_t swapped = (uint32_t)number_at(image, offset, 4);

    return GUINT32_SWAP_LE_BE(swapped);
}

static const char *text_at(struct image image, uint64_t offset) {
    if (offset >= image.size ||
        !memchr(image.bytes + offset, 0, MIN(image.size - offset, MAX_NAME_BYTES)))
        return "";
    return (const char *)image.bytes + offset;
}

static void add_needed(GPtrArray *needed, const char *path) {
    if (needed && *path && needed->len < MAX_NEEDED)
        g_ptr_array_add(needed, g_path_get_basename(path));
}

struct elf {
    struct image image;
    size_t word; /* 4 or 8 bytes */
    uint64_t table, entry_bytes, segments;
};

struct segment {
    uint64_t type, offset, address, size;
};

static struct segment elf_segment(const struct elf *elf, uint64_t index) {
    uint64_t at = elf->table + index * elf->entry_bytes;

    return (struct segment){number_at(elf->image, at, 4),
                            number_at(elf->image, at + elf->word, elf->word),
                            number_at(elf->image, at + 2 * elf->word, elf->word),
                            number_at(elf->image, at + 4 * elf->word, elf->word)};
}

static uint64_t elf_offset(const struct elf *elf, uint64_t address) {
    for (uint64_t i = 0; i < elf->segments; i++) {
        struct segment load = elf_segment(elf, i);

        if (load.type == ELF_LOAD && address >= load.address && address - load.address < load.size)
            return load.offset + (address - load.address);
    }
    return elf->image.size;
}

/* Returns whether it links Android's log library, which no Linux has. */
static bool read_elf_needs(const struct elf *elf, struct segment dynamic, GPtrArray *needed) {
    uint64_t end = dynamic.offset + dynamic.size, address = 0;
    bool android = false;

    for (uint64_t at = dynamic.offset; at < end; at += 2 * elf->word)
        if (number_at(elf->image, at, elf->word) == ELF_STRING_TABLE)
            address = number_at(elf->image, at + elf->word, elf->word);
    uint64_t strings = elf_offset(elf, address);

    for (uint64_t at = dynamic.offset; at < end; at += 2 * elf->word) {
        if (number_at(elf->image, at, elf->word) != ELF_NEEDED)
            continue;
        const char *name =
            text_at(elf->image, strings + number_at(elf->image, at + elf->word, elf->word));

        android |= strcmp(name, "liblog.so") == 0;
        add_needed(needed, name);
    }
    return android;
}

static const char *elf_arch(uint64_t machine, size_t word) {
    static const struct {
        uint64_t machine;
        size_t word;
        const char *arch;
    } known[] = {
        {3, 4, "x86"},       {40, 4, "armv7"},    {62, 8, "x86_64"},
        {183, 8, "aarch64"}, {243, 8, "riscv64"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
        if (known[i].machine == machine && known[i].word == word)
            return known[i].arch;
    return NULL;
}

static char *parse_elf(struct image image, GPtrArray *needed) {
    size_t word = number_at(image, 4, 1) == 2 ? 8 : 4;
    struct elf elf = {image, word, number_at(image, 24 + word, word),
                      number_at(image, 30 + 3 * word, 2), number_at(image, 32 + 3 * word, 2)};
    const char *arch = elf_arch(number_at(image, 18, 2), word);
    struct segment dynamic = {0};
    bool android = false;

    if (!arch || !holds(image, 0, 40 + 3 * word) ||
        !holds(image, elf.table, elf.entry_bytes * elf.segments))
        return NULL;
    for (uint64_t i = 0; i < elf.segments; i++) {
        struct segment segment = elf_segment(&elf, i);

        if (segment.size > 0 && !holds(image, segment.offset, segment.size))
            return NULL;
        if (segment.type == ELF_DYNAMIC)
            dynamic = segment;
        /* The NDK's note comes first; its name follows three 32-bit numbers. */
        if (segment.type == ELF_NOTE)
            android |= strcmp(text_at(image, segment.offset + 12), "Android") == 0;
    }
    android |= read_elf_needs(&elf, dynamic, needed);
    return g_strconcat(android ? "android-" : "linux-", arch, NULL);
}

static char *parse_mach(struct image image, GPtrArray *needed) {
    uint64_t cpu = number_at(image, 4, 4), at = 32;

    if (number_at(image, 0, 4) != 0xfeedfacf || (cpu != MACH_ARM64 && cpu != MACH_X86_64))
        return NULL;
    for (uint64_t left = number_at(image, 16, 4); left > 0; left--) {
        uint64_t size = number_at(image, at + 4, 4);

        if (size < 8 || !holds(image, at, size))
            return NULL;
        if (number_at(image, at, 4) == MACH_LOAD_DYLIB)
            add_needed(needed, text_at(image, at + number_at(image, at + 8, 4)));
        at += size;
    }
    return g_strdup(cpu == MACH_ARM64 ? "macos-aarch64" : "macos-x86_64");
}

/* A universal library counts as arm64, the only Mac that has a runner. */
static char *parse_universal(struct image image, GPtrArray *needed) {
    for (uint64_t i = 0, at = 8; i < MIN(big_number_at(image, 4), 16); i++, at += 20) {
        uint32_t offset = big_number_at(image, at + 8), size = big_number_at(image, at + 12);

        if (big_number_at(image, at) == MACH_ARM64 && holds(image, offset, size))
            return parse_mach((struct image){image.bytes + offset, size}, needed);
    }
    return NULL;
}

char *im_binary_parse(const uint8_t *bytes, size_t size, GPtrArray *needed) {
    struct image image = {bytes, size};

    if (size >= 4 && memcmp(bytes, "\177ELF", 4) == 0)
        return parse_elf(image, needed);
    if (big_number_at(image, 0) == 0xcafebabe)
        return parse_universal(image, needed);
    return parse_mach(image, needed);
}

char *im_binary_read(const char *path, GPtrArray *needed) {
    struct im_error ignored = {0};
    g_autoptr(GBytes) bytes = im_file_map(path, &ignored);

    if (!bytes)
        return NULL;
    return im_binary_parse(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), needed);
}

#if defined(__APPLE__)
#define LOCAL_SYSTEM "macos"
#else
#define LOCAL_SYSTEM "linux"
#endif

const char *im_platform_local(void) {
#if defined(__x86_64__)
    return LOCAL_SYSTEM "-x86_64";
#elif defined(__aarch64__)
    return LOCAL_SYSTEM "-aarch64";
#elif defined(__arm__)
    return LOCAL_SYSTEM "-armv7";
#elif defined(__riscv)
    return LOCAL_SYSTEM "-riscv64";
#else
    return LOCAL_SYSTEM "-unknown";
#endif
}

const char *im_platform_arch(const char *platform) {
    const char *dash = strchr(platform, '-');

    return dash ? dash + 1 : platform;
}

char *im_platform_parse(const char *text, struct im_error *err) {
    static const char *const systems[] = {"linux-", "android-", "macos-"};
    static const struct {
        const char *spelling, *arch, *system;
    } known[] = {
        {"x86_64", "x86_64", "linux-"},       {"x86-64", "x86_64", "linux-"},
        {"amd64", "x86_64", "linux-"},        {"aarch64", "aarch64", "linux-"},
        {"arm64", "aarch64", "linux-"},       {"armv7", "armv7", "linux-"},
        {"armv7l", "armv7", "linux-"},        {"armhf", "armv7", "linux-"},
        {"riscv64", "riscv64", "linux-"},     {"x86", "x86", "linux-"},
        {"arm64-v8a", "aarch64", "android-"}, {"armeabi-v7a", "armv7", "android-"},
    };
    const char *system = NULL, *arch = text;

    if (!text)
        return g_strdup(im_platform_local());
    for (size_t i = 0; i < G_N_ELEMENTS(systems); i++) {
        if (g_ascii_strncasecmp(text, systems[i], strlen(systems[i])) == 0) {
            system = systems[i];
            arch = text + strlen(system);
        }
    }
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
        if (g_ascii_strcasecmp(arch, known[i].spelling) == 0)
            return g_strconcat(system ? system : known[i].system, known[i].arch, NULL);
    im_fail(err, IM_ERR_USAGE, "unknown architecture '%s'", text);
    im_advise(err, "Use x86_64, aarch64, armv7 or riscv64 for Linux, or a platform such as "
                   "macos-aarch64 or android-aarch64.");
    return NULL;
}
