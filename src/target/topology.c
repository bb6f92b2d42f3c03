/* Sets of cores, and which cores are alike. */
#include <string.h>

#include "target/machine.h"

/* Intel and AMD let their best cores boost a few percent higher; those are no cluster. */
#define ALIKE_CLOCKS 0.93

bool im_cpu_set_has(const struct im_cpu_set *set, size_t cpu) {
    return cpu < IM_MAX_CPUS && set->words[cpu / 64] >> (cpu % 64) & 1;
}

void im_cpu_set_add(struct im_cpu_set *set, size_t cpu) {
    if (cpu < IM_MAX_CPUS)
        set->words[cpu / 64] |= UINT64_C(1) << (cpu % 64);
}

static bool is_empty(const struct im_cpu_set *set) {
    return memcmp(set, &(struct im_cpu_set){{0}}, sizeof *set) == 0;
}

static bool parse_cpu(const char *text, guint64 *cpu) {
    return g_ascii_string_to_unsigned(text, 10, 0, IM_MAX_CPUS - 1, cpu, NULL);
}

bool im_cpu_set_parse(const char *text, struct im_cpu_set *set) {
    g_auto(GStrv) items = g_strsplit_set(text ? text : "", ", \n", -1);

    *set = (struct im_cpu_set){{0}};
    for (char **item = items; *item; item++) {
        g_auto(GStrv) ends = g_strsplit(*item, "-", 2);
        guint64 first, last;

        if (!ends[0])
            continue;
        if (!parse_cpu(ends[0], &first) || !parse_cpu(ends[1] ? ends[1] : ends[0], &last) ||
            last < first)
            return false;
        for (guint64 cpu = first; cpu <= last; cpu++)
            im_cpu_set_add(set, (size_t)cpu);
    }
    return !is_empty(set);
}

static bool parse_mask(const char *digits, struct im_cpu_set *set) {
    size_t count = strlen(digits);

    for (size_t i = 0; i < count; i++) {
        int value = g_ascii_xdigit_value(digits[count - 1 - i]);

        if (value < 0 || (value && i >= IM_MAX_CPUS / 4))
            return false;
        for (size_t bit = 0; bit < 4; bit++) {
            if (value >> bit & 1)
                im_cpu_set_add(set, 4 * i + bit);
        }
    }
    return !is_empty(set);
}

char *im_cpu_set_text(const struct im_cpu_set *set, bool ranges) {
    GString *text = g_string_new(NULL);

    for (size_t cpu = 0; cpu < IM_MAX_CPUS; cpu++) {
        if (!im_cpu_set_has(set, cpu))
            continue;
        if (!ranges || !im_cpu_set_has(set, cpu - 1))
            g_string_append_printf(text, "%s%zu", text->len ? "," : "", cpu);
        else if (!im_cpu_set_has(set, cpu + 1))
            g_string_append_printf(text, "-%zu", cpu);
    }
    return g_string_free(text, FALSE);
}

static bool are_alike(const struct im_cluster *a, const struct im_cluster *b) {
    if (a->capacity > 0 && b->capacity > 0 && a->capacity != b->capacity)
        return false;
    return a->max_khz <= 0 || b->max_khz <= 0 ||
           (double)MIN(a->max_khz, b->max_khz) >=
               ALIKE_CLOCKS * (double)MAX(a->max_khz, b->max_khz);
}

static int by_strength(const void *left, const void *right) {
    const struct im_cluster *a = left, *b = right;

    if (a->capacity != b->capacity)
        return a->capacity < b->capacity ? -1 : 1;
    return (a->max_khz > b->max_khz) - (a->max_khz < b->max_khz);
}

static void add_to_cluster(struct im_topology *topology, const struct im_buf *files, size_t cpu) {
    g_autofree char *folder = g_strdup_printf(IM_SYS_CPU "/cpu%zu", cpu);
    struct im_cluster core = {
        .capacity = im_files_number(files, folder, "cpu_capacity"),
        .max_khz = im_files_number(files, folder, "cpufreq/cpuinfo_max_freq"),
    };
    size_t index = 0;

    while (index < topology->cluster_count && index < IM_MAX_CLUSTERS - 1 &&
           !are_alike(&topology->clusters[index], &core))
        index++;
    struct im_cluster *cluster = &topology->clusters[index];

    if (index == topology->cluster_count) {
        *cluster = core;
        topology->cluster_count++;
    }
    cluster->max_khz = MAX(cluster->max_khz, core.max_khz);
    im_cpu_set_add(&cluster->cpus, cpu);
}

void im_topology_read(const struct im_buf *probe, const struct im_buf *files,
                      struct im_topology *topology) {
    *topology = (struct im_topology){0};
    if (!im_cpu_set_parse(im_files_text(files, IM_SYS_CPU, "online"), &topology->online)) {
        int64_t cores = MIN(im_fields_get_int(probe, "cores", 0), IM_MAX_CPUS);

        for (int64_t cpu = 0; cpu < cores; cpu++)
            im_cpu_set_add(&topology->online, (size_t)cpu);
    }
    for (size_t cpu = 0; cpu < IM_MAX_CPUS; cpu++) {
        if (im_cpu_set_has(&topology->online, cpu))
            add_to_cluster(topology, files, cpu);
    }
    qsort(topology->clusters, topology->cluster_count, sizeof *topology->clusters, by_strength);
}

static bool select_named(const struct im_topology *topology, bool big, struct im_cpu_set *set,
                         struct im_error *err) {
    if (topology->cluster_count < 2) {
        g_autofree char *all = im_cpu_set_text(&topology->online, true);

        *set = topology->online;
        return (big && *all) ||
               im_fail(err, IM_ERR_RUNTIME,
                       "the target's cores (%s) are all alike, so none is little; give a list",
                       all);
    }
    for (size_t i = big ? 1 : 0; i < (big ? topology->cluster_count : 1); i++) {
        for (size_t word = 0; word < G_N_ELEMENTS(set->words); word++)
            set->words[word] |= topology->clusters[i].cpus.words[word];
    }
    return true;
}

static bool select_cpus(const struct im_topology *topology, const char *wanted,
                        struct im_cpu_set *set, struct im_error *err) {
    bool big = g_ascii_strcasecmp(wanted, "big") == 0;

    if (big || g_ascii_strcasecmp(wanted, "little") == 0)
        return select_named(topology, big, set, err);
    if (g_ascii_strncasecmp(wanted, "0x", 2) == 0 ? !parse_mask(wanted + 2, set)
                                                  : !im_cpu_set_parse(wanted, set))
        return im_fail(err, IM_ERR_USAGE,
                       "expected big, little, a list such as 0,4-7 or a mask such as 0xF0");
    for (size_t cpu = 0; cpu < IM_MAX_CPUS && !is_empty(&topology->online); cpu++) {
        if (im_cpu_set_has(set, cpu) && !im_cpu_set_has(&topology->online, cpu)) {
            g_autofree char *online = im_cpu_set_text(&topology->online, true);

            return im_fail(err, IM_ERR_RUNTIME, "the target has no core %zu online, only %s", cpu,
                           online);
        }
    }
    return true;
}

char *im_topology_select(const struct im_topology *topology, const char *wanted,
                         struct im_error *err) {
    struct im_cpu_set set = {{0}};

    if (select_cpus(topology, wanted, &set, err))
        return im_cpu_set_text(&set, false);
    im_error_prepend(err, "--cpus %s", wanted);
    return NULL;
}
