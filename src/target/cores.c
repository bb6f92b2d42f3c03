#include "target/cores.h"

#include <string.h>

#include "target/state.h"

#define CACHES IM_SYS_CPU "/cpu[0-9]*/cache/index[0-9]/"
#define CGROUPS "/sys/fs/cgroup"

enum { MOST_INDICES = 8, KIB = 1024, MOST_CACHE_KIB = 4 << 20 };

static const char *const paths[] = {
    CACHES "level",
    CACHES "type",
    CACHES "size",
    CACHES "shared_cpu_list",
    IM_SYS_CPU "/cpu[0-9]*/topology/thread_siblings_list",
    "/proc/meminfo",
    "/proc/self/cgroup",
    CGROUPS "/memory.max",
    CGROUPS "/memory/memory.limit_in_bytes",
    NULL,
};

/* The first of a list of CPUs that is chosen. */
static int first_of(const char *list, const struct im_cpu_set *chosen, int otherwise) {
    struct im_cpu_set set;

    if (!im_cpu_set_parse(list, &set))
        return otherwise;
    for (size_t cpu = 0; cpu < IM_MAX_CPUS; cpu++) {
        if (im_cpu_set_has(&set, cpu) && im_cpu_set_has(chosen, cpu))
            return (int)cpu;
    }
    return otherwise;
}

/* "32K" or "123456 kB"; 0 if there is no text. */
static int64_t kib_in(const char *text) {
    return text ? (int64_t)MIN(g_ascii_strtoull(text, NULL, 10), UINT32_MAX) : 0;
}

static void read_caches(const struct im_buf *files, const struct im_cpu_set *chosen,
                        struct im_core *core) {
    for (int index = 0; index < MOST_INDICES && core->cache_count < IM_MAX_CACHES; index++) {
        g_autofree char *folder =
            g_strdup_printf(IM_SYS_CPU "/cpu%d/cache/index%d", core->cpu, index);
        int64_t kib = kib_in(im_files_text(files, folder, "size"));

        if (im_files_number(files, folder, "level") != (int64_t)core->cache_count + 1 || kib == 0 ||
            g_strcmp0(im_files_text(files, folder, "type"), "Instruction") == 0)
            continue;
        core->caches[core->cache_count].bytes = MIN(kib, MOST_CACHE_KIB) * KIB;
        core->caches[core->cache_count++].first_cpu =
            first_of(im_files_text(files, folder, "shared_cpu_list"), chosen, core->cpu);
    }
}

/* Most phones tell no sizes. These are usual for a big core, with one L3 for all. */
static void assume_caches(struct im_core *core) {
    static const int64_t kib[] = {64, 512, 4096};

    core->cache_count = G_N_ELEMENTS(kib);
    for (size_t i = 0; i < core->cache_count; i++) {
        core->caches[i].bytes = kib[i] * KIB;
        core->caches[i].first_cpu = i + 1 < core->cache_count ? core->cpu : 0;
    }
}

static int best_first(const void *first, const void *second) {
    const struct im_core *a = first, *b = second;

    if (a->sibling != b->sibling)
        return a->sibling - b->sibling;
    return a->cluster != b->cluster ? (a->cluster < b->cluster ? 1 : -1) : a->cpu - b->cpu;
}

/* In a container, /proc/meminfo is the host's, and the control group has the limit. */
static int64_t find_free_bytes(const struct im_buf *files) {
    g_autofree char *available =
        im_line_value(im_fields_get(files, "/proc/meminfo"), "MemAvailable", ':');
    int64_t least = available ? kib_in(available) * KIB : IM_UNKNOWN, limit;

    for (struct im_field file = {0}; im_fields_next(files, &file);) {
        if (g_str_has_prefix(file.key, CGROUPS) && im_parse_int(file.value, &limit) && limit > 0)
            least = least < 0 ? limit : MIN(least, limit);
    }
    return least;
}

struct im_cores im_cores_parse(const struct im_topology *topology, const struct im_cpu_set *chosen,
                               const struct im_buf *files, struct im_arena *arena) {
    struct im_cores cores = {.free_bytes = find_free_bytes(files)};

    for (size_t cpu = 0; cpu < IM_MAX_CPUS; cpu++) {
        if (!im_cpu_set_has(chosen, cpu))
            continue;
        g_autofree char *folder = g_strdup_printf(IM_SYS_CPU "/cpu%zu/topology", cpu);
        struct im_core *core = IM_LIST_ADD(&cores, arena);

        core->cpu = (int)cpu;
        core->sibling = first_of(im_files_text(files, folder, "thread_siblings_list"), chosen,
                                 core->cpu) != core->cpu;
        for (size_t i = 0; i < topology->cluster_count; i++) {
            if (im_cpu_set_has(&topology->clusters[i].cpus, cpu))
                core->cluster = i;
        }
        read_caches(files, chosen, core);
        cores.caches_assumed |= core->cache_count == 0;
        if (core->cache_count == 0)
            assume_caches(core);
    }
    if (cores.count)
        qsort(cores.items, cores.count, sizeof *cores.items, best_first);
    return cores;
}

static bool read_own_limit(struct im_target *target, struct im_buf *files, struct im_error *err) {
    g_autofree char *group = im_line_value(im_fields_get(files, "/proc/self/cgroup"), "0:", ':');
    g_autofree char *path = g_strconcat(CGROUPS, group, "/memory.max", NULL);

    return !group || im_target_read(target, (const char *const[]){path, NULL}, files, err);
}

bool im_target_cores(struct im_target *target, const char *cpus, struct im_arena *arena,
                     struct im_cores *cores, struct im_error *err) {
    const char *allowed = im_fields_get(&target->probe, "allowed_cpus");
    g_autofree char *wanted = cpus ? im_target_cpus(target, cpus, err) : NULL;
    struct im_cpu_set chosen;
    IM_AUTO_BUF files = {0};

    if ((cpus && !wanted) || !im_target_read(target, paths, &files, err) ||
        !read_own_limit(target, &files, err))
        return false;
    if (!im_cpu_set_parse(wanted ? wanted : allowed, &chosen))
        chosen = target->topology.online;
    *cores = im_cores_parse(&target->topology, &chosen, &files, arena);
    cores->can_pin = allowed || wanted;
    return cores->count || im_fail(err, IM_ERR_TARGET, "%s tells of no cores", target->name);
}

char *im_target_hardware_id(const struct im_target *target) {
    g_autoptr(GString) text = g_string_new(target->clocks_fixed ? "fixed clocks" : NULL);

    im_json_print(target->facts, text);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str, (gssize)text->len);
}
