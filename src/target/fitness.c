#include "target/fitness.h"

#include <math.h>
#include <string.h>

#include "protocol/clock.h"
#include "target/assess.h"
#include "target/power.h"
#include "target/readings.h"
#include "target/state.h"
#include "util/interrupt.h"
#include "util/text.h"

#define LOAD_SPAN_NS (400 * IM_NS_PER_MS)
#define BUSY_CORES 0.5
#define SCARCE_BYTES 250e6

/* Below this, Android may turn the big cores off, even on a charger. */
enum { LOW_BATTERY_PERCENT = 25 };

static const char *const status_names[] = {[IM_FIT_OK] = "ok",
                                           [IM_FIT_UNKNOWN] = "unknown",
                                           [IM_FIT_WARNING] = "warning",
                                           [IM_FIT_PROBLEM] = "problem"};

void im_fitness_add(json_t *checks, const char *name, enum im_fitness status, const char *remedy,
                    const char *format, ...) {
    json_t *check = json_object();
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *finding = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    im_json_set_text(check, "name", name);
    im_json_set_text(check, "status", status_names[status]);
    im_json_set_text(check, "finding", finding);
    im_json_set_text(check, "remedy", status >= IM_FIT_WARNING ? remedy : NULL);
    json_array_append_new(checks, check);
}

bool im_fitness_has_problem(const json_t *checks) {
    for (size_t i = 0; i < json_array_size(checks); i++) {
        if (g_str_equal(im_json_get_text(json_array_get(checks, i), "status"),
                        status_names[IM_FIT_PROBLEM]))
            return true;
    }
    return false;
}

static void check_governor(const struct im_buf *files, json_t *checks) {
    g_auto(GStrv) policies = im_files_folders(files, "*/scaling_governor");
    g_autoptr(GString) names = g_string_new(NULL);
    bool steady = true;

    for (char **policy = policies; *policy; policy++) {
        const char *governor = im_files_text(files, *policy, "scaling_governor");

        steady &= g_strcmp0(governor, "performance") == 0 || g_strcmp0(governor, "userspace") == 0;
        if (governor && !strstr(names->str, governor))
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", governor);
    }
    if (!*policies)
        im_fitness_add(checks, "governor", IM_FIT_UNKNOWN, NULL, "the system shows none");
    else
        im_fitness_add(checks, "governor", steady ? IM_FIT_OK : IM_FIT_WARNING,
                       "Add --stabilize, which fixes the clocks if it can become root.", "%s%s",
                       names->str, steady ? "" : ": the clocks follow the load");
}

static void check_heat(const json_t *reading, json_t *checks) {
    static const char remedy[] = "Let it rest, cool it, or add --cool-to CELSIUS.";
    const char *agent = im_json_get_text(reading, "throttled_by");
    double celsius = im_json_get_number(reading, "temperature_c");

    if (agent)
        im_fitness_add(checks, "heat", IM_FIT_PROBLEM,
                       strstr(agent, "supply") ? "Use a stronger power supply." : remedy,
                       "throttled by %s", agent);
    else if (isnan(celsius))
        im_fitness_add(checks, "heat", IM_FIT_UNKNOWN, NULL, "no sensor can be read");
    else if (celsius < IM_WARM_C)
        im_fitness_add(checks, "heat", IM_FIT_OK, NULL, "%.0f C", celsius);
    else
        im_fitness_add(checks, "heat", celsius < IM_HOT_C ? IM_FIT_WARNING : IM_FIT_PROBLEM, remedy,
                       "%.0f C: hot enough to throttle under load", celsius);
}

static void check_battery(struct im_target *target, const struct im_buf *files, json_t *checks) {
    g_autofree char *battery = im_power_battery(files);
    int64_t percent = battery ? im_files_number(files, battery, "capacity") : IM_UNKNOWN;

    /* Most phones keep the shell out of the battery's files. */
    if (percent < 0 && target->android) {
        g_autofree char *report = im_target_query(target, "dumpsys battery");
        g_autofree char *level = im_line_value(report, "level", ':');

        if (level)
            im_parse_int(level, &percent);
    }
    if (percent >= 0)
        im_fitness_add(
            checks, "battery", percent < LOW_BATTERY_PERCENT ? IM_FIT_PROBLEM : IM_FIT_OK,
            "Charge it to 25% or more: a low battery slows the cores.", "%jd%%", (intmax_t)percent);
    else if (battery || target->android)
        im_fitness_add(checks, "battery", IM_FIT_UNKNOWN, NULL, "its charge cannot be read");
    else
        im_fitness_add(checks, "battery", IM_FIT_OK, NULL, "none was found");
}

