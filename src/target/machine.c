#include "target/machine.h"

#include <string.h>

/* In /proc/cpuinfo, the implementer of Arm's own cores. */
#define ARM_LIMITED "0x41"

const char *const im_machine_paths[] = {
    "/proc/cpuinfo",
    "/etc/os-release",
    "/sys/firmware/devicetree/base/model",
    "/sys/firmware/devicetree/base/compatible",
    "/sys/class/dmi/id/product_name",
    "/sys/class/dmi/id/sys_vendor",
    "/sys/devices/soc0/machine",
    "/sys/devices/system/cpu/online",
    "/sys/devices/system/cpu/cpu[0-9]*/cpu_capacity",
    "/sys/devices/system/cpu/cpu[0-9]*/cpufreq/cpuinfo_max_freq",
    NULL,
};

const char *im_files_text(const struct im_buf *files, const char *folder, const char *name) {
    g_autofree char *path = g_strconcat(folder, "/", name, NULL);

    return im_fields_get(files, path);
}

int64_t im_files_number(const struct im_buf *files, const char *folder, const char *name) {
    const char *text = im_files_text(files, folder, name);
    int64_t value;

    return text && im_parse_int(text, &value) ? value : IM_UNKNOWN;
}

/* Shorter first, which puts policy4 before policy10. */
static int by_number(const void *left, const void *right) {
    const char *a = *(char *const *)left, *b = *(char *const *)right;

    return strlen(a) != strlen(b) ? (strlen(a) < strlen(b) ? -1 : 1) : strcmp(a, b);
}

char **im_files_folders(const struct im_buf *files, const char *pattern) {
    GPtrArray *folders = g_ptr_array_new();

    for (struct im_field file = {0}; im_fields_next(files, &file);) {
        if (g_utf8_validate(file.key, -1, NULL) && g_pattern_match_simple(pattern, file.key))
            g_ptr_array_add(folders, g_path_get_dirname(file.key));
    }
    g_ptr_array_sort(folders, by_number);
    g_ptr_array_add(folders, NULL);
    return (char **)g_ptr_array_free(folders, FALSE);
}

char *im_line_value(const char *text, const char *key, char separator) {
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += strspn(line, " \t\r\n");
        if (strncmp(line, key, strlen(key)) != 0)
            continue;
        const char *rest = line + strlen(key);

        rest += strspn(rest, " \t");
        if (*rest != separator)
            continue;
        char *value = g_strndup(rest + 1, strcspn(rest + 1, "\n"));

        if (*g_strstrip(value))
            return value;
        g_free(value);
        return NULL;
    }
    return NULL;
}

static const char *arch_name(const char *machine) {
    static const struct {
        const char *machine, *arch;
    } aliases[] = {
        {.machine = "arm64", .arch = "aarch64"},
        {.machine = "amd64", .arch = "x86_64"},
        {.machine = "armv7l", .arch = "armv7"},
        {.machine = "armv8l", .arch = "armv7"},
    };

    for (size_t i = 0; machine && i < G_N_ELEMENTS(aliases); i++) {
        if (g_str_equal(machine, aliases[i].machine))
            return aliases[i].arch;
    }
    return machine ? machine : "unknown";
}

char *im_platform_name(const char *system, const char *machine) {
    g_autofree char *lower = g_ascii_strdown(system ? system : "unknown", -1);
    char *name =
        g_strconcat(g_str_equal(lower, "darwin") ? "macos" : lower, "-", arch_name(machine), NULL);

    return g_strcanon(name, G_CSET_a_2_z G_CSET_DIGITS "-_", '_');
}

/* Takes the text off `value`'s two ends, if it stands between them. */
static char *unwrap(char *value, char first, char last) {
    size_t length = value ? strlen(value) : 0;

    if (length >= 2 && value[0] == first && value[length - 1] == last) {
        memmove(value, value + 1, length - 2);
        value[length - 2] = 0;
    }
    return value;
}

/* Takes `value`. The first source that knows a fact decides it. */
static void offer(json_t *facts, const char *key, char *value) {
    if (!im_json_get_text(facts, key))
        im_json_set_text(facts, key, value && *g_strstrip(value) ? value : NULL);
    g_free(value);
}

