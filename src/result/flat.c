#include "result/flat.h"

#include <math.h>
#include <string.h>

#include "util/text.h"

#define BY_PROCESS "by_process_"
#define CONTENT "content_"
#define UNKNOWN "?"
#define NEXT_RUN "/"

/* A spreadsheet's cell holds 32,767 characters. */
enum { MOST_PROCESSES = 2000 };

/* "1.52 1.49 / 1.61 1.58": a value for each process, with a mark between runs. */
static char *list_processes(const struct im_repeats *repeats, const struct im_metric *metric) {
    g_autoptr(GString) text = g_string_new(NULL);
    size_t listed = 0, known = 0;

    for (size_t i = 0; i < repeats->succeeded.count; i++) {
        const struct im_repeat_figures *repeat = &repeats->succeeded.items[i];
        const struct im_process_figures *processes = repeat->processes.items;
        size_t count = repeat->processes.inferred ? 0 : repeat->processes.count;

        for (size_t j = 0; j < MAX(count, 1) && listed < MOST_PROCESSES; j++) {
            const struct im_figures *figures = count ? &processes[j].figures : &repeat->figures;
            double value =
                im_repeats_count_in(repeats, i, metric) ? im_figure_get(figures, metric) : NAN;

            if (listed++)
                g_string_append(text, j && processes[j].repeat == processes[j - 1].repeat
                                          ? " "
                                          : " " NEXT_RUN " ");
            if (isnan(value))
                g_string_append(text, UNKNOWN);
            else
                g_string_append_printf(text, "%.9g", value);
            known += isnan(value) ? 0 : 1;
        }
    }
    return known > 1 ? g_strdup(text->str) : NULL;
}

static void add_text(json_t *record, const char *prefix, const char *name, const char *text) {
    g_autofree char *key = g_strconcat(prefix, name, NULL);

    if (!json_object_get(record, key))
        im_json_set_text(record, key, text);
}

static void add_flag(json_t *record, const char *key, bool value) {
    if (!json_object_get(record, key))
        im_json_set(record, key, json_boolean(value));
}

void im_flat_write(json_t *record, const struct im_identity *identity,
                   const struct im_repeats *repeats) {
    add_text(record, "", "model_sha256", identity->model_sha256);
    add_text(record, "", "runtime_sha256", identity->runtime_sha256);
    for (size_t i = 0; i < identity->settings.count; i++) {
        const struct im_setting *setting = &identity->settings.items[i];

        if (setting->content)
            add_text(record, CONTENT, setting->name, setting->content);
    }
    for (const struct im_metric *metric = im_metrics; metric->key; metric++) {
        g_autofree char *list = metric->per_process ? list_processes(repeats, metric) : NULL;

        if (list)
            add_text(record, BY_PROCESS, metric->key, list);
    }
    add_text(record, "", "output_fingerprint", repeats->output_fingerprint);
    add_flag(record, "disturbed", im_repeats_are_disturbed(repeats, IM_METRIC(median_ms)));
    add_flag(record, "contended", im_repeats_are_disturbed(repeats, IM_METRIC(mean_ms)));
}

static bool read_flag(const json_t *record, const char *key) {
    const char *text = im_json_get_text(record, key);

    return json_is_true(json_object_get(record, key)) ||
           (text && *text && g_ascii_strcasecmp(text, "false") != 0 && strcmp(text, "0") != 0);
}

static bool read_processes(const char *list, const struct im_metric *metric,
                           struct im_result *result, struct im_error *err) {
    g_auto(GStrv) words = g_strsplit(list, " ", 2 * MOST_PROCESSES);
    int64_t repeat = 0;
    size_t index = 0;

    for (char **word = words; *word; word++) {
        double value = NAN;

        repeat += strcmp(*word, NEXT_RUN) == 0;
        if (!**word || strcmp(*word, NEXT_RUN) == 0)
            continue;
        if (strcmp(*word, UNKNOWN) != 0 && !(im_text_to_double(*word, &value) && value >= 0))
            return im_fail(err, IM_ERR_FILE,
                           BY_PROCESS "%s: '%.40s' is no figure; keep this text as it was written",
                           metric->key, *word);
        if (index == result->processes.count)
            *IM_LIST_ADD(&result->processes, result->arena) =
                (struct im_process_figures){repeat, im_figures_unknown()};
        im_figure_set(&result->processes.items[index++].figures, metric, value);
    }
    return true;
}

bool im_flat_read(const json_t *record, struct im_result *result, struct im_error *err) {
    struct im_arena *arena = result->arena;
    const char *key;
    json_t *value;

    result->disturbed = read_flag(record, "disturbed");
    result->contended = read_flag(record, "contended") || result->disturbed;
    result->model.sha256 = im_arena_strdup(arena, im_json_get_text(record, "model_sha256"));
    result->runtime.sha256 = im_arena_strdup(arena, im_json_get_text(record, "runtime_sha256"));
    result->output_fingerprint =
        im_arena_strdup(arena, im_json_get_text(record, "output_fingerprint"));
    json_object_foreach ((json_t *)record, key, value) {
        const char *text = json_string_value(value);
        const struct im_metric *metric =
            g_str_has_prefix(key, BY_PROCESS) ? im_metric_find(key + strlen(BY_PROCESS)) : NULL;

        if (text && g_str_has_prefix(key, CONTENT))
            im_pairs_set(&result->content, arena, key + strlen(CONTENT), text);
        if (text && metric && !read_processes(text, metric, result, err))
            return false;
    }
    return true;
}
