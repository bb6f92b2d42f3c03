#include "target/power.h"

#include <math.h>
#include <string.h>

#include "protocol/clock.h"

/* A RAPL counter moves about once a millisecond. */
#define MIN_COUNTER_SPAN_NS (50 * IM_NS_PER_MS)
#define MIN_PLAUSIBLE_W 0.01
#define MAX_PLAUSIBLE_W 5000.0

enum { MIN_GAUGE_READINGS = 2, INA3221_CHANNELS = 3, MAX_MILLIAMPS = 10000 };

char *im_power_battery(const struct im_buf *files) {
    g_auto(GStrv) supplies = im_files_folders(files, "/sys/class/power_supply/*/type");

    for (char **supply = supplies; *supply; supply++) {
        /* Scope "Device" is the battery of a mouse or the like. */
        if (g_strcmp0(im_files_text(files, *supply, "type"), "Battery") == 0 &&
            g_strcmp0(im_files_text(files, *supply, "scope"), "Device") != 0 &&
            im_files_text(files, *supply, "status"))
            return g_strdup(*supply);
    }
    return NULL;
}

static double magnitude(const struct im_buf *files, const char *folder, const char *name) {
    const char *text = im_files_text(files, folder, name);
    int64_t value;

    return text && im_parse_int(text, &value) ? fabs((double)value) : NAN;
}

static bool on_charger(const struct im_buf *files) {
    g_auto(GStrv) supplies = im_files_folders(files, "/sys/class/power_supply/*/online");

    for (char **supply = supplies; *supply; supply++) {
        if (im_files_number(files, *supply, "online") > 0 &&
            g_strcmp0(im_files_text(files, *supply, "type"), "Battery") != 0)
            return true;
    }
    return false;
}

static double battery_w(const struct im_buf *files, const char *folder) {
    double current_ua = magnitude(files, folder, "current_now");
    double voltage_uv = magnitude(files, folder, "voltage_now");

    if (g_strcmp0(im_files_text(files, folder, "status"), "Discharging") != 0)
        return NAN;
    if (isnan(current_ua * voltage_uv))
        return magnitude(files, folder, "power_now") / 1e6;
    /* Some Samsung and Huawei phones give milliamps. Nothing computes on under 10 mA. */
    return current_ua * (current_ua < MAX_MILLIAMPS ? 1e3 : 1) * voltage_uv / 1e12;
}

/* An INA3221's rails overlap, so only one that is labelled as the board's input counts. */
static double input_rail_w(const struct im_buf *files, const char *folder) {
    for (int channel = 1; channel <= INA3221_CHANNELS; channel++) {
        g_autofree char *label_name = g_strdup_printf("in%d_label", channel);
        g_autofree char *voltage_name = g_strdup_printf("in%d_input", channel);
        g_autofree char *current_name = g_strdup_printf("curr%d_input", channel);
        const char *label = im_files_text(files, folder, label_name);

        if (label && g_str_has_suffix(label, "_IN"))
            return magnitude(files, folder, voltage_name) * magnitude(files, folder, current_name) /
                   1e6;
    }
    return NAN;
}

static double monitor_w(const struct im_buf *files, const char *folder) {
    double labelled_w = input_rail_w(files, folder);

    return isnan(labelled_w) ? magnitude(files, folder, "power1_input") / 1e6 : labelled_w;
}

/* Only the INA family: other monitors with a power figure are graphics cards and the like. One
 * without a label counts only if it is alone, as each of several watches some inner rail. */
static char *find_monitor(const struct im_buf *files) {
    g_auto(GStrv) monitors = im_files_folders(files, "/sys/class/hwmon/*/name");
    const char *last = NULL;
    size_t count = 0;

    for (char **monitor = monitors; *monitor; monitor++) {
        const char *name = im_files_text(files, *monitor, "name");

        if (!name || !g_str_has_prefix(name, "ina"))
            continue;
        if (input_rail_w(files, *monitor) > 0)
            return g_strdup(*monitor);
        last = *monitor;
        count++;
    }
    return count == 1 && monitor_w(files, last) > 0 ? g_strdup(last) : NULL;
}

struct source {
    enum { SOURCE_NONE, SOURCE_RAPL, SOURCE_MONITOR, SOURCE_BATTERY } kind;
    GPtrArray *folders;
};