static char *android_property(const struct im_buf *files, const char *name) {
    g_autofree char *key = g_strdup_printf("[%s]", name);

    return unwrap(im_line_value(im_fields_get(files, "getprop"), key, ':'), '[', ']');
}

static void describe_android(const struct im_buf *files, json_t *facts) {
    static const struct {
        const char *fact, *property;
    } sources[] = {
        {.fact = "model", .property = "ro.product.model"},
        {.fact = "manufacturer", .property = "ro.product.manufacturer"},
        {.fact = "soc", .property = "ro.soc.model"},
        {.fact = "soc", .property = "ro.board.platform"},
        {.fact = "android_version", .property = "ro.build.version.release"},
        {.fact = "sdk_version", .property = "ro.build.version.sdk"},
        {.fact = "abi", .property = "ro.product.cpu.abi"},
        {.fact = "build_type", .property = "ro.build.type"},
    };
    g_autofree char *release = android_property(files, "ro.build.version.release");
    g_autofree char *emulated = android_property(files, "ro.boot.qemu");
    g_autofree char *emulated_before_12 = android_property(files, "ro.kernel.qemu");

    if (!release)
        return;
    offer(facts, "os", g_strconcat("Android ", release, NULL));
    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++)
        offer(facts, sources[i].fact, android_property(files, sources[i].property));
    im_json_set(
        facts, "emulator",
        json_boolean(g_strcmp0(emulated, "1") == 0 || g_strcmp0(emulated_before_12, "1") == 0));
}

/* An Arm kernel names no CPU: it gives each core's part number. */
static char *arm_core_names(const char *cpuinfo) {
    static const struct {
        const char *number, *name;
    } parts[] = {
        {.number = "0xc07", .name = "Cortex-A7"},   {.number = "0xc09", .name = "Cortex-A9"},
        {.number = "0xc0f", .name = "Cortex-A15"},  {.number = "0xd03", .name = "Cortex-A53"},
        {.number = "0xd04", .name = "Cortex-A35"},  {.number = "0xd05", .name = "Cortex-A55"},
        {.number = "0xd07", .name = "Cortex-A57"},  {.number = "0xd08", .name = "Cortex-A72"},
        {.number = "0xd09", .name = "Cortex-A73"},  {.number = "0xd0a", .name = "Cortex-A75"},
        {.number = "0xd0b", .name = "Cortex-A76"},  {.number = "0xd0c", .name = "Neoverse-N1"},
        {.number = "0xd0d", .name = "Cortex-A77"},  {.number = "0xd40", .name = "Neoverse-V1"},
        {.number = "0xd41", .name = "Cortex-A78"},  {.number = "0xd42", .name = "Cortex-A78AE"},
        {.number = "0xd44", .name = "Cortex-X1"},   {.number = "0xd46", .name = "Cortex-A510"},
        {.number = "0xd47", .name = "Cortex-A710"}, {.number = "0xd48", .name = "Cortex-X2"},
        {.number = "0xd49", .name = "Neoverse-N2"}, {.number = "0xd4d", .name = "Cortex-A715"},
        {.number = "0xd4e", .name = "Cortex-X3"},   {.number = "0xd4f", .name = "Neoverse-V2"},
        {.number = "0xd80", .name = "Cortex-A520"}, {.number = "0xd81", .name = "Cortex-A720"},
        {.number = "0xd82", .name = "Cortex-X4"},
    };
    g_auto(GStrv) cores = g_strsplit(cpuinfo ? cpuinfo : "", "\n\n", IM_MAX_CPUS);
    GString *names = g_string_new(NULL);

    for (char **core = cores; *core; core++) {
        g_autofree char *maker = im_line_value(*core, "CPU implementer", ':');
        g_autofree char *part = im_line_value(*core, "CPU part", ':');
        g_autofree char *name = NULL;

        for (size_t i = 0; part && g_strcmp0(maker, ARM_LIMITED) == 0 && i < G_N_ELEMENTS(parts);
             i++) {
            if (!name && g_str_equal(part, parts[i].number))
                name = g_strdup(parts[i].name);
        }
        if (!name && maker && part)
            name = g_strdup_printf("Arm %s:%s", maker, part);
        if (name && !strstr(names->str, name))
            g_string_append_printf(names, "%s%s", names->len ? " + " : "", name);
    }
    return g_string_free(names, FALSE);
}

