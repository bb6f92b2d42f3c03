#include "runtimes/binary.h"

#include <string.h>

#include "util/elf.h"
#include "util/file.h"

enum { MAX_NEEDED = 256 };
enum { ELF_NEEDED = 1, ELF_STRING_TABLE = 5 };
enum { MACH_LOAD_DYLIB = 0xc, MACH_X86_64 = 0x01000007, MACH_ARM64 = 0x0100000c };

static uint32_t big_number_at(struct im_object object, uint64_t offset) {
    uint32_t swapped = (uint32_t)im_object_number(object, offset, 4);

    return GUINT32_SWAP_LE_BE(swapped);
}

static void add_needed(GPtrArray *needed, const char *path) {
    if (needed && *path && needed->len < MAX_NEEDED)
        g_ptr_array_add(needed, g_path_get_basename(path));
}

static uint64_t elf_offset(const struct im_elf *elf, uint64_t address) {
    for (uint64_t i = 0; i < elf->segments; i++) {
        struct im_elf_segment load = im_elf_segment(elf, i);

        if (load.type == IM_ELF_LOAD && address >= load.address &&
            address - load.address < load.size)
            return load.offset + (address - load.address);
    }
    return elf->object.size;
}

/* Returns whether it links Android's log library, which no Linux has. */
static bool read_elf_needs(const struct im_elf *elf, struct im_elf_segment dynamic,
                           GPtrArray *needed) {
    uint64_t end = dynamic.offset + dynamic.size, address = 0;
    bool android = false;

    for (uint64_t at = dynamic.offset; at < end; at += 2 * elf->word)
        if (im_object_number(elf->object, at, elf->word) == ELF_STRING_TABLE)
            address = im_object_number(elf->object, at + elf->word, elf->word);
    uint64_t strings = elf_offset(elf, address);

    for (uint64_t at = dynamic.offset; at < end; at += 2 * elf->word) {
        if (im_object_number(elf->object, at, elf->word) != ELF_NEEDED)
            continue;
        const char *name = im_object_text(
            elf->object, strings + im_object_number(elf->object, at + elf->word, elf->word));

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

static char *parse_elf(struct im_elf elf, GPtrArray *needed) {
    const char *arch = elf_arch(im_object_number(elf.object, 18, 2), elf.word);
    struct im_elf_segment dynamic = {0};
    bool android = false;

    if (!arch)
        return NULL;
    for (uint64_t i = 0; i < elf.segments; i++) {
        struct im_elf_segment segment = im_elf_segment(&elf, i);

        if (segment.size > 0 && !im_object_holds(elf.object, segment.offset, segment.size))
            return NULL;
        if (segment.type == IM_ELF_DYNAMIC)
            dynamic = segment;
        /* The NDK's note comes first; its name follows three 32-bit numbers. */
        if (segment.type == IM_ELF_NOTE)
            android |= strcmp(im_object_text(elf.object, segment.offset + 12), "Android") == 0;
    }
    android |= read_elf_needs(&elf, dynamic, needed);
    return g_strconcat(android ? "android-" : "linux-", arch, NULL);
}

static char *parse_mach(struct im_object object, GPtrArray *needed) {
    uint64_t cpu = im_object_number(object, 4, 4), at = 32;

    if (im_object_number(object, 0, 4) != 0xfeedfacf || (cpu != MACH_ARM64 && cpu != MACH_X86_64))
        return NULL;
    for (uint64_t left = im_object_number(object, 16, 4); left > 0; left--) {
        uint64_t size = im_object_number(object, at + 4, 4);

        if (size < 8 || !im_object_holds(object, at, size))
            return NULL;
        if (im_object_number(object, at, 4) == MACH_LOAD_DYLIB)
            add_needed(needed, im_object_text(object, at + im_object_number(object, at + 8, 4)));
        at += size;
    }
    return g_strdup(cpu == MACH_ARM64 ? "macos-aarch64" : "macos-x86_64");
}

/* A universal library counts as arm64, the only Mac that has a runner. */
static char *parse_universal(struct im_object object, GPtrArray *needed) {
    for (uint64_t i = 0, at = 8; i < MIN(big_number_at(object, 4), 16); i++, at += 20) {
        uint32_t offset = big_number_at(object, at + 8), size = big_number_at(object, at + 12);

        if (big_number_at(object, at) == MACH_ARM64 && im_object_holds(object, offset, size))
            return parse_mach((struct im_object){object.bytes + offset, size}, needed);
    }
    return NULL;
}

char *im_binary_parse(const uint8_t *bytes, size_t size, GPtrArray *needed) {
    struct im_object object = {bytes, size};
    struct im_elf elf;

    if (im_elf_open(object, &elf))
        return parse_elf(elf, needed);
    if (big_number_at(object, 0) == 0xcafebabe)
        return parse_universal(object, needed);
    return parse_mach(object, needed);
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