static void clear_source(struct source *source) {
    g_ptr_array_unref(source->folders);
}

#define AUTO_SOURCE __attribute__((cleanup(clear_source))) struct source

static struct source find_source(const struct im_buf *files) {
    struct source source = {SOURCE_RAPL, g_ptr_array_new_with_free_func(g_free)};
    g_auto(GStrv) zones = im_files_folders(files, "/sys/class/powercap/*/energy_uj");
    g_autofree char *monitor = find_monitor(files);

    /* Packages only: the other zones are parts of them. */
    for (char **zone = zones; *zone; zone++) {
        const char *name = im_files_text(files, *zone, "name");

        if (name && g_str_has_prefix(name, "package"))
            g_ptr_array_add(source.folders, g_strdup(*zone));
    }
    if (!source.folders->len && monitor) {
        source.kind = SOURCE_MONITOR;
        g_ptr_array_add(source.folders, g_steal_pointer(&monitor));
    }
    if (source.folders->len)
        return source;
    g_autofree char *battery = im_power_battery(files);
    bool usable = battery && !on_charger(files) && battery_w(files, battery) > 0;

    source.kind = usable ? SOURCE_BATTERY : SOURCE_NONE;
    if (usable)
        g_ptr_array_add(source.folders, g_steal_pointer(&battery));
    return source;
}

void im_power_watch(const struct im_buf *files, struct im_buf *request) {
    static const char *const names[][5] = {
        [SOURCE_RAPL] = {"energy_uj"},
        [SOURCE_MONITOR] = {"in[1-3]_label", "in[1-3]_input", "curr[1-3]_input", "power1_input"},
        [SOURCE_BATTERY] = {"status", "current_now", "voltage_now", "power_now"},
    };
    AUTO_SOURCE source = find_source(files);

    for (guint i = 0; i < source.folders->len; i++) {
        for (const char *const *name = names[source.kind]; *name; name++) {
            g_autofree char *path = g_strconcat(source.folders->pdata[i], "/", *name, NULL);

            im_fields_add(request, "watch", path);
        }
    }
}

static double counter_w(const struct im_buf *files, const char *zone,
                        const struct im_snapshot *series, size_t count) {
    double range_uj = magnitude(files, zone, "max_energy_range_uj"), used_uj = 0;
    double span_ns = (double)series[count - 1].at_ns - (double)series[0].at_ns;

    for (size_t i = 1; i < count; i++) {
        double step_uj = magnitude(&series[i].files, zone, "energy_uj") -
                         magnitude(&series[i - 1].files, zone, "energy_uj");

        used_uj += step_uj < 0 ? step_uj + range_uj : step_uj;
    }
    return span_ns >= (double)MIN_COUNTER_SPAN_NS ? used_uj * 1e3 / span_ns : NAN;
}

/* The two ends are left out: the machine is idle there. */
static double gauge_w(const struct source *source, const struct im_snapshot *series, size_t count) {
    const char *folder = source->folders->pdata[0];
    double sum_w = 0;

    for (size_t i = 1; i + 1 < count; i++)
        sum_w += (source->kind == SOURCE_BATTERY ? battery_w : monitor_w)(&series[i].files, folder);
    return count >= MIN_GAUGE_READINGS + 2 ? sum_w / (double)(count - 2) : NAN;
}

void im_power_measure(const struct im_buf *files, const struct im_snapshot *series, size_t count,
                      json_t *reading) {
    static const char *const names[] = {
        [SOURCE_RAPL] = "rapl", [SOURCE_MONITOR] = "hwmon", [SOURCE_BATTERY] = "battery"};
    AUTO_SOURCE source = find_source(files);
    double power_w = 0;

    if (source.kind == SOURCE_NONE || count < 2)
        return;
    for (guint i = 0; source.kind == SOURCE_RAPL && i < source.folders->len; i++)
        power_w += counter_w(files, source.folders->pdata[i], series, count);
    if (source.kind != SOURCE_RAPL)
        power_w = gauge_w(&source, series, count);
    if (power_w >= MIN_PLAUSIBLE_W && power_w <= MAX_PLAUSIBLE_W) {
        im_json_set_number(reading, "power_w", power_w);
        im_json_set_text(reading, "power_source", names[source.kind]);
    }
}
