#include "target/readings.h"

#include <math.h>
#include <string.h>

#include "target/power.h"

/* The folder is "soc" up to a Pi 4, and has the bus's address in its name on a Pi 5. */
#define PI_THROTTLED "/sys/devices/platform/soc*/soc*:firmware/get_throttled"
#define ZONES "/sys/class/thermal/thermal_zone*/temp"
#define MIN_PLAUSIBLE_C 1.0
#define MAX_PLAUSIBLE_C 150.0

/* Of a Raspberry Pi's get_throttled, and of Android's Temperature class. */
enum { PI_UNDER_VOLTAGE = 0x1, PI_SLOWED = 0xE, ANDROID_CPU = 0, ANDROID_SKIN = 3 };
enum { MAX_WATCHED_POLICIES = 8 };

const char *const im_readings_paths[] = {
    "/sys/class/thermal/thermal_zone*/type",
    "/sys/class/thermal/thermal_zone*/temp",
    "/sys/class/thermal/cooling_device*/type",
    "/sys/class/thermal/cooling_device*/cur_state",
    "/sys/devices/system/cpu/cpufreq/policy*/related_cpus",
    "/sys/devices/system/cpu/cpufreq/policy*/scaling_cur_freq",
    "/sys/devices/system/cpu/cpufreq/policy*/scaling_max_freq",
    "/sys/devices/system/cpu/cpu0/thermal_throttle/package_throttle_count",
    "/sys/devices/platform/soc*/soc*:firmware/get_throttled",
    "/sys/class/hwmon/hwmon*/name",
    "/sys/class/hwmon/hwmon*/temp1_input",
    "/sys/class/hwmon/hwmon*/in[1-3]_label",
    "/sys/class/hwmon/hwmon*/in[1-3]_input",
    "/sys/class/hwmon/hwmon*/curr[1-3]_input",
    "/sys/class/hwmon/hwmon*/power1_input",
    "/sys/class/powercap/intel-rapl:*/name",
    "/sys/class/powercap/intel-rapl:*/energy_uj",
    "/sys/class/powercap/intel-rapl:*/max_energy_range_uj",
    "/sys/class/power_supply/*/type",
    "/sys/class/power_supply/*/scope",
    "/sys/class/power_supply/*/online",
    "/sys/class/power_supply/*/status",
    "/sys/class/power_supply/*/capacity",
    "/sys/class/power_supply/*/current_now",
    "/sys/class/power_supply/*/voltage_now",
    "/sys/class/power_supply/*/power_now",
    NULL,
};

static const char *const cpu_words[] = {"cpu",    "soc",   "x86_pkg", "core",     "cluster", "big",
                                        "little", "tsens", "k10temp", "zenpower", NULL};

static char **policies_of(const struct im_buf *files) {
    return im_files_folders(files, IM_SYS_CPU "/cpufreq/policy*/related_cpus");
}

static bool mentions(const char *text, const char *const *words) {
    g_autofree char *lower = g_ascii_strdown(text ? text : "", -1);

    for (; *words; words++) {
        if (strstr(lower, *words))
            return true;
    }
    return false;
}

/* Vendor zones also hold percentages and placeholders. */
static double hotter(double known_c, double reading_c) {
    return reading_c >= MIN_PLAUSIBLE_C && reading_c <= MAX_PLAUSIBLE_C ? fmax(known_c, reading_c)
                                                                        : known_c;
}

/* `words` NULL: of any sensor. */
static double hottest(const struct im_buf *files, const char *pattern, const char *label,
                      const char *const *words) {
    static const char *const not_sensors[] = {"trip", "step", "lvl", "level", "bat", "bcl", NULL};
    g_auto(GStrv) sensors = im_files_folders(files, pattern);
    double hottest_c = NAN;

    for (char **sensor = sensors; *sensor; sensor++) {
        const char *name = im_files_text(files, *sensor, label);
        int64_t millidegrees = im_files_number(files, *sensor, strrchr(pattern, '/') + 1);

        if ((!words || mentions(name, words)) && !mentions(name, not_sensors))
            hottest_c = hotter(hottest_c, (double)millidegrees / 1000);
    }
    return hottest_c;
}

