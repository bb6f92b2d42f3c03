#include "runtimes/binary.h"

#include <string.h>

#include "util/elf.h"
#include "util/file.h"

enum { MAX_NEEDED = 256, MAX_SLICES = 16 };
enum { MACH_LOAD_DYLIB = 0xc, MACH_X86_64 = 0x01000007, MACH_ARM64 = 0x0100000c };
#define MACH_MAGIC 0xfeedfacfU
#define UNIVERSAL_MAGIC 0xcafebabeU

struct mach_header {
    uint32_t magic, cpu, cpu_subtype, type, command_count, command_bytes, flags, reserved;
};

struct mach_command {
    uint32_t type, size;
    uint32_t name_offset; /* of a library to load */
};

/* These two are big-endian. */
struct universal_header {
    uint32_t magic, slice_count;
};

struct universal_slice {
    uint32_t cpu, cpu_subtype, offset, size, alignment;
};

static char *parse_mach(struct im_bytes bytes, GPtrArray *needed) {
    struct mach_header header;
    struct mach_command command;

    if (!im_bytes_read(bytes, 0, &header, sizeof header) || header.magic != MACH_MAGIC ||
        (header.cpu != MACH_ARM64 && header.cpu != MACH_X86_64))
        return NULL;
    for (uint64_t i = 0, at = sizeof header; i < header.command_count; i++, at += command.size) {
        if (!im_bytes_read(bytes, at, &command, sizeof command) || command.size == 0)
            return NULL;
        const char *path = im_bytes_text(bytes, at + command.name_offset);
        bool of_system = g_str_has_prefix(path, "/usr/lib/") || g_str_has_prefix(path, "/System/");

        if (command.type == MACH_LOAD_DYLIB && *path && !of_system && needed &&
            needed->len < MAX_NEEDED)
            g_ptr_array_add(needed, g_path_get_basename(path));
    }
    return g_strdup(header.cpu == MACH_ARM64 ? "macos-aarch64" : "macos-x86_64");
}

/* A universal library counts as arm64, the only Mac that has a runner. */
static struct im_bytes arm64_slice(struct im_bytes bytes) {
    struct universal_header header;
    struct universal_slice slice;

    if (!im_bytes_read(bytes, 0, &header, sizeof header) ||
        GUINT32_FROM_BE(header.magic) != UNIVERSAL_MAGIC)
        return bytes;
    for (size_t i = 0; i < MIN(GUINT32_FROM_BE(header.slice_count), MAX_SLICES) &&
                       im_bytes_read(bytes, sizeof header + i * sizeof slice, &slice, sizeof slice);
         i++) {
        uint64_t offset = GUINT32_FROM_BE(slice.offset), size = GUINT32_FROM_BE(slice.size);

        if (GUINT32_FROM_BE(slice.cpu) == MACH_ARM64 && offset + size <= bytes.size)
            return (struct im_bytes){bytes.data + offset, size};
    }
    return bytes;
}

char *im_binary_parse(const uint8_t *data, size_t size, GPtrArray *needed) {
    struct im_bytes bytes = {data, size};
    struct im_elf elf;

    if (!im_elf_parse(bytes, &elf, needed))
        return parse_mach(arm64_slice(bytes), needed);
    return elf.arch ? g_strconcat(elf.android ? "android-" : "linux-", elf.arch, NULL) : NULL;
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