static void describe_hardware(const struct im_buf *probe, const struct im_buf *files,
                              json_t *facts) {
    const char *cpuinfo = im_fields_get(files, "/proc/cpuinfo");
    const char *compatible = im_fields_get(files, "/sys/firmware/devicetree/base/compatible");
    /* The device tree lists the board first and the chip last. */
    const char *chip = compatible ? strrchr(compatible, '\n') : NULL;

    offer(facts, "cpu", arm_core_names(cpuinfo));
    offer(facts, "cpu", im_line_value(cpuinfo, "model name", ':'));
    offer(facts, "cpu", im_line_value(cpuinfo, "uarch", ':'));
    offer(facts, "cpu", g_strdup(im_fields_get(probe, "machdep.cpu.brand_string")));
    offer(facts, "model", g_strdup(im_fields_get(files, "/sys/firmware/devicetree/base/model")));
    offer(facts, "model", g_strdup(im_fields_get(files, "/sys/class/dmi/id/product_name")));
    offer(facts, "model", g_strdup(im_fields_get(probe, "hw.model")));
    offer(facts, "manufacturer", g_strdup(im_fields_get(files, "/sys/class/dmi/id/sys_vendor")));
    offer(facts, "soc", g_strdup(chip));
    offer(facts, "soc", g_strdup(im_fields_get(files, "/sys/devices/soc0/machine")));
    offer(facts, "soc", im_line_value(cpuinfo, "Hardware", ':'));
}

static void describe_system(const struct im_buf *probe, const struct im_buf *files, json_t *facts) {
    const char *release = im_fields_get(files, "/etc/os-release");
    const char *macos = im_fields_get(probe, "kern.osproductversion");
    const char *glibc = im_fields_get(probe, "glibc");

    offer(facts, "os", macos ? g_strconcat("macOS ", macos, NULL) : NULL);
    offer(facts, "os", unwrap(im_line_value(release, "PRETTY_NAME", '='), '"', '"'));
    offer(facts, "os", g_strdup(im_fields_get(probe, "system")));
    offer(facts, "kernel", g_strdup(im_fields_get(probe, "kernel")));
    offer(facts, "libc", glibc ? g_strconcat("glibc ", glibc, NULL) : NULL);
    offer(facts, "hostname", g_strdup(im_fields_get(probe, "hostname")));
}

static void describe_cores(const struct im_topology *topology, json_t *facts) {
    json_t *clusters = json_array();
    int64_t cores = 0;

    for (size_t cpu = 0; cpu < IM_MAX_CPUS; cpu++)
        cores += im_cpu_set_has(&topology->online, cpu);
    for (size_t i = 0; i < topology->cluster_count; i++) {
        const struct im_cluster *cluster = &topology->clusters[i];
        g_autofree char *cpus = im_cpu_set_text(&cluster->cpus, true);
        json_t *entry = json_object();

        im_json_set_text(entry, "cpus", cpus);
        im_json_set_count(entry, "max_mhz",
                          cluster->max_khz > 0 ? cluster->max_khz / 1000 : IM_UNKNOWN);
        im_json_set_count(entry, "capacity", cluster->capacity);
        json_array_append_new(clusters, entry);
    }
    im_json_set_count(facts, "cores", cores ? cores : IM_UNKNOWN);
    im_json_set(facts, "clusters", clusters);
}

void im_machine_describe(const struct im_buf *probe, const struct im_buf *files,
                         const struct im_topology *topology, json_t *facts) {
    int64_t memory_bytes = im_fields_get_int(probe, "memory_bytes", 0);

    offer(facts, "arch", g_strdup(arch_name(im_fields_get(probe, "machine"))));
    describe_android(files, facts);
    describe_hardware(probe, files, facts);
    describe_cores(topology, facts);
    im_json_set_count(facts, "memory_bytes", memory_bytes > 0 ? memory_bytes : IM_UNKNOWN);
    describe_system(probe, files, facts);
}