struct ticks {
    double busy, all;
};

static struct ticks read_ticks(const struct im_buf *files) {
    enum { IDLE = 3, WAITING_FOR_DISK, COLUMNS = 8 };
    const char *text = im_fields_get(files, "/proc/stat");
    struct ticks ticks = {0};

    if (!text || !g_str_has_prefix(text, "cpu "))
        return ticks;
    char *next = (char *)text + strlen("cpu ");

    for (int column = 0; column < COLUMNS; column++) {
        double count = (double)g_ascii_strtoull(next, &next, 10);

        ticks.all += count;
        ticks.busy += column == IDLE || column == WAITING_FOR_DISK ? 0 : count;
    }
    return ticks;
}

/* Not the load average, which lags by a minute and on phones counts sleeping drivers. */
static bool check_load(struct im_target *target, json_t *checks, struct im_error *err) {
    static const char *const paths[] = {"/proc/stat", NULL};
    IM_AUTO_BUF before = {0};
    IM_AUTO_BUF after = {0};

    if (!im_target_read(target, paths, &before, err) || !im_interrupt_sleep(LOAD_SPAN_NS, err) ||
        !im_target_read(target, paths, &after, err))
        return false;
    struct ticks from = read_ticks(&before), to = read_ticks(&after);
    double share = CLAMP((to.busy - from.busy) / (to.all - from.all), 0, 1);
    double cores = (double)im_fields_get_int(&target->probe, "cores", 1);

    if (to.all > from.all)
        im_fitness_add(checks, "load", share * cores < BUSY_CORES ? IM_FIT_OK : IM_FIT_WARNING,
                       "End other programs there; 'top' shows them.", "%.1f of %.0f cores are busy",
                       share * cores, cores);
    else
        im_fitness_add(checks, "load", IM_FIT_UNKNOWN, NULL, "it cannot be read");
    return true;
}

static void check_space(const struct im_target *target, json_t *checks) {
    double free_bytes = (double)im_fields_get_int(&target->probe, "free_bytes", IM_UNKNOWN);

    if (target->remote && free_bytes >= 0)
        im_fitness_add(checks, "space", free_bytes < SCARCE_BYTES ? IM_FIT_WARNING : IM_FIT_OK,
                       target->no_room, "%s free in %s", im_format_bytes(free_bytes).text,
                       target->push_folder);
}

static void check_build(const struct im_target *target, json_t *checks) {
    bool emulator = json_is_true(json_object_get(target->facts, "emulator"));

    if (emulator || g_strcmp0(im_json_get_text(target->facts, "build_type"), "eng") == 0)
        im_fitness_add(checks, "system", IM_FIT_WARNING, "Measure on a phone with a user build.",
                       "%s, whose speed says little of users' phones",
                       emulator ? "an emulator" : "an engineering build");
}

bool im_fitness_check(struct im_target *target, json_t *checks, struct im_error *err) {
    static const char *const paths[] = {"/sys/devices/system/cpu/cpufreq/policy*/scaling_governor",
                                        "/sys/class/power_supply/*/type",
                                        "/sys/class/power_supply/*/scope",
                                        "/sys/class/power_supply/*/status",
                                        "/sys/class/power_supply/*/capacity",
                                        NULL};
    IM_AUTO_BUF files = {0};

    if (!im_target_read(target, paths, &files, err))
        return false;
    g_autoptr(json_t) reading = im_target_sense(target);

    check_governor(&files, checks);
    check_heat(reading, checks);
    check_battery(target, &files, checks);
    if (!check_load(target, checks, err))
        return false;
    check_space(target, checks);
    check_build(target, checks);
    return true;
}
