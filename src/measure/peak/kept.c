#include "measure/peak/kept.h"

#include <glib/gstdio.h>
#include <string.h>

#include "util/file.h"
#include "util/log.h"

/* Firmware and power settings change what no fact of the target shows. */
enum { KEPT_S = 30 * 24 * 3600, LARGEST_FILE_BYTES = 4 << 20 };

static char *path_of(const struct im_target *target, const struct im_peak_team *team) {
    g_autofree char *hardware = im_target_hardware_id(target);
    g_autofree char *key = g_strjoin(" ", IM_VERSION, hardware, team->cpus, NULL);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, key, -1);
    g_autofree char *name = g_strdup_printf("peaks/%.32s.json", hash);

    return im_home_path(name);
}

bool im_peak_open(const char *path, struct im_peak *peak, struct im_arena *arena,
                  struct im_error *err) {
    g_autofree char *text = im_file_read_text(path, LARGEST_FILE_BYTES, err);
    g_autoptr(json_t) document = text ? im_json_parse(text, strlen(text), path, err) : NULL;

    im_mapping_read(&im_peak_mapping, document, peak, arena);
    return document && ((peak->compute.count && peak->bandwidth.count) ||
                        im_fail(err, IM_ERR_FILE,
                                "%s holds no limits; write it with 'infermeter peak -o'", path));
}

void im_peak_recall(const struct im_target *target, struct im_peak_team *team,
                    struct im_arena *arena) {
    g_autofree char *path = path_of(target, team);
    struct im_peak reading;
    struct im_error ignored;
    GStatBuf info;

    team->has_reading = g_stat(path, &info) == 0 &&
                        g_get_real_time() / G_USEC_PER_SEC - info.st_mtime < KEPT_S &&
                        im_peak_open(path, &reading, arena, &ignored);
    if (team->has_reading)
        team->reading = reading;
}

void im_peak_keep(const struct im_target *target, const struct im_peak_team *team) {
    g_autofree char *path = path_of(target, team), *folder = g_path_get_dirname(path);
    g_autoptr(json_t) document =
        im_mapping_write(&im_peak_mapping, &team->reading, im_json_document());
    g_autoptr(GString) text = g_string_new(NULL);
    struct im_error err;

    im_json_print(document, text);
    if (!im_folder_make(folder, &err) || !im_file_replace(path, text->str, text->len, &err))
        im_log(IM_LOG_DETAIL, "The limits are not kept: %s", err.message);
}

static struct im_peak_rates rates_of(const struct im_peak_rates *rates, int64_t threads,
                                     struct im_arena *arena) {
    struct im_peak_rates chosen = {0};

    for (size_t i = 0; i < rates->count; i++) {
        const struct im_peak_rate *rate = &rates->items[i];

        if (rate->threads == threads &&
            (!chosen.count || g_strcmp0(rate->cpus, chosen.items->cpus) == 0))
            *IM_LIST_ADD(&chosen, arena) = *rate;
    }
    return chosen;
}

struct im_peak im_peak_of_threads(const struct im_peak *peak, int64_t threads,
                                  struct im_arena *arena) {
    return (struct im_peak){.compute = rates_of(&peak->compute, threads, arena),
                            .bandwidth = rates_of(&peak->bandwidth, threads, arena),
                            .disturbed = peak->disturbed,
                            .notes = peak->notes};
}