void im_readings_request(const struct im_buf *files, struct im_buf *request) {
    g_auto(GStrv) policies = policies_of(files);
    bool has_cpu_zone = !isnan(hottest(files, ZONES, "type", cpu_words));

    /* A phone has scores of other zones, some slow to read, and the cores idle meanwhile. */
    for (struct im_field file = {0}; im_fields_next(files, &file);) {
        g_autofree char *folder = g_path_get_dirname(file.key);

        if (!has_cpu_zone || !strstr(folder, "/thermal_zone") ||
            mentions(im_files_text(files, folder, "type"), cpu_words))
            im_fields_add(request, "read", file.key);
    }
    /* By the time that the host asks, the governor has let the clocks drop. */
    if (*policies && g_strv_length(policies) <= MAX_WATCHED_POLICIES)
        im_fields_add(request, "watch", IM_SYS_CPU "/cpufreq/policy*/scaling_cur_freq");
    im_power_watch(files, request);
}

static double android_temperature_c(const char *report, long type) {
    /* The block before this one is a stale cache, and the one after it lists thresholds. */
    const char *current = report ? strstr(report, "Current temperatures from HAL") : NULL;
    g_auto(GStrv) lines = g_strsplit(current ? current : "", "\n", -1);
    double hottest_c = NAN;

    for (char **line = *lines ? lines + 1 : lines; *line && strstr(*line, "Temperature{"); line++) {
        const char *value = strstr(*line, "mValue="), *kind = strstr(*line, "mType=");

        if (value && kind && g_ascii_strtoll(kind + strlen("mType="), NULL, 10) == type)
            hottest_c = hotter(hottest_c, g_ascii_strtod(value + strlen("mValue="), NULL));
    }
    return hottest_c;
}

static double temperature_c(const struct im_buf *files) {
    const char *report = im_fields_get(files, "thermalservice");
    const double candidates_c[] = {
        hottest(files, ZONES, "type", cpu_words),
        hottest(files, "/sys/class/hwmon/hwmon*/temp1_input", "name", cpu_words),
        android_temperature_c(report, ANDROID_CPU),
        android_temperature_c(report, ANDROID_SKIN),
        hottest(files, ZONES, "type", NULL),
    };

    for (size_t i = 0; i < G_N_ELEMENTS(candidates_c); i++) {
        if (!isnan(candidates_c[i]))
            return candidates_c[i];
    }
    return NAN;
}

static bool overlap(const struct im_cpu_set *a, const struct im_cpu_set *b) {
    for (size_t i = 0; i < G_N_ELEMENTS(a->words); i++) {
        if (a->words[i] & b->words[i])
            return true;
    }
    return false;
}

/* For each cluster, the highest of its policies' `name` in `values`. NULL if none is known. */
static json_t *cluster_mhz(const struct im_buf *files, const struct im_buf *values,
                           const struct im_topology *topology, const char *name) {
    g_auto(GStrv) policies = policies_of(files);
    int64_t top_khz[IM_MAX_CLUSTERS] = {0};
    bool known = false;

    for (char **policy = policies; *policy; policy++) {
        int64_t khz = im_files_number(values, *policy, name);
        struct im_cpu_set cpus;

        if (khz <= 0 || !im_cpu_set_parse(im_files_text(files, *policy, "related_cpus"), &cpus))
            continue;
        for (size_t i = 0; i < topology->cluster_count; i++) {
            if (overlap(&cpus, &topology->clusters[i].cpus)) {
                top_khz[i] = MAX(top_khz[i], khz);
                known = true;
            }
        }
    }
    json_t *list = known ? json_array() : NULL;

    for (size_t i = 0; known && i < topology->cluster_count; i++)
        json_array_append_new(list, im_json_count(top_khz[i] ? top_khz[i] / 1000 : IM_UNKNOWN));
    return list;
}

static const char *throttled_by(const struct im_buf *files, int64_t android_status) {
    static const char *const slows_cpu[] = {"cpufreq", "thermal-cpu", "powerclamp", NULL};
    g_auto(GStrv) coolers = im_files_folders(files, "/sys/class/thermal/cooling_device*/cur_state");
    g_auto(GStrv) firmware = im_files_folders(files, PI_THROTTLED);
    const char *pi = *firmware ? im_files_text(files, *firmware, "get_throttled") : NULL;
    guint64 pi_flags = pi ? g_ascii_strtoull(pi, NULL, 16) : 0;

    if (pi_flags & PI_UNDER_VOLTAGE)
        return "the firmware, for a weak power supply";
    if (pi_flags & PI_SLOWED)
        return "the firmware, for heat";
    if (android_status > 0)
        return "Android's thermal service";
    for (char **cooler = coolers; *cooler; cooler++) {
        if (im_files_number(files, *cooler, "cur_state") > 0 &&
            mentions(im_files_text(files, *cooler, "type"), slows_cpu))
            return "the kernel, for heat";
    }
    return NULL;
}

/* The files as they are now come first, with no time. */
static GArray *split_snapshots(const struct im_buf *data) {
    GArray *snapshots = g_array_new(FALSE, TRUE, sizeof(struct im_snapshot));
    struct im_snapshot snapshot = {.files.data = data->data};

    for (struct im_field field = {0}; im_fields_next(data, &field);) {
        if (g_str_equal(field.key, "at_ns")) {
            g_array_append_val(snapshots, snapshot);
            snapshot = (struct im_snapshot){g_ascii_strtoll(field.value, NULL, 10),
                                            {.data = data->data + field.next_offset}};
        }
        snapshot.files.size = (size_t)(data->data + field.next_offset - snapshot.files.data);
    }
    return g_array_append_val(snapshots, snapshot);
}

static void set_if_known(json_t *reading, const char *key, json_t *value) {
    if (value && !json_is_null(value))
        im_json_set(reading, key, value);
}

json_t *im_readings_parse(const struct im_buf *data, const struct im_topology *topology) {
    g_autoptr(GArray) snapshots = split_snapshots(data);
    const struct im_snapshot *now = &g_array_index(snapshots, struct im_snapshot, 0);
    const struct im_buf *files = &now->files;
    g_autofree char *status_text =
        im_line_value(im_fields_get(files, "thermalservice"), "Thermal Status", ':');
    json_t *clocks =
        cluster_mhz(files, &now[snapshots->len - 1].files, topology, "scaling_cur_freq");
    g_autoptr(json_t) reading = json_object();
    int64_t status = IM_UNKNOWN;

    if (status_text)
        im_parse_int(status_text, &status);
    im_json_set_number(reading, "temperature_c", temperature_c(files));
    im_json_set(reading, "clocks_mhz",
                clocks ? clocks : cluster_mhz(files, files, topology, "scaling_cur_freq"));
    set_if_known(reading, "clock_limits_mhz",
                 cluster_mhz(files, files, topology, "scaling_max_freq"));
    set_if_known(reading, "thermal_status", im_json_count(status));
    set_if_known(reading, "throttled_by", im_json_text(throttled_by(files, status)));
    set_if_known(reading, "throttle_events",
                 im_json_count(im_files_number(files, IM_SYS_CPU,
                                               "cpu0/thermal_throttle/package_throttle_count")));
    im_power_measure(files, now + 1, snapshots->len - 1, reading);

    const char *key;
    json_t *value;

    json_object_foreach (reading, key, value) {
        if (!json_is_null(value))
            return g_steal_pointer(&reading);
    }
    return NULL;
}
